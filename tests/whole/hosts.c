/* Jobs on several hosts, each a network namespace with a real mpirun daemon: see support/cluster.
 * The driver is on the head, and h1 to h3 have two executors each. */
#include "support/job.h"

#define HOSTS "10.77.0.10:1,10.77.0.11:2,10.77.0.12:2,10.77.0.13:2"
/* The harness keeps mpirun's daemons on loopback unless this is unset. */
#define ON_ANY_INTERFACE "OMPI_MCA_oob_tcp_if_include"

static const char *cluster(void) { return source_path("tests/support/cluster"); }

static void require_namespaces(void) {
    struct job *trial = JOB_START(.program = cluster(), .arguments = LIST("true"));
    if (job_wait(trial) != 0) cr_skip_test("cannot make network namespaces: %s", job_errors(trial));
}

TestSuite(hosts, .init = require_namespaces);

static struct job *start_with(enum job_mode mode, const char *program, const char *const *arguments,
                              const char *setting) {
    const char *fabric =
        mode == JOB_MPIRUN_MPI ? "OMPI_MCA_btl_tcp_if_include=eth0" : "OMPI_MCA_btl_tcp_if_include";
    return JOB_START(.program = program, .arguments = arguments, .mode = mode, .executors = 6,
                     .wrapper = LIST(cluster()), .launcher_options = LIST("--host", HOSTS),
                     .settings =
                         LIST(ON_ANY_INTERFACE, fabric, "RDD_HEARTBEAT_TIMEOUT=2s", setting),
                     .interactive = true);
}

static struct job *start(enum job_mode mode, const char *program, const char *setting) {
    return start_with(mode, program, LIST("follow_input"), setting);
}

static struct job *cache(struct job *job) {
    job_write(job, "pass\n");
    cr_assert_str_eq(job_await_line(job, "spread "), "12", "each block is on two hosts");
    cr_assert_str_eq(job_await_line(job, "computed "), "12");
    return job;
}

static struct job *start_and_cache(enum job_mode mode, const char *setting) {
    return cache(start(mode, "launch", setting));
}

static void finish_without_recomputing(struct job *job) {
    job_write(job, "shuffle\n");
    cr_assert_str_eq(job_await_line(job, "computed "), "12", "%s", job_describe(job));
    job_close_input(job);
    job_succeeds(job);
}

Test(hosts, mpirun_finds_an_interface_that_works) {
    finish_without_recomputing(start_and_cache(JOB_MPIRUN_TCP, NULL));
}

Test(hosts, the_mpi_transport_spans_hosts) {
    finish_without_recomputing(start_and_cache(JOB_MPIRUN_MPI, NULL));
}

static void signal_each(struct job *job, const char *pids, int signal) {
    for (char *end; *pids; pids = end) job_signal(job, (pid_t)strtol(pids, &end, 10), signal);
}

/* With their cleaners dead, the host's scratch folders stay until another job removes them. */
static const char *lasting_scratch(void) {
    return test_format("RDD_LOCAL_DIR=%s", test_mkdir("disks"));
}

static struct job *kill_h1(struct job *job) {
    job_write(job, "echo on h1: $(ip netns pids h1)\n");
    const char *pids = job_await_line(job, "on h1:");
    signal_each(job, pids, SIGSTOP);
    signal_each(job, pids, SIGKILL);
    return job;
}

static struct job *start_and_kill_h1(enum job_mode mode) {
    return kill_h1(start_and_cache(mode, lasting_scratch()));
}

/* The program is still waiting for input. Open MPI 5 may give status 0, whatever the program. */
static void expect_the_end(struct job *job) {
    int status = job_wait(job);
    cr_assert(status != 0 || job_mpirun_is_version_5(), "%s", job_describe(job));
}

Test(hosts, killing_a_whole_host_ends_a_job_under_mpirun) {
    expect_the_end(start_and_kill_h1(JOB_MPIRUN_TCP));
}

Test(hosts, killing_a_whole_host_ends_a_job_on_the_mpi_transport) {
    expect_the_end(start_and_kill_h1(JOB_MPIRUN_MPI));
}

Test(hosts, killing_a_whole_host_recomputes_nothing) {
    struct job *job = start_and_kill_h1(JOB_RDD_RUN);
    finish_without_recomputing(job);
    cr_assert_eq(job_event_count(job, "executor_lost"), 2);
    cr_assert_eq(count_occurrences(test_list("disks/*"), "\n"), 2);
    cr_assert_eq(count_occurrences(test_list("disks/*"), "-h1-"), 2);
}

/* `rdd run` with no option, given the variables by which a batch system describes an allocation.
 * Slurm's real daemons are in .ci/check-slurm. */
static struct job *start_in_allocation(const char *job_variable, const char *hosts_variable,
                                       const char *setting) {
    return JOB_START(.program = "launch", .arguments = LIST("follow_input"), .interactive = true,
                     .wrapper = LIST(cluster(), job_program("rdd"), "run"),
                     .settings = LIST(ON_ANY_INTERFACE, "RDD_HEARTBEAT_TIMEOUT=2s", "RDD_THREADS",
                                      lasting_scratch(), job_variable, hosts_variable, setting));
}

/* Each allocation has one slot on h2. */
static void survive_a_host_in_allocation(const char *job_variable, const char *hosts_variable) {
    struct job *job = cache(start_in_allocation(job_variable, hosts_variable, NULL));
    cr_assert_eq(job_event_count(job, "executor_up"), 4);
    for (size_t nth = 1; nth <= 4; nth++) {
        const json_t *up = job_await_event(job, "executor_up", nth);
        if (strcmp(event_text(up, "host"), "h2") == 0)
            cr_assert_eq(event_integer(up, "threads"), 1);
    }
    finish_without_recomputing(kill_h1(job));
    cr_assert_eq(job_event_count(job, "executor_lost"), 1);
}

Test(hosts, killing_a_whole_host_recomputes_nothing_under_pbs) {
    const char *hosts = test_write("hosts", "head\nhead\nh1\nh2\nh3\nh1\n");
    survive_a_host_in_allocation("PBS_JOBID=1.head", test_format("PBS_NODEFILE=%s", hosts));
}

Test(hosts, killing_a_whole_host_recomputes_nothing_under_lsf) {
    survive_a_host_in_allocation("LSB_JOBID=1", "LSB_MCPU_HOSTS=head 2 h1 2 h2 1 h3 2 ");
}

Test(hosts, killing_a_whole_host_recomputes_nothing_under_grid_engine) {
    const char *hosts = test_write("hosts", "head 2 all.q@head UNDEFINED\nh1 2 all.q@h1 UNDEFINED\n"
                                            "h2 1 all.q@h2 UNDEFINED\nh3 2 all.q@h3 UNDEFINED\n");
    survive_a_host_in_allocation("JOB_ID=1", test_format("PE_HOSTFILE=%s", hosts));
}

/* Logging in to h2 hangs until the job has run a pass, and h3 turns mpirun away. */
Test(hosts, an_allocation_starts_without_hosts_that_do_not_answer) {
    const char *login = test_format("CLUSTER_PREPARE=case $(hostname) in h3) exit 1;; h2) "
                                    "until [ -e '%s' ]; do sleep 0.05; done;; esac",
                                    test_path("go"));
    struct job *job =
        cache(start_in_allocation("LSB_JOBID=1", "LSB_MCPU_HOSTS=head 1 h1 1 h2 1 h3 1", login));
    assert_contains(job_errors(job), "starts with 2 executors");
    test_write("go", "");
    cr_assert_str_eq(event_text(job_await_event(job, "executor_up", 3), "host"), "h2");
    finish_without_recomputing(job);
}

/* Both jobs find each other through the name service of the same daemons. */
Test(hosts, two_jobs_under_one_prte_share_nothing) {
    if (!job_mpirun_is_version_5()) cr_skip_test("prte comes with Open MPI 5");
    const char *script = "prte --host " HOSTS " --daemonize && status=0 &&"
                         "for threads in 3 5; do RDD_THREADS=$threads prun --personality ompi"
                         " -x RDD_THREADS -x RDD_LOCAL_DIR --bind-to none -n 7 \"$@\" || status=1;"
                         "done; pterm && exit $status";
    struct job *job = JOB_RUN(.program = "launch", .arguments = LIST("describe"),
                              .wrapper = LIST(cluster(), "sh", "-c", script, "sh"),
                              .settings = LIST(ON_ANY_INTERFACE));
    cr_assert_eq(count_occurrences(job_output(job), ": 3 threads"), 6, "%s", job_describe(job));
    cr_assert_eq(count_occurrences(job_output(job), ": 5 threads"), 6, "%s", job_describe(job));
}

/* Each block has one copy, so only draining can save h1's. The host then comes back. */
Test(hosts, a_drained_host_recomputes_nothing_and_may_rejoin) {
    struct job *job = start_with(JOB_RDD_RUN, "launch", LIST("follow_input", "MEMORY_ONLY"),
                                 "RDD_JOIN_FILE=job.join");
    const char *rdd = job_program("rdd");
    job_write(job, test_format("pass\n%s drain job.join h1\npass\n", rdd));
    cr_assert_str_eq(job_await_line(job, "Drained "), "2 executors on h1.");
    cr_assert_str_eq(job_await_line(job, "computed "), "12");
    cr_assert_eq(job_event_count(job, "executor_retired"), 2);
    job_write(job, test_format("%s --login h1 %s join job.join &\n", cluster(), rdd));
    cr_assert_str_eq(event_text(job_await_event(job, "executor_up", 7), "host"), "h1");
    job_write(job, test_format("%s drain job.join h2 && %s drain job.join h3\n", rdd, rdd));
    finish_without_recomputing(job);
    cr_assert_eq(job_event_count(job, "executor_retired"), 6);
}

Test(hosts, rdd_run_in_an_mpi_program_spans_hosts) {
    require_rdd_run();
    struct job *job =
        start_with(JOB_MPIRUN_TCP, "stencil", NULL, "OMPI_MCA_btl_tcp_if_include=eth0");
    cr_assert_eq(count_occurrences(job_output(job_succeeds(job)), ": 700000 cells"), 3);
}

Test(hosts, failover_can_lose_a_whole_host) {
    struct job *job = job_succeeds(start_with(JOB_RDD_RUN, "failover", LIST("--whole-host"), NULL));
    assert_contains(job_output(job), "served from the replica");
    cr_assert_geq(job_event_count(job, "executor_lost"), 2);
}

/* job_wait also shows that the processes which were cut off cleaned up and left. */
Test(hosts, cutting_off_a_host_recomputes_nothing) {
    struct job *job = start_and_cache(JOB_RDD_RUN, "RDD_INTERFACE=10.77.0.0/24");
    job_write(job, "ip link set to-h2 nomaster\n");
    finish_without_recomputing(job);
    cr_assert_eq(job_event_count(job, "executor_lost"), 2);
}

/* mpirun cannot end while the host is away, so the link is restored. */
Test(hosts, cutting_off_a_host_under_mpirun_costs_only_its_executors) {
    struct job *job = start_and_cache(JOB_MPIRUN_TCP, NULL);
    job_write(job, "ip link set to-h2 nomaster\nshuffle\n");
    cr_assert_str_eq(job_await_line(job, "computed "), "12");
    cr_assert_eq(job_event_count(job, "executor_lost"), 2);
    job_write(job, "ip link set to-h2 master eth0\n");
    finish_without_recomputing(job);
}

/* Packets between h1 and h2 go to a hardware address that nobody has. */
Test(hosts, executors_that_cannot_reach_each_other_do_not_stall_the_job) {
    struct job *job = start_and_cache(JOB_RDD_RUN, "RDD_INTERFACE=eth0");
    job_write(job, "ip -n h1 neigh replace 10.77.0.12 lladdr 2:0:0:0:0:1 dev eth0\n"
                   "ip -n h2 neigh replace 10.77.0.11 lladdr 2:0:0:0:0:1 dev eth0\n"
                   "shuffle\n");
    job_close_input(job);
    job_succeeds(job);
    cr_assert_eq(count_occurrences(job_output(job), "computed "), 2);
    assert_contains(test_read(job_event_log(job)), "unreachable");
}

/* The task's host keeps its link to the head, and loses those to the other two. */
Test(hosts, executors_that_cannot_finish_a_transfer_do_not_stall_the_job) {
    const char *cut =
        "for n in 1 2 3; do ip neigh replace 10.77.0.1$n lladdr 2:0:0:0:0:1 dev eth0; done";
    struct job *job = job_succeeds(start_with(JOB_RDD_RUN, "launch", LIST("interrupt", cut), NULL));
    assert_contains(test_read(job_event_log(job)), "unreachable");
    cr_assert_eq(job_event_count(job, "executor_lost"), 0);
    cr_assert_leq(count_occurrences(job_errors(job), "cannot reach each other"), 4,
                  "a healthy host should keep its work%s", job_describe(job));
}

Test(hosts, names_an_interface_that_does_not_lead_to_the_driver) {
    struct job *job = start(JOB_MPIRUN_TCP, "launch", "RDD_INTERFACE=decoy");
    job_fails(job, "on h1: the driver on head is out of reach: cannot connect to 172.17.0.1");
}

static struct job *start_with_h2_changed(const char *change) {
    const char *folder = test_mkdir("programs");
    JOB_RUN(.program = "cp", .arguments = LIST(job_program("launch"), folder));
    return start(JOB_RDD_RUN, test_path("programs/launch"),
                 test_format("CLUSTER_PREPARE=[ $(hostname) != h2 ] || %s", change));
}

Test(hosts, names_the_host_that_lacks_the_program) {
    const char *hide = test_format("mount -t tmpfs none '%s'", test_path("programs"));
    struct job *job = start_with_h2_changed(hide);
    job_fails(job, "programs/launch");
    cr_assert(strstr(job_errors(job), "10.77.0.12") || strstr(job_errors(job), "h2"));
}

/* The other build is the same program with another build id. */
Test(hosts, names_the_host_that_has_another_build) {
    static const char note[] = "\4\0\0\0\24\0\0\0\3\0\0\0GNU\0another build's hash";
    const char *section =
        test_format(".note.gnu.build-id=%s", test_write_bytes("note", note, sizeof note - 1));
    JOB_RUN(.program = "objcopy",
            .arguments = LIST("--update-section", section, job_program("launch"), "other"));
    const char *swap =
        test_format("mount --bind '%s' '%s'", test_path("other"), test_path("programs/launch"));
    job_fails(start_with_h2_changed(swap), "on h2 is a different build");
}
