/* Jobs for tests/whole/resume.c to interrupt and run again. Functions log their work in the file
 * "ran". With HOLD=NAME in the environment, the job prints "holding" at that point and stays there.
 */
#include "support/check.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum { PARTITIONS = 4, KEYS = 2000 };

static void log_work(const char *what, int64_t number) {
    int file = open("ran", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    dprintf(file, "%s %" PRId64 ";\n", what, number);
    close(file);
}

static bool is_held_at(const char *what, int64_t number) {
    char point[64];
    snprintf(point, sizeof point, "%s %" PRId64, what, number);
    const char *wanted = getenv("HOLD");
    return wanted && strcmp(wanted, point) == 0;
}

static void hold(void) {
    puts("holding");
    fflush(stdout);
    for (;;) pause();
}

static void reach(const char *what, int64_t number) {
    if (is_held_at(what, number)) hold();
}

static int64_t number_from(const char *text) { return text ? strtoll(text, NULL, 10) : 0; }

/* ---- A loop ---- */

static int64_t round_number;
static int64_t task_microseconds;
static rdd_accumulator records_seen;
static rdd_context *global_context; /* an address, which differs in each run */

RDD_MAP(first_weight, (i64, key), (i64, f64)) { rdd_emit(key, rdd_uniform(task)); }

RDD_PARTITION(spread, (i64, f64), (i64, f64)) {
    log_work("round", round_number);
    usleep((useconds_t)task_microseconds);
    int64_t key;
    for (double weight; rdd_next(&key, &weight);) {
        rdd_add_i64(task, records_seen, 1);
        rdd_add_f64(task, records_seen, weight);
        rdd_emit(key, weight / 3);
        rdd_emit((key * 7 + round_number) % KEYS, weight * rdd_uniform(task));
    }
}

RDD_MAP(weight_of, (i64, key, f64, weight), (f64)) {
    rdd_add_i64(task, records_seen, 1);
    rdd_emit(weight);
}

static void print_total(rdd_context *context, rdd *weights) {
    double total = 0;
    rdd *values = rdd_map(weights, weight_of);
    CHECK_OK(context, rdd_fold(values, RDD_ONE(f64, &total), RDD_SUM));
    rdd_release(values);
    printf("total %a, seen %" PRId64 " and %a\n", total, rdd_accumulator_i64(context, records_seen),
           rdd_accumulator_f64(context, records_seen));
}

/* loop ROUNDS MICROSECONDS STYLE. The style is "cached", "reversed", "checkpointed", "local" for
 * local checkpoints, or "lazy" for one action at the end. Partition counts are the defaults, so
 * they follow the cluster. */
static void loop(rdd_context *context, char **arguments) {
    global_context = context;
    task_microseconds = number_from(arguments[1]);
    records_seen = rdd_accumulator_new(context);
    bool is_lazy = strcmp(arguments[2], "lazy") == 0;
    /* Then the work goes into the cached RDD, and not into the shuffle. */
    bool is_reversed = strcmp(arguments[2], "reversed") == 0;
    rdd *weights = rdd_map(rdd_range(global_context, 0, KEYS, 1, 0), first_weight);
    for (int64_t round = 1; round <= number_from(arguments[0]); round++) {
        round_number = round;
        if (getenv("SLOW_ROUND"))
            task_microseconds = round == number_from(getenv("SLOW_ROUND")) ? 300000 : 0;
        rdd *shares = is_reversed ? rdd_reduce_by_key(weights, RDD_SUM, 0)
                                  : rdd_map_partitions(weights, spread);
        rdd *next = is_reversed ? rdd_map_partitions(shares, spread)
                                : rdd_reduce_by_key(shares, RDD_SUM, 0);
        if (!is_lazy) print_total(context, rdd_cache(next));
        if (strcmp(arguments[2], "checkpointed") == 0 && round % 2 == 0)
            CHECK_OK(context, rdd_checkpoint(next, "checkpoints") == next);
        if (strcmp(arguments[2], "local") == 0)
            CHECK_OK(context, rdd_local_checkpoint(next) == next);
        rdd_release(shares);
        rdd_release(rdd_unpersist(weights));
        weights = next;
        reach("round", round);
    }
    CHECK_OK(context, rdd_save_text(weights, "out"));
    reach("saved", 0);
    print_total(context, weights);
    rdd_release(weights);
}

/* ---- One long stage ---- */

RDD_MAP(simulate, (i64, parameter), (i64, u64)) {
    reach("task", parameter);
    usleep((useconds_t)task_microseconds);
    log_work("task", parameter);
    rdd_add_i64(task, records_seen, parameter);
    rdd_emit(parameter, rdd_random(task));
}

RDD_FOREACH(announce, (i64, parameter, u64, draw)) { log_work("effect", parameter); }

/* stage TASKS MICROSECONDS ACTION */
static void stage(rdd_context *context, char **arguments) {
    int64_t tasks = number_from(arguments[0]);
    task_microseconds = number_from(arguments[1]);
    records_seen = rdd_accumulator_new(context);
    rdd *results = rdd_map(rdd_range(context, 0, tasks, 1, (uint32_t)tasks), simulate);
    if (strcmp(arguments[2], "save") == 0) CHECK_OK(context, rdd_save_text(results, "out"));
    if (strcmp(arguments[2], "foreach") == 0) CHECK_OK(context, rdd_foreach(results, announce));
    if (strcmp(arguments[2], "sort") == 0)
        results = rdd_sort_by_key(rdd_persist(results, RDD_MEMORY_AND_DISK_SER), RDD_DESCENDING, 2);
    if (strcmp(arguments[2], "collect") == 0 || strcmp(arguments[2], "sort") == 0)
        rdd_batch_free(rdd_batch_print(rdd_collect(results), stdout));
    printf("sum %" PRId64 "\n", rdd_accumulator_i64(context, records_seen));
}

/* ---- What must not be served stale ---- */

static int64_t bias;
static double started_at;

RDD_MAP(measure, (bytes, line), (i64)) {
    log_work("line", (int64_t)line.size);
    int64_t shared;
    memcpy(&shared, rdd_broadcast_value(task, 0).data, sizeof shared);
    rdd_emit((int64_t)line.size + bias + *(const int64_t *)rdd_env(task) + shared);
}

static int64_t setting(const char *name) { return number_from(getenv(name)); }

/* Its result depends on a file, and on environment variables that reach it in four ways. */
static void inputs(rdd_context *context, char **arguments) {
    (void)arguments;
    bias = setting("GLOBAL");
    if (getenv("TIMED")) *(volatile double *)&started_at = (double)clock() + getpid();
    int64_t own = setting("OWN"), shared = setting("SHARED"), listed = setting("LISTED");
    rdd_fn fn = rdd_with_broadcast(RDD_WITH(measure, own),
                                   rdd_broadcast_new(context, &shared, sizeof shared));
    rdd *sources[] = {rdd_map(rdd_text_file(context, "input", 1), fn),
                      rdd_parallelize(context, RDD_ONE(i64, &listed), 1, 1)};
    int64_t total = 0;
    CHECK_OK(context, rdd_fold(rdd_union(sources[0], sources[1]), RDD_ONE(i64, &total), RDD_SUM));
    printf("total %" PRId64 "\n", total);
    reach("end", 0);
}

/* Keys differ in each run, so reusing some reducers' results would lose or repeat records. */
RDD_MAP(random_key, (i64, id), (i64, i64)) { rdd_emit(id * getpid(), id); }

static void unrepeatable(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *spread_out = rdd_partition_by(rdd_map(rdd_range(context, 0, 100, 1, 2), random_key), 4);
    rdd_iterator *iterator = rdd_iterator_new(spread_out);
    for (int64_t i = 0; rdd_iterator_next(iterator); i++) reach("partition", i);
    rdd_iterator_free(iterator);
}

/* ---- Threads and SQL ---- */

struct worker {
    rdd_context *context;
    int64_t number;
    pthread_t thread;
};

RDD_MAP(draw, (i64, i), (i64, u64)) {
    log_work("thread", *(const int64_t *)rdd_env(task));
    rdd_emit(i, rdd_random(task));
}

static void *save_draws(void *argument) {
    const struct worker *worker = argument;
    char folder[32];
    snprintf(folder, sizeof folder, "out-%" PRId64, worker->number);
    rdd *draws = rdd_map(rdd_range(worker->context, 0, 1, 1, 1), RDD_WITH(draw, worker->number));
    CHECK_OK(worker->context, rdd_save_text(draws, folder));
    return NULL;
}

/* The threads come in the opposite order if the job is not to be held. */
static void threads(rdd_context *context, char **arguments) {
    (void)arguments;
    for (int64_t i = 0; i < PARTITIONS; i += 2) {
        struct worker pair[2];
        for (int64_t j = 0; j < 2; j++) {
            pair[j] =
                (struct worker){context, .number = getenv("HOLD") ? i + j : PARTITIONS - 1 - i - j};
            CHECK(pthread_create(&pair[j].thread, NULL, save_draws, &pair[j]) == 0);
        }
        for (int j = 0; j < 2; j++) pthread_join(pair[j].thread, NULL);
        reach("pair", i);
    }
}

static void sql(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_session *session = rdd_session_new(context);
    CHECK_OK(
        context,
        rdd_sql_run(session,
                    "CREATE TEMP VIEW sales USING csv OPTIONS (path 'sales.csv', header true)"));
    CHECK_OK(
        context,
        rdd_sql_run(
            session,
            "CACHE TABLE totals AS SELECT shop, sum(amount) AS total FROM sales GROUP BY shop"));
    CHECK_OK(context,
             rdd_table_show(rdd_sql(
                 session, "SELECT shop, total, count(*) FROM totals JOIN sales USING (shop) "
                          "WHERE shop LIKE 's%' GROUP BY shop, total ORDER BY total")));
    reach("query", 1);
    CHECK_OK(context, rdd_table_show(rdd_sql(session, "SELECT max(total) FROM totals")));
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(loop), SCENARIO(stage), SCENARIO(inputs),
                        SCENARIO(unrepeatable), SCENARIO(threads), SCENARIO(sql));
}
