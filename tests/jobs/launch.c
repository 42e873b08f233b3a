/* Scenarios for how jobs start, print, crash and end. */
#include "support/check.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { PARTITIONS = 12, RECORDS = 120000, MANY_RECORDS = 3000000, LINES = 3000 };

static int64_t global;
static char directory[4096];

static rdd *tasks(rdd_context *context, uint32_t count) {
    return rdd_range(context, 0, count, 1, count);
}

/* Each executor's first attempt spoils the global and dies. */
RDD_FOREACH(check_inheritance, (i64, index)) {
    char now[sizeof directory];
    CHECK_EQUAL(global, 42);
    CHECK(getcwd(now, sizeof now) && strcmp(now, rdd_env(task)) == 0);
    CHECK(getchar() == EOF);
    if (rdd_attempt(task) > 0) return;
    global = 0;
    raise(SIGKILL);
}

static void inherit(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK_OK(context, rdd_foreach(tasks(context, 1), RDD_WITH(check_inheritance, directory)));
    char line[64];
    printf("read %s", fgets(line, sizeof line, stdin) ? line : "nothing\n");
}

RDD_FOREACH(print_lines, (i64, index)) {
    FILE *stream = *(const bool *)rdd_env(task) ? stderr : stdout;
    for (int line = 0; line < LINES; line++) fprintf(stream, "<%070d>\n", line);
}

static void print_many(rdd_context *context, char **arguments) {
    bool errors = strcmp(arguments[0], "errors") == 0;
    CHECK_OK(context, rdd_foreach(tasks(context, PARTITIONS), RDD_WITH(print_lines, errors)));
    fputs("returned\n", errors ? stderr : stdout);
}

RDD_FOREACH(print_forever, (i64, index)) {
    for (;;) puts("y");
}

static void flood(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_foreach(tasks(context, 1), print_forever);
}

static int descend(volatile const char *caller, int64_t depth) {
    volatile char frame[1024] = {*caller};
    return depth ? descend(frame, depth - 1) + frame[1] : 0;
}

RDD_FOREACH(crash_now, (i64, index)) {
    const char *how = rdd_env(task);
    printf("a line without an end");
    if (strcmp(how, "exit") == 0) exit(0);
    if (strcmp(how, "abort") == 0) abort();
    descend(how, INT64_MAX - index);
}

static void crash(rdd_context *context, char **arguments) {
    rdd_fn function = rdd_with(crash_now, arguments[0], strlen(arguments[0]) + 1);
    CHECK(!rdd_foreach(tasks(context, 1), function));
    printf("failed: %s\n", rdd_error(context));
    CHECK_EQUAL(rdd_count(tasks(context, 4)), 4);
}

static void leave(rdd_context *context, char **arguments) {
    CHECK_EQUAL(rdd_count(tasks(context, 4)), 4);
    if (arguments[1]) rdd_stop(context);
    exit((int)strtol(arguments[0], NULL, 10));
}

RDD_FOREACH(never_end, (i64, index)) {
    puts("a task is running");
    for (;;) pause();
}

static void hang(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK_EQUAL(rdd_count(rdd_persist(tasks(context, PARTITIONS), RDD_DISK_ONLY)), PARTITIONS);
    rdd_foreach(tasks(context, 1), never_end);
}

static void describe(rdd_context *context, char **arguments) {
    rdd_executor executors[16];
    uint32_t count = rdd_executors(context, executors, 16);
    for (rdd_executor *each = executors; each < executors + count; each++)
        printf("executor %u on %s: %u threads, %lluM\n", each->id, each->host, each->threads,
               (unsigned long long)each->memory >> 20);
    for (; *arguments; arguments++) printf("argument [%s]\n", *arguments);
}

RDD_MAP(with_key, (i64, number), (i64, i64)) { rdd_emit(number % 1000, number); }

static int64_t sum_of_values(rdd_context *context, rdd *pairs) {
    rdd *values = rdd_values(pairs);
    int64_t sum = sum_of(context, values);
    rdd_release(values);
    return sum;
}

/* How many blocks have copies on two hosts. */
static uint32_t count_spread(rdd_context *context, const rdd_storage *status) {
    rdd_executor executors[16];
    rdd_executors(context, executors, 16);
    uint32_t spread = 0;
    for (const rdd_block *block = status->blocks; block < status->blocks + PARTITIONS; block++)
        spread += block->copy_count == 2 && strcmp(executors[block->copies[0].executor - 1].host,
                                                   executors[block->copies[1].executor - 1].host);
    return spread;
}

/* Under TSan, a signal handler interrupts the read. */
static bool read_line(char *line, int size) {
    while (!fgets(line, size, stdin)) {
        if (feof(stdin) || errno != EINTR) return false;
        clearerr(stdin);
    }
    return true;
}

/* Reads commands from standard input, a line each, so that a test can cause faults between them:
 * "pass" sums a persisted RDD, "shuffle" does so through a shuffle, and the rest go to sh. */
static void follow_input(rdd_context *context, char **arguments) {
    rdd_level level = RDD_MEMORY_AND_DISK_2;
    CHECK(!arguments[0] || rdd_parse_level(arguments[0], &level));
    rdd *numbers = rdd_range(context, 0, RECORDS, 1, PARTITIONS);
    rdd *pairs = rdd_persist(rdd_map(numbers, with_key), level);
    for (char line[1024]; read_line(line, sizeof line);) {
        bool shuffle = strcmp(line, "shuffle\n") == 0;
        if (!shuffle && strcmp(line, "pass\n") != 0) {
            CHECK_THAT(system(line) == 0, "this failed: %s", line);
            continue;
        }
        rdd *source = shuffle ? rdd_reduce_by_key(pairs, RDD_SUM, PARTITIONS) : pairs;
        CHECK_EQUAL(sum_of_values(context, source), (int64_t)RECORDS * (RECORDS - 1) / 2);
        rdd_storage *status = rdd_storage_status(pairs);
        printf("spread %u\n", count_spread(context, status));
        printf("computed %llu\n", (unsigned long long)status->times_computed);
        free(status);
    }
}

RDD_MAP(run_command_midway, (i64, number), (i64, i64)) {
    if (number == MANY_RECORDS / 3 && rdd_attempt(task) == 0) CHECK(system(rdd_env(task)) == 0);
    rdd_emit(number, number);
}

/* One task runs a command while it is both fetching map outputs and streaming out a replica. */
static void interrupt(rdd_context *context, char **arguments) {
    rdd *numbers = rdd_repartition(rdd_range(context, 0, MANY_RECORDS, 1, PARTITIONS), 2);
    rdd_fn function = rdd_with(run_command_midway, arguments[0], strlen(arguments[0]) + 1);
    rdd *pairs = rdd_persist(rdd_map(numbers, function), RDD_DISK_ONLY_2);
    for (int pass = 0; pass < 2; pass++)
        CHECK_EQUAL(sum_of_values(context, pairs), (int64_t)MANY_RECORDS * (MANY_RECORDS - 1) / 2);
}

RDD_MAP(scramble, (i64, number), (i64, i64)) {
    rdd_emit((int64_t)((uint64_t)number * 0x9e3779b97f4a7c15U), number);
}

/* Sorts that many records of 16 bytes. */
static void sort(rdd_context *context, char **arguments) {
    int64_t count = strtoll(arguments[0], NULL, 10);
    rdd *pairs = rdd_map(rdd_range(context, 0, count, 1, PARTITIONS), scramble);
    CHECK_EQUAL(sum_of_values(context, rdd_sort_by_key(pairs, RDD_ASCENDING, 0)),
                count * (count - 1) / 2);
}

static void announce_signal(int number) {
    static const char line[] = "the handler ran\n";
    if (number == SIGUSR1 && write(STDOUT_FILENO, line, sizeof line - 1) < 0) abort();
}

static void handle_sigusr1(rdd_context *context, char **arguments) {
    signal(SIGUSR1, announce_signal);
    follow_input(context, arguments);
}

/* What careless programs do before rdd_start. */
static void misbehave(char **argv) {
    puts("early output");
    fputs("early error\n", stderr);
    CHECK(argv[2][0] == 'x' && chdir("inner") == 0 && getcwd(directory, sizeof directory));
    argv[2][0] = 0;
    CHECK(!getenv("ALREADY_RAN") && setenv("ALREADY_RAN", "1", 1) == 0);
    global = 42;
}

int main(int argc, char **argv) {
    const char *scenario = argc > 1 ? argv[1] : "";
    if (strcmp(scenario, "inherit") == 0) misbehave(argv);
    if (strcmp(scenario, "read_first") == 0) CHECK_THAT(getchar() != EOF, "there is no input");
    if (strcmp(argv[argc - 1], "defaults") != 0) rdd_set("RDD_MEMORY", "100M");
    return RUN_SCENARIO(argc, argv, SCENARIO(inherit), SCENARIO(print_many), SCENARIO(crash),
                        SCENARIO(leave), SCENARIO(hang), SCENARIO(describe), SCENARIO(follow_input),
                        SCENARIO(flood), SCENARIO(interrupt), SCENARIO(sort),
                        SCENARIO(handle_sigusr1));
}
