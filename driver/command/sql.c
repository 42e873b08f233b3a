/* `rdd sql`: its options, scripts, and how results are printed. */
#include "driver/command/sql.h"

#include "driver/command/command.h"
#include "driver/sql/box.h"
#include "runtime/base/clock.h"
#include "runtime/text/plural.h"

#include <errno.h>
#include <getopt.h>
#include <unistd.h>

static const char usage[] =
    "Usage: rdd sql [OPTION...]\n"
    "\n"
    "Runs SQL on CSV, JSON and Parquet files: from -e and -f, in order and up to the first\n"
    "error, or else from standard input. For a cluster, use mpirun or `rdd run`.\n"
    "\n"
    "  -e TEXT              run these statements\n"
    "  -f FILE              run the statements in a file\n"
    "  -i, --interactive    then read standard input, with prompts\n"
    "  --format table|csv   how to print rows (default: table)\n"
    "  --max-rows N         the most rows in a table (default: 1000 at a prompt, else all)\n"
    "  -q, --quiet          print no timings\n"
    "\n"
    "Example:\n"
    "  rdd sql -e \"CREATE TEMPORARY VIEW t USING csv OPTIONS (path 'sales.csv', header 'true');\n"
    "              CACHE TABLE t; SELECT city, sum(amount) FROM t GROUP BY city\"\n";

enum { PROMPT_ROWS = 1000 };

/* These return how many rows they printed, or -1. */

static int64_t print_as_table(const struct shell *shell, rdd_table *table) {
    rdd_table *first =
        shell->max_rows < INT64_MAX ? rdd_table_limit(table, shell->max_rows + 1) : NULL;
    rdd_batch *rows = rdd_table_collect(first ? first : table);
    rdd_table_release(first);
    if (!rows) return -1;
    size_t count = MIN(rows->count, shell->max_rows);
    print_box(stdout, table->relation, rows, count, SIZE_MAX);
    rdd_batch_free(rows);
    return (int64_t)count;
}

/* Fetches one partition at a time, so the result may be any size. Sets `problem` on failure. */
static int64_t print_as_csv(const struct shell *shell, rdd_table *table, const char **problem) {
    rdd *source = rdd_table_to_rdd(table);
    rdd_iterator *iterator = rdd_iterator_new(source);
    int64_t count = 0;
    for (const rdd_batch *rows; !ferror(stdout) && (rows = rdd_iterator_next(iterator));
         count += rows->count)
        print_csv(stdout, table->relation, rows, count == 0);
    rdd_iterator_free(iterator);
    handle_release(source);
    if ((*problem = rdd_error(shell->context))) return -1;
    if (!count) print_csv(stdout, table->relation, NULL, true);
    return count;
}

static void print_timing(uint64_t start, int64_t rows, bool has_rows) {
    fprintf(stderr, "Time taken: %.4f seconds", (double)(clock_now() - start) / SECOND);
    if (has_rows) fprintf(stderr, ", %lld row%s", (long long)rows, plural((uint64_t)rows));
    fputc('\n', stderr);
}

bool shell_execute(struct shell *shell, rdd_bytes statement, const char *place) {
    uint64_t start = clock_now();
    enum statement_kind kind;
    rdd_table *table = statement_run(shell->session, statement, &kind);
    const char *problem = table->error;
    bool has_rows =
        kind == STATEMENT_QUERY || kind == STATEMENT_SHOW_TABLES || kind == STATEMENT_DESCRIBE;
    int64_t rows = 0;
    if (!problem && kind == STATEMENT_EXPLAIN && !shell->csv)
        print_lines(stdout, table->relation->plan->rows);
    else if (!problem && (has_rows || kind == STATEMENT_EXPLAIN))
        rows = shell->csv ? print_as_csv(shell, table, &problem) : print_as_table(shell, table);
    if (rows < 0 && !problem) problem = rdd_error(shell->context);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !problem)
        problem = "cannot write to standard output";

    if (problem)
        fprintf(stderr, "rdd sql: %s%s\n", place, problem);
    else if (!shell->quiet)
        print_timing(start, rows, has_rows);
    rdd_table_release(table);
    return !problem;
}

struct script {
    const char *path; /* NULL for -e */
    const char *text;
};

static bool run_text(struct shell *shell, rdd_bytes rest, const char *path) {
    const char *counted = rest.data;
    size_t line = 1;
    bool more = true, done = true;
    for (rdd_bytes statement;
         more && done && ((more = next_statement(&rest, &statement)) || statement.size);) {
        while (counted < statement.data) line += *counted++ == '\n';
        char *place = path ? xformat("in the statement at %s:%zu: ", path, line) : xstrdup("");
        done = shell_execute(shell, statement, place);
        free(place);
    }
    return done;
}

static bool run_script(struct shell *shell, struct script script) {
    if (!script.path) return run_text(shell, rdd_text(script.text), NULL);
    struct buffer text = {0};
    FILE *file = fopen(script.path, "re");
    for (size_t got = 1; file && got; text.size += got) {
        buffer_reserve(&text, text.size + 64 * KIB);
        got = fread(text.data + text.size, 1, 64 * KIB, file);
    }
    bool done = file && !ferror(file);
    if (!done) fprintf(stderr, "rdd sql: cannot read %s: %s\n", script.path, strerror(errno));
    if (file) fclose(file);
    done = done && run_text(shell, buffer_bytes(&text), script.path);
    buffer_fini(&text);
    return done;
}

struct orders {
    struct shell shell;
    ARRAY(struct script) scripts;
    bool interactive, help;
    uint64_t max_rows;
};

static bool take_option(struct orders *orders, int option) {
    switch (option) {
    case 'e': array_push(&orders->scripts, (struct script){NULL, optarg}); return true;
    case 'f': array_push(&orders->scripts, (struct script){optarg, NULL}); return true;
    case 'h': return orders->help = true;
    case 'i': return orders->interactive = true;
    case 'q': return orders->shell.quiet = true;
    case 'F':
        orders->shell.csv = same_name(optarg, "csv");
        if (orders->shell.csv || same_name(optarg, "table")) return true;
        fprintf(stderr, "rdd sql: --format is table or csv, not \"%s\"\n", optarg);
        return false;
    case 'M':
        if (rdd_parse_u64(rdd_text(optarg), &orders->max_rows) && orders->max_rows) return true;
        fprintf(stderr, "rdd sql: --max-rows takes a count from 1, not \"%s\"\n", optarg);
        return false;
    default: return false;
    }
}

static bool parse_options(struct orders *orders, int argc, char **argv) {
    static const struct option options[] = {
        {"format", required_argument, NULL, 'F'}, {"max-rows", required_argument, NULL, 'M'},
        {"interactive", no_argument, NULL, 'i'},  {"quiet", no_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},         {0}};
    for (int option; (option = getopt_long(argc, argv, "+e:f:iqh", options, NULL)) != -1;)
        if (!take_option(orders, option)) return false;
    if (optind < argc)
        fprintf(stderr, "rdd sql: put -e before SQL text, or -f before a file: \"%s\"\n",
                argv[optind]);
    return optind == argc;
}

static int run_job(struct orders *orders, int argc, char **argv) {
    struct shell *shell = &orders->shell;
    shell->context = rdd_start(&argc, &argv);
    shell->session = rdd_session_new(shell->context);
    bool converses = orders->interactive || !orders->scripts.count;
    if (converses) shell_attach_terminal();
    bool prompts = orders->interactive || (converses && isatty(STDIN_FILENO));
    shell->max_rows = orders->max_rows ? orders->max_rows : prompts ? PROMPT_ROWS : SIZE_MAX;
    bool done = true;
    array_each (script, &orders->scripts) done = done && run_script(shell, *script);
    if (done && converses) done = shell_read_input(shell, prompts);
    return rdd_stop(shell->context) || !done;
}

int command_sql(int argc, char **argv) {
    struct orders orders = {0};
    int status = 0;
    if (!parse_options(&orders, argc, argv)) {
        fputs("`rdd sql --help` lists the options\n", stderr);
        status = EXIT_USAGE;
    } else if (orders.help) {
        fputs(usage, stdout);
    } else {
        status = run_job(&orders, argc + 1, argv - 1);
    }
    array_fini(&orders.scripts);
    return status;
}
