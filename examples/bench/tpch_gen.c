/* Writes a table shaped like TPC-H's lineitem, as CSV:  tpch_gen ROWS
 * The columns follow the specification's ranges, but this is not its generator. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    FIRST_ORDER = 8035,
    LAST_ORDER = 10440,
    TODAY = 9298
}; /* 1992-01-01, 1998-08-02, 1995-06-17 */

static long between(long low, long high) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return low + (long)((state >> 33) % (uint64_t)(high - low + 1));
}

static const char *date(long day) {
    static char texts[LAST_ORDER + 200 - FIRST_ORDER][11];
    char *text = texts[day - FIRST_ORDER];
    time_t seconds = day * 86400;
    if (!*text) strftime(text, sizeof *texts, "%Y-%m-%d", gmtime(&seconds));
    return text;
}

static void write_line(long order, long number, long ordered) {
    static const char *const orders[] = {"DELIVER IN PERSON", "COLLECT COD", "NONE",
                                         "TAKE BACK RETURN"};
    static const char *const modes[] = {"REG AIR", "AIR", "RAIL", "SHIP", "TRUCK", "MAIL", "FOB"};
    static const char *const words[] = {"crate", "left",    "at",   "the",
                                        "gate",  "fragile", "late", "signed"};
    long part = between(1, 200000), supplier = between(1, 10000), quantity = between(1, 50);
    long cents = quantity * (90000 + part / 10 % 20001 + 100 * (part % 1000));
    long discount = between(0, 10), tax = between(0, 8);
    long shipped = ordered + between(1, 121), committed = ordered + between(30, 90);
    long received = shipped + between(1, 30), choice = between(0, 1 << 20);
    printf("%ld,%ld,%ld,%ld,%ld.00,%ld.%02ld,0.%02ld,0.%02ld,%c,%c,%s,%s,%s,%s,%s,%s %s %s %s\n",
           order, part, supplier, number, quantity, cents / 100, cents % 100, discount, tax,
           received > TODAY ? 'N' : "RA"[choice & 1], shipped > TODAY ? 'O' : 'F', date(shipped),
           date(committed), date(received), orders[choice >> 1 & 3], modes[choice % 7],
           words[choice >> 3 & 7], words[choice >> 6 & 7], words[choice >> 9 & 7],
           words[choice >> 12 & 7]);
}

int main(int argc, char **argv) {
    long rows = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (rows < 1) return fputs("Usage: tpch_gen ROWS\n", stderr), 2;
    puts("l_orderkey,l_partkey,l_suppkey,l_linenumber,l_quantity,l_extendedprice,l_discount,l_tax,"
         "l_returnflag,l_linestatus,l_shipdate,l_commitdate,l_receiptdate,l_shipinstruct,l_"
         "shipmode,l_comment");
    for (long order = 1; rows; order++) {
        long ordered = between(FIRST_ORDER, LAST_ORDER), lines = between(1, 7);
        for (long number = 1; number <= lines && rows; number++, rows--)
            write_line(order, number, ordered);
    }
    return fflush(stdout) != 0 || ferror(stdout);
}
