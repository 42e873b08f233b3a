/* Joins, subqueries, set operations, windows and the planner, through `rdd sql`. sql_random.c
 * compares many more queries with SQLite; these are the forms that SQLite lacks, and the plans
 * themselves. */
#include "runtime/base/alloc.h"
#include "runtime/base/buffer.h"
#include "support/job.h"

#define SHELL(script) \
    .program = "rdd", .arguments = LIST("sql", "-q", "--format", "csv", "-e", (script))

static const char views[] =
    "CREATE TEMP VIEW a (k, x) AS VALUES (1, 'p'), (1, 'p'), (1, 'p'), (2, 'q'), (NULL, 'r');"
    "CREATE TEMP VIEW b (k, y) AS VALUES (1, 10), (3, 30), (NULL, 40);";

/* Each case is a query, and its rows with a semicolon after each. A NULL alone on a row is "". */
static void check_answers(const char *const (*cases)[2], size_t count) {
    struct buffer script = {0};
    buffer_printf(&script, "%s", views);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&script, "%s; SELECT 0 AS finished;", cases[i][0]);
    char *output = test_format("%s", job_output(JOB_RUN(SHELL(script.data))));
    buffer_fini(&script);
    for (size_t i = 0; i < count; i++) {
        char *rows = strchr(output, '\n') + 1, *end = strstr(rows, "finished\n0\n");
        output = end + strlen("finished\n0\n");
        *end = 0;
        for (char *at = rows; (at = strchr(at, '\n'));) *at = ';';
        cr_expect_str_eq(rows, cases[i][1], "%s gives %s, not %s", cases[i][0], rows, cases[i][1]);
    }
}

#define CHECK_ANSWERS(...)                               \
    static const char *const cases[][2] = {__VA_ARGS__}; \
    check_answers(cases, COUNT_OF(cases))

/* clang-format off */
Test(queries, joins_share_their_columns_as_in_spark) {
    CHECK_ANSWERS(
        {"SELECT DISTINCT * FROM a NATURAL FULL JOIN b ORDER BY ALL", ",,40;,r,;1,p,10;2,q,;3,,30;"},
        {"SELECT DISTINCT k, a.k, b.k FROM a RIGHT JOIN b USING (k) ORDER BY ALL", ",,;1,1,1;3,,3;"},
        {"SELECT * FROM a ANTI JOIN b USING (k) ORDER BY x", "2,q;,r;"},
        {"SELECT count(*) FROM a CROSS JOIN b, b c", "45;"},
        {"SELECT DISTINCT j.k, y FROM (a JOIN b USING (k)) j", "1,10;"},
        {"SELECT count(*), count(y) FROM a LEFT JOIN b ON a.k = b.k AND y IN (SELECT max(y) FROM b)", "5,0;"},
        /* The division must not meet the row that the join drops. */
        {"SELECT count(*) FROM a JOIN b ON a.k = b.k WHERE 1 / (b.k - 3) < 0", "3;"},
        {"SELECT count(*), count(x) FROM b LEFT JOIN a ON b.k <> 3 AND 2 div (3 - b.k) = a.k", "5,3;"});
}

Test(queries, subqueries_follow_the_rules_for_null_and_for_no_rows) {
    CHECK_ANSWERS(
        {"SELECT DISTINCT k, k IN (SELECT k FROM b) FROM a ORDER BY k", ",;1,true;2,;"},
        {"SELECT count(*) FROM a WHERE k NOT IN (SELECT k FROM b)", "0;"},
        {"SELECT count(*) FROM a WHERE k NOT IN (SELECT k FROM b WHERE y > 99)", "5;"},
        {"SELECT k, (SELECT count(*) FROM a WHERE a.k = b.k) FROM b ORDER BY y", "1,3;3,0;,0;"},
        {"SELECT (SELECT b.y FROM a WHERE a.k = b.k + 1) FROM b ORDER BY y", "10;\"\";\"\";"},
        {"SELECT x FROM a GROUP BY x HAVING EXISTS (SELECT 1 FROM b WHERE b.k = count(a.k)) ORDER BY x", "p;q;"},
        {"WITH a AS (SELECT k + 1 AS k FROM a) SELECT (WITH c AS (SELECT k FROM a) SELECT max(k) FROM c)", "3;"});
}

Test(queries, a_subquery_with_two_rows_is_no_value) {
    job_fails(JOB_START(SHELL(test_format("%s SELECT (SELECT x FROM a WHERE a.k = b.k) FROM b", views))),
              "gave more than one row");
}

Test(queries, set_operations_count_duplicates_and_match_nulls) {
    CHECK_ANSWERS(
        {"SELECT k FROM a EXCEPT ALL SELECT k FROM b ORDER BY k", "1;1;2;"},
        {"SELECT k FROM a INTERSECT ALL VALUES (1), (1), (NULL) ORDER BY k", "\"\";1;1;"},
        {"VALUES (1) UNION ALL VALUES (1) UNION VALUES (2) UNION ALL VALUES (2.5) ORDER BY 1", "1.0;2.0;2.5;"},
        {"VALUES (1) UNION VALUES (2) INTERSECT VALUES (3)", "1;"},
        {"(SELECT y FROM b ORDER BY y DESC LIMIT 1) UNION ALL (SELECT y FROM b ORDER BY y OFFSET 2)", "40;40;"},
        {"SELECT id FROM range(0, 9000, 1, 4) LIMIT 2 OFFSET 5000", "5000;5001;"});
}

Test(queries, groups_may_be_rolled_up_or_left_to_the_select_list) {
    CHECK_ANSWERS(
        {"SELECT k, x, grouping_id(), count(*) FROM a WHERE k = 2 GROUP BY CUBE(k, x) ORDER BY 3", "2,q,0,1;2,,1,1;,q,2,1;,,3,1;"},
        {"SELECT k, count(*) FROM a GROUP BY GROUPING SETS (k, ()) ORDER BY grouping(k), k", ",1;1,3;2,1;,5;"},
        {"SELECT x, count(*) AS n, n * 2 FROM a GROUP BY ALL ORDER BY ALL DESC", "r,1,2;q,1,2;p,3,6;"},
        {"SELECT count(*) FILTER (WHERE k > 1), count(DISTINCT x) FILTER (WHERE k < 3) FROM a", "1,2;"});
}

Test(queries, windows_skip_nulls_and_measure_time) {
    CHECK_ANSWERS(
        {"SELECT lag(n) IGNORE NULLS OVER w, lead(n, 2, 0) IGNORE NULLS OVER w, last(n, true) OVER w"
         " FROM VALUES (1, 5), (2, NULL), (3, 6), (4, 7) t(i, n) WINDOW w AS (ORDER BY i) ORDER BY i", ",7,5;5,7,5;5,0,6;6,0,7;"},
        {"SELECT min(n) OVER (ORDER BY i ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)"
         " FROM VALUES (1, 5), (2, NULL), (3, NULL), (4, 7), (5, 1) t(i, n) ORDER BY i", "\"\";5;5;\"\";7;"},
        {"SELECT sum(n) OVER (ORDER BY date(d) RANGE INTERVAL 1 MONTH PRECEDING)"
         " FROM VALUES ('2024-01-31', 1.5), ('2024-02-29', 2), ('2024-04-01', 4) t(d, n) ORDER BY d", "1.5;3.5;4.0;"},
        /* A running total that took the large value back out would give 0. */
        {"SELECT sum(n) OVER (ORDER BY i ROWS 1 PRECEDING) FROM VALUES (1, 1e20), (2, 1), (3, 1) t(i, n) ORDER BY i DESC LIMIT 1", "2.0;"},
        {"SELECT x, sum(count(*)) OVER (ORDER BY x) FROM a GROUP BY x ORDER BY x", "p,3;q,4;r,5;"});
}
/* clang-format on */

/* Each batch beats all before it, and many rows tie with the last that is wanted. */
Test(queries, the_top_rows_of_input_in_the_reverse_order_keep_their_ties_in_order) {
    CHECK_ANSWERS(
        {"SELECT id FROM range(0, 20000, 1, 1) ORDER BY id DESC LIMIT 3", "19999;19998;19997;"},
        {"SELECT id FROM range(0, 20000, 1, 1) ORDER BY id DIV 50 DESC LIMIT 3",
         "19950;19951;19952;"},
        {"SELECT id FROM range(0, 20000, 1, 1) ORDER BY if(id % 9 = 0, NULL, string(id + 100000)) "
         "DESC LIMIT 2",
         "19999;19997;"});
}

/* Few groups add a batch in 64 bits, but only while its values are small. */
Test(queries, sums_of_few_groups_are_exact_whatever_the_size_of_the_values) {
    CHECK_ANSWERS({"SELECT sum(-id), sum(CAST(-id AS DECIMAL(30, 0))) FROM range(0, 8192, 1, 1) "
                   "GROUP BY id % 2 ORDER BY 1",
                   "-16777216,-16777216;-16773120,-16773120;"},
                  {"SELECT sum(if(id < 4096, 1, -1) * 4611686018427387904 + id) FROM range(0, "
                   "8192, 1, 1) GROUP BY id % 2 ORDER BY 1",
                   "16773120;16777216;"},
                  {"SELECT sum(CAST(18446744073709551616 AS DECIMAL(25, 0)) + id % 2) FROM "
                   "range(0, 4096, 1, 1) GROUP BY id % 2 ORDER BY 1",
                   "37778931862957161709568;37778931862957161711616;"});
}

Test(queries, a_choice_takes_each_row_from_its_own_branch_at_every_width) {
    CHECK_ANSWERS({"SELECT if(c, id < 2, NULL), if(c, date_add(DATE '2020-01-01', id), NULL), "
                   "if(c, id, -1), if(c, CAST(id AS DECIMAL(30, 1)), -1), if(c, string(id), 'no')"
                   " FROM (SELECT id, id % 3 = 0 AS c FROM range(0, 4, 1, 1))",
                   "true,2020-01-01,0,0.0,0;,,-1,-1.0,no;,,-1,-1.0,no;false,2020-01-04,3,3.0,3;"});
}

Test(queries, data_frame_calls_join_combine_and_name_views) {
    JOB_RUN(.program = "table_calls", .arguments = LIST("relational_calls"));
}

/* ---- Plans ---- */

static const char *plan_of(const char *set_up, const char *query) {
    return job_output(JOB_RUN(SHELL(test_format("%s; EXPLAIN %s", set_up, query))));
}

Test(queries, explain_runs_no_job_and_finds_a_cache_inside_a_subquery) {
    struct job *job =
        JOB_RUN(SHELL("CACHE LAZY TABLE c AS SELECT id % 7 AS k FROM range(100000) ORDER BY 1;"
                      "EXPLAIN SELECT * FROM range(9) r JOIN range(900000) USING (id) WHERE id IN"
                      " (SELECT id % 7 FROM range(100000) ORDER BY 1) ORDER BY id"));
    assert_contains(job_output(job), "Semi join");
    assert_contains(job_output(job), "Scan cached c at MEMORY_AND_DISK");
    /* The one job fetches the lines. */
    cr_assert_eq(job_event_count(job, "job_start"), 1);
}

Test(queries, filters_reach_the_scans_and_uncover_keys) {
    const char *plan =
        plan_of("CREATE TEMP VIEW n AS SELECT id AS k, count(*) AS c FROM range(50) GROUP BY id",
                "SELECT r.id FROM range(70) r LEFT JOIN n ON true WHERE r.id < 9 AND"
                " ((r.id = k AND c = 1) OR (r.id = k AND c = 2))");
    assert_contains(plan, "Inner join on (id = id)");
    cr_assert_eq(count_occurrences(plan, "Filter (id < 9)"), 2, "%s", plan);
}

/* Without statistics, the two large tables would seem to be joined by a key. */
Test(queries, statistics_of_cached_tables_order_the_joins) {
    const char *query = "SELECT count(*) FROM p, q, r WHERE p.few = q.few AND q.id = r.id";
    const char *set_up = "CACHE TABLE p AS SELECT id % 2 AS few FROM range(40);"
                         "CACHE TABLE q AS SELECT id, id % 2 AS few FROM range(3000);"
                         "CACHE TABLE r AS SELECT id % 3000 AS id FROM range(6000)";
    const char *first = "    Inner join on (few = few)", *better = "    Inner join on (id = id)";
    assert_contains(plan_of(set_up, query), first);
    const char *output = plan_of(test_format("%s; %s", set_up, query), query);
    assert_contains(output, "120000\n");
    assert_contains(output, better);
}

Test(queries, a_scan_of_a_cache_skips_only_batches_outside_its_bounds) {
    struct job *job =
        JOB_RUN(SHELL("CACHE TABLE t AS SELECT id, id % 9 AS k, nullif(-id / 2, 0) AS x FROM "
                      "range(0, 300000, 1, 3);"
                      "SELECT count(*), min(id) FROM t WHERE id >= 116383 AND id <= 116384;"
                      "SELECT count(*), min(id) FROM t WHERE x < -149999D;"
                      "SELECT count(*), min(id) FROM t WHERE k = 8"));
    assert_contains(job_output(job), "\n2,116383\n");
    assert_contains(job_output(job), "\n1,299999\n");
    assert_contains(job_output(job), "\n33333,8\n");
    cr_assert_eq(job_rdd_count(job, "skip zones"), 2);
}

/* Both filters are estimated alike, so only a measurement tells the two joins apart. */
Test(queries, a_side_is_broadcast_only_if_it_turns_out_small) {
    for (int kept = 1; kept <= 1000; kept *= 1000) {
        const char *text = test_format("SELECT count(*) FROM range(200000) a JOIN (SELECT id FROM "
                                       "range(100000) WHERE id %% 1000 < %d) USING (id)",
                                       kept);
        struct job *job = JOB_RUN(SHELL(text));
        assert_contains(job_output(job), test_format("\n%d\n", 100 * kept));
        cr_assert_eq(job_rdd_count(job, "broadcast_join"), kept == 1);
    }
}

/* ---- Memory and faults ---- */

/* Each holds far more than the working memory: one window partition, and one key of a join. */
Test(queries, windows_and_joins_with_conditions_spill_and_outlive_a_kill) {
    struct job *job = JOB_START(
        SHELL("CREATE TEMP VIEW t AS SELECT id, lpad(id, 40, '0') AS s FROM range(0, 250000, 1, 4);"
              "SELECT sum(bigint(least)), sum(later) FROM (SELECT"
              " min(s) OVER (ORDER BY id ROWS BETWEEN 100000 PRECEDING AND UNBOUNDED FOLLOWING) AS "
              "least,"
              " count(*) OVER (ORDER BY id RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING) AS "
              "later FROM t);"
              "SELECT count(*), count(r.id), count(s) FROM range(249998, 250003) r FULL JOIN t ON "
              "lpad(r.id, 40, '0') <= s;"
              "SELECT id, EXISTS (SELECT 1 FROM t WHERE s > lpad(r.id, 40, '0')), (SELECT id FROM "
              "t WHERE lpad(r.id, 40, '0') LIKE s)"
              " FROM VALUES (7), (249999), (250000) r(id) ORDER BY id"),
        .settings = LIST("RDD_MEMORY=16m", "RDD_THREADS=1"));
    job_await_event(job, "task_end", 3);
    cr_assert(job_signal(job, job_executor_pid(job, 1), SIGKILL));
    job_succeeds(job);
    cr_assert_eq(job_event_count(job, "executor_lost"), 1);
    assert_contains(job_output(job), "\n11249925000,31249875000\n");
    assert_contains(job_output(job), "\n250004,6,250001\n");
    assert_contains(job_output(job), "\n7,true,7\n249999,false,249999\n250000,false,\n");
}

Test(queries, percentiles_and_rank_limits_hold_more_than_the_working_memory) {
    struct job *job = JOB_RUN(
        SHELL(
            "CREATE TEMP VIEW t AS SELECT id, id * 7919 % 600000 - 300000 AS v FROM range(600000);"
            "SELECT median(v), percentile_approx(v, 0.25), count(*) FROM t;"
            "SELECT median(v * 0.5D) FROM t GROUP BY v >= -299990 ORDER BY 1;"
            "SELECT count(*), sum(id) FROM (SELECT id, rank() OVER (PARTITION BY id % 3 "
            "ORDER BY id DESC) AS r FROM t) WHERE r <= 2"),
        .settings = LIST("RDD_MEMORY=16m", "RDD_THREADS=1"));
    assert_contains(job_output(job), "\n-0.5,-150001,600000\n");
    assert_contains(job_output(job), "\n-149997.75\n2.25\n");
    assert_contains(job_output(job), "\n6,3599979\n");
}
