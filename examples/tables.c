/* Five ways to cache a DataFrame or a SQL table, and what each does. */
#include "common/killing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

static const char usage[] =
    "Usage: tables\n"
    "Caches DataFrames and SQL views, then kills an executor under a replicated table.\n";

struct demo {
    struct options options;
    rdd_session *session;
};

/* A CSV file that the demo writes, in the folder that every host is most likely to see. */
static char path[64];

static void remove_file(void) { remove(path); }

static void run(const struct demo *demo, rdd_session *session, const char *statement) {
    printf("sql> %s\n", statement);
    require(&demo->options, rdd_sql_run(session, statement));
}

static void show(const struct demo *demo, rdd_session *session, const char *query) {
    printf("sql> %s\n", query);
    require(&demo->options, rdd_table_show(rdd_sql(session, query)));
}

static void write_file(const struct demo *demo, int rows) {
    FILE *file = fopen(path, "w");
    if (!file) quit(&demo->options, 1, "cannot write %s", path);
    fputs("col1,col2,col3,notes\n", file);
    for (int i = 1; i <= rows; i++)
        fprintf(file, "%d,item %d,%d.5,no query reads this\n", i, i % 3, i);
    if (fclose(file) != 0) quit(&demo->options, 1, "cannot write %s", path);
}

/* A snapshot, for free(). */
static rdd_storage *storage_of(const struct demo *demo, const char *query) {
    rdd *cache = rdd_table_cached_rdd(rdd_sql(demo->session, query));
    rdd_storage *storage = rdd_storage_status(cache);
    require(&demo->options, storage != NULL);
    rdd_release(cache);
    return storage;
}

static void cache_rows(const struct demo *demo) {
    puts("== 1. A DataFrame keeps its first storage level");
    rdd_value rows[] = {rdd_bigint(1),        rdd_string("apple"), rdd_bigint(2),
                        rdd_string("banana"), rdd_bigint(3),       rdd_string("cherry")};
    rdd_table *fruit = rdd_table_from_rows(demo->session, "id BIGINT, fruit STRING", rows, 3);
    rdd_table_cache(fruit);
    printf("count: %" PRId64 "\n", rdd_table_count(fruit));
    rdd_table_persist(fruit, RDD_MEMORY_ONLY); /* warns */
    printf("level: %s\n", rdd_level_name(rdd_table_level(fruit)));
    require(&demo->options, rdd_table_show(fruit));
    rdd_table_unpersist(fruit);
}

RDD_MAP(counted, (i64, number), (i64)) {
    rdd_add_i64(task, *(const rdd_accumulator *)rdd_env(task), 1);
    rdd_emit(number);
}

static void cache_lazily(const struct demo *demo) {
    puts("== 2. Nothing is computed before the first count, or after it");
    rdd_context *context = demo->options.context;
    rdd_accumulator computed = rdd_accumulator_new(context);
    rdd *source = rdd_map(rdd_range(context, 1, 11, 1, 0), RDD_WITH(counted, computed));
    rdd_table *numbers = rdd_table_cache(rdd_table_from_rdd(demo->session, source, "number"));
    printf("after cache: %" PRId64 " rows computed\n", rdd_accumulator_i64(context, computed));
    for (int pass = 1; pass <= 2; pass++) {
        require(&demo->options, rdd_table_count(numbers) >= 0);
        printf("after count %d: %" PRId64 " rows computed\n", pass,
               rdd_accumulator_i64(context, computed));
    }
    rdd_table_unpersist(numbers);
}

static void cache_view(const struct demo *demo) {
    puts("\n== 3. A cached view holds only its own columns");
    run(demo, demo->session,
        "CREATE OR REPLACE TEMPORARY VIEW v AS SELECT col1, col2, col3 FROM t");
    run(demo, demo->session, "CACHE TABLE v");
    rdd_storage *storage = storage_of(demo, "SELECT * FROM v");
    printf("%" PRIu64 " bytes in memory\n", storage->memory_bytes);
    free(storage);
    rdd_table *sums = rdd_sql(demo->session, "SELECT col2, sum(col1) FROM v GROUP BY col2");
    require(&demo->options, rdd_table_explain(sums, stdout));
    run(demo, demo->session, "UNCACHE TABLE v");
}

static void cache_global_view(const struct demo *demo) {
    puts("\n== 4. Sessions share global views and their caches, and nothing else");
    run(demo, demo->session, "CREATE GLOBAL TEMPORARY VIEW g AS SELECT col1, col2, col3 FROM t");
    run(demo, demo->session, "CACHE TABLE global_temp.g");
    rdd_session *second = rdd_session_new(demo->options.context);
    show(demo, second, "SELECT count(*) FROM global_temp.g");
    if (!rdd_sql_run(second, "SELECT * FROM v"))
        printf("second session: %s\n", rdd_error(demo->options.context));
    if (!rdd_sql_run(demo->session, "CACHE TABLE global_temp.v"))
        printf("first session: %s\n", rdd_error(demo->options.context));
    run(demo, second, "UNCACHE TABLE global_temp.g");
    rdd_session_free(second);
}

static void kill_holder(const struct demo *demo, const rdd_block *block) {
    uint32_t count;
    rdd_executor *executors = list_executors(demo->options.context, &count);
    struct victims victims = {.count = 1};
    victims.list[0] = executors[block->copies[0].executor - 1];
    free(executors);
    printf("killing executor %u\n", victims.list[0].id);
    kill_victims(&demo->options, &victims);
}

static void survive_kill(const struct demo *demo) {
    static const char query[] = "SELECT count(*), sum(col1) FROM t";
    puts("\n== 5. A replicated table outlives an executor, and its file");
    run(demo, demo->session, "CACHE TABLE t OPTIONS ('storageLevel' 'MEMORY_ONLY_2')");
    rdd_storage *before = storage_of(demo, "SELECT * FROM t");
    if (before->blocks[0].copy_count < 2)
        quit(&demo->options, 2,
             "this needs two executors: set RDD_EXECUTORS=3, or use mpirun -n 4");
    kill_holder(demo, &before->blocks[0]);
    show(demo, demo->session, query);
    rdd_storage *after = storage_of(demo, "SELECT * FROM t");
    printf("partitions recomputed: %" PRIu64 "\n", after->times_computed - before->times_computed);
    free(before);
    free(after);

    puts("the file now has 10 rows");
    write_file(demo, 10);
    show(demo, demo->session, query);
    run(demo, demo->session, "REFRESH TABLE t");
    show(demo, demo->session, query);
}

int main(int argc, char **argv) {
    rdd_set("RDD_EXECUTORS", "3");
    rdd_context *context = rdd_start(&argc, &argv);
    struct demo demo = {.options = read_options(context, argv, (struct usage){.text = usage})};
    demo.session = rdd_session_new(context);
    cache_rows(&demo);
    cache_lazily(&demo);

    snprintf(path, sizeof path, "tables-%d.csv", (int)getpid());
    atexit(remove_file);
    write_file(&demo, 1000);
    rdd_table *file = rdd_table_read_csv(demo.session, path, "header 'true'");
    require(&demo.options, rdd_table_create_view(file, demo.session, "t"));
    cache_view(&demo);
    cache_global_view(&demo);
    survive_kill(&demo);
    return rdd_stop(context);
}
