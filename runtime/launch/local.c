/* A job on one host, with no launcher. Each supervisor is the program run again, so that its
 * addresses differ from the driver's as they would on a cluster. */
#include "runtime/launch/modes.h"

#include "runtime/base/array.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/launch/process.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* For supervisors to end. Removing a large scratch folder takes a while. */
#define FINISH_TIMEOUT (30 * SECOND)

struct child {
    pid_t pid;
    int socket; /* carries the exchange of registrar.h, and then stays open while the child lives */
    int errors; /* what it printed to standard error before rdd_start; -1 if it was forked */
};

static ARRAY(struct child) children;

void local_supervise(int socket, executor_entry *serve) {
    fflush(NULL);
    struct executor_setup setup;
    setup_init(&setup, serve);
    setup.parent_socket = socket;
    struct error problem = {0};
    bool ready =
        assignment_receive(socket, &setup.assignment, &problem) && setup_prepare(&setup, &problem);
    if (!send_exactly(socket, &problem, sizeof problem) || !ready) setup_exit(&setup, 1);
    supervise(&setup);
}

static bool start_child(const struct bootstrap *bootstrap, struct error *error) {
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "make a socket pair");
    struct child child = {.socket = ends[0], .errors = memfd_create("rdd-errors", MFD_CLOEXEC)};
    char *variable = xformat(SUPERVISOR_VARIABLE "=%d", ends[1]);
    child.pid = process_spawn(&(struct spawn){.variable = variable,
                                              .output = -1,
                                              .errors = child.errors,
                                              .shared = ends[1],
                                              .own_group = true},
                              error);
    free(variable);
    close(ends[1]);
    if (child.pid < 0) return false;
    array_push(&children, child);
    uint32_t all = bootstrap->settings.executors;
    struct assignment assignment;
    assignment_init(&assignment, bootstrap, (uint32_t)children.count,
                    (struct neighbours){all, all});
    assignment_send(child.socket, &assignment);
    return true;
}

static bool await_readiness(struct child *child, struct error *error) {
    struct error problem;
    if (receive_exactly(child->socket, &problem, sizeof problem)) {
        if (child->errors >= 0) close(child->errors);
        return !error_is_set(&problem) || fail(error, "%s", problem.message);
    }
    describe_end(reap(child->pid), &problem);
    child->pid = 0;
    show_captured(child->errors);
    return fail(error,
                "an executor %s before it reached rdd_start; every process of a job runs main up "
                "to there, with no standard input, so call rdd_start earlier",
                problem.message);
}

void local_fork_child(executor_entry *serve) {
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "make a socket pair");
    fflush(NULL);
    pid_t pid = fork();
    must(pid >= 0, "start a process");
    close(ends[pid ? 1 : 0]);
    if (pid == 0) {
        setpgid(0, 0);
        signal(SIGHUP, SIG_DFL);
        local_supervise(ends[1], serve);
    }
    array_push(&children, (struct child){.pid = pid, .socket = ends[0], .errors = -1});
}

bool local_assign_child(const struct assignment *assignment, struct error *error) {
    assignment_send(array_last(&children).socket, assignment);
    return await_readiness(&array_last(&children), error);
}

/* A child whose socket is open has not been reaped, so its pid is still its own. */
static void signal_child(const struct child *child, int number) {
    struct pollfd ended = {.fd = child->socket, .events = POLLRDHUP};
    if (child->pid && !poll_until(&ended, 1, 0)) kill(child->pid, number);
}

void local_finish(struct startup *startup, bool early) {
    (void)startup;
    array_each (child, &children) {
        if (early) signal_child(child, SIGHUP);
        signal_child(child, SIGCONT);
        shutdown(child->socket, SHUT_WR);
    }
    uint64_t deadline = clock_now() + FINISH_TIMEOUT;
    array_each (child, &children) {
        if (child->pid) poll_until(&(struct pollfd){.fd = child->socket}, 1, deadline);
        signal_child(child, SIGKILL);
        if (child->pid) reap(child->pid);
        close(child->socket);
    }
    array_fini(&children);
}

bool local_start(struct startup *startup, struct error *error) {
    struct bootstrap *bootstrap = &startup->bootstrap;
    if (!bootstrap_init(bootstrap, error)) return false;
    if (bootstrap->settings.transport == TRANSPORT_MPI)
        return fail(error, "RDD_TRANSPORT=mpi needs at least two ranks; start the program with "
                           "mpirun -n 2 or more, or unset RDD_TRANSPORT");
    uint32_t count = bootstrap->settings.executors;
    /* Each executor costs a socket pair, beside the links to it and to its supervisor. */
    if (!host_check_open_files(count, 3, error) || !startup_listen(startup, count, true, error))
        return false;
    startup->finish = local_finish;
    while (children.count < count)
        if (!start_child(bootstrap, error)) return false;
    array_each (child, &children) {
        if (!await_readiness(child, error)) return false;
    }
    return true;
}
