/* DataFrames, SQL caching and CSV, through the public calls. */
#include "support/check.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static rdd_context *context;
static rdd_session *session;

static void begin(rdd_context *started) {
    context = started;
    session = rdd_session_new(context);
}

#define RUN(script) CHECK_OK(context, rdd_sql_run(session, script))
#define REFUSED(script, message) \
    (CHECK(!rdd_sql_run(session, script)), CHECK_ERROR(context, message))
#define SQL(text) rdd_sql(session, text)
/* Rows as "1,a;2,NULL;". */
#define CHECK_ROWS(table, wanted) check_rows(table, wanted, __LINE__)

static void write_value(FILE *stream, rdd_value value) {
    if (value.type == RDD_VOID) fputs("NULL", stream);
    if (value.type == RDD_BOOLEAN) fputs(value.boolean ? "true" : "false", stream);
    if (value.type == RDD_BIGINT) fprintf(stream, "%lld", (long long)value.bigint);
    if (value.type == RDD_DOUBLE) fprintf(stream, "%.1f", value.real);
    if (value.type == RDD_STRING)
        fprintf(stream, "%.*s", (int)value.string.size, value.string.data);
    if (value.type == RDD_DATE) fprintf(stream, "day %d", value.date);
}

static void check_rows(rdd_table *table, const char *wanted, int line) {
    rdd_batch *rows = rdd_table_collect(table);
    check_ok(rows, context, "collect", __FILE__, line);
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (size_t row = 0; row < rows->count; row++) {
        for (uint32_t i = 0; i < rows->column_count; i++) {
            write_value(stream, rdd_table_value(rows, i, row));
            fputc(i + 1 < rows->column_count ? ',' : ';', stream);
        }
    }
    fclose(stream);
    check_that(strcmp(text, wanted) == 0, __FILE__, line, "the rows are %s, not %s", text, wanted);
    free(text);
    rdd_batch_free(rows);
}

static bool plan_has(rdd_table *table, const char *part) {
    char text[4096] = "";
    FILE *stream = fmemopen(text, sizeof text - 1, "w");
    CHECK_OK(context, rdd_table_explain(table, stream));
    fclose(stream);
    return strstr(text, part);
}

static rdd_storage status_of(rdd *cache) {
    rdd_storage *status = rdd_storage_status(cache);
    CHECK_OK(context, status != NULL);
    rdd_storage totals = *status;
    free(status);
    return totals;
}

static rdd_storage storage_of(rdd_table *table) { return status_of(rdd_table_cached_rdd(table)); }

static void write_text(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void write_numbers(int rows) {
    FILE *file = fopen("t.csv", "w");
    fputs("col1,col2,col3,wide\n", file);
    for (int i = 1; i <= rows; i++) fprintf(file, "%d,%d,%d.5,%0200d\n", i, i % 3, i, i);
    CHECK(fclose(file) == 0);
}

static void open_numbers(int rows) {
    write_numbers(rows);
    RUN("CREATE TEMPORARY VIEW t USING csv OPTIONS (path 't.csv', header 'true', partitions 6)");
}

/* ---- Caching ---- */

RDD_MAP(counted, (i64, number), (i64)) {
    rdd_add_i64(task, *(const rdd_accumulator *)rdd_env(task), 1);
    rdd_emit(number);
}

static void lazy(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    rdd_accumulator computed = rdd_accumulator_new(context);
    rdd *source = rdd_map(rdd_range(context, 1, 11, 1, 3), RDD_WITH(counted, computed));
    rdd_table *numbers =
        rdd_table_cache(rdd_table_order_by(rdd_table_from_rdd(session, source, "n"), "n DESC"));
    CHECK(plan_has(numbers, "Scan cached"));
    CHECK_EQUAL(rdd_accumulator_i64(context, computed), 0);
    CHECK_EQUAL(rdd_table_count(numbers), 10);
    int64_t first = rdd_accumulator_i64(context, computed);
    CHECK(first >= 10);
    CHECK_EQUAL(rdd_table_count(numbers), 10);
    CHECK_ROWS(rdd_table_limit(numbers, 2), "10;9;");
    CHECK_EQUAL(rdd_accumulator_i64(context, computed), first);
    CHECK_EQUAL(rdd_table_count(rdd_table_unpersist(numbers)), 10);
    CHECK_EQUAL(rdd_accumulator_i64(context, computed), first + 10);
    CHECK_EQUAL(rdd_get_level(source), RDD_NONE);
}

static void own_rdd(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    rdd_table *table = rdd_table_cache(rdd_table_range(session, 0, 100, 1, 4));
    CHECK_EQUAL(rdd_table_count(table), 100);
    rdd *records = rdd_table_to_rdd(table);
    CHECK_EQUAL(rdd_get_level(records), RDD_NONE);
    CHECK_EQUAL(rdd_count(rdd_persist(records, RDD_DISK_ONLY)), 100);
    CHECK(status_of(records).disk_bytes > 0);
    rdd_unpersist(records);
    CHECK_EQUAL(rdd_table_count(table), 100);
    rdd_storage cache = storage_of(table);
    CHECK(cache.level == RDD_MEMORY_AND_DISK && cache.cached_partitions == 4);
    CHECK_EQUAL(cache.times_computed, 4);
}

static void cached_view(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    open_numbers(10000);
    RUN("CREATE OR REPLACE TEMPORARY VIEW v AS SELECT col1, col2, col3 FROM t; CACHE TABLE v;");
    rdd *cache = rdd_table_cached_rdd(SQL("SELECT * FROM V"));
    rdd_storage status = status_of(cache);
    CHECK(status.level == RDD_MEMORY_AND_DISK && status.cached_partitions == 6);
    /* Narrow integers take less than the 24 bytes of a row. */
    CHECK(status.memory_bytes >= 10000 * 4 && status.memory_bytes < 10000 * 24);
    CHECK(plan_has(SQL("SELECT sum(col2) FROM v"), "Scan cached v at MEMORY_AND_DISK [col2]"));

    CHECK(remove("t.csv") == 0);
    CHECK_ROWS(SQL("SELECT count(*), sum(col1) FROM v WHERE col2 = 0"), "3333,16668333;");
    CHECK_EQUAL(rdd_table_count(rdd_table_select(SQL("SELECT * FROM t"), "col1 AS a, col2, col3")),
                10000);
    REFUSED("SELECT wide FROM t", "t.csv is gone");
    RUN("UNCACHE TABLE v; UNCACHE TABLE v; UNCACHE TABLE IF EXISTS nothing");
    CHECK_EQUAL(status_of(cache).memory_bytes, 0);
    REFUSED("SELECT * FROM v", "t.csv is gone");
    REFUSED("CACHE TABLE v", "t.csv is gone");
    CHECK_EQUAL(rdd_table_level(SQL("SELECT * FROM v")), RDD_NONE);
}

static void global_view(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    open_numbers(100);
    RUN("CREATE TEMP VIEW own AS SELECT 1; CREATE GLOBAL TEMPORARY VIEW v AS SELECT col1, col2, "
        "col3 FROM t; CACHE TABLE global_temp.v");
    REFUSED("SELECT * FROM global_temp.own", "own is not a global view");
    REFUSED("SELECT * FROM v", "call it global_temp.v");
    CHECK_ROWS(SQL("SHOW TABLES"), ",own,true;,t,true;");
    CHECK(remove("t.csv") == 0);
    rdd_session *first = session;
    session = rdd_session_new(context);
    CHECK_ROWS(SQL("SELECT sum(col1) FROM GLOBAL_TEMP.v"), "5050;");
    REFUSED("SELECT * FROM own", "no table or view own");
    rdd_session_free(first);
    CHECK_ROWS(SQL("SHOW TABLES IN global_temp"), "global_temp,v,true;");
    CHECK_ROWS(SQL("SELECT max(v.col3) FROM global_temp.v"), "100.5;");
}

static void replicated(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    open_numbers(10000);
    RUN("CACHE TABLE t OPTIONS ('storageLevel' 'MEMORY_ONLY_2'); CACHE TABLE above AS SELECT col1 "
        "FROM t WHERE col1 > 5");
    rdd_table *table = SQL("SELECT * FROM t"), *sums = SQL("SELECT count(*), sum(col1) FROM t");
    rdd_storage *before = rdd_storage_status(rdd_table_cached_rdd(table));
    CHECK_EQUAL(before->blocks[0].copy_count, 2);
    rdd_executor executors[8];
    rdd_executors(context, executors, 8);
    CHECK(kill(executors[before->blocks[0].copies[0].executor - 1].pid, SIGKILL) == 0);
    free(before);
    write_numbers(10);
    CHECK_ROWS(sums, "10000,50005000;");
    CHECK_EQUAL(storage_of(table).times_computed, 6);

    RUN("REFRESH TABLE t");
    CHECK_EQUAL(storage_of(table).cached_partitions, 0);
    CHECK_ROWS(sums, "10,55;");
    CHECK_ROWS(SQL("SELECT count(*) FROM above"), "5;");
    CHECK(storage_of(table).level == RDD_MEMORY_ONLY_2 && storage_of(table).cached_partitions == 6);
    RUN("CLEAR CACHE");
    write_numbers(20);
    REFUSED("SELECT * FROM t", "REFRESH TABLE");
    CHECK_OK(context, rdd_table_refresh(table));
    CHECK_ROWS(sums, "20,210;");
}

static rdd_level level_of(const char *query) { return rdd_table_level(SQL(query)); }

static void cache_statements(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    open_numbers(100);
    RUN("CACHE LAZY TABLE t OPTIONS (storageLevel = 'disk_only')");
    CHECK_EQUAL(storage_of(SQL("SELECT * FROM t")).cached_partitions, 0);
    CHECK(plan_has(rdd_table_read_csv(session, "./t.csv", "header true"),
                   "Scan cached t at DISK_ONLY"));
    RUN("CACHE TABLE odd SELECT col1 FROM t WHERE col1 % 2 = 1");
    CHECK(storage_of(SQL("SELECT * FROM t")).disk_bytes > 0);

    RUN("CREATE TEMP VIEW same AS SELECT * FROM t; DROP VIEW same");
    CHECK_EQUAL(level_of("SELECT * FROM t"), RDD_DISK_ONLY);
    RUN("UNCACHE TABLE t");
    CHECK_EQUAL(storage_of(SQL("SELECT * FROM odd")).cached_partitions, 6);
    RUN("DROP VIEW odd; DROP VIEW IF EXISTS odd");
    CHECK_EQUAL(level_of("SELECT col1 FROM t WHERE col1 % 2 = 1"), RDD_NONE);

    RUN("CACHE TABLE r AS SELECT * FROM range(3); CACHE TABLE total AS SELECT sum(id) FROM r;"
        "CREATE OR REPLACE TEMP VIEW r AS SELECT * FROM range(5)");
    CHECK_EQUAL(level_of("SELECT * FROM range(3)"), RDD_NONE);
    CHECK_ROWS(SQL("SELECT * FROM total"), "10;");
    CHECK_EQUAL(level_of("SELECT * FROM total"), RDD_MEMORY_AND_DISK);

    RUN("CACHE TABLE chosen OPTIONS ('storageLevel' 'AUTO') AS SELECT * FROM range(0, 100, 1, 4)");
    CHECK_EQUAL(level_of("SELECT * FROM chosen"), RDD_AUTO);
    CHECK_EQUAL(storage_of(SQL("SELECT * FROM chosen")).cached_partitions, 4);
    CHECK_ROWS(SQL("SELECT sum(id) FROM chosen"), "4950;");

    rdd *kept = rdd_cache(rdd_range(context, 0, 9, 1, 2));
    CHECK_EQUAL(rdd_table_count(rdd_table_cache(rdd_table_from_rdd(session, kept, "n"))), 9);
    RUN("CLEAR CACHE");
    CHECK_EQUAL(level_of("SELECT * FROM total"), RDD_NONE);
    CHECK_EQUAL(status_of(kept).cached_partitions, 2);
    REFUSED("CACHE TABLE bad AS SELECT 1 / (id - 1) FROM r", "division by zero");
    REFUSED("SELECT * FROM bad", "no table or view bad");
    CHECK_EQUAL(rdd_table_count(rdd_table_persist(SQL("SELECT 1"), RDD_COPIES(1))), -1);
    CHECK_ERROR(context, "persist");
}

/* ---- DataFrames ---- */

RDD_MAP(narrow_types, (i64, n), (u8, f32, bytes, i32)) {
    rdd_emit((uint8_t)n, (float)n / 2, rdd_text("x"), (int32_t)n);
}

static void frames(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    rdd_value values[] = {
        rdd_bigint(1), rdd_string("fig"),  rdd_double(2.5), rdd_string("1970-01-03"),
        rdd_bigint(2), rdd_string("pear"), rdd_bigint(4),   rdd_null(),
        rdd_bigint(7), rdd_string("fig"),  rdd_null(),      rdd_null()};
    rdd_table *sales =
        rdd_table_from_rows(session, "id BIGINT, fruit STRING, price DOUBLE, day DATE", values, 3);
    rdd_table *ids = rdd_table_with_column(rdd_table_range(session, 0, 3, 1, 2), "tens", "id * 10");
    CHECK_ROWS(rdd_table_filter(sales, "price < 3"), "1,fig,2.5,day 2;");
    CHECK_ROWS(rdd_table_with_column(ids, "ID", "tens + 1"), "1,0;11,10;21,20;");
    CHECK_ROWS(rdd_table_order_by(
                   rdd_table_group_by(sales, "upper(fruit) AS f", "count(*), sum(price)"), "f"),
               "FIG,2,2.5;PEAR,1,4.0;");
    CHECK_ROWS(rdd_table_select(sales, "count(day), max(fruit)"), "1,pear;");
    CHECK_ROWS(
        rdd_table_order_by(rdd_table_distinct(rdd_table_select(sales, "fruit")), "fruit DESC"),
        "pear;fig;");
    rdd_table *joined =
        rdd_table_join(rdd_table_select(sales, "fruit, id"), ids, "id", RDD_LEFT_JOIN);
    CHECK_ROWS(rdd_table_order_by(joined, "id"), "1,fig,10;2,pear,20;7,fig,NULL;");
    joined = rdd_table_join(rdd_table_alias(sales, "s"), rdd_table_alias(ids, "i"),
                            "s.id = i.id + 1 AND price < tens", RDD_INNER_JOIN);
    CHECK_ROWS(rdd_table_select(joined, "s.id, i.*"), "2,1,10;");

    rdd *records = rdd_table_to_rdd(sales);
    rdd_batch *rows = rdd_collect(records);
    CHECK(RDD_GET(rows, f64_opt, 2, 1).value == 4 && !RDD_GET(rows, f64_opt, 2, 2).present);
    rdd_batch_free(rows);
    CHECK_ROWS(rdd_table_limit(rdd_table_from_rdd(session, records, "a, b, c, d DATE"), 1),
               "1,fig,2.5,day 2;");
    CHECK_ROWS(rdd_table_from_rdd(session, rdd_map(rdd_range(context, 3, 4, 1, 1), narrow_types),
                                  "a, b, c, d STRING"),
               "3,1.5,x,3;");
    CHECK_OK(context, rdd_table_create_view(sales, session, "global_temp.sales"));
    rdd_table_release(sales);
    CHECK_ROWS(SQL("DESCRIBE global_temp.sales"),
               "id,bigint,NULL;fruit,string,NULL;price,double,NULL;day,date,NULL;");
    CHECK(rdd_table_print_schema(ids, stdout));
    CHECK(rdd_table_print(SQL("VALUES ('a\\nb', '日本'), (repeat('x', 21), NULL), ('', '')"),
                          stdout, 2, 20));

    CHECK_EQUAL(rdd_table_count(rdd_table_limit(rdd_table_filter(ids, "nothing > 1"), 1)), -1);
    CHECK_ERROR(context, "there is no column nothing");
    CHECK(!rdd_table_show(rdd_table_from_rows(session, "id BIGINT, fruit BIGINT", values, 1)));
    CHECK_ERROR(context, "the STRING in row 0 does not suit this BIGINT column");
}

static void queries(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    CHECK_ROWS(SQL("SELECT count(*) FROM VALUES (0.0), (-0.0), (double('NaN')), (-double('NaN')), "
                   "(NULL) GROUP BY col1 ORDER BY col1"),
               "1;2;2;");
    CHECK_ROWS(SQL("SELECT min(col1), isnan(max(col1)), min(col2), max(col2) FROM VALUES (1, ''), "
                   "(double('NaN'), 'a')"),
               "1.0,true,,a;");
    CHECK_ROWS(SQL("SELECT count(*), sum(id), min(string(id)), count(DISTINCT id) FROM range(0)"),
               "0,NULL,NULL,0;");
    CHECK_ROWS(SQL("SELECT count(*), sum(n), max(n) FROM (SELECT count(*) AS n FROM range(300000) "
                   "GROUP BY string(id % 100000))"),
               "100000,300000,3;");
    CHECK_ROWS(SQL("SELECT count(*), max(id) FROM (SELECT * FROM range(1000000000000) LIMIT 5000)"),
               "5000,4999;");
    CHECK_ROWS(SQL("SELECT * FROM range(1000000000000) LIMIT 2"), "0;1;");
    CHECK_ROWS(SQL("SELECT sum(10 div id) FROM range(3) WHERE id > 0"), "15;");
    CHECK_ROWS(SQL("SELECT id FROM range(4) a JOIN range(1, 3) b USING (id) WHERE 4 / id > 3 AND "
                   "b.id < 9"),
               "1;");
    CHECK(plan_has(SQL("SELECT * FROM range(4) a JOIN range(3) b USING (id) WHERE b.id < 2"),
                   "Filter (id < 2)\n    Scan range(0, 3"));
    REFUSED("SELECT sum(9223372036854775807 - id) FROM range(2)", "a sum overflows BIGINT");
    REFUSED("SELECT sum(4611686018427387904) FROM range(0, 2, 1, 2)", "a sum overflows BIGINT");
    REFUSED("SELECT max(id * 4611686018427387904) FROM range(3)", "2 * 4611686018427387904");
    REFUSED("SELECT max(bigint(col1)) FROM VALUES ('1'), ('x')", "CAST('x' AS BIGINT)");

    rdd_table *chain = rdd_table_range(session, 0, 5000, 1, 2);
    for (int i = 0; i < 990; i++) chain = rdd_table_with_column(chain, "id", "id + 1");
    CHECK_ROWS(rdd_table_select(chain, "min(id)"), "990;");
    for (int i = 0; i < 20; i++) chain = rdd_table_filter(chain, "id > 0");
    CHECK_EQUAL(rdd_table_count(chain), -1);
    CHECK_ERROR(context, "the plan is too large");
}

static void *query_and_recache(RDD__UNUSED void *nothing) {
    rdd_session *own = rdd_session_new(context);
    for (int i = 0; i < 10; i++) {
        CHECK_OK(context, rdd_sql_run(own, i % 2 ? "UNCACHE TABLE global_temp.g"
                                                 : "CACHE LAZY TABLE global_temp.g"));
        CHECK_ROWS(rdd_sql(own, "SELECT sum(col1) FROM global_temp.g"), "5050;");
        if (i % 4 == 0) CHECK_OK(context, rdd_sql_run(own, "REFRESH TABLE global_temp.g"));
    }
    rdd_session_free(own);
    return NULL;
}

static void threads(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    open_numbers(100);
    RUN("CREATE GLOBAL TEMP VIEW g AS SELECT col1 FROM t ORDER BY col3");
    pthread_t workers[3];
    for (int i = 0; i < 3; i++) pthread_create(&workers[i], NULL, query_and_recache, NULL);
    for (int i = 0; i < 3; i++) pthread_join(workers[i], NULL);
}

/* ---- CSV ---- */

static rdd_table *csv(const char *text, const char *options) {
    write_text("in.csv", text);
    return rdd_table_read_csv(session, "in.csv", options);
}

#define CSV_REFUSED(text, options, message) \
    (CHECK(!rdd_table_collect(csv(text, options))), CHECK_ERROR(context, message))

static void csv_forms(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    CHECK_ROWS(rdd_table_select(
                   csv("\xef\xbb\xbf\r\na, b\r\n\r\n1,\"x,\"\"y\"\"\r\nz\"\r\n  \r\n2,5\" nail",
                       "header true"),
                   "a + 1, b"),
               "2,x,\"y\"\r\nz;3,5\" nail;");
    CHECK_ROWS(csv("a;b\r1,5;2\r", "header true"), "1.5,2;");
    CHECK_ROWS(rdd_table_select(csv("x, y\t1\nz\t\n", NULL), "_c1, _c0"), "1,x, y;NULL,z;");
    CHECK_ROWS(csv("1,1, true,2024-01-01,007,+44,9223372036854775808,9007199254740993,,\"\"\n"
                   "2,2.5,FALSE,1970-1-2,8,1,1,0.5,,NA\n",
                   "nullValue 'NA'"),
               "1,1.0,true,day 19723,007,+44,9223372036854775808,9007199254740993,NULL,;"
               "2,2.5,false,day 1,8,1,1,0.5,NULL,NULL;");
    CHECK_ROWS(
        rdd_table_select(csv("a,A,\n1,2,3\n", "header true, inferSchema false"), "a0 || a1 || _c2"),
        "123;");
    CHECK_ROWS(csv("007\n", "schema 'n BIGINT'"), "7;");
    CHECK_ROWS(csv("", "schema 'n BIGINT'"), "");
    CHECK_ROWS(csv("sep=;\r\na;b\n1;2\n", "header true, partitions 9"), "1,2;");
    CHECK_ROWS(csv("\"Sales\n\na;b\n1;2\n", "header true, skipRows 2, partitions 9"), "1,2;");
    CSV_REFUSED("sep=;\na;b\n1\n", "partitions 12", "in.csv:3: this row");
    CSV_REFUSED("", NULL, "has no rows");
    CSV_REFUSED("a,b\n\"1\n\",2\n\n3\n", "header true, partitions 5",
                "in.csv:5: this row has 1 field, and the table has 2");
    CSV_REFUSED("a,b\n1,\"open\n2,3\n", NULL, "in.csv:2: a quote is never closed");
    CSV_REFUSED("a,b\n1,\"x\"y\n", NULL, "in.csv:2: text follows a closing quote");
    CSV_REFUSED("1\n2\n\nx\n", "schema 'n BIGINT', partitions 4",
                "in.csv:4: the column n has 'x', which is not a BIGINT");
    CSV_REFUSED("1,5;2\n3,5;4\n", NULL, "could be the separator");
    CHECK_ROWS(csv("Sales\na;b\n1;2\n", "header true"), "1,2;");
    CSV_REFUSED("Sales\na;b\nx;y\n", "header true", "if it is a title");
    write_text("in.csv", "a,b\n1,2\n");
    write_text("other.csv", "b,a\n1,2\n");
    CHECK(!rdd_table_collect(rdd_table_read_csv(session, "in.csv,other.csv", "header true")));
    CHECK_ERROR(context, "other.csv:1: this header differs");
}

/* The quoted text looks like rows, so a reader that starts inside it guesses wrong. */
static void csv_splits(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    FILE *file = fopen("in.csv", "w");
    fputs("n,text,late\r\n", file);
    for (int i = 1; i <= 300; i++) {
        fprintf(file, "%d,\"", i);
        for (int line = 0; line < (i == 100 ? 400 : i % 4); line++)
            fputs("x,\"\"y\"\",z\r\n", file);
        fprintf(file, "\",%s\r\n", i < 300 ? "1" : "1.5");
    }
    CHECK(fclose(file) == 0);
    for (int partitions = 1; partitions < 2000; partitions = partitions * 2 + 1) {
        char options[64];
        snprintf(options, sizeof options, "header true, partitions %d", partitions);
        CHECK_ROWS(rdd_table_select(rdd_table_read_csv(session, "in.csv", options),
                                    "count(*), sum(n), sum(length(text)), sum(late)"),
                   "300,45150,7650,300.5;");
    }
}

static void csv_round_trip(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    rdd_table *table = SQL(
        "VALUES (1, 'a;\"b\"\\n', 1e300, DATE '1970-01-02', true), (NULL, '', -0.5, NULL, NULL), "
        "(3, NULL, NULL, NULL, false), (4, ' ', 2, NULL, NULL) AS t(n, `s;`, x, d, f)");
    static const char *const options[][3] = {
        {"plain", "header true", "header true"},
        {"packed", "header true, sep ';', compression 'gzip', nullValue '-'",
         "header true, nullValue '-'"}};
    for (int i = 0; i < 2; i++) {
        CHECK_OK(context, rdd_table_write_csv(table, options[i][0], options[i][1]));
        CHECK_ROWS(rdd_table_select(rdd_table_read_csv(session, options[i][0], options[i][2]),
                                    "n, `s;`, string(x), d, f"),
                   "1,a;\"b\"\n,1.0E300,day 1,true;NULL,,-0.5,NULL,NULL;3,NULL,NULL,NULL,false;4, "
                   ",2.0,NULL,NULL;");
    }
    CHECK(!rdd_table_write_csv(table, "plain", NULL));
    CHECK_ERROR(context, "plain");
    CHECK_OK(context, rdd_table_write_csv(rdd_table_select(table, "n"), "lone", NULL));
    CHECK_ROWS(rdd_table_read_csv(session, "lone", NULL), "1;NULL;3;4;");
}

/* Each query has one join. All but the last two have a side that is small enough to broadcast. */
static void joins(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    RUN("CREATE TEMP VIEW facts AS SELECT id, nullif(id % 5, 4) AS k FROM range(0, 10000, 1, 3);"
        "CREATE TEMP VIEW names (k, name) AS VALUES (1, 'a'), (1, 'b'), (2, 'c'), (7, 'd'), "
        "(NULL, 'e')");
    CHECK_ROWS(SQL("SELECT name, count(*), min(id) FROM names JOIN facts USING (k) GROUP BY 1 "
                   "ORDER BY 1"),
               "a,2000,1;b,2000,1;c,2000,2;");
    CHECK_ROWS(SQL("SELECT count(*), count(name) FROM facts LEFT JOIN names USING (k)"),
               "12000,6000;");
    CHECK_ROWS(SQL("SELECT count(*), count(id) FROM names LEFT JOIN facts USING (k)"),
               "6002,6000;");
    CHECK_ROWS(SQL("SELECT count(*) FROM facts JOIN range(5000) USING (id)"), "5000;");
}

static void relational_calls(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    RUN("CREATE TEMP VIEW odd AS VALUES (1), (3)");
    rdd_table *a = SQL("VALUES (1), (1), (2) t(k)"), *b = SQL("VALUES (1), (3) t(k)");
    CHECK_ROWS(rdd_table_order_by(rdd_table_join(a, b, NULL, RDD_FULL_JOIN), "k"), "1;1;2;3;");
    CHECK_ROWS(rdd_table_order_by(rdd_table_join(a, b, "k", RDD_RIGHT_JOIN), "k"), "1;1;3;");
    CHECK_ROWS(rdd_table_join(b, a, "k", RDD_SEMI_JOIN), "1;");
    CHECK_ROWS(rdd_table_join(b, a, "k", RDD_ANTI_JOIN), "3;");
    CHECK_EQUAL(rdd_table_count(rdd_table_cross_join(a, b)), 6);
    CHECK_ROWS(rdd_table_offset(rdd_table_union(a, b), 2), "2;1;3;");
    a = rdd_table_limit(a, 2);
    CHECK_ROWS(rdd_table_intersect(a, a), "1;");
    CHECK_ROWS(rdd_table_intersect_all(a, a), "1;1;");
    CHECK_ROWS(rdd_table_except(a, b), "");
    CHECK_ROWS(rdd_table_except_all(a, b), "1;");
    CHECK_ROWS(rdd_table_with_column(b, "before", "lag(k) OVER (ORDER BY k)"), "1,NULL;3,1;");
    rdd_table *numbers = rdd_table_range(session, 0, 3, 1, 1);
    CHECK_ROWS(rdd_table_filter(numbers, "id IN (SELECT * FROM odd)"), "1;");
    rdd_session_free(session);
    CHECK_EQUAL(rdd_table_count(rdd_table_filter(numbers, "id IN (SELECT * FROM odd)")), -1);
    CHECK_ERROR(context, "session has been freed");
}

static void null_keys(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    RUN("CREATE TEMP VIEW blanks AS SELECT NULL AS n FROM range(3)");
    CHECK_ROWS(SQL("SELECT count(*) FROM blanks JOIN range(5) ON n = id"), "0;");
    CHECK_ROWS(SQL("SELECT count(*), count(id) FROM blanks LEFT JOIN range(5) ON id = n"), "3,0;");
    CHECK_ROWS(SQL("SELECT count(*) FROM blanks a LEFT JOIN blanks b ON a.n = b.n"), "3;");
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(lazy), SCENARIO(own_rdd), SCENARIO(cached_view),
                        SCENARIO(global_view), SCENARIO(replicated), SCENARIO(cache_statements),
                        SCENARIO(frames), SCENARIO(queries), SCENARIO(threads), SCENARIO(csv_forms),
                        SCENARIO(csv_splits), SCENARIO(csv_round_trip), SCENARIO(joins),
                        SCENARIO(null_keys), SCENARIO(relational_calls));
}
