/* What must not grow with the number of executors or partitions. */
#include "support/job.h"

#define SCENARIO(name, ...) JOB_RUN(.program = "scale", .arguments = LIST(name), __VA_ARGS__)

TestOnBothTransports(scale, each_process_holds_one_copy_of_a_broadcast) {
    SCENARIO("large_broadcast", .mode = mode, .executors = 4);
}

Test(scale, a_broadcast_arrives_whole_when_its_sources_are_killed) {
    SCENARIO("broadcast_with_kills", .executors = 4);
}

Test(scale, large_totals_merge_in_order_and_to_the_same_bits_on_any_cluster) {
    struct job *small = SCENARIO("large_total", .executors = 1, .settings = LIST("RDD_THREADS=1"));
    struct job *large = SCENARIO("large_total", .executors = 3, .settings = LIST("RDD_THREADS=8"));
    cr_assert_str_eq(job_await_line(small, "bits "), job_await_line(large, "bits "));
}

Test(scale, a_relayed_shuffle_gives_what_a_direct_one_does_even_after_a_kill) {
    const char *lineage = job_output(SCENARIO("relayed_shuffle", .executors = 2));
    /* Two for the relayed side, one for the other, and none for the join. */
    cr_assert_eq(count_occurrences(lineage, "shuffled from"), 3, "%s", lineage);
}
