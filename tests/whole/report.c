/* `rdd report` on the logs of real jobs. tests/unit/report.c has each rule on its own. */
#include "support/job.h"

#include <unistd.h>

static const char *summary_of(struct job *job) {
    return job_output(JOB_RUN(.program = "rdd", .arguments = LIST("report", job_event_log(job),
                                                                  "-o", "report.html")));
}

static const char *word_after(const char *text, const char *start) {
    assert_contains(text, start);
    const char *word = strstr(text, start) + strlen(start);
    return test_format("%.*s", (int)strcspn(word, " ,.\n"), word);
}

static size_t partitions_computed_by(struct job *job, const char *function) {
    size_t index, count = 0;
    json_t *event;
    int64_t rdd = 0;
    json_array_foreach (job_events(job, "rdd"), index, event)
        if (strcmp(event_text(event, "function"), function) == 0) rdd = event_integer(event, "rdd");
    json_array_foreach (job_events(job, "task_end"), index, event) {
        size_t position;
        json_t *metric;
        json_array_foreach (json_object_get(event, "metrics"), position, metric)
            count += event_integer(metric, "rdd") == rdd &&
                     strcmp(event_text(metric, "access"), "computed") == 0;
    }
    return count;
}

Test(report, following_the_advice_to_persist_ends_the_recomputation) {
    struct job *before = JOB_RUN(.program = "report", .arguments = LIST("wasteful", "NONE"));
    cr_assert_eq(partitions_computed_by(before, "churn"), 12);
    const char *summary = summary_of(before);
    assert_contains(summary, "Persist: map(churn) [RDD ");
    assert_contains(summary, test_format("report.c:%s] was computed 3 times but not persisted",
                                         job_await_line(before, "line ")));
    cr_assert_eq(count_occurrences(summary, "Persist:"), 1, "%s", summary);

    const char *level = word_after(summary, "Persisting it at ");
    struct job *after = JOB_RUN(.program = "report", .arguments = LIST("wasteful", level));
    cr_assert_eq(partitions_computed_by(after, "churn"), 4);
    assert_lacks(summary_of(after), "ersist");
}

static const char *summary_of_oversized(const char *level, const char *memory) {
    return summary_of(JOB_RUN(.program = "report", .arguments = LIST("oversized", level),
                              .executors = 1,
                              .settings = LIST(test_format("RDD_MEMORY=%s", memory))));
}

Test(report, following_either_advice_on_eviction_ends_it) {
    const char *summary = summary_of_oversized("MEMORY_ONLY", "32M");
    assert_contains(summary, "was evicted from MEMORY_ONLY before reuse");
    assert_lacks(summary_of_oversized(word_after(summary, "would fit at "), "32M"), "Make room");
    assert_lacks(summary_of_oversized("MEMORY_ONLY", word_after(summary, "RDD_MEMORY=")),
                 "Make room");
}

Test(report, says_when_there_are_too_few_executors_for_the_copies) {
    const char *summary = summary_of(
        JOB_RUN(.program = "report", .arguments = LIST("wasteful", "DISK_ONLY_3"), .executors = 2));
    assert_contains(summary, "fewer than the 3 copies that DISK_ONLY_3 asks for in 4 of 4");
}

Test(report, says_what_piles_up_in_a_loop_and_what_keeps_it) {
    struct job *job = JOB_RUN(.program = "report", .arguments = LIST("looping", "forgetful"));
    const char *summary = summary_of(job);
    assert_contains(summary, test_format("report.c:%s had piled up 21.0 MiB in 11 cached RDDs",
                                         word_after(job_output(job), "lines ")));
    assert_contains(summary, test_format("report.c:%s], which the program had not released",
                                         word_after(job_output(job), " and ")));
    assert_lacks(summary_of(JOB_RUN(.program = "report", .arguments = LIST("looping", "tidy"))),
                 "Release:");
}

static const char *summary_of_queries(const char *first) {
    const char *script = test_format(
        "CREATE TEMPORARY VIEW t USING csv OPTIONS (path 'rows.csv'); %s;"
        "SELECT sum(a) FROM t; SELECT max(b) FROM t; SELECT min(b) FROM t; SELECT avg(a) FROM t",
        first);
    return summary_of(JOB_RUN(.program = "rdd", .arguments = LIST("sql", "-e", script)));
}

Test(report, following_the_advice_to_cache_a_table_ends_its_scans) {
    FILE *rows = fopen(test_path("rows.csv"), "w");
    fputs("a,b\n", rows);
    for (int i = 0; i < 2000000; i++) fputs("12.5,7\n", rows);
    fclose(rows);
    assert_contains(summary_of_queries("SHOW TABLES"), "rows.csv was read from its files 4 times");
    assert_lacks(summary_of_queries("CACHE TABLE t"), "Cache:");
    assert_lacks(summary_of_queries("SELECT sum(b) FROM t; CACHE TABLE t"), "Cache:");
}

Test(report, says_why_a_stage_is_one_task) {
    const char *summary = summary_of(JOB_RUN(.program = "report", .arguments = LIST("coalesced"),
                                             .settings = LIST("RDD_NAME=Nightly merge")));
    assert_contains(summary, "Nightly merge finished in");
    assert_contains(summary, "with 4 threads available: coalesce [RDD 3, report.c:");
    assert_contains(summary, "Use rdd_repartition instead");
}

Test(report, watches_a_job_until_it_ends) {
    struct job *job = JOB_START(.program = "report", .arguments = LIST("troubled", "numbers"),
                                .executors = 3, .interactive = true);
    struct job *watcher =
        JOB_START(.program = "rdd", .terminal = true,
                  .arguments = LIST("report", "--watch", job_event_log(job), "-o", "page.html"));
    job_await_line(watcher, "Executor 1 was lost");
    assert_contains(test_read("page.html"), "http-equiv=refresh");
    cr_assert(job_is_running(watcher));
    job_close_input(job);
    job_succeeds(job);
    assert_contains(job_output(job_succeeds(watcher)), "finished in");
    assert_lacks(test_read("page.html"), "http-equiv=refresh");
}

/* The document as Chromium built it, with no network to reach. */
static const char *open_in_browser(const char *page) {
    if (job_wait(JOB_START(.program = "sh", .arguments = LIST("-c", "command -v chromium"))) != 0)
        cr_skip_test("chromium is not installed");
    return job_output(
        JOB_RUN(.program = "chromium", .settings = LIST(test_format("HOME=%s", test_folder())),
                .arguments = LIST("--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                                  "--disable-background-networking", "--disable-component-update",
                                  "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
                                  "--user-data-dir=profile", "--dump-dom",
                                  test_format("file://%s", test_path(page)),
                                  geteuid() == 0 ? "--no-sandbox" : NULL)));
}

Test(report, shows_a_running_job_and_its_loss_in_a_browser) {
    const char *name = "</title><b id=x>\"a\" & 'b'</b>";
    struct job *job = JOB_START(.program = "report", .arguments = LIST("troubled", name),
                                .executors = 3, .interactive = true);
    job_await_line(job, "waiting");
    job_await_event(job, "job_end", 2);
    job_await_event(job, "executor_up", 4);
    const char *summary = summary_of(job);
    assert_contains(summary, "still running");
    assert_contains(summary, "Executor 1 was lost");
    assert_contains(summary, name);
    job_close_input(job);
    assert_contains(summary_of(job_succeeds(job)), "finished in");

    const char *document = open_in_browser("report.html");
    for (const char *const *part =
             LIST("<td>count</td><td>distinct [RDD", "<h2>Jobs</h2>", "<h2>Stages</h2>",
                  "<svg id=\"lineage\"", "class=\"persisted\" w", "<path class=\"shuffle\"",
                  "<svg class=\"copies\"", ">lost, restarted</text>",
                  "<td>&lt;/title&gt;&lt;b id=x&gt;\"a\" &amp; 'b'&lt;/b&gt; [RDD");
         *part; part++)
        assert_contains(document, *part);
    assert_lacks(document, "<b id=");
}

static void fails_with(const char *const *arguments, const char *message) {
    job_fails(JOB_START(.program = "rdd", .arguments = arguments), message);
}

Test(report, explains_wrong_use) {
    const char *start = "{\"event\":\"log_start\",\"version\":1}\n";
    test_write("log", start);
    test_write("notes", "Dear diary\n");
    fails_with(LIST("report"), "Usage: rdd report");
    fails_with(LIST("report", "missing"), "cannot read missing: No such file");
    fails_with(LIST("report", "notes"), "not an event log");
    fails_with(LIST("report", "log", "-o", "nowhere/page.html"), "cannot write nowhere/page.html");
    fails_with(LIST("report", "log", "-o", "./log"), "would replace the log");
    fails_with(LIST("retort"), "there is no command \"retort\"");
    cr_assert_str_eq(test_read("log"), start);
}

Test(report, an_rdd_has_its_true_size_even_if_its_reader_wants_no_column) {
    struct job *job = JOB_RUN(.program = "report", .arguments = LIST("counted"));
    size_t index;
    json_t *metric;
    int64_t bytes = 0;
    json_array_foreach (json_object_get(job_await_event(job, "task_end", 1), "metrics"), index,
                        metric)
        if (event_integer(metric, "records") == 500000) bytes = event_integer(metric, "bytes");
    cr_assert_eq(bytes, 500000 * 8);
}
