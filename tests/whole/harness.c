/* The harness itself, on shell commands. */
#include "support/job.h"

#include <unistd.h>

static struct job *start_script(const char *script) {
    return JOB_START(.program = "sh", .arguments = LIST("-c", script), .interactive = true);
}

Test(harness, passes_input_output_and_status) {
    struct job *job = start_script("echo ready 7; read word; echo \"no $word\" >&2; exit 3");
    cr_assert_str_eq(job_await_line(job, "ready "), "7");
    job_write(job, "luck\n");
    cr_assert_eq(job_wait(job), 3);
    cr_assert_str_eq(job_errors(job), "no luck\n");
}

Test(harness, follows_detached_processes_and_signals_no_others) {
    struct job *job = start_script(
        "setsid sleep 100 & "
        "echo '{\"event\":\"executor_up\",\"executor\":1,\"pid\":'$!'}' >$RDD_EVENT_LOG");
    pid_t detached = job_executor_pid(job, 1);
    cr_assert_not(job_signal(job, getpid(), 0));
    cr_assert(job_signal(job, detached, SIGKILL));
    job_succeeds(job);
}

Test(harness, gives_a_terminal_on_request) {
    struct job *job = JOB_RUN(.program = "sh", .terminal = true,
                              .arguments = LIST("-c", "test -t 0 -a -t 2 && echo yes >&2"));
    cr_assert_str_eq(job_output(job), "yes\r\n");
}

Test(harness, starts_a_rank_for_the_driver_and_each_executor) {
    struct job *job = JOB_RUN(.program = "echo", .arguments = LIST("rank"), .mode = JOB_MPIRUN_TCP);
    cr_assert_eq(count_occurrences(job_output(job), "rank"), 3);
}
