#include "support/job.h"

#include <stdlib.h>
#include <unistd.h>

#define READING(...) JOB_START(.program = "files", .arguments = LIST(__VA_ARGS__))
#define SAVING(...) JOB_START(.program = "saving", .arguments = LIST(__VA_ARGS__))

Test(files, records_do_not_depend_on_the_partition_count) {
    job_succeeds(READING("records_do_not_depend_on_partitions", "1"));
}

Test(files, a_record_may_have_100_megabytes) { job_succeeds(READING("a_record_of_100_megabytes")); }

Test(files, binary_records_are_whole_and_checked) { job_succeeds(READING("binary_records")); }

Test(files, whole_files_keep_their_bytes) { job_succeeds(READING("whole_files")); }

Test(files, a_failure_names_its_line) { job_succeeds(READING("failures_name_the_line")); }

Test(files, changes_are_unseen_until_a_refresh) {
    job_succeeds(READING("changes_are_unseen_until_refresh"));
}

Test(files, a_summary_shows_numbers_that_are_not_finite) {
    job_succeeds(READING("numbers_that_are_not_finite"));
}

Test(files, a_sort_samples_a_small_but_fair_share) {
    const char *output = job_output(job_succeeds(READING("sorting_samples_little")));
    size_t afterwards = count_occurrences(strstr(output, "sampled"), "read");
    cr_assert_eq(afterwards, 4000);
    cr_assert_lt(count_occurrences(output, "read") - afterwards, 400);
}

TestOnBothTransports(files, pipes_run_a_command_per_partition) {
    JOB_RUN(.program = "files", .arguments = LIST("pipes"), .mode = mode);
}

Test(files, a_piped_command_ends_with_its_executor) {
    struct job *job = READING("a_pipe_outlives_its_executor");
    cr_assert(
        job_signal(job, (pid_t)strtol(job_await_line(job, "stuck under "), NULL, 10), SIGKILL));
    job_succeeds(job);
}

static void assert_listed(const char *folder, const char *names) {
    struct job *ls =
        JOB_RUN(.program = "ls", .arguments = LIST("-A", folder), .settings = LIST("LC_ALL=C"));
    cr_assert_str_eq(job_output(ls), names);
}

TestOnBothTransports(saving, text_has_a_part_for_every_partition) {
    JOB_RUN(.program = "saving", .arguments = LIST("text"), .mode = mode);
    assert_listed("new", "out\n");
    assert_listed("new/out", "_SUCCESS\npart-00000\npart-00001\npart-00002\npart-00003\n");
    cr_assert_str_eq(test_read("new/out/part-*"), "0\t\t\tfalse 0.1 kg\t200\n"
                                                  "1\ta\t0.25\ttrue 0.1 kg\t\n"
                                                  "2\tab\t0.5 -1e+20\tfalse 0.1 kg\t200\n");
}

Test(saving, a_later_program_loads_a_dataset) {
    job_succeeds(SAVING("save", "data", "30000"));
    job_succeeds(SAVING("load", "data", "30000"));
    job_succeeds(SAVING("save", "nothing", "0"));
    job_succeeds(SAVING("load", "nothing", "0"));
}

Test(saving, a_file_url_names_a_local_folder) {
    char url[4096];
    snprintf(url, sizeof url, "file://%s", test_path("data"));
    job_succeeds(SAVING("save", url, "10"));
    job_succeeds(SAVING("load", url, "10"));
    job_succeeds(SAVING("load", "data", "10"));
}

/* Never write this dataset again: users have files like it. */
Test(saving, a_version_1_dataset_still_loads) {
    job_succeeds(SAVING("load", source_path("tests/data/dataset-v1"), "900"));
}

Test(saving, damage_to_a_dataset_is_found) { job_succeeds(SAVING("damage")); }

Test(saving, a_failure_leaves_nothing) {
    job_succeeds(SAVING("failures"));
    assert_listed("out", "");
}

/* SPARK-24589 */
Test(saving, each_row_is_saved_once_when_a_writer_dies) {
    job_succeeds(SAVING("a_writer_dies"));
    assert_listed("out", "saved\n");
    assert_listed("out/saved", "_SUCCESS\npart-00000\npart-00001\npart-00002\n");
}

Test(saving, a_killed_save_publishes_nothing_and_the_next_clears_up) {
    struct job *killed = SAVING("never_finish", "out/data");
    job_await_line(killed, "stalled");
    job_fails(SAVING("save", "out/data", "1"), "another save to it is running");
    cr_assert(job_signal(killed, job_pid(killed), SIGKILL));
    job_wait(killed);
    cr_assert_neq(access(test_path("out/data"), F_OK), 0);
    job_succeeds(SAVING("save", "out/data", "1"));
    assert_listed("out", "data\n");
}

Test(saving, a_checkpoint_cuts_lineage_and_computes_nothing_twice) {
    const char *output = job_output(job_succeeds(SAVING("checkpoint")));
    cr_assert_eq(count_occurrences(output, "computed"), 5, "%s", output);
    assert_lacks(output, "repartition");
}

Test(saving, a_checkpoint_goes_with_its_rdd_but_outlasts_the_job) {
    job_succeeds(SAVING("checkpoint_rounds"));
    struct job *ls = JOB_RUN(.program = "ls", .arguments = LIST("rounds"));
    char kept[256];
    snprintf(kept, sizeof kept, "rounds/%.*s", (int)strcspn(job_output(ls), "\n"), job_output(ls));
    job_succeeds(SAVING("load", kept, "100"));
}
