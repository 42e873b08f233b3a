/* SQL without a job: constant expressions, which run the same kernels, and what is refused. */
#include "driver/sql/catalog.h"
#include "runtime/base/random.h"
#include "support/job.h"

#include <fnmatch.h>
#include <time.h>

static struct catalog *catalog;
static rdd_session *session;

static void open_session(void) {
    catalog = catalog_new(NULL);
    session = session_new(catalog);
}

static void close_session(void) { catalog_free(catalog); }

TestSuite(sql, .init = open_session, .fini = close_session);

static rdd_table *analysed(const char *text) {
    enum statement_kind kind;
    return statement_run(session, rdd_text(text), &kind);
}

static const struct plan *plan_of(const char *text) {
    rdd_table *table = analysed(text);
    cr_assert_null(table->error, "%s: %s", text, table->error);
    return table->relation->plan;
}

/* The value as text, or else the error. */
static const char *value_of(const char *text) {
    const struct plan *plan = plan_of(test_format("SELECT %s", text));
    struct arena arena = {0};
    struct error error;
    rdd_value value;
    char spare[VALUE_TEXT_SIZE];
    bool computed = expression_evaluate(&arena, plan->outputs[0], MIB, &value, &error);
    rdd_bytes shown = computed ? value_text(&value, spare) : rdd_text(error.message);
    const char *result = test_format("%.*s", (int)shown.size, shown.data);
    arena_fini(&arena);
    return result;
}

/* Each line of the file is an expression, " => ", and what Spark 4.1.2 gave for it. Where that was
 * an error, the line has a part of our message. */
Test(sql, expressions_give_what_spark_gives) {
    size_t count = 0;
    char *rest = test_read(source_path("tests/unit/sql_expressions.txt"));
    for (char *line; (line = strsep(&rest, "\n")) && *line; count++) {
        char *arrow = strstr(line, " => ");
        *arrow = 0;
        const char *got =
            value_of(test_format("'[' || coalesce(CAST((%s) AS STRING), 'NULL') || ']'", line));
        if (strncmp(arrow + 4, "error: ", 7) == 0)
            cr_expect(strstr(got, arrow + 11), "%s gives %s", line, got);
        else
            cr_expect_str_eq(got, arrow + 4, "%s gives %s, not %s", line, got, arrow + 4);
    }
    cr_assert_gt(count, 100);
}

Test(sql, the_calendar_agrees_with_the_c_library) {
    for (int32_t date = FIRST_DATE, back; date <= LAST_DATE; date++) {
        struct tm wanted;
        gmtime_r(&(time_t){(time_t)date * 86400}, &wanted);
        struct civil got = civil_of(date);
        if (got.year != wanted.tm_year + 1900 || got.month != wanted.tm_mon + 1 ||
            got.day != wanted.tm_mday || !date_of(got, &back) || back != date)
            cr_assert_fail("day %d", date);
    }
}

Test(sql, like_agrees_with_the_c_librarys_wildcards) {
    static const char *const parts[][2] = {{"%", "*"}, {"%", "*"},   {"_", "?"},  {"a", "a"},
                                           {"b", "b"}, {"ab", "ab"}, {"\\%", "%"}};
    uint64_t random = 1;
    size_t matched = 0;
    for (int round = 0; round < 5000; round++) {
        char text[700] = "", ours[32] = "", theirs[32] = "";
        size_t size = random_below(&random, round % 8 ? 8 : round % 64 ? 60 : sizeof text);
        while (size--) text[size] = "aaabbb%"[random_below(&random, 7)];
        for (size_t count = random_below(&random, 7), at = 0, other = 0; count--;) {
            const char *const *part = parts[random_below(&random, COUNT_OF(parts))];
            at += (size_t)sprintf(ours + at, "%s", part[0]);
            other += (size_t)sprintf(theirs + other, "%s", part[1]);
        }
        bool wanted = fnmatch(theirs, text, 0) == 0;
        matched += wanted;
        cr_assert_str_eq(value_of(test_format("'%s' LIKE '%s'", text, ours)),
                         wanted ? "true" : "false", "'%s' LIKE '%s'", text, ours);
    }
    cr_assert_gt(matched, 300);
}

Test(sql, what_is_missing_or_wrong_is_refused_by_name) {
    static const char *const cases[][2] = {
        {"WITH RECURSIVE u AS (SELECT 1) SELECT * FROM u", "WITH RECURSIVE is not supported"},
        {"WITH u AS (SELECT 1), u AS (SELECT 2) SELECT * FROM u", "defines u twice"},
        {"SELECT s[0] FROM t", "a nested type"},
        {"SELECT (a, s) FROM t", "a row of values"},
        {"SELECT * FROM t, LATERAL (SELECT a)", "LATERAL is not supported"},
        {"SELECT grouping(a) FROM t GROUP BY a", "grouping needs ROLLUP"},
        {"SELECT a FROM t WHERE a > ALL (SELECT 1)", "a comparison with ALL"},
        {"SELECT a FROM t WHERE a > ANY (SELECT 1)", "ANY, SOME"},
        {"SELECT a FROM t UNION SELECT a, s FROM t", "the second has 2"},
        {"SELECT a FROM t EXCEPT SELECT true", "column 1 is a BIGINT in the first query"},
        {"SELECT (SELECT a, s FROM t)", "must have one column"},
        {"SELECT a IN (SELECT a, s FROM t) FROM t", "its subquery has 2 columns"},
        {"SELECT a FROM t LIMIT (SELECT 1)", "a subquery cannot be used in LIMIT"},
        {"SELECT (SELECT s) FROM t GROUP BY a", "the column s must be in GROUP BY"},
        {"SELECT 1 FROM t LEFT JOIN t u ON EXISTS (SELECT t.a, u.a)", "reads both sides"},
        {"SELECT a FROM t WHERE rank() OVER (ORDER BY a) = 1", "cannot be used in WHERE"},
        {"SELECT rank() OVER (ORDER BY a) r FROM t GROUP BY r", "cannot be used in GROUP BY"},
        {"SELECT sum(rank() OVER (ORDER BY a)) FROM t", "cannot be used in an aggregate"},
        {"SELECT rank() FROM t", "rank needs OVER"},
        {"SELECT rank() OVER () FROM t", "needs a window with ORDER BY"},
        {"SELECT sum(a) OVER w FROM t", "there is no window w"},
        {"SELECT count(DISTINCT a) OVER () FROM t", "DISTINCT is not supported in a window"},
        {"SELECT sum(a) OVER (ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW) FROM t", "ends before"},
        {"SELECT sum(a) OVER (ORDER BY a, s RANGE 1 PRECEDING) FROM t", "exactly one key"},
        {"SELECT a FROM t ORDER BY -1", "ORDER BY -1 is outside the select list"},
        {"SELECT a FROM t OFFSET -1", "OFFSET cannot be negative"},
        {"SELECT grouping(s) FROM t GROUP BY ROLLUP(a)", "must be keys of GROUP BY"},
        {"INSERT INTO t VALUES (1)", "INSERT INTO (use INSERT OVERWRITE DIRECTORY) is not"},
        {"CREATE TABLE u (a INT)", "not a TEMPORARY VIEW"},
        {"CREATE TEMP VIEW u USING orc", "orc is not supported"},
        {"CREATE TEMP VIEW u USING csv OPTIONS (colour 'x')", "the option colour is not supported"},
        {"SELECT CAST(a AS DECIMAL(39, 2)) FROM t", "a precision of 1 to 38"},
        {"SELECT CAST(a AS ARRAY<INT>) FROM t", "the type ARRAY is not supported"},
        {"SELECT overlay(s FROM 1) FROM t", "FROM in a function other than"},
        {"SELECT s LIKE 'C:\\\\dir%' FROM t", "write four of them"},
        {"SELECT today", "there is no column today (line 1"},
        {"SELECT TIME '10:00'", "only DATE and TIMESTAMP"},
        {"SELECT DATE '2020-01-01' + INTERVAL 1.5 HOUR", "not a valid INTERVAL"},
        {"SELECT DATE '2023-02-29'", "not a date"},
        {"SELECT 9223372036854775808L", "fits BIGINT"},
        {"SELECT 'open", "never closed"},
        {"SELECT a FROM", "ends too soon"},
        {"SELECT a FROM t JOIN t u ON t.a = u.a", "a names several columns"},
        {"SELECT s, count(*) FROM t GROUP BY a", "the column s must be in GROUP BY"},
        {"SELECT a FROM t WHERE sum(a) > 1", "cannot be used in WHERE"},
        {"SELECT sum(a) AS n FROM t GROUP BY n", "cannot be used in GROUP BY"},
        {"SELECT max(sum(a)) FROM t", "another aggregate"},
        {"SELECT a FROM t WHERE a", "WHERE needs a BOOLEAN"},
        {"SELECT DISTINCT a FROM t ORDER BY s", "only the select list"},
        {"SELECT a FROM t ORDER BY 2", "outside the select list"},
        {"SELECT a FROM t LIMIT -1", "negative"},
        {"SELECT a + true FROM t", "does not take (BIGINT, BOOLEAN)"},
        {"VALUES (1), ('x')", "cast it"},
        {"VALUES (1), (1, 2)", "this row has 2 values"},
        {"CREATE TEMP VIEW T AS SELECT 1", "already exists"},
        {"CREATE OR REPLACE TEMP VIEW t AS SELECT * FROM through", "defined by itself"},
        {"CACHE LAZY TABLE t AS SELECT 1", "already exists"},
        {"CACHE LAZY TABLE t OPTIONS ('storageLevel' = 'FAST')", "no storage level 'FAST'"},
        {"CACHE LAZY TABLE global_temp.t", "t is not a global view"},
        {"UNCACHE TABLE nothing", "no table or view nothing"},
    };
    plan_of("CREATE TEMP VIEW t (a, s) AS VALUES (1, 'x')");
    plan_of("CREATE TEMP VIEW through AS SELECT * FROM t");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *error = analysed(cases[i][0])->error;
        cr_expect(error && strstr(error, cases[i][1]) && strstr(error, "^"), "%s: %s", cases[i][0],
                  error ? error : "accepted");
    }
}

Test(sql, an_error_marks_its_place) {
    cr_assert_str_eq(analysed("SELECT 1,\n\t'é' || nme FROM VALUES (1) AS t(name)")->error,
                     "there is no column nme; the columns are name (line 2, column 9)\n"
                     "   'é' || nme FROM VALUES (1) AS t(name)\n"
                     "          ^^^");
}

Test(sql, many_keywords_may_be_names) {
    const struct plan *plan = plan_of(
        "SELECT date, first, end, left(order, 1), t.group, `a b`, filter AS limit, cast FROM "
        "VALUES (1, 2, 3, 4, 5, 6, 7, 8) t(date, first, end, order, group, `a b`, filter, cast)");
    cr_assert_str_eq(plan->columns[3].name, "left(order, 1)");
    cr_assert_str_eq(plan->columns[6].name, "limit");
    static const char *const words[] = {"rows",      "row",       "range",
                                        "current",   "partition", "grouping",
                                        "following", "recursive", "with"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const char *word = words[i];
        plan_of(test_format("SELECT %s, 1 + %s, count(%s) %s FROM VALUES (1) %s(%s) GROUP BY %s",
                            word, word, word, word, word, word, word));
    }
}

Test(sql, plans_are_equal_whatever_their_names_and_only_then) {
    const struct plan *plan = plan_of("SELECT id + 1 AS a FROM range(9) WHERE id > 2");
    cr_assert(plan_equal(
        plan, plan_of("select * from (select r.ID + 1 from range(0, 9) r where id > 1 + 1)")));
    cr_assert_not(plan_equal(plan, plan_of("SELECT id + 1 FROM range(9) WHERE id > 3")));
    cr_assert_not(plan_equal(plan, plan_of("SELECT id - 1 FROM range(9) WHERE id > 2")));
    cr_assert_not(plan_equal(plan_of("VALUES ('', 'a')"), plan_of("VALUES ('a', '')")));
    cr_assert_not(plan_equal(plan_of("VALUES ('a'), ('')"), plan_of("VALUES ('a'), (NULL)")));
}

static const char *nested(const char *start, const char *before, const char *middle,
                          const char *after, int times) {
    struct buffer text = {0};
    buffer_printf(&text, "%s", start);
    for (int i = 0; i < times; i++) buffer_printf(&text, "%s", before);
    buffer_printf(&text, "%s", middle);
    for (int i = 0; i < times; i++) buffer_printf(&text, "%s", after);
    const char *error = analysed(text.data)->error;
    buffer_fini(&text);
    return error ? error : "accepted";
}

Test(sql, size_and_nesting_are_refused_past_their_limits) {
    assert_contains(nested("SELECT ", "id + ", "1 FROM range(1)", "", 999), "accepted");
    assert_contains(nested("SELECT ", "1 + ", "1", "", 100000), "nested too deeply");
    assert_contains(nested("SELECT ", "(", "1", ")", 100000), "nested too deeply");
    assert_contains(nested("SELECT ", "NOT ", "true", "", 100000), "nested too deeply");
    assert_contains(nested("", "SELECT * FROM (", "SELECT 1", ")", 150), "accepted");
    assert_contains(nested("", "SELECT * FROM (", "SELECT 1", ")", 300), "more than 200 deep");
    assert_contains(nested("SELECT * FROM range(1)", " JOIN range(1) USING (id)", "", "", 5000),
                    "more than 200 deep");
    assert_contains(nested("SELECT id FROM range(1) WHERE ", "nullif(", "id", ", 1)", 100),
                    "too large");
    assert_contains(nested("SELECT CASE ", "WHEN id = 1 THEN 1 ", "END FROM range(1)", "", 5000),
                    "too large");
    assert_contains(nested("SELECT 1", " UNION ALL SELECT 1", "", "", 900), "accepted");
    assert_contains(nested("SELECT 1", " UNION ALL SELECT 1", "", "", 50000),
                    "at most 1000 queries");
    assert_contains(nested("SELECT ", "(SELECT ", "1", ")", 150), "accepted");
    assert_contains(nested("SELECT ", "(SELECT ", "1", " + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1)", 150),
                    "more than 200 deep");
    assert_contains(nested("SELECT ", "1, ", "1", "", 5000), "at most 4096 columns");
    assert_contains(nested("SELECT id IN (", "1, ", "1) FROM range(1)", "", 50000), "accepted");
    assert_contains(nested("SELECT 1", test_format("%1000s", ""), "", "", 17000),
                    "the limit is 16 MiB");

    plan_of("CREATE TEMP VIEW v0 AS SELECT 1 AS a");
    const char *error = NULL;
    for (int i = 0; !error && i < 60; i++)
        error = analysed(test_format("CREATE TEMP VIEW v%d AS SELECT a FROM v%d JOIN v%d USING (a)",
                                     i + 1, i, i))
                    ->error;
    assert_contains(error, "the plan is too large");
}

Test(sql, a_script_splits_only_at_bare_semicolons) {
    rdd_bytes rest = rdd_text("; -- a;\nSELECT ';', `;` /* ; */;; x 'it''s;\\';' ; -- end"),
              statement;
    cr_assert(next_statement(&rest, &statement) &&
              rdd_equal(statement, rdd_text("SELECT ';', `;` /* ; */")));
    cr_assert(next_statement(&rest, &statement) &&
              rdd_equal(statement, rdd_text("x 'it''s;\\';' ")));
    cr_assert(!next_statement(&rest, &statement) && statement.size == 0);
}
