/* The ways in which a join of large tables runs. Each must give the rows of the plain shuffled
 * join, which is what runs without the optimizer. */
#include "runtime/base/alloc.h"
#include "runtime/base/buffer.h"
#include "support/job.h"

#define SHELL(script) \
    .program = "rdd", .arguments = LIST("sql", "-q", "--format", "csv", "-e", (script))

static struct job *run_both_ways(const char *script, const char *memory) {
    struct job *plain = JOB_RUN(SHELL(script), .settings = LIST("RDD_SQL_OPTIMIZE=0"));
    struct job *job = JOB_RUN(SHELL(script), .settings = LIST(memory));
    cr_assert_str_eq(job_output(job), job_output(plain));
    return job;
}

/* The keys are close together, far apart, at the ends of their range, dates, and all NULL. */
Test(joins, a_filter_by_the_keys_of_one_side_drops_no_match) {
    static const char *const keys[] = {
        "nullif(id - 9000, 21)", "id * 1000003 * 1000003 - 77",
        "if(id % 2 = 0, 9223372036854775807 - id, -9223372036854775807 + id - 2)",
        "date_add(DATE '1960-01-01', id)", "if(id < 0, id, NULL)"};
    struct buffer script = {0};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        buffer_printf(
            &script,
            "CACHE TABLE a AS SELECT id, %s AS k, string(id %% 50) AS s FROM range(0, 30000, 1, 3);"
            "CACHE TABLE b AS SELECT k, nullif(s, '7') AS t FROM a WHERE id %% 97 < 14;"
            "SELECT count(*), sum(id), count(t), max(t) FROM a JOIN b USING (k) WHERE s <> '3';"
            "SELECT count(*), sum(id), count(t), min(t) FROM a LEFT JOIN b USING (k);"
            "SELECT count(*), max(t) FROM b ANTI JOIN a ON a.k = b.k AND id %% 3 = 0;"
            "SELECT sum(n) FROM (SELECT k, count(*) AS n FROM a GROUP BY k) SEMI JOIN b USING (k);"
            "DROP VIEW b; DROP VIEW a;",
            keys[i]);
    run_both_ways(script.data, "RDD_MEMORY=256m");
    buffer_fini(&script);
}

Test(joins, a_side_too_large_to_broadcast_still_filters_the_other) {
    struct job *job = run_both_ways(
        "SELECT count(*), sum(a.id), max(s) FROM range(0, 90000, 1, 3) a JOIN"
        " (SELECT id * 7 AS id, repeat(string(id), 40) AS s FROM range(9000)) USING (id)",
        "RDD_MEMORY=256m");
    cr_assert_eq(job_rdd_count(job, "keys"), 1);
    cr_assert_eq(job_rdd_count(job, "broadcast_join"), 0);
}

/* The filter is estimated to keep a hundredth. It keeps all the rows, and then only those of one
 * partition, which are more than its share. */
Test(joins, a_side_that_only_seems_tiny_loses_no_rows) {
    static const char query[] = "SELECT count(*), sum(id) FROM range(0, 400000, 1, 3) JOIN (SELECT "
                                "id FROM range(0, 96000, 1,"
                                " 16) WHERE id div %d = 0 AND sign(id + 1) = 1) USING (id);";
    run_both_ways(test_format("%s%s", test_format(query, 96000), test_format(query, 6000)),
                  "RDD_MEMORY=20m");
}

/* The table has been filled with plain keys by the time that the first NULL comes. */
Test(joins, null_keys_that_come_late_or_never_do_not_match_zero) {
    struct job *job = JOB_RUN(
        SHELL("CREATE TEMP VIEW a AS SELECT nullif(id % 5000, 1) AS k FROM range(0, 50000, 1, 2);"
              "SELECT count(*) FROM a JOIN (SELECT nullif(id, 4999) AS j FROM range(0, 5000, 1, 1))"
              " ON k <=> j;"
              "SELECT count(id) + 1 FROM a LEFT JOIN range(5000) ON k = id"));
    assert_contains(job_output(job), "\n49990\n");
    assert_contains(job_output(job), "\n49991\n");
}

/* The most rows that any one task read from a join's shuffle. */
static int64_t largest_join_input(struct job *job) {
    json_t *made = job_events(job, "rdd"), *tasks = job_events(job, "task_end");
    int64_t most = 0;
    for (size_t i = 0; i < json_array_size(made); i++) {
        json_t *node = json_array_get(made, i);
        if (strcmp(event_text(node, "label"), "join") != 0 ||
            strcmp(event_text(node, "operator"), "shuffle read") != 0)
            continue;
        for (size_t j = 0; j < json_array_size(tasks); j++) {
            json_t *metrics = json_object_get(json_array_get(tasks, j), "metrics");
            for (size_t k = 0; k < json_array_size(metrics); k++) {
                json_t *each = json_array_get(metrics, k);
                if (event_integer(each, "rdd") == event_integer(node, "rdd"))
                    most = MAX(most, event_integer(each, "records"));
            }
        }
    }
    return most;
}

/* Nine in ten of the 80,000 rows of `big` have one key. `other` is too large to broadcast, and has
 * keys 7 and NULL twice each. It lacks 8. */
static void check_hot_key(const char *key, const char *const *joins) {
    struct buffer script = {0};
    buffer_printf(
        &script,
        "CREATE TEMP VIEW big AS SELECT id AS b, if(id %% 10 = 0, id, %s) AS k"
        " FROM range(0, 80000, 1, 4);"
        "CREATE TEMP VIEW other AS SELECT id AS o, if(id < 2, 7, if(id < 4, NULL, id * 3))"
        " AS k FROM range(0, 50000, 1, 4);",
        key);
    for (; *joins; joins++) buffer_printf(&script, "SELECT count(*), %s;", *joins);
    struct job *job = run_both_ways(script.data, "RDD_MEMORY=20m");
    buffer_fini(&script);
    cr_assert_eq(job_rdd_count(job, "broadcast_join"), 0);
    int64_t most = largest_join_input(job);
    cr_assert(most > 0 && most < 40000, "one task read %lld rows", (long long)most);
}

Test(joins, a_hot_key_is_spread_over_the_tasks) {
    check_hot_key("7", LIST("sum(b), sum(o) FROM big JOIN other USING (k)",
                            "sum(b), sum(o) FROM big LEFT JOIN other ON big.k = other.k AND o < b",
                            "sum(b), sum(o) FROM other LEFT JOIN big USING (k)",
                            "sum(b), sum(o), sum(k) FROM big FULL JOIN other USING (k)",
                            /* The filter makes this side seem small, so it is measured first. */
                            "sum(b) FROM big JOIN other USING (k) WHERE string(b) LIKE '_%'",
                            "sum(b) FROM big SEMI JOIN other USING (k)",
                            "sum(o) FROM other ANTI JOIN big ON big.k + 0 = other.k"));
}

Test(joins, a_hot_key_that_matches_nothing_is_spread_too) {
    check_hot_key("8", LIST("sum(b), sum(o) FROM big FULL JOIN other USING (k)",
                            "sum(b) FROM big ANTI JOIN other USING (k)"));
}

Test(joins, null_keys_are_spread_over_the_tasks) {
    check_hot_key("NULL",
                  LIST("sum(b), sum(o) FROM big LEFT JOIN other USING (k)",
                       "sum(b), sum(o) FROM other FULL JOIN big ON big.k = other.k AND o < b",
                       "sum(b), sum(o) FROM big JOIN other ON big.k <=> other.k"));
}

/* The text that is sought also occurs across the ends of neighbouring strings. */
Test(joins, like_finds_text_only_within_one_string) {
    const char *output = job_output(JOB_RUN(
        SHELL("CACHE TABLE t AS SELECT nullif(substr(string(id * 7919), id % 9), '5') AS s FROM "
              "range(20000);"
              "SELECT count(s) > count_if(s LIKE '%12%') AND count_if(s LIKE '%12%3') > 0 AS some,"
              " count_if((s LIKE '%12%') <=> contains(s, '12')) AS same,"
              " count_if((s LIKE '%12%3') <=> (s RLIKE '12.*3$')) AS alike FROM t")));
    assert_contains(output, "true,20000,20000\n");
}

/* There are more conditions than a conjunction has tests, and the last one could fail. */
Test(joins, the_conditions_of_a_filter_may_be_tested_in_any_order) {
    int64_t sum = 0;
    for (int64_t id = 0; id < 100000; id++)
        if (id % 10 && id % 7 < 6 && id % 11 != 3 && id % 13 > 1 && id % 17 && id % 19 && id % 23 &&
            id % 1000 < 150 && id > 5000 && 100 / (id % 10) > 11)
            sum += id;
    struct job *job = JOB_RUN(SHELL(
        "CACHE TABLE t AS SELECT id, id % 10 AS a, id % 7 AS b, string(id % 11) AS c, id % 13 AS d,"
        " nullif(id % 17, 0) AS e, id % 19 AS f, id % 23 AS g, id % 1000 AS h FROM range(100000);"
        "SELECT sum(id) FROM t WHERE a <> 0 AND b < 6 AND c <> '3' AND d > 1 AND e < 99 AND f > 0"
        " AND g > 0 AND h < 150 AND id > 5000 AND 100 div a > 11"));
    assert_contains(job_output(job), test_format("\n%lld\n", (long long)sum));
}
