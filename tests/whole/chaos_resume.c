/* Whole jobs are killed at random moments, several times in a row, and resumed on other clusters.
 * The last run must give the output of a run without faults, bit for bit. LIBRDD_TEST_CHAOS_RUNS
 * sets the number of such series, and LIBRDD_TEST_SEED the first seed. */
#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/random.h"
#include "support/job.h"

#include <inttypes.h>
#include <unistd.h>

enum { WORKLOADS = 5, MOST_KILLS = 4 };

static const char *outcome_of(struct job *job) {
    const char *outcome =
        test_format("%s%s%s", test_list("out/*"), test_read("out/part-*"), job_output(job));
    JOB_RUN(.program = "rm", .arguments = LIST("-rf", "out"));
    return outcome;
}

/* The job's first run to reach its journal fixes the default partition counts, so every cluster has
 * the same number of threads in all. */
static struct job *start(const char *const *arguments, uint64_t *chance, enum job_mode *mode) {
    unsigned executors = 1U << random_below(chance, 3);
    *mode = random_below(chance, 4) ? JOB_LOCAL : random_below(chance, JOB_MODE_COUNT);
    return JOB_START(.program = "resume", .arguments = arguments, .mode = *mode, .speculates = true,
                     .executors = executors,
                     .settings =
                         LIST("RDD_RESUME=state", test_format("RDD_THREADS=%u", 4 / executors)));
}

struct last_run {
    struct job *job;
    bool lost_launcher; /* which takes with it what it had not yet printed */
};

/* Returns the run that came to its end. */
static struct last_run kill_and_rerun(const char *const *arguments, uint64_t *chance,
                                      uint64_t calm_time, size_t *kills) {
    for (uint64_t left = 1 + random_below(chance, MOST_KILLS);; left--) {
        enum job_mode mode;
        struct job *job = start(arguments, chance, &mode);
        if (left == 0) return (struct last_run){job_succeeds(job), false};
        job_await_event(job, "job_start", 1);
        usleep((useconds_t)(random_below(chance, calm_time * 2 / 3) / 1000));
        job_signal(job, job_pid(job), random_below(chance, 4) ? SIGKILL : SIGTERM);
        job_wait(job);
        /* A kill may come too late: after the job has finished and emptied the folder. */
        if (!*test_list("state/*-journal")) return (struct last_run){job, mode != JOB_LOCAL};
        ++*kills;
    }
}

static void check_under_kills(const char *const *arguments) {
    uint64_t start_time = clock_now();
    struct job *calm = JOB_RUN(.program = "resume", .arguments = arguments);
    const char *expected = outcome_of(calm);
    size_t file_bytes = strlen(expected) - strlen(job_output(calm));
    uint64_t calm_time = clock_now() - start_time;
    uint64_t first = test_setting("LIBRDD_TEST_SEED", 1);
    uint64_t runs = (test_setting("LIBRDD_TEST_CHAOS_RUNS", 5) + WORKLOADS - 1) / WORKLOADS;
    size_t kills = 0;
    for (uint64_t seed = first; seed < first + runs; seed++) {
        uint64_t chance =
            random_stream(seed, (uint64_t)arguments[3][1] << 8 | (uint64_t)arguments[3][0]);
        struct last_run last = kill_and_rerun(arguments, &chance, calm_time, &kills);
        const char *outcome = outcome_of(last.job);
        size_t compared =
            last.lost_launcher ? MAX(strlen(outcome), file_bytes) : strlen(expected) + 1;
        cr_assert(strncmp(outcome, expected, compared) == 0,
                  "seed %" PRIu64 " gave another answer\n%s", seed, job_describe(last.job));
        cr_assert_str_empty(test_list(".out*"));
        cr_assert_str_empty(test_list("checkpoints/*"));
    }
    cr_log_info("%s: %" PRIu64 " series, %zu kills", arguments[3], runs, kills);
}

Test(chaos, a_killed_loop_with_an_action_in_each_round) {
    check_under_kills(LIST("loop", "12", "60000", "reversed"));
}
Test(chaos, a_killed_loop_with_one_action) {
    check_under_kills(LIST("loop", "12", "60000", "lazy"));
}
Test(chaos, a_killed_loop_with_checkpoints) {
    check_under_kills(LIST("loop", "12", "40000", "checkpointed"));
}
Test(chaos, a_killed_save) { check_under_kills(LIST("stage", "40", "60000", "save")); }
Test(chaos, a_killed_sort) { check_under_kills(LIST("stage", "40", "60000", "sort")); }
