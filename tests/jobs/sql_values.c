/* SQL's types, functions and aggregates, through the public calls. */
#include "support/check.h"

static rdd_context *context;
static rdd_session *session;

static void begin(rdd_context *started) {
    context = started;
    session = rdd_session_new(context);
}

/* The rows as "1,a;2,NULL;", or else "error: " and the message. The caller frees it. */
static char *answer_of(rdd_table *table) {
    rdd_batch *rows = rdd_table_collect(table);
    char *text, value[200];
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!rows) fprintf(stream, "error: %s", rdd_error(context));
    for (size_t row = 0; rows && row < rows->count; row++) {
        for (uint32_t i = 0; i < rows->column_count; i++) {
            rdd_format_value(value, sizeof value, rdd_table_value(rows, i, row));
            fprintf(stream, "%s%c", value, i + 1 < rows->column_count ? ',' : ';');
        }
    }
    fclose(stream);
    rdd_batch_free(rows);
    return text;
}

/* For an error, `wanted` is "error: " and any part of the message. */
static bool gives(rdd_table *table, const char *wanted, const char *what) {
    static const char error[] = "error: ";
    char *got = answer_of(table);
    bool right =
        strncmp(wanted, error, strlen(error)) == 0
            ? strncmp(got, error, strlen(error)) == 0 && strstr(got, wanted + strlen(error))
            : strcmp(got, wanted) == 0;
    if (!right) fprintf(stderr, "%s\n  gives %s\n  not   %s\n", what, got, wanted);
    free(got);
    return right;
}

/* Runs a file in which each statement takes a line. One that starts with "=> " has the answer to
 * the query before it, and one that starts with "--" is a comment. */
static void answers(rdd_context *started, char **arguments) {
    begin(started);
    FILE *file = fopen(arguments[0], "r");
    CHECK(file);
    char *line = NULL, *query = NULL;
    size_t capacity = 0, checked = 0, wrong = 0;
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = 0;
        if (!line[0] || strncmp(line, "--", 2) == 0) continue;
        bool is_answer = strncmp(line, "=> ", 3) == 0;
        CHECK(query || !is_answer);
        if (is_answer)
            wrong += !gives(rdd_sql(session, query), line + 3, query);
        else if (query)
            CHECK_OK(context, rdd_sql_run(session, query));
        checked += is_answer;
        free(query);
        query = is_answer ? NULL : strdup(line);
    }
    free(line);
    fclose(file);
    CHECK(!query && checked && !wrong);
}

#define RUN(script) CHECK_OK(context, rdd_sql_run(session, script))
#define CHECK_TABLE(table, wanted) CHECK(gives(table, wanted, #table))
#define CHECK_SQL(query, wanted) CHECK(gives(rdd_sql(session, query), wanted, query))

RDD_MAP(as_stored, (i64, id), (i64, i64, i128)) {
    rdd_emit(id * 1500000, id * 1999, (rdd_i128){id, 5});
}

static void c_values(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    const char *columns = "at TIMESTAMP, price DECIMAL(6, 2), large DECIMAL(30, 1)";
    rdd_value given[] = {rdd_timestamp(-1),        rdd_decimal(-1995, 3), rdd_string("1e28"),
                         rdd_string("2024-02-29"), rdd_double(0.1),       rdd_null()};
    rdd_table *table = rdd_table_from_rows(session, columns, given, 2);
    const char *wanted = "1969-12-31 23:59:59.999999,-2.00,10000000000000000000000000000.0;"
                         "2024-02-29 00:00:00,0.10,NULL;";
    CHECK_TABLE(table, wanted);
    CHECK_TABLE(rdd_table_from_rdd(session, rdd_table_to_rdd(table), "a, b, c"), wanted);
    CHECK_TABLE(rdd_table_from_rdd(session, rdd_table_to_rdd(table), columns), wanted);
    given[1] = rdd_bigint(10000);
    CHECK_TABLE(rdd_table_from_rows(session, columns, given, 1),
                "error: does not suit this DECIMAL(6,2)");
    given[1] = rdd_decimal(1, 39);
    CHECK_TABLE(rdd_table_from_rows(session, columns, given, 1), "error: does not suit");

    rdd_batch *rows = rdd_table_collect(table);
    rdd_value price = rdd_table_value(rows, 1, 1);
    CHECK(price.type == RDD_DECIMAL_OF(6, 2) && rdd_sql_kind(price.type) == RDD_DECIMAL);
    CHECK(price.real == 0.1 && price.decimal.unscaled.low == 10);
    CHECK(RDD_GET(rows, i64_opt, 1, 0).value == -200 && rdd_table_value(rows, 2, 0).real == 1e28);
    CHECK(rdd_table_value(rows, 0, 0).timestamp == -1 && !RDD_GET(rows, i128_opt, 2, 1).present);
    rdd_batch_free(rows);

    rdd *stored = rdd_map(rdd_range(context, -1, 2, 2, 1), as_stored);
    CHECK_TABLE(rdd_table_from_rdd(session, stored, columns),
                "1969-12-31 23:59:58.5,-19.99,-1844674407370955161.1;"
                "1970-01-01 00:00:01.5,19.99,1844674407370955162.1;");
    CHECK_TABLE(rdd_table_from_rdd(session, stored, "a, b DECIMAL(3, 2), c"),
                "error: too many digits");
}

RDD_MAP(scaled, (i64, number), (f64)) { rdd_emit((double)number * *(const double *)rdd_env(task)); }
RDD_MAP(inverse, (i64, number), (i64)) {
    if (number)
        rdd_emit(100 / number);
    else
        rdd_fail(task, "zero has no inverse");
}
RDD_MAP(first_word, (bytes_opt, text), (bytes_opt)) {
    rdd_bytes_opt word = {true, rdd_text("(none)")};
    if (text.present) word.present = rdd_next_field(&text.value, &word.value);
    rdd_emit(word);
}
RDD_MAP(looked_up, (i64, index), (bytes)) {
    rdd_emit(((rdd_bytes){rdd_broadcast_value(task, 0).data + index, 1}));
}
RDD_MAP(weeks_on, (i32, day, i64, weeks, i64, days, boolean, back), (i32)) {
    rdd_emit((int32_t)(day + (back ? -1 : 1) * (7 * weeks + days)));
}
RDD_MAP(only_odd, (i64, number), (i64)) {
    if (number % 2) rdd_emit(number);
}

static void register_functions(void) {
    double factor = 1.5;
    rdd_broadcast *letters = rdd_broadcast_new(context, "abc", 3);
    CHECK_OK(context, rdd_register_function(context, "scaled", RDD_WITH(scaled, factor), NULL));
    factor = 0; /* The environment was copied. */
    CHECK_OK(context, rdd_register_function(context, "inverse", inverse, NULL));
    CHECK_OK(context, rdd_register_function(context, "first_word", first_word, NULL));
    CHECK_OK(context, rdd_register_function(context, "letter",
                                            rdd_with_broadcast(looked_up, letters), NULL));
    rdd_broadcast_release(letters);
    CHECK_OK(context, rdd_register_function(context, "only_odd", only_odd, NULL));
    CHECK(!rdd_register_function(context, "weeks_on", weeks_on, NULL));
    CHECK_ERROR(context, "i32 is not boolean, i64, f64 or bytes");
    CHECK(!rdd_register_function(context, "weeks_on", weeks_on, "d TIMESTAMP, w, n, b, r DATE"));
    CHECK_ERROR(context, "a TIMESTAMP is held as i64_opt, not as i32");
    CHECK(!rdd_register_function(context, "three", as_stored, NULL));
    CHECK_ERROR(context, "emits one column");
    CHECK(!rdd_register_function(context, "sum", inverse, NULL));
    CHECK_ERROR(context, "name of an aggregate");
    CHECK_OK(context,
             rdd_register_function(context, "weeks_on", weeks_on, "d DATE, w, n, b, r DATE"));
}

static void user_functions(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    register_functions();
    CHECK_SQL("SELECT SCALED(nullif(id, 1)), letter(id) FROM range(3)", "0.0,a;NULL,b;3.0,c;");
    CHECK_TABLE(
        rdd_table_select(rdd_table_range(session, 2, 3, 1, 1), "scaled(inverse(id)) + scaled('2')"),
        "78.0;");
    CHECK_SQL("SELECT first_word(col1) FROM VALUES ('a b'), (' '), (NULL)", "a;NULL;(none);");
    CHECK_SQL("SELECT weeks_on('2024-03-01', 1, 2, true), inverse(NULL)", "2024-02-21,NULL;");
    CHECK_SQL("SELECT weeks_on('2024-03-01', 1000000, 0, true)", "error: dates run from");
    CHECK_SQL("SELECT inverse(id), count(*) FROM range(0, 9000, 1, 3) WHERE id > 50 AND "
              "inverse(id) < 2 GROUP BY 1 ORDER BY 1",
              "0,8899;1,50;");
    CHECK_SQL("SELECT CASE WHEN id = 0 THEN -1 ELSE inverse(4 div id) END FROM range(3)",
              "-1;25;50;");
    CHECK_SQL("SELECT inverse(id) FROM range(3)", "error: zero has no inverse");
    CHECK_SQL("SELECT only_odd(id) FROM range(3)", "error: exactly one value for each row");
    CHECK_SQL("SELECT inverse(1.5)", "error: inverse does not take (DECIMAL(2,1))");
    CHECK_SQL("VALUES (inverse(1))", "error: where a constant is needed");
    CHECK_SQL("SELECT a.id, b.id FROM range(1, 60) a JOIN range(3) b ON inverse(a.id) = b.id AND "
              "inverse(a.id + b.id) > 1 AND a.id > 46 ORDER BY 1",
              "47,2;48,2;");
    CHECK_SQL("SELECT * FROM range(3) a LEFT JOIN range(3) b ON scaled(a.id + b.id) > 1",
              "error: compute it in a subquery of one side");

    /* A view follows the name, and a table keeps the function that it was made with. */
    RUN("CREATE TEMP VIEW v AS SELECT inverse(id) FROM range(5, 6); CACHE TABLE v");
    rdd_table *before = rdd_sql(session, "SELECT inverse(5)");
    CHECK_OK(context, rdd_register_function(context, "inverse", only_odd, NULL));
    CHECK_SQL("SELECT * FROM v", "5;");
    CHECK_TABLE(before, "20;");
}

/* The same RDD is computed twice, as it would be after a loss. */
static void clock_readings(rdd_context *started, RDD__UNUSED char **arguments) {
    begin(started);
    RUN("CREATE TEMP VIEW times AS SELECT current_timestamp AS t FROM range(0, 9000, 1, 3)");
    CHECK_SQL("SELECT count(DISTINCT t), count(*) FROM times WHERE t = (SELECT now())", "1,9000;");
    rdd_table *query = rdd_sql(session, "SELECT max(t) FROM times");
    rdd *once = rdd_table_to_rdd(query);
    rdd_batch *runs[] = {rdd_collect(once), rdd_collect(once), rdd_table_collect(query)};
    int64_t times[3];
    for (size_t i = 0; i < 3; i++) {
        times[i] = rdd_table_value(runs[i], 0, 0).timestamp;
        rdd_batch_free(runs[i]);
    }
    CHECK(times[0] == times[1] && times[1] < times[2]);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(answers), SCENARIO(c_values), SCENARIO(user_functions),
                        SCENARIO(clock_readings));
}
