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
#define FINISH_PATIENCE (30 * SECOND)

struct child {
    pid_t pid;
    int socket; /* carries its orders and its verdict, and then stays open for as long as it lives
                 */
    int errors; /* what it printed to standard error before rdd_start */
};

struct orders {
    struct briefing briefing;
    uint32_t executor;
};

static ARRAY(struct child) children;

void local_join(int socket, executor_entry *serve) {
    fflush(NULL);
    struct orders orders;
    if (!receive_exactly(socket, &orders, sizeof orders)) _exit(1);
    struct worker worker = {.briefing = orders.briefing,
                            .executor = orders.executor,
                            .one_host = true,
                            .serve = serve,
                            .lifeline = socket};
    host_describe(&worker.host);
    scratch_init(&worker.scratch);
    uint32_t count = worker.briefing.settings.executors;
    struct error verdict = {0};
    bool ready = worker_prepare(&worker, (struct neighbours){count, count}, &verdict);
    if (!send_exactly(socket, &verdict, sizeof verdict) || !ready) worker_exit(&worker, 1);
    supervise(&worker);
}

static bool start_child(const struct briefing *briefing, struct error *error) {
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
    struct orders orders = {*briefing, (uint32_t)children.count};
    send_exactly(child.socket, &orders, sizeof orders);
    return true;
}

static bool hear_verdict(struct child *child, struct error *error) {
    struct error verdict;
    if (receive_exactly(child->socket, &verdict, sizeof verdict)) {
        close(child->errors);
        return !error_is_set(&verdict) || fail(error, "%s", verdict.message);
    }
    describe_end(reap(child->pid), &verdict);
    child->pid = 0;
    show_captured(child->errors);
    return fail(error,
                "an executor %s before it reached rdd_start; every process of a job runs main up "
                "to there, with no standard input, so call rdd_start earlier",
                verdict.message);
}

/* A child whose socket is open has not been reaped, so its pid is still its own. */
static void signal_child(const struct child *child, int number) {
    struct pollfd ended = {.fd = child->socket, .events = POLLRDHUP};
    if (child->pid && !poll_until(&ended, 1, 0)) kill(child->pid, number);
}

static void local_finish(struct startup *startup, bool early) {
    (void)startup;
    array_each (child, &children) {
        if (early) signal_child(child, SIGTERM);
        signal_child(child, SIGCONT);
        shutdown(child->socket, SHUT_WR);
    }
    uint64_t deadline = clock_now() + FINISH_PATIENCE;
    array_each (child, &children) {
        if (child->pid) poll_until(&(struct pollfd){.fd = child->socket}, 1, deadline);
        signal_child(child, SIGKILL);
        if (child->pid) reap(child->pid);
        close(child->socket);
    }
    array_fini(&children);
}

bool local_start(struct startup *startup, struct error *error) {
    struct briefing briefing;
    struct listener listener;
    if (!briefing_init(&briefing, error)) return false;
    if (briefing.settings.transport == TRANSPORT_MPI)
        return fail(error, "RDD_TRANSPORT=mpi needs at least two ranks; start the program with "
                           "mpirun -n 2 or more, or unset RDD_TRANSPORT");
    if (!listener_open(&listener, LOOPBACK, error)) return false;
    briefing.nearby.job = listener.address;
    startup->launch.settings = briefing.settings;
    startup->launch.executor_count = briefing.settings.executors;
    startup->finish = local_finish;
    while (children.count < briefing.settings.executors)
        if (!start_child(&briefing, error)) return false;
    startup_listen(startup, &briefing, &listener);
    array_each (child, &children) {
        if (!hear_verdict(child, error)) return false;
    }
    return true;
}
