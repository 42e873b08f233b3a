/* Writes inputs unlike the standard ones to standard output. Usage: shapes KIND BYTES */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t scramble(uint64_t bits) {
    bits = (bits + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9U;
    return bits ^ bits >> 29;
}

/* Spread over a million values, with small ones the most common. */
static unsigned long long skewed(uint64_t n) { return scramble(n) >> (44 + scramble(~n) % 20); }

static int long_words(uint64_t n) {
    return printf("https://example.org/catalogue/items/by-number/%016llx%c",
                  (unsigned long long)scramble(skewed(n)), n % 4 == 3 ? '\n' : ' ');
}

static int hot_word(uint64_t n) { return printf("same%c", n % 12 == 11 ? '\n' : ' '); }

static int distinct_words(uint64_t n) {
    return printf("%010llx%c", (unsigned long long)(n * 0x9e3779b97U & 0xffffffffffU),
                  n % 12 == 11 ? '\n' : ' ');
}

static int shared_prefix(uint64_t n) {
    return printf("%099llu\n", (unsigned long long)scramble(n));
}

static int in_order(uint64_t n) { return printf("%-99llu\n", 1000000000ULL + n); }
static int reversed(uint64_t n) { return in_order(UINT32_MAX - n); }
static int all_equal(uint64_t n) { return in_order(0 * n); }

static int sparse_ids(uint64_t n) {
    return printf("%lld %lld\n", (long long)scramble(skewed(2 * n)),
                  (long long)scramble(skewed(2 * n + 1)));
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*write)(uint64_t n);
    } KINDS[] = {{"long-keys", long_words},
                 {"one-hot-key", hot_word},
                 {"distinct-keys", distinct_words},
                 {"shared-prefix", shared_prefix},
                 {"sorted", in_order},
                 {"reversed", reversed},
                 {"all-equal", all_equal},
                 {"sparse-ids", sparse_ids}};
    for (size_t kind = 0; argc == 3 && kind < sizeof KINDS / sizeof *KINDS; kind++) {
        if (strcmp(argv[1], KINDS[kind].name) != 0) continue;
        long long left = strtoll(argv[2], NULL, 10);
        for (uint64_t n = 0; left > 0 && !ferror(stdout); n++) left -= KINDS[kind].write(n);
        return fflush(stdout) != 0;
    }
    fputs("usage: shapes KIND BYTES\n", stderr);
    return 2;
}
