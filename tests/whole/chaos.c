/* The five workloads while real signals hit random executors at random moments. Every run must give
 * the output of a run without faults, bit for bit, and leave nothing behind. LIBRDD_TEST_CHAOS_RUNS
 * sets the number of runs over all five, and LIBRDD_TEST_SEED the first seed. */
#include "runtime/base/clock.h"
#include "runtime/base/random.h"
#include "support/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { WORKLOADS = 5, EXECUTORS = 3, MOST_SIGNALS = 4 };

#define SHORT_HEARTBEAT_TIMEOUT LIST("RDD_HEARTBEAT_TIMEOUT=500ms", "RDD_MEMORY=256M")
#define OPEN_TO_JOINERS LIST("RDD_JOIN_FILE=job.join", "RDD_INTERFACE=lo", "RDD_MEMORY=256M")

typedef void line_writer(FILE *file, uint64_t *random_state);

struct workload {
    const char *program;
    line_writer *write_line;
    unsigned lines;
    bool saves;    /* to a folder, named after the input */
    bool persists; /* it takes --level */
    const char *numbers[2];
};

static void write_words(FILE *file, uint64_t *random_state) {
    for (uint64_t words = 1 + random_below(random_state, 12); words; words--)
        fprintf(file, "w%" PRIx64 " ",
                random_below(random_state, 1 + random_below(random_state, 50000)));
}

static void write_edge(FILE *file, uint64_t *random_state) {
    uint64_t from = random_below(random_state, 10000);
    fprintf(file, "%" PRIu64 " %" PRIu64, from, random_below(random_state, 10000));
}

static void write_point(FILE *file, uint64_t *random_state) {
    int label = random_below(random_state, 2) ? 1 : -1;
    fprintf(file, "%d", label);
    for (int column = 0; column < 6; column++)
        fprintf(file, " %.5f", random_uniform(random_state) + 0.1 * label);
}

static void write_input(const struct workload *workload) {
    FILE *file = fopen(test_path("input"), "we");
    cr_assert_not_null(file);
    uint64_t random_state = 1;
    for (unsigned line = 0; line < workload->lines; line++) {
        workload->write_line(file, &random_state);
        fputc('\n', file);
    }
    cr_assert_eq(fclose(file), 0);
}

static struct job *start(const struct workload *workload, const char *level, enum job_mode mode,
                         const char *const *settings) {
    const char *arguments[10] = {"--partitions", "12"};
    size_t count = 2;
    if (workload->persists) {
        arguments[count++] = "--level";
        arguments[count++] = level;
    }
    arguments[count++] = "input";
    if (workload->saves) arguments[count++] = "out";
    memcpy(arguments + count, workload->numbers, sizeof workload->numbers);
    struct job *job = JOB_START(.program = workload->program, .arguments = arguments, .mode = mode,
                                .executors = EXECUTORS, .settings = settings, .speculates = true);
    job_await_event(job, "job_start", 1);
    return job;
}

static const char *finish(const struct workload *workload, struct job *job) {
    job_succeeds(job);
    if (!workload->saves) return job_output(job);
    const char *output = test_format("%s%s", test_list("out/*"), test_read("out/part-*"));
    JOB_RUN(.program = "rm", .arguments = LIST("-r", "out"));
    return output;
}

static void pause_for(uint64_t *random_state, uint64_t longest) {
    usleep((useconds_t)(random_below(random_state, longest + 1) / 1000));
}

/* Returns how many signals found their target. */
static unsigned send_random_signals(struct job *job, uint64_t *random_state,
                                    uint64_t fault_free_time) {
    static const int signals[] = {SIGKILL, SIGKILL, SIGKILL, SIGKILL,
                                  SIGTERM, SIGSEGV, SIGSTOP, SIGSTOP};
    uint64_t planned = 1 + random_below(random_state, MOST_SIGNALS);
    unsigned delivered = 0;
    for (uint64_t i = 0; i < planned && job_is_running(job); i++) {
        pause_for(random_state, fault_free_time / planned);
        pid_t victim = job_executor_pid(job, 1 + (unsigned)random_below(random_state, EXECUTORS));
        int signal = signals[random_below(random_state, sizeof signals / sizeof *signals)];
        delivered += job_signal(job, victim, signal);
        if (signal != SIGSTOP || random_below(random_state, 2)) continue;
        pause_for(random_state, fault_free_time);
        job_signal(job, victim, SIGCONT);
    }
    return delivered;
}

static unsigned any_executor(uint64_t *random_state) {
    return 1 + (unsigned)random_below(random_state, EXECUTORS);
}

/* One executor is stopped for long enough to count as slow, which also keeps the job from ending.
 * Meanwhile, in a random order, one joins, one is drained and one is killed. Returns the joiner,
 * which may find that the job has ended. */
static struct job *change_membership(struct job *job, uint64_t *random_state,
                                     uint64_t fault_free_time) {
    enum { JOIN, DRAIN, KILL, CHANGES };
    pause_for(random_state, fault_free_time / 2);
    unsigned stalled = any_executor(random_state);
    pid_t stalled_pid = job_executor_pid(job, stalled);
    job_signal(job, stalled_pid, SIGSTOP);
    struct job *joiner = NULL;
    uint64_t first = random_below(random_state, CHANGES);
    for (uint64_t i = 0; i < CHANGES; i++) {
        pause_for(random_state, 100 * MILLISECOND);
        uint64_t change = (first + i) % CHANGES;
        if (change == JOIN)
            joiner = JOB_START(.program = "rdd", .arguments = LIST("join", "job.join"));
        if (change == DRAIN)
            job_signal(
                job, job_find_process(job, test_format("rdd-super-%u", any_executor(random_state))),
                SIGTERM);
        if (change == KILL)
            job_signal(job, job_executor_pid(job, stalled % EXECUTORS + 1), SIGKILL);
    }
    usleep(500000); /* the rest of the stall */
    job_signal(job, stalled_pid, SIGCONT);
    return joiner;
}

static size_t count_events_with(struct job *job, const char *kind, const char *field,
                                const char *text) {
    size_t count = 0;
    size_t index;
    json_t *event;
    json_t *events = job_events(job, kind);
    json_array_foreach (events, index, event) count += strcmp(event_text(event, field), text) == 0;
    return count;
}

static void check_under_faults(const struct workload *workload) {
    static const char *const levels[] = {"MEMORY_ONLY", "MEMORY_ONLY_2", "MEMORY_AND_DISK_SER_2",
                                         "DISK_ONLY_3", "OFF_HEAP",      "AUTO_2"};
    write_input(workload);
    struct job *fault_free = start(workload, "MEMORY_ONLY", JOB_LOCAL, SHORT_HEARTBEAT_TIMEOUT);
    const char *expected = finish(workload, fault_free);
    cr_assert_gt(strlen(expected), 20);
    json_t *end = job_await_event(fault_free, "job_end", job_event_count(fault_free, "job_end"));
    double seconds =
        json_number_value(json_object_get(end, "time")) -
        json_number_value(json_object_get(job_await_event(fault_free, "job_start", 1), "time"));

    uint64_t first = test_setting("LIBRDD_TEST_SEED", 1);
    uint64_t runs = (test_setting("LIBRDD_TEST_CHAOS_RUNS", 15) + WORKLOADS - 1) / WORKLOADS;
    size_t signals = 0, losses = 0, repairs = 0;
    for (uint64_t seed = first; seed < first + runs + (runs + 2) / 3; seed++) {
        uint64_t random_state = random_stream(seed, (uint64_t)workload->program[0]);
        const char *level = levels[random_below(&random_state, sizeof levels / sizeof *levels)];
        enum job_mode mode = seed % 3 ? JOB_LOCAL : seed % 2 ? JOB_MPIRUN_TCP : JOB_RDD_RUN;
        cr_log_info("%s, seed %" PRIu64 ": %s, %s", workload->program, seed, level,
                    job_mode_name(mode));
        /* The last quarter of the seeds test joining and draining, in place of random signals. */
        bool changes_membership = seed >= first + runs;
        struct job *job = start(workload, level, mode,
                                changes_membership ? OPEN_TO_JOINERS : SHORT_HEARTBEAT_TIMEOUT);
        uint64_t fault_free_time = (uint64_t)(seconds * SECOND);
        struct job *joiner =
            changes_membership ? change_membership(job, &random_state, fault_free_time) : NULL;
        if (!changes_membership)
            signals += send_random_signals(job, &random_state, fault_free_time);
        cr_assert(strcmp(finish(workload, job), expected) == 0,
                  "seed %" PRIu64 " gave another answer\n%s", seed, job_describe(job));
        losses += job_event_count(job, "executor_lost");
        repairs += job_event_count(job, "repair");
        if (!joiner) continue;
        job_wait(joiner);
        cr_log_info("%zu drained, %zu slow, %zu attempts cancelled, %zu arrivals",
                    count_events_with(job, "executor_retired", "reason", "it was drained"),
                    job_event_count(job, "executor_slow"),
                    count_events_with(job, "task_end", "outcome", "cancelled"),
                    job_event_count(job, "executor_up"));
    }
    cr_log_info("%s: %" PRIu64 " runs, %zu signals, %zu executors lost, %zu repairs",
                workload->program, runs, signals, losses, repairs);
}

Test(chaos, wordcount) {
    check_under_faults(&(struct workload){"wordcount", write_words, 200000, .saves = true});
}

Test(chaos, sort) {
    check_under_faults(&(struct workload){"sort", write_words, 100000, .saves = true});
}

Test(chaos, pagerank) {
    check_under_faults(&(struct workload){"pagerank", write_edge, 100000, true, true, {"8"}});
}

Test(chaos, kmeans) {
    check_under_faults(&(struct workload){"kmeans", write_point, 100000, false, true, {"5", "30"}});
}

Test(chaos, logreg) {
    check_under_faults(&(struct workload){"logreg", write_point, 100000, false, true, {"30"}});
}
