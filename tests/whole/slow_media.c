/* Jobs on a slow disk, and in a network namespace whose loopback carries 100 Mbit/s. Data is
 * compressed where it is measured to be slow; tests/unit/transit.c has that choice. */
#include "support/job.h"

#include <stdlib.h>

enum { LINES = 60000, LINE_BYTES = 128 };

static struct job *run_on_slow_link(const char *program, const char *const *arguments) {
    FILE *lines = fopen(test_path("in"), "w");
    for (int i = 0; i < LINES; i++) fprintf(lines, "%0*d\n", LINE_BYTES - 1, i * 7919 % LINES);
    fclose(lines);
    const char *script =
        "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && tc qdisc add dev lo root "
        "tbf rate 100mbit burst 128kb latency 200ms || exit 77; exec \"$@\"";
    struct job *job =
        JOB_START(.program = program, .arguments = arguments, .executors = 3,
                  .wrapper = LIST("unshare", "--map-root-user", "--net", "sh", "-c", script, "sh"));
    if (job_wait(job) == 77 || strstr(job_errors(job), "unshare: "))
        cr_skip_test("cannot make a slow link: %s", job_errors(job));
    return job_succeeds(job);
}

Test(slow_media, replicas_serve_the_same_records) {
    struct job *job =
        run_on_slow_link("failover", LIST("in", "--level", "MEMORY_ONLY_2", "--json"));
    assert_contains(job_output(job), "\"sum_after\": 1799970000,");
    assert_contains(job_output(job), "\"recomputed\": 0}");
}

Test(slow_media, a_shuffle_gives_the_same_records) {
    run_on_slow_link("sort", LIST("in", "out", "--partitions", "4"));
    const char *sorted = test_read("out/part-*");
    cr_assert_eq(strlen(sorted), LINES * LINE_BYTES);
    for (int i = 0; i < LINES; i += 101) cr_assert_eq(strtol(sorted + LINE_BYTES * i, NULL, 10), i);
}

Test(slow_media, three_copies_of_a_broadcast_take_less_than_two_plain_ones) {
    run_on_slow_link("slow_media", LIST("broadcast"));
}

Test(slow_media, map_outputs_and_spills_take_less_than_one_plain_copy) {
    JOB_RUN(.program = "slow_media", .arguments = LIST("spill"), .executors = 1,
            .settings = LIST("RDD_MEMORY=16M"));
}
