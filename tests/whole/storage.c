#include "support/job.h"

#include <stdlib.h>

#define LEVELS(...) JOB_RUN(.program = "storage_levels", __VA_ARGS__)
#define FAULTS(...) JOB_RUN(.program = "storage_faults", __VA_ARGS__)
/* One task thread, and a budget that leaves this much for blocks. */
#define NO_ROOM "RDD_THREADS=1", "RDD_MEMORY=8M"
#define ROOM_8M "RDD_THREADS=1", "RDD_MEMORY=16M"
#define ROOM_22M "RDD_THREADS=1", "RDD_MEMORY=30M"

TestOnBothTransports(storage, every_level_keeps_its_copies_where_it_says) {
    LEVELS(.arguments = LIST("every_level"), .mode = mode, .executors = 3);
}

Test(storage, persisting_is_lazy_and_a_level_changes_only_after_unpersist) {
    struct job *job = LEVELS(.arguments = LIST("laziness"));
    assert_contains(job_errors(job), "2 of the 3 copies");
}

Test(storage, serialized_text_and_integers_take_under_half_the_memory) {
    LEVELS(.arguments = LIST("sizes"));
}

TestOnBothTransports(storage, eviction_follows_the_trace_from_spark) {
    LEVELS(.arguments = LIST("eviction_order"), .mode = mode, .executors = 1,
           .settings = LIST(ROOM_22M));
}

static const char *measuring(void) { return jobs_are_sanitized() ? "do not measure" : "measure"; }

/* SPARK-17503 */
Test(storage, one_partition_ten_times_the_budget_stays_within_it_at_every_level) {
    LEVELS(.arguments = LIST("tenfold", "1", measuring()),
           .settings = LIST("RDD_THREADS=1", "RDD_MEMORY=10M", "RDD_OFF_HEAP_MEMORY=2M"));
}

TestOnBothTransports(storage, data_ten_times_the_budget_stays_within_it) {
    LEVELS(.arguments = LIST("tenfold", "80", measuring(), "MEMORY_ONLY", "MEMORY_AND_DISK_SER_2"),
           .mode = mode, .settings = LIST("RDD_MEMORY=20M"));
}

Test(storage, working_memory_costs_a_scan_only_some_of_its_cache) {
    LEVELS(.arguments = LIST("operator_evicts_cache"), .executors = 1, .settings = LIST(ROOM_22M));
}

Test(storage, rdds_that_evict_each_other_keep_their_records) {
    LEVELS(.arguments = LIST("contention", "1"), .executors = 3,
           .settings = LIST("RDD_THREADS=3", "RDD_MEMORY=20M", "RDD_OFF_HEAP_MEMORY=2M"));
}

Test(storage, records_of_megabytes_are_stored_copied_and_fetched) {
    LEVELS(.arguments = LIST("large_records"), .settings = LIST("RDD_THREADS=1", "RDD_MEMORY=64M"));
}

Test(storage, thousands_of_blocks_and_map_outputs_need_few_descriptors) {
    LEVELS(.arguments = LIST("few_descriptors"), .settings = LIST(NO_ROOM));
}

TestOnBothTransports(storage, a_task_reads_the_copy_of_a_peer) {
    FAULTS(.arguments = LIST("reads_from_a_peer"), .mode = mode, .settings = LIST("RDD_THREADS=1"));
}

Test(storage, exactly_the_lost_partitions_are_recomputed) {
    FAULTS(.arguments = LIST("loses_only_what_it_held"), .executors = 3);
}

Test(storage, repair_in_memory_outlasts_the_loss_of_every_executor_in_turn) {
    FAULTS(.arguments = LIST("repairs", "MEMORY_ONLY_2"), .executors = 4, .mode = JOB_MPIRUN_TCP);
}

Test(storage, repair_on_disk_outlasts_the_loss_of_every_executor_in_turn) {
    FAULTS(.arguments = LIST("repairs", "DISK_ONLY_2"), .executors = 4);
}

Test(storage, a_repair_ordered_before_unpersist_adds_no_copy_to_the_next_level) {
    struct job *job = JOB_START(.program = "storage_faults", .arguments = LIST("late_repair"),
                                .interactive = true);
    job_await_event(job, "repair", 2);
    job_write(job, "\n");
    job_succeeds(job);
}

TestOnBothTransports(storage, a_task_begun_before_unpersist_leaves_nothing_to_the_next_level) {
    test_write("line", "one\n");
    for (const char *const *level = LIST("DISK_ONLY", "MEMORY_ONLY_2", "NONE"); *level; level++) {
        struct job *job = FAULTS(.arguments = LIST("late_task", *level, "before"), .mode = mode);
        cr_assert_str_empty(job_errors(job));
    }
}

Test(storage, a_task_begun_before_unpersist_spares_the_block_of_the_next_level) {
    test_write("line", "one\n");
    FAULTS(.arguments = LIST("late_task", "MEMORY_ONLY_2", "after"));
}

Test(storage, a_task_begun_before_unpersist_and_after_a_refresh_adds_to_accumulators) {
    test_write("line", "one\n");
    FAULTS(.arguments = LIST("late_task", "NONE", "refreshed"));
}

static size_t tasks_that(struct job *job, const char *outcome) {
    json_t *tasks = job_events(job, "task_end");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(tasks); i++)
        count += strcmp(event_text(json_array_get(tasks, i), "outcome"), outcome) == 0;
    return count;
}

Test(storage, a_remote_read_goes_on_from_lineage_when_the_only_holder_dies) {
    struct job *job = FAULTS(.arguments = LIST("source_dies"), .settings = LIST("RDD_THREADS=1"));
    cr_assert_eq(tasks_that(job, "ok"), job_event_count(job, "task_end"));
}

Test(storage, a_remote_read_is_never_finished_with_other_records) {
    struct job *job =
        FAULTS(.arguments = LIST("source_dies_and_differs"), .settings = LIST("RDD_THREADS=1"));
    cr_assert_eq(tasks_that(job, "failed"), 1);
}

TestOnBothTransports(storage, altered_truncated_and_missing_blocks_are_recomputed) {
    struct job *job = FAULTS(.arguments = LIST("damaged_blocks"), .mode = mode);
    assert_contains(job_errors(job), "does not match its checksum");
    assert_contains(job_errors(job), "has been truncated");
    assert_contains(job_errors(job), "cannot open");
}

TestOnBothTransports(storage, a_missing_block_is_read_from_its_replica_and_repaired) {
    FAULTS(.arguments = LIST("damaged_replicas"), .mode = mode);
}

TestOnBothTransports(storage, damaged_map_outputs_are_made_again) {
    FAULTS(.arguments = LIST("damaged_shuffle"), .mode = mode, .settings = LIST(NO_ROOM));
}

Test(storage, a_full_disk_costs_cached_copies_and_fails_a_shuffle_with_advice) {
    struct job *job =
        FAULTS(.arguments = LIST("full_disk"), .executors = 1, .settings = LIST(ROOM_8M));
    cr_assert_eq(count_occurrences(job_errors(job), "could not go to disk"), 1, "%s",
                 job_errors(job));
    assert_contains(job_errors(job), "in all, a disk refused a cached block");
}

Test(storage, another_executor_stands_in_for_one_whose_disk_is_full) {
    struct job *job = FAULTS(.arguments = LIST("one_full_disk"), .settings = LIST(NO_ROOM));
    cr_assert_gt(tasks_that(job, "no_storage"), 0);
}

Test(storage, a_replica_passes_over_full_peers) {
    FAULTS(.arguments = LIST("full_peers"), .executors = 4, .settings = LIST(ROOM_8M));
}

Test(storage, a_full_executor_sends_every_copy_to_peers_with_room) {
    struct job *job = FAULTS(.arguments = LIST("full_computing_executor"), .executors = 4,
                             .settings = LIST(ROOM_8M));
    cr_assert_str_empty(job_errors(job));
}

Test(storage, an_executor_with_a_stalled_disk_is_waited_for) {
    struct job *job = FAULTS(.arguments = LIST("slow_disk"),
                             .settings = LIST("RDD_THREADS=1", "RDD_HEARTBEAT_TIMEOUT=1s"));
    cr_assert_eq(job_event_count(job, "executor_lost"), 0);
}

Test(storage, a_partition_past_2_GiB_survives_its_holder) {
    if (!getenv("LIBRDD_LONG_TESTS")) cr_skip_test("it writes 8 GB; set LIBRDD_LONG_TESTS=1");
    FAULTS(.arguments = LIST("huge_partition"), .settings = LIST("RDD_MEMORY=64M"), .seconds = 900);
}
