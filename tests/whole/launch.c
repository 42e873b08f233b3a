/* Starting and ending jobs on one host. job_wait itself checks that nothing is left behind. */
#include "support/job.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define START(...) JOB_START(.program = "launch", __VA_ARGS__)
#define RUN(...) job_succeeds(START(__VA_ARGS__))
#define DESCRIBE .arguments = LIST("describe")
#define FOLLOW_INPUT .arguments = LIST("follow_input"), .interactive = true

static void pass(struct job *job, const char *computed) {
    job_write(job, "pass\n");
    cr_assert_str_eq(job_await_line(job, "computed "), computed, "%s", job_describe(job));
}

static void finish(struct job *job) {
    job_close_input(job);
    job_succeeds(job);
}

static struct job *start_hanging(enum job_mode mode) {
    struct job *job = START(.arguments = LIST("hang"), .mode = mode);
    job_await_line(job, "a task is running");
    return job;
}

static pid_t driver_pid(struct job *job) {
    return (pid_t)event_integer(job_await_event(job, "log_start", 1), "pid");
}

TestInSupervisedModes(launch, every_incarnation_starts_as_main_left_it) {
    test_mkdir("inner");
    struct job *job = RUN(.arguments = LIST("inherit", "x"), .mode = mode, .executors = 1,
                          .input = "the input\n");
    assert_contains(job_output(job), "read the input\n");
    cr_assert_eq(job_event_count(job, "executor_up"), 2);
    cr_assert_eq(job_event_count(job, "executor_lost"), 1);
    if (mode == JOB_MPIRUN_TCP) return;
    cr_assert_eq(count_occurrences(job_output(job), "early output"), 1);
    cr_assert_eq(count_occurrences(job_errors(job), "early error"), 1);
}

Test(launch, explains_an_executor_that_never_reaches_rdd_start) {
    struct job *job = START(.arguments = LIST("read_first"), .input = "y");
    job_fails(job, "an executor exited with status 1 before it reached rdd_start");
    assert_contains(job_errors(job), "there is no input");
}

static void expect_whole_lines(const char *line) {
    for (int i = 0; i < 12 * 3000; i++, line += 73)
        if (*line != '<' || strspn(line + 1, "0123456789") != 70 || strncmp(line + 71, ">\n", 2))
            cr_assert_fail("line %d is %.80s", i, line);
    cr_assert_str_eq(line, "returned\n");
}

TestInEveryMode(launch, prints_whole_lines_before_the_action_returns) {
    expect_whole_lines(job_output(RUN(.arguments = LIST("print_many", "output"), .mode = mode)));
}

Test(launch, keeps_standard_error_apart) {
    struct job *job = RUN(.arguments = LIST("print_many", "errors"));
    expect_whole_lines(job_errors(job));
    cr_assert_str_empty(job_output(job));
}

/* In the script, "$@" is the job. */
#define IN_SHELL(script) .wrapper = LIST("bash", "-o", "pipefail", "-c", script, "bash")

static void close_the_pipe(enum job_mode mode) {
    struct job *job = START(.arguments = LIST("flood"), .mode = mode, IN_SHELL("\"$@\" | head -1"));
    cr_assert_eq(job_wait(job), 128 + SIGPIPE);
    cr_assert_str_eq(job_output(job), "y\n");
    cr_assert_str_empty(job_errors(job));
}

Test(launch, a_closed_pipe_ends_the_job_locally) { close_the_pipe(JOB_LOCAL); }
Test(launch, a_closed_pipe_ends_the_job_under_rdd_run) { close_the_pipe(JOB_RDD_RUN); }

Test(launch, warns_once_when_output_cannot_be_written) {
    struct job *job = RUN(.arguments = LIST("print_many", "output"), IN_SHELL("\"$@\" >/dev/full"));
    cr_assert_str_eq(job_errors(job),
                     "rdd: warning: cannot write what executors print: No space left on device\n");
}

static void crash(const char *how, const char *reason) {
    struct job *job = RUN(.arguments = LIST("crash", how));
    const char *failure = job_await_line(job, "failed: ");
    assert_contains(failure, reason);
    assert_contains(failure, "crash_now");
    cr_assert_eq(count_occurrences(job_output(job), "a line without an end\n"), 4);
}

Test(launch, names_a_task_that_overflows_its_stack) { crash("overflow", "SIGSEGV"); }
Test(launch, names_a_task_that_aborts) { crash("abort", "SIGABRT"); }
Test(launch, names_a_task_that_calls_exit) { crash("exit", "called exit(0)"); }

Test(launch, a_crash_on_the_mpi_transport_ends_the_job_and_says_why) {
    struct job *job = START(.arguments = LIST("crash", "exit"), .mode = JOB_MPIRUN_MPI);
    job_fails(job, "called exit(0)");
    assert_contains(job_output(job), "a line without an end\n");
}

TestInEveryMode(launch, passes_on_the_exit_status) {
    cr_assert_eq(job_wait(START(.arguments = LIST("leave", "7", "stop"), .mode = mode)), 7);
}

TestInEveryMode(launch, cleans_up_after_exit_without_rdd_stop) {
    int status = job_wait(START(.arguments = LIST("leave", "7"), .mode = mode));
    /* MPICH's launcher kills the ranks that are still in MPI, and may report one of those. */
    bool reported_a_kill = mode == JOB_MPIRUN_MPI && job_mpirun_is_mpich() && status == SIGKILL;
    cr_assert(status == 7 || reported_a_kill, "the status is %d", status);
}

TestInEveryMode(launch, a_killed_driver_ends_the_job) {
    struct job *job = start_hanging(mode);
    job_signal(job, driver_pid(job), SIGKILL);
    cr_assert_neq(job_wait(job), 0);
}

Test(launch, a_killed_mpirun_ends_the_job) {
    struct job *job = start_hanging(JOB_MPIRUN_TCP);
    job_signal(job, job_pid(job), SIGKILL);
    cr_assert_eq(job_wait(job), 128 + SIGKILL);
}

TestInEveryMode(launch, ctrl_c_ends_the_job) {
    struct job *job =
        START(.arguments = LIST("hang"), .mode = mode, .terminal = true, .interactive = true);
    job_await_line(job, "a task is running");
    job_write(job, "\3");
    cr_assert_neq(job_wait(job), 0);
}

Test(launch, a_killed_executor_ends_a_job_on_the_mpi_transport) {
    struct job *job = start_hanging(JOB_MPIRUN_MPI);
    job_signal(job, job_executor_pid(job, 2), SIGKILL);
    cr_assert_neq(job_wait(job), 0);
}

Test(launch, a_frozen_executor_ends_a_job_on_the_mpi_transport) {
    struct job *job =
        START(FOLLOW_INPUT, .mode = JOB_MPIRUN_MPI, .settings = LIST("RDD_HEARTBEAT_TIMEOUT=1s"));
    pass(job, "12");
    job_signal(job, job_executor_pid(job, 2), SIGSTOP);
    job_fails(job, "executor 2");
}

static struct job *start_under_ulfm(void) {
    if (!job_mpirun_is_version_5()) cr_skip_test("ULFM needs a build against Open MPI 5");
    struct job *job =
        START(FOLLOW_INPUT, .mode = JOB_MPIRUN_MPI, .executors = 3,
              .settings = LIST("RDD_HEARTBEAT_TIMEOUT=2s"),
              .launcher_options = LIST("--with-ft", "ulfm", "--mca", "btl", "tcp,self"));
    pass(job, "12");
    return job;
}

Test(launch, a_killed_driver_ends_the_job_under_ulfm) {
    struct job *job = start_under_ulfm();
    job_signal(job, driver_pid(job), SIGKILL);
    cr_assert_neq(job_wait(job), 0);
}

Test(launch, names_a_frozen_executor_that_mpirun_waits_for_under_ulfm) {
    struct job *job = start_under_ulfm();
    job_signal(job, job_executor_pid(job, 2), SIGSTOP);
    pass(job, "12");
    job_close_input(job);
    job_await_line(job, "executor 2 does not answer");
    job_signal(job, job_executor_pid(job, 2), SIGKILL);
    job_succeeds(job);
}

Test(launch, the_mpi_transport_survives_a_kill_under_ulfm) {
    struct job *job = start_under_ulfm();
    job_signal(job, job_executor_pid(job, 2), SIGKILL);
    pass(job, "12");
    job_write(job, "shuffle\n");
    finish(job);
    cr_assert_eq(job_event_count(job, "executor_lost"), 1);
}

Test(launch, replaces_a_frozen_executor) {
    struct job *job = START(FOLLOW_INPUT, .settings = LIST("RDD_HEARTBEAT_TIMEOUT=1s"));
    pass(job, "12");
    pid_t frozen = job_executor_pid(job, 1);
    cr_assert_eq(frozen, job_find_process(job, "rdd-exec-1"));
    job_signal(job, frozen, SIGSTOP);
    pass(job, "12");
    cr_assert_eq(event_integer(job_await_event(job, "executor_up", 3), "incarnation"), 2);
    cr_assert_not(job_signal(job, frozen, SIGCONT));
    finish(job);
}

/* The pause is the fault: it outlasts the timeouts of both heartbeats and links. */
Test(launch, waits_for_a_paused_driver) {
    struct job *job = START(FOLLOW_INPUT, .settings = LIST("RDD_HEARTBEAT_TIMEOUT=2s"));
    pass(job, "12");
    job_write(job, "kill -STOP $PPID; sleep 4; kill -CONT $PPID\n");
    pass(job, "12");
    finish(job);
    cr_assert_eq(job_event_count(job, "executor_lost"), 0);
}

static void kill_supervisor(enum job_mode mode) {
    struct job *job = START(FOLLOW_INPUT, .mode = mode);
    pass(job, "12");
    cr_assert(job_signal(job, job_find_process(job, "rdd-super-2"), SIGKILL));
    job_await_event(job, "executor_lost", 1);
    pass(job, "12");
    finish(job);
}

Test(launch, outlives_a_killed_supervisor_locally) { kill_supervisor(JOB_LOCAL); }
Test(launch, outlives_a_killed_rank_under_rdd_run) { kill_supervisor(JOB_RDD_RUN); }

Test(launch, a_killed_rank_ends_a_job_under_mpirun) {
    struct job *job = start_hanging(JOB_MPIRUN_TCP);
    cr_assert(job_signal(job, job_find_process(job, "rdd-super-2"), SIGKILL));
    cr_assert_neq(job_wait(job), 0);
}

Test(launch, removes_only_abandoned_scratch_folders) {
    char host[256];
    gethostname(host, sizeof host);
    const char *base = test_mkdir("base");
    test_mkdir(test_format("base/rdd-scratch-%s-orphan", host));
    test_write(test_format("base/rdd-scratch-%s-orphan/block", host), "data");
    const char *in_use = test_mkdir(test_format("base/rdd-scratch-%s-in_use", host));
    const char *foreign = test_mkdir("base/zebra");
    cr_assert_eq(flock(open(in_use, O_RDONLY | O_CLOEXEC), LOCK_EX), 0);
    RUN(DESCRIBE, .settings = LIST(test_format("RDD_LOCAL_DIR=%s", base)));
    cr_assert_str_eq(test_list("base/*"), test_format("%s\n%s\n", in_use, foreign));
}

Test(launch, keeps_scratch_folders_private) {
    struct job *job = START(FOLLOW_INPUT, .executors = 1);
    pass(job, "12");
    struct stat status;
    cr_assert_eq(stat(strtok(test_list(test_format("%s/*", job_scratch(job))), "\n"), &status), 0);
    cr_assert_eq(status.st_mode & 0777, 0700);
    finish(job);
}

TestOnBothTransports(launch, settings_reach_every_executor) {
    struct job *job =
        RUN(DESCRIBE, .mode = mode, .settings = LIST("RDD_THREADS=3", "RDD_MEMROY=1g"));
    cr_assert_eq(count_occurrences(job_output(job), ": 3 threads, 100M\n"), 2);
    cr_assert_str_eq(job_errors(job),
                     "rdd: warning: RDD_MEMROY is not a setting; the nearest is RDD_MEMORY\n");
}

TestInSupervisedModes(launch, refuses_bad_settings_once) {
    struct job *job = START(DESCRIBE, .mode = mode, .settings = LIST("RDD_MEMORY=lots"));
    job_fails(job, "RDD_MEMORY=lots is not valid");
    cr_assert_eq(count_occurrences(job_errors(job), "is not valid"), 1);
}

TestInSupervisedModes(launch, refuses_a_missing_scratch_folder) {
    job_fails(START(DESCRIBE, .mode = mode, .settings = LIST("RDD_LOCAL_DIR=/no/such/folder")),
              "cannot make a scratch folder in /no/such/folder");
}

Test(launch, refuses_the_mpi_transport_without_ranks) {
    job_fails(START(DESCRIBE, .settings = LIST("RDD_TRANSPORT=mpi")), "needs at least two ranks");
}

static void expect_threads(const char *const *launcher, int threads) {
    struct job *job = RUN(.arguments = LIST("describe", "defaults"), .wrapper = launcher,
                          .executors = 1, .settings = LIST("RDD_THREADS"));
    assert_contains(job_output(job), test_format(": %d threads", threads));
}

Test(launch, uses_the_jobs_cores_unless_the_user_chose_a_binding) {
    cpu_set_t cores;
    cr_assert_eq(sched_getaffinity(0, sizeof cores, &cores), 0);
    size_t first = 0;
    while (!CPU_ISSET(first, &cores)) first++;
    const char *one_core = test_format("%zu", first);
    const char *alone = job_output(RUN(.arguments = LIST("describe", "defaults"), .executors = 1,
                                       .settings = LIST("RDD_THREADS")));
    int all = (int)strtol(strstr(alone, ": ") + 2, NULL, 10);
    if (all < 2 || job_mpirun_is_mpich()) cr_skip_test("it needs two cores and Open MPI");
    expect_threads(LIST(job_mpirun(), "-n", "1"), all);
    expect_threads(LIST(job_mpirun(), "-n", "2", "--oversubscribe"), all);
    expect_threads(LIST(job_mpirun(), "-n", "1", "--bind-to", "hwthread"), 1);
    expect_threads(LIST(job_mpirun(), "-n", "1", "taskset", "-c", one_core), 1);
}

Test(launch, one_rank_runs_as_without_mpirun) {
    struct job *job = RUN(DESCRIBE, .wrapper = LIST(job_mpirun(), "-n", "1"), .executors = 3);
    cr_assert_eq(count_occurrences(job_output(job), "executor "), 3);
}

/* These are the variables of srun --mpi=none. */
Test(launch, refuses_tasks_that_mpi_does_not_join) {
    job_fails(START(DESCRIBE, .settings = LIST("SLURM_STEP_NUM_TASKS=3", "SLURM_PROCID=0")),
              "srun --mpi=pmix");
}

/* As prterun and some versions of MPICH's mpirun do, this leaves the size to MPI_Init. */
Test(launch, runs_one_job_under_a_launcher_that_gives_no_size) {
    struct job *job =
        JOB_RUN(.program = "env", .mode = JOB_MPIRUN_TCP, .settings = LIST("RDD_EXECUTORS=5"),
                .arguments = LIST("-u", "OMPI_COMM_WORLD_SIZE", "-u", "OMPI_COMM_WORLD_LOCAL_SIZE",
                                  job_program("launch"), "describe"),
                .launcher_options = job_mpirun_is_mpich() ? LIST("-pmi-port") : NULL);
    cr_assert_eq(count_occurrences(job_output(job), "executor "), 2, "%s", job_describe(job));
}

Test(launch, runs_one_job_under_prterun) {
    if (!job_mpirun_is_version_5()) cr_skip_test("prterun comes with Open MPI 5");
    struct job *job =
        RUN(DESCRIBE, .wrapper = LIST("prterun", "-n", "3", "--map-by", ":oversubscribe"));
    cr_assert_eq(count_occurrences(job_output(job), "executor "), 2, "%s", job_describe(job));
}

/* With these, Open MPI's own messaging layer has no way to reach another rank. */
static void run_with_site_file(enum job_mode mode) {
    const char *file = test_write("site.conf", "pml = ucx\nbtl = ^vader,tcp\n");
    struct job *job = RUN(DESCRIBE, .mode = mode,
                          .settings = LIST("OMPI_MCA_pml", "OMPI_MCA_btl",
                                           test_format("OMPI_MCA_mca_base_param_files=%s", file)));
    cr_assert_eq(count_occurrences(job_output(job), "executor "), 2);
}

Test(launch, runs_where_the_site_chose_ucx_under_mpirun) { run_with_site_file(JOB_MPIRUN_TCP); }
Test(launch, runs_where_the_site_chose_ucx_under_rdd_run) { run_with_site_file(JOB_RDD_RUN); }

static void signal_through_mpirun(enum job_mode mode) {
    struct job *job = START(.arguments = LIST("handle_sigusr1"), .interactive = true, .mode = mode);
    pass(job, "12");
    job_signal(job, job_pid(job), SIGUSR1);
    job_await_line(job, "the handler ran");
    pass(job, "12");
    finish(job);
    cr_assert_eq(count_occurrences(job_output(job), "the handler ran"), 1);
    cr_assert_eq(job_event_count(job, "executor_lost"), 0);
}

Test(launch, sigusr1_reaches_only_the_driver_under_mpirun) {
    signal_through_mpirun(JOB_MPIRUN_TCP);
}
Test(launch, sigusr1_reaches_only_the_driver_on_mpi) { signal_through_mpirun(JOB_MPIRUN_MPI); }

/* The records alone take 320 MB of the 400. */
Test(launch, the_default_budget_fits_under_ulimit_v) {
    if (jobs_are_sanitized()) cr_skip_test("sanitizers reserve terabytes of addresses");
    struct job *job = RUN(.arguments = LIST("sort", "20000000", "defaults"), .executors = 1,
                          .settings = LIST("RDD_THREADS"), IN_SHELL("ulimit -v 400000; \"$@\""));
    cr_assert_eq(job_event_count(job, "executor_lost"), 0, "%s", job_describe(job));
}

Test(launch, the_default_budget_follows_slurms_limits) {
    struct job *job =
        RUN(.arguments = LIST("describe", "defaults"), .settings = LIST("SLURM_MEM_PER_NODE=400"));
    cr_assert_eq(count_occurrences(job_output(job), " threads, 100M\n"), 2);
    job = RUN(.arguments = LIST("describe", "defaults"), .executors = 1,
              .settings = LIST("SLURM_MEM_PER_CPU=300", "SLURM_CPUS_ON_NODE=1", "RDD_THREADS"));
    assert_contains(job_output(job), ": 1 threads, 150M\n");
}

/* A folder of the test's takes the place of the cgroup file system, in a mount namespace. */
Test(launch, the_default_budget_follows_memory_high) {
    const char *script = "mount --bind cgroups /sys/fs/cgroup";
    if (!strstr(test_read("/proc/self/cgroup"), "0::"))
        cr_skip_test("there is no cgroup version 2");
    test_mkdir("cgroups");
    test_write("cgroups/memory.max", "max\n");
    test_write("cgroups/memory.high", "419430400\n");
    const char *const *isolated = LIST("unshare", "--map-root-user", "--mount");
    if (job_wait(JOB_START(.program = "sh", .arguments = LIST("-c", script), .wrapper = isolated)))
        cr_skip_test("cannot make a mount namespace");
    struct job *job =
        JOB_RUN(.program = "sh", .wrapper = isolated, .executors = 1,
                .arguments = LIST("-c", test_format("%s && \"$0\" describe defaults", script),
                                  job_program("launch")));
    assert_contains(job_output(job), " threads, 200M\n");
}

Test(launch, names_the_limit_on_open_files_at_once) {
    job_fails(START(DESCRIBE, .executors = 100, IN_SHELL("ulimit -n 256; \"$@\"")),
              "100 executors needs 348 open files, but ulimit -n allows 256");
    RUN(.arguments = LIST("sort", "100000"), .executors = 16, IN_SHELL("ulimit -n 96; \"$@\""));
}

Test(launch, rdd_run_takes_what_precedes_two_dashes_for_options) {
    static const char *const options[] = {"--xml-file", "--option-of-the-future"};
    test_mkdir("bin");
    chmod(test_write("bin/mpirun", "#!/bin/sh\necho \"mpirun $*\"; exit 1\n"), 0700);
    for (size_t i = 0; i < 2; i++) {
        struct job *job =
            START(DESCRIBE, .wrapper = LIST(job_program("rdd"), "run", options[i], "f", "--"),
                  .settings = LIST(test_format("PATH=%s", test_path("bin"))));
        job_fails(job, test_format("mpirun %s f --bind-to none", options[i]));
    }
}

Test(launch, rdd_run_tells_its_options_from_the_programs) {
    const char *const *options =
        job_mpirun_is_mpich() ? LIST("-genv", "A", "b", "-x", "RDD_THREADS=5", "-prepend-rank")
                              : LIST("--mca", "pml", "ob1", "-x", "RDD_THREADS=5", "--tag-output");
    struct job *job = RUN(.arguments = LIST("describe", "-n", "two words", "", "$x", "--", "y"),
                          .mode = JOB_RDD_RUN, .launcher_options = options);
    assert_contains(job_output(job),
                    "argument [-n]\nargument [two words]\nargument []\nargument [$x]\n");
    cr_assert_eq(count_occurrences(job_output(job), ": 5 threads"), 2);
}

Test(launch, rdd_run_with_one_rank_has_one_executor) {
    struct job *job = RUN(DESCRIBE, .wrapper = LIST(job_program("rdd"), "run", "-n", "1", "--"));
    cr_assert_eq(count_occurrences(job_output(job), "executor "), 1);
}

Test(launch, rdd_run_names_what_is_wrong_with_its_command) {
    job_fails(JOB_START(.program = "rdd", .arguments = LIST("run", "-n", "2")), "name a program");
    job_fails(JOB_START(.program = "rdd", .arguments = LIST("run", "-n")), "-n needs a value");
    job_fails(JOB_START(.program = "./absent", .mode = JOB_RDD_RUN), "cannot run ./absent");
    job_fails(
        START(DESCRIBE, .mode = JOB_RDD_RUN, .launcher_options = LIST("--hostfile", "absent")),
        "the executors did not start");
}
