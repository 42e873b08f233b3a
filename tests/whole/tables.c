/* DataFrames, SQL caching, CSV and `rdd sql`, as whole jobs. */
#include "support/job.h"

#define SCENARIO(name, ...) JOB_RUN(.program = "table_calls", .arguments = LIST(name), __VA_ARGS__)
#define SHELL(...) .program = "rdd", .arguments = LIST("sql", __VA_ARGS__)

Test(tables, the_example_shows_all_five_cases) {
    struct job *job = JOB_RUN(.program = "tables", .executors = 3);
    assert_contains(job_errors(job), "already cached at MEMORY_AND_DISK");
    assert_contains(job_output(job), "count: 3\nlevel: MEMORY_AND_DISK\n"
                                     "+---+------+\n"
                                     "| id| fruit|\n"
                                     "+---+------+\n"
                                     "|  1| apple|\n"
                                     "|  2|banana|\n"
                                     "|  3|cherry|\n"
                                     "+---+------+\n\n");
    assert_contains(job_output(job), "after cache: 0 rows computed\nafter count 1: 10 rows "
                                     "computed\nafter count 2: 10 rows computed\n");
    assert_contains(job_output(job), "partitions recomputed: 0\n");
    cr_assert_eq(count_occurrences(job_output(job), "500500|"), 2);
    assert_contains(job_output(job), " 55|");
    cr_assert_str_empty(test_list("*.csv"));
}

Test(tables, a_cache_fills_at_the_first_action_and_only_then) {
    SCENARIO("lazy", .mode = JOB_LOCAL);
}
Test(tables, the_rdd_of_a_cached_table_has_a_level_of_its_own) {
    SCENARIO("own_rdd", .mode = JOB_LOCAL);
}
TestOnBothTransports(tables, a_cached_view_holds_its_columns_and_needs_no_file) {
    SCENARIO("cached_view", .mode = mode);
}
Test(tables, sessions_share_only_global_views) { SCENARIO("global_view", .mode = JOB_LOCAL); }

TestInSupervisedModes(tables, a_replicated_table_outlives_a_kill_and_its_file) {
    cr_assert_eq(
        job_event_count(SCENARIO("replicated", .mode = mode, .executors = 3), "executor_lost"), 1);
}

Test(tables, cache_statements_act_as_in_spark) { SCENARIO("cache_statements", .mode = JOB_LOCAL); }
Test(tables, queries_handle_their_edge_cases) { SCENARIO("queries", .mode = JOB_LOCAL); }

Test(tables, a_join_on_a_column_of_nulls_matches_nothing) { SCENARIO("null_keys"); }

TestOnBothTransports(tables, a_small_side_of_a_join_is_broadcast_unless_its_rows_must_all_stay) {
    json_t *made = job_events(SCENARIO("joins", .mode = mode), "rdd");
    size_t broadcasts = 0;
    for (size_t i = 0; i < json_array_size(made); i++)
        broadcasts += !strcmp(event_text(json_array_get(made, i), "label"), "broadcast_join");
    cr_assert_eq(broadcasts, 2);
}

Test(tables, threads_may_query_and_cache_at_once) { SCENARIO("threads", .mode = JOB_LOCAL); }

Test(tables, data_frame_calls_give_their_rows) {
    cr_assert_str_eq(job_output(SCENARIO("frames", .mode = JOB_LOCAL)),
                     "root\n |-- id: long (nullable = true)\n |-- tens: long (nullable = true)\n\n"
                     "+--------------------+----+\n"
                     "|                col1|col2|\n"
                     "+--------------------+----+\n"
                     "|                a\\nb|日本|\n"
                     "|xxxxxxxxxxxxxxxxx...|NULL|\n"
                     "+--------------------+----+\n"
                     "only showing top 2 rows\n");
}

Test(tables, csv_is_read_in_its_many_forms_or_refused_at_its_line) {
    SCENARIO("csv_forms", .mode = JOB_LOCAL);
}
Test(tables, csv_rows_do_not_depend_on_the_partitions) {
    SCENARIO("csv_splits", .mode = JOB_LOCAL);
}

Test(tables, a_late_value_that_makes_a_column_text_is_named) {
    FILE *file = fopen(test_format("%s/t.csv", test_folder()), "w");
    fputs("name,amount\n", file);
    for (int row = 0; row < 1000; row++) fputs(row == 900 ? "b,?\n" : "a,9\n", file);
    fclose(file);
    const char *start =
        "CREATE TEMP VIEW t USING csv OPTIONS (path 't.csv', header true, partitions 3";
    struct job *job = JOB_RUN(SHELL("-q", "-e", test_format("%s)", start)));
    assert_contains(job_errors(job), "t.csv:902: '?' makes the column 'amount' a STRING");
    job = JOB_RUN(SHELL("-q", "-e", test_format("%s, nullValue '?')", start), "-e",
                        "SELECT max(amount) FROM t"));
    cr_assert_str_empty(job_errors(job));
    assert_contains(job_output(job), " 9|");
}

Test(tables, csv_reads_back_what_was_written) { SCENARIO("csv_round_trip", .mode = JOB_LOCAL); }

TestInEveryMode(tables, the_shell_reads_its_input_and_goes_on_after_an_error) {
    test_write("t.csv", "a;b\n1;x,y\n2;\n");
    struct job *job = JOB_START(
        SHELL("--format", "csv"), .mode = mode,
        .input =
            "CREATE TEMP VIEW t USING csv\nOPTIONS (path 't.csv', header 'true'); CACHE TABLE t;\n"
            "SELECT c FROM t;\nSELECT * FROM t ORDER BY a DESC");
    job_fails(job, "there is no column c");
    cr_assert_str_eq(job_output(job), "a,b\n2,\n1,\"x,y\"\n");
    assert_contains(job_errors(job), "seconds, 2 rows\n");
}

Test(tables, a_script_stops_at_its_first_error) {
    test_write("script.sql", "SELECT 2 AS b;\n\nSELECT 1 / 0;\nSELECT 3;\n");
    struct job *job =
        JOB_START(SHELL("-q", "-e", "SELECT 1 AS a", "-f", "script.sql", "-e", "SELECT 4"));
    job_fails(job, "script.sql:3: ");
    cr_assert_str_eq(job_output(job),
                     "+---+\n|  a|\n+---+\n|  1|\n+---+\n+---+\n|  b|\n+---+\n|  2|\n+---+\n");
    job_fails(JOB_START(SHELL("--format", "xml")), "table or csv");
    job_fails(JOB_START(SHELL("-f", "missing.sql")), "cannot read missing.sql");
}

TestInEveryMode(tables, the_shell_edits_remembers_and_cancels_in_a_terminal) {
    const char *const *settings = LIST(test_format("HOME=%s", test_folder()), "TERM=xterm");
    struct job *job = JOB_START(SHELL("--format", "csv"), .terminal = true, .interactive = true,
                                .settings = settings, .mode = mode);
    job_await_line(job, "Type help");
    job_write(job, "SELECT 6 *\n AS n;\0017\n" /* Ctrl-A */);
    job_await_line(job, "Time taken");
    assert_contains(job_output(job), "42");
    job_write(job, "SELECT max(id) FROM range(1000000000000000);\n");
    job_await_event(job, "job_start", 2);
    job_write(job, "\x03");
    job_await_line(job, "cancelled");
    job_write(job, "quit\n");
    job_succeeds(job);
    cr_assert_eq(job_event_count(job, "executor_lost"), 0);
    assert_contains(test_read(".rdd_sql_history"), "1000000000000000");
}
