/* RDD_RESUME: jobs are stopped by real signals and run again. Most stop by SIGTERM, after which all
 * that was finished must be reused; tests/whole/chaos.c kills them at random moments. */
#include "storage/codec/resume_state.h"
#include "support/job.h"

#include <stdio.h>
#include <unistd.h>

#define RESUMING "RDD_RESUME=state"
#define RESUMED(...) .program = "resume", .arguments = LIST(__VA_ARGS__)

static void shell(const char *command) {
    JOB_RUN(.program = "sh", .arguments = LIST("-ec", command));
}

static size_t times_ran(const char *what) { return count_occurrences(test_read("ran*"), what); }

/* Runs the job until it holds at that point, and stops it there. */
static struct job *interrupt(struct job_options options, const char *point, int signal) {
    const char *extra = options.settings ? options.settings[0] : NULL;
    options.settings = LIST(RESUMING, test_format("HOLD=%s", point), extra);
    struct job *job = job_start(&options);
    job_await_line(job, "holding");
    job_signal(job, job_pid(job), signal);
    cr_assert_neq(job_wait(job), 0);
    return job;
}

static struct job *finish(struct job_options options) {
    const char *extra = options.settings ? options.settings[0] : NULL;
    options.settings = LIST(RESUMING, extra);
    struct job *job = job_succeeds(job_start(&options));
    cr_assert_str_empty(test_list("state/rdd-*"));
    return job;
}

static const char *outcome_of(struct job *job) {
    return test_format("%s%s%s", job_output(job), test_list("out/*"), test_read("out/part-*"));
}

/* What the job gives without RDD_RESUME. Leaves no trace of that run. */
static const char *calm_outcome(struct job_options options) {
    const char *outcome = outcome_of(job_succeeds(job_start(&options)));
    shell("rm -rf out ran");
    return outcome;
}

TestInEveryMode(resume, a_loop_continues_on_another_cluster_with_the_same_bits) {
    struct job_options options = {RESUMED("loop", "5", "0", "cached"),
                                  .settings = LIST("RDD_MEMORY=4g")};
    const char *expected = calm_outcome(options);
    struct job *first = interrupt(options, "round 3", SIGTERM);
    assert_contains(job_errors(first), "stopped by SIGTERM; run the same command to continue");
    options.mode = mode;
    options.executors = 3;
    options.settings = LIST("RDD_MEMORY=3g"); /* less for each thread than the first run had */
    struct job *second = finish(options);
    cr_assert_str_eq(outcome_of(second), expected);
    assert_contains(job_errors(second), "reused 3 finished jobs, 0 more tasks and ");
    cr_assert_eq(times_ran("round"), 5 * 4, "%s", test_read("ran"));
}

/* Waits for the file, which a task writes, to have that many of `what`. */
static void await_work(struct job *job, const char *what, size_t count) {
    while (times_ran(what) < count) {
        cr_assert(job_is_running(job), "%s", job_describe(job));
        usleep(2000);
    }
}

static size_t count_records(enum state_kind kind) {
    char *paths = test_list("state/*-journal");
    rdd_bytes journal = state_map(strsep(&paths, "\n"));
    struct state_reader reader = {.rest = journal};
    size_t count = 0;
    for (const struct state_record *record; (record = state_next(&reader));)
        count += record->kind == kind;
    state_unmap(journal);
    return count;
}

static void await_records(struct job *job, enum state_kind kind, size_t count) {
    while (count_records(kind) < count) {
        cr_assert(job_is_running(job), "%s", job_describe(job));
        usleep(2000);
    }
}

TestInEveryMode(resume, a_killed_stage_keeps_its_finished_tasks) {
    struct job_options options = {RESUMED("stage", "8", "0", "save"), .mode = mode,
                                  .settings = LIST(RESUMING, "HOLD=task 7")};
    struct job *first = job_start(&options);
    await_records(first, STATE_RESULT, 7);
    job_signal(first, job_pid(first), SIGKILL);
    cr_assert_neq(job_wait(first), 0);
    options.settings = NULL;
    struct job *second = finish(options);
    assert_contains(job_output(second), "sum 28\n");
    cr_assert_eq(count_occurrences(test_read("out/part-*"), "\n"), 8);
    cr_assert_eq(times_ran("task"), 8, "%s", job_describe(second));
    cr_assert_str_empty(test_list(".out*"));
}

/* As at a batch job's time limit. */
Test(resume, sigterm_to_every_process_still_keeps_the_latest_round) {
    struct job_options options = {RESUMED("loop", "3", "0", "cached"),
                                  .settings = LIST(RESUMING, "HOLD=round 2")};
    struct job *first = job_start(&options);
    job_await_line(first, "holding");
    const pid_t processes[] = {job_executor_pid(first, 1), job_executor_pid(first, 2),
                               job_pid(first), job_find_process(first, "rdd-super-1"),
                               job_find_process(first, "rdd-super-2")};
    for (size_t i = 0; i < 5; i++) job_signal(first, processes[i], SIGTERM);
    cr_assert_eq(job_wait(first), 128 + SIGTERM);
    options.settings = NULL;
    finish(options);
    cr_assert_eq(times_ran("round"), 3 * 4);
}

/* With one thread, the tasks before the one that holds have all ended. */
static void continue_stage(const char *action, const char *microseconds) {
    struct job_options options = {RESUMED("stage", "5", microseconds, action), .executors = 1,
                                  .settings = LIST("RDD_THREADS=1")};
    const char *expected = calm_outcome((struct job_options){RESUMED("stage", "5", "0", action)});
    interrupt(options, "task 3", SIGTERM);
    cr_assert_str_eq(outcome_of(finish(options)), expected);
    cr_assert_eq(times_ran("task"), 5, "%s", test_read("ran"));
}

Test(resume, a_collect_keeps_its_results) { continue_stage("collect", "0"); }
Test(resume, a_save_keeps_its_parts) { continue_stage("save", "0"); }
Test(resume, a_persisted_rdd_keeps_its_blocks) { continue_stage("sort", "0"); }

Test(resume, a_finished_foreach_partition_is_not_repeated) {
    continue_stage("foreach", "0");
    cr_assert_eq(times_ran("effect"), 5);
}

Test(resume, a_save_whose_parts_were_damaged_starts_over) {
    struct job_options options = {RESUMED("stage", "5", "0", "save"), .executors = 1,
                                  .settings = LIST("RDD_THREADS=1")};
    const char *expected = calm_outcome(options);
    interrupt(options, "task 3", SIGTERM);
    shell("truncate -s 1 .out*/*/_attempts/*");
    cr_assert_str_eq(outcome_of(finish(options)), expected);
}

Test(resume, a_finished_save_stands_unless_it_was_removed) {
    struct job_options options = {RESUMED("loop", "2", "0", "cached")};
    const char *expected = calm_outcome(options);
    interrupt(options, "saved 0", SIGKILL);
    interrupt(options, "saved 0", SIGKILL);
    shell("rm -r out");
    interrupt(options, "saved 0", SIGKILL);
    cr_assert_str_eq(outcome_of(finish(options)), expected);
}

Test(resume, a_loop_continues_from_its_latest_checkpoint) {
    struct job_options options = {RESUMED("loop", "8", "0", "checkpointed")};
    const char *expected = calm_outcome(options);
    interrupt(options, "round 6", SIGKILL);
    cr_assert_eq(count_occurrences(test_list("checkpoints/*"), "\n"), 1);
    cr_assert_str_eq(outcome_of(finish(options)), expected);
    cr_assert_eq(times_ran("round"), 8 * 4, "%s", test_read("ran"));
    cr_assert_str_empty(test_list("checkpoints/*"));
}

/* Each round takes long enough to be written, and replaces the one before. */
Test(resume, slow_rounds_are_saved_and_superseded) {
    struct job_options options = {RESUMED("loop", "6", "300000", "lazy"),
                                  .settings = LIST(RESUMING)};
    const char *expected = calm_outcome((struct job_options){RESUMED("loop", "6", "0", "lazy")});
    struct job *first = job_start(&options);
    await_records(first, STATE_DROPPED, 2 * 4);
    job_signal(first, job_pid(first), SIGKILL);
    job_wait(first);
    cr_assert_leq(count_occurrences(test_list("state/rdd-*-*-*"), "\n"), 3 * 4);
    options.settings = NULL;
    cr_assert_str_eq(outcome_of(finish(options)), expected);
    cr_assert_leq(times_ran("round"), (6 + 2) * 4, "%s", test_read("ran"));
}

/* No round is worth saving alone. The total that each computes must not be saved in its place. */
Test(resume, quick_rounds_are_saved_now_and_then) {
    const char *expected = calm_outcome((struct job_options){RESUMED("loop", "30", "0", "cached")});
    struct job_options options = {RESUMED("loop", "30", "30000", "cached"),
                                  .settings = LIST(RESUMING, "HOLD=round 29")};
    struct job *first = job_start(&options);
    job_await_line(first, "holding");
    await_records(first, STATE_RESULT, 29);
    await_records(first, STATE_DROPPED, 4);
    job_signal(first, job_pid(first), SIGKILL);
    job_wait(first);
    options.settings = NULL;
    cr_assert_str_eq(outcome_of(finish(options)), expected);
    cr_assert_lt(times_ran("round"), (30 + 20) * 4);
}

Test(resume, a_saved_round_serves_after_it_is_unpersisted) {
    struct job_options options = {RESUMED("loop", "5", "0", "reversed")};
    const char *expected = calm_outcome(options);
    options.settings = LIST(RESUMING, "SLOW_ROUND=2", "HOLD=saved 0");
    struct job *first = job_start(&options);
    job_await_line(first, "holding");
    await_records(first, STATE_SAVED, 4);
    job_signal(first, job_pid(first), SIGKILL);
    job_wait(first);
    options.settings = LIST("SLOW_ROUND=2");
    cr_assert_str_eq(outcome_of(finish(options)), expected);
    cr_assert_eq(times_ran("round 2;"), 4);
}

Test(resume, a_local_checkpoint_does_not_cost_the_files_before_it) {
    struct job_options options = {RESUMED("loop", "6", "100000", "local"),
                                  .settings = LIST(RESUMING, "HOLD=round 5")};
    const char *expected = calm_outcome((struct job_options){RESUMED("loop", "6", "0", "local")});
    struct job *first = job_start(&options);
    job_await_line(first, "holding");
    await_records(first, STATE_RESULT, 5 * 4);
    await_records(first, STATE_SAVED, 4);
    job_signal(first, job_pid(first), SIGKILL);
    job_wait(first);
    options.settings = NULL;
    cr_assert_str_eq(outcome_of(finish(options)), expected);
    cr_assert_leq(times_ran("round"), (6 + 3) * 4, "%s", test_read("ran"));
}

Test(resume, torn_and_corrupt_files_are_computed_again) {
    struct job_options options = {RESUMED("loop", "4", "0", "cached")};
    const char *expected = calm_outcome(options);
    for (const char *const *damage =
             LIST("truncate -s -9 state/rdd-*-*-*", "rm state/rdd-*-*-1",
                  "for f in state/*-*-*-*; do echo x | dd of=$f bs=1 seek=999 conv=notrunc; done",
                  "truncate -s -700 state/*-journal", "truncate -s 20 state/*-journal",
                  "echo x | dd of=$(echo state/*-journal) bs=1 seek=1500 conv=notrunc");
         *damage; damage++) {
        interrupt(options, "round 3", SIGTERM);
        shell(*damage);
        cr_assert_str_eq(outcome_of(finish(options)), expected, "after %s", *damage);
        shell("rm -r out");
    }
}

/* ---- Nothing stale ---- */

static struct job *rerun_with(const char *setting, const char *command, const char *argument) {
    test_write("input", "abc\n");
    interrupt((struct job_options){RESUMED("inputs"), .executors = 1}, "end 0", SIGTERM);
    if (command) shell(command);
    return finish((struct job_options){RESUMED("inputs", argument), .executors = 1,
                                       .settings = LIST(setting)});
}

Test(resume, whatever_has_changed_is_computed_afresh) {
    assert_contains(job_output(rerun_with(NULL, NULL, NULL)), "total 3\n");
    cr_assert_eq(times_ran("line"), 1);
    for (const char *const *setting = LIST("GLOBAL=1", "OWN=1", "SHARED=1", "LISTED=1"); *setting;
         setting++)
        assert_contains(job_output(rerun_with(*setting, NULL, NULL)), "total 4\n");
    assert_contains(job_output(rerun_with(NULL, "echo abcd > input", NULL)), "total 4\n");
}

Test(resume, a_global_that_defeats_reuse_is_named) {
    const char *errors = job_errors(rerun_with("TIMED=1", NULL, NULL));
    assert_contains(errors, "other values in the global variable `started_at`; if no function");
}

Test(resume, the_state_of_another_command_or_build_is_set_aside) {
    assert_contains(job_errors(rerun_with(NULL, NULL, "another")), "it is set aside");
    cr_assert_eq(times_ran("line"), 2);

    shell(test_format("objcopy --dump-section .note.gnu.build-id=id '%s' resume\n"
                      "echo other | dd of=id bs=1 seek=16 conv=notrunc\n"
                      "objcopy --update-section .note.gnu.build-id=id resume",
                      job_program("resume")));
    interrupt((struct job_options){RESUMED("inputs")}, "end 0", SIGTERM);
    struct job *rebuilt =
        finish((struct job_options){test_path("resume"), .arguments = LIST("inputs")});
    assert_contains(job_errors(rebuilt), "it is set aside");
    cr_assert_eq(times_ran("line"), 4);
}

Test(resume, records_that_come_out_differently_are_not_mixed) {
    struct job_options options = {RESUMED("unrepeatable"), .settings = LIST(RESUMING)};
    interrupt(options, "partition 0", SIGTERM);
    shell("rm state/rdd-*-*-*");
    job_fails(job_start(&options), "came out otherwise than before the job was interrupted");
    assert_lacks(job_errors(finish(options)), "resuming");
}

/* ---- Threads, SQL and sweeps ---- */

Test(resume, threads_may_come_in_another_order) {
    interrupt((struct job_options){RESUMED("threads")}, "pair 0", SIGTERM);
    finish((struct job_options){RESUMED("threads")});
    cr_assert_eq(times_ran("thread"), 4);
    char *draws = test_read("out-*/part-*");
    for (const char *line; (line = strsep(&draws, "\n")) && *line;) assert_lacks(draws, line);
}

Test(resume, queries_are_reused) {
    test_write("sales.csv", "shop,amount\ns1,1.5\ns2,2.25\ns1,4\n");
    struct job_options options = {RESUMED("sql")};
    const char *expected = calm_outcome(options);
    struct job *first = interrupt(options, "query 1", SIGTERM);
    struct job *second = finish(options);
    cr_assert_str_eq(outcome_of(second), expected);
    assert_contains(job_errors(second),
                    test_format("reused %zu finished jobs", job_event_count(first, "job_end")));
}

Test(resume, a_sweep_that_is_killed_twice_ends_with_each_parameter_once) {
    struct job_options options = {"sweep", .arguments = LIST("results", "failures"),
                                  .settings = LIST(RESUMING)};
    /* One parameter hangs for its two seconds in each run. */
    for (const int *signal = (const int[]){SIGTERM, SIGKILL, 0}; *signal; signal++) {
        struct job *job = job_start(&options);
        job_await_event(job, "task_end", 5);
        cr_assert(job_signal(job, job_pid(job), *signal));
        cr_assert_eq(job_wait(job), 128 + *signal);
    }
    assert_lacks(job_errors(finish(options)), " 0 saved partitions");
    const char *results = test_format("\n%s", test_read("results/part-*"));
    const char *failures = test_format("\n%s", test_read("failures/part-*"));
    for (int rate = 1; rate <= 120; rate++) {
        bool is_bad = rate % 37 == 0 || rate == 50 || rate == 90;
        cr_assert_eq(count_occurrences(results, test_format("\n%d\t", rate)), !is_bad);
        cr_assert_eq(count_occurrences(failures, test_format("\n%d\t", rate)), is_bad);
    }
    cr_assert_eq(count_occurrences(failures, "SIGSEGV"), 3, "%s", failures);
    assert_contains(failures, "status 2");
    assert_contains(failures, " 2 s");
}

/* ---- The folder ---- */

Test(resume, one_run_holds_the_folder_at_a_time) {
    test_write("input", "abc\n");
    struct job *first = JOB_START(RESUMED("inputs"), .settings = LIST(RESUMING, "HOLD=end 0"));
    job_await_line(first, "holding");
    job_fails(JOB_START(RESUMED("inputs"), .settings = LIST(RESUMING)), "another run is using");
    job_signal(first, job_pid(first), SIGKILL);
    job_wait(first);
}

Test(resume, only_librdds_own_files_are_removed) {
    test_mkdir("state");
    test_write("state/notes", "mine");
    test_write("state/rdd.txt", "mine");
    rerun_with(NULL, NULL, NULL);
    cr_assert_str_eq(test_read("state/*"), "minemine");
}

Test(resume, an_unusable_or_full_folder_costs_one_warning) {
    test_write("file", "");
    struct job_options options = {RESUMED("loop", "3", "150000", "cached"),
                                  .settings = LIST("RDD_RESUME=file/state")};
    const char *expected = calm_outcome((struct job_options){RESUMED("loop", "3", "0", "cached")});
    struct job *job = job_succeeds(job_start(&options));
    cr_assert_str_eq(outcome_of(job), expected);
    assert_contains(job_errors(job), "warning: cannot use RDD_RESUME=");
    shell("rm -r out ran");

    options.settings = LIST(RESUMING);
    job = job_start(&options);
    await_work(job, "round", 1);
    cr_assert_eq(rename(test_path("state"), test_path("moved")), 0);
    cr_assert_str_eq(outcome_of(job_succeeds(job)), expected);
    cr_assert_eq(count_occurrences(job_errors(job), "warning: cannot write to RDD_RESUME="), 1);
}
