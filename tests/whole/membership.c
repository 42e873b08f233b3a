/* Executors that join a running job, and that leave it after draining. Whole hosts do so in
 * hosts.c. */
#include "support/job.h"

#include "runtime/launch/join_file.h"

#include <sys/stat.h>
#include <unistd.h>

#define RDD(...) JOB_START(.program = "rdd", __VA_ARGS__)
#define JOIN .arguments = LIST("join", "job.join")

static void pass(struct job *job) {
    job_write(job, "pass\n");
    cr_assert_str_eq(job_await_line(job, "computed "), "12", "%s", job_describe(job));
}

/* The job caches one copy of each block. */
static struct job *start(const char *program, enum job_mode mode) {
    struct job *job =
        JOB_START(.program = program, .arguments = LIST("follow_input", "MEMORY_ONLY"),
                  .mode = mode, .interactive = true,
                  .settings = LIST("RDD_JOIN_FILE=job.join", "RDD_INTERFACE=lo"));
    pass(job);
    return job;
}

static void finish(struct job *job) {
    job_close_input(job);
    job_succeeds(job);
    cr_assert_str_empty(test_list("job.join*"));
}

static void drain_by_signal(struct job *job, struct job *owner, const char *supervisor) {
    size_t retired = job_event_count(job, "executor_retired");
    cr_assert(job_signal(owner, job_find_process(owner, supervisor), SIGTERM));
    job_await_event(job, "executor_retired", retired + 1);
}

TestInSupervisedModes(membership, a_joiner_takes_over_from_drained_executors) {
    struct job *job = start("launch", mode);
    struct stat status;
    cr_assert(stat(test_path("job.join"), &status) == 0 && (status.st_mode & 0777) == 0600);
    struct job *joiner = RDD(JOIN, .settings = LIST("RDD_THREADS=1"));
    const json_t *up = job_await_event(job, "executor_up", 3);
    cr_assert_eq(event_integer(up, "executor"), 3);
    cr_assert_eq(event_integer(up, "threads"), 1);
    drain_by_signal(job, job, "rdd-super-1");
    drain_by_signal(job, job, "rdd-super-2");
    pass(job);
    finish(job);
    job_succeeds(joiner);
    job_succeeds(RDD(.arguments = LIST("report", job_event_log(job), "-o", "report.html")));
    assert_contains(test_read("report.html"), ">drained<");
    assert_lacks(test_read("report.html"), "was lost");
}

Test(membership, a_joiner_is_restarted_and_can_leave_again) {
    struct job *job = start("launch", JOB_LOCAL);
    struct job *joiner = RDD(JOIN);
    job_await_event(job, "executor_up", 3);
    cr_assert(job_signal(joiner, job_executor_pid(job, 3), SIGKILL));
    cr_assert_eq(event_integer(job_await_event(job, "executor_up", 4), "incarnation"), 2);
    drain_by_signal(job, joiner, "rdd-super-3");
    job_succeeds(joiner);
    pass(job);
    finish(job);
}

/* Of the cached RDD and the shuffle, and not of the actions' own steps, which come later. */
static size_t count_computed(struct job *job) {
    enum { SHUFFLE = 3 };
    size_t count = 0;
    size_t index;
    json_t *event;
    json_t *events = job_events(job, "block");
    json_array_foreach (events, index, event)
        count += event_integer(event, "rdd") <= SHUFFLE &&
                 strcmp(event_text(event, "change"), "computed") == 0;
    return count;
}

Test(membership, a_joiner_gets_its_share_and_map_outputs_move_with_a_drain) {
    struct job *job = JOB_START(.program = "stragglers", .speculates = true,
                                .arguments = LIST("sum_on_request"), .interactive = true,
                                .settings = LIST("RDD_JOIN_FILE=job.join", "RDD_INTERFACE=lo"));
    job_await_line(job, "summed");
    size_t stages = job_event_count(job, "stage_skipped");
    struct job *joiner = RDD(JOIN);
    for (size_t moves = 1; moves <= 16 / 3; moves++)
        cr_assert_eq(event_integer(job_await_event(job, "repair", moves), "executor"), 3);

    drain_by_signal(job, job, "rdd-super-1");
    drain_by_signal(job, job, "rdd-super-2");
    job_write(job, "\n");
    job_await_line(job, "summed");
    finish(job);
    job_succeeds(joiner);
    cr_assert_eq(count_computed(job), 16 + 16);
    cr_assert_gt(job_event_count(job, "stage_skipped"), stages);
}

Test(membership, refuses_a_joiner_with_too_little_memory) {
    struct job *job = start("launch", JOB_LOCAL);
    job_fails(RDD(JOIN, .settings = LIST("RDD_MEMORY=20M")), "working memory");
    pass(job);
    finish(job);
}

Test(membership, refuses_another_build) {
    JOB_RUN(.program = "cp", .arguments = LIST(job_program("launch"), "program"));
    struct job *job = start(test_path("program"), JOB_LOCAL);
    JOB_RUN(.program = "cp",
            .arguments = LIST("--remove-destination", job_program("recovery"), "program"));
    job_fails(RDD(JOIN), "is a different build");
    pass(job);
    finish(job);
}

Test(membership, refuses_a_caller_without_the_secret) {
    struct job *job = start("launch", JOB_LOCAL);
    struct join_file file;
    cr_assert(join_file_read(test_path("job.join"), &file, &(struct error){0}));
    free(file.words);
    file.contact.secret.bytes[0] ^= 1;
    cr_assert(join_file_write(test_path("other.join"), &file.contact, &(struct error){0}));
    job_fails(RDD(.arguments = LIST("drain", "other.join", "anywhere")),
              "another program answered");
    pass(job);
    finish(job);
}

Test(membership, refuses_to_drain_the_last_host) {
    char host[256] = "";
    cr_assert(gethostname(host, sizeof host - 1) == 0);
    struct job *job = start("launch", JOB_LOCAL);
    job_fails(RDD(.arguments = LIST("drain", "job.join", host)), "has the job's last executors");
    pass(job);
    finish(job);
}

Test(membership, names_what_is_wrong_with_the_file_or_the_host) {
    job_fails(RDD(JOIN), "cannot read job.join");
    test_write("job.join", "precious\n");
    job_fails(RDD(JOIN), "job.join is not a file that RDD_JOIN_FILE made");
    job_fails(JOB_START(.program = "launch", .arguments = LIST("describe"),
                        .settings = LIST("RDD_JOIN_FILE=job.join", "RDD_INTERFACE=lo")),
              "exists and is not a join file");
    cr_assert_str_eq(test_read("job.join"), "precious\n");
    unlink(test_path("job.join"));
    struct job *job = start("launch", JOB_LOCAL);
    job_fails(RDD(.arguments = LIST("drain", "job.join", "elsewhere")),
              "no executor on a host named elsewhere");
    chmod(test_path("job.join"), 0666);
    job_fails(RDD(JOIN), "writable by nobody else");
    chmod(test_path("job.join"), 0600);
    finish(job);
}
