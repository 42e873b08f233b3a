/* The supervisor: one thread, and no task. Every executor is a fork of it, and so starts from the
 * globals that main left at rdd_start. */
#include "runtime/launch/worker.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/launch/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Once the driver has gone, the executor has this long to end by itself. */
#ifdef RDD__SANITIZED
#define PARTING_GRACE (4 * SECOND) /* an executor killed during its leak check reports nothing */
#else
#define PARTING_GRACE SECOND
#endif
/* Restarts slow down, to this, while executors keep dying this young with no task to blame. */
#define YOUNG SECOND

struct supervisor {
    struct worker *worker;
    int link;
    uint64_t link_timeout;
    uint32_t incarnation;
    pid_t executor; /* 0 while there is none */
    struct remains *remains;
    uint64_t started;
    uint64_t restart_delay;
    uint64_t deadline; /* to start the next executor or, if there is one, to kill it */
    bool leaving;
    bool driver_gone;
};

static int signalled;
static volatile sig_atomic_t ending_signal;

static void on_signal(int number) {
    int saved = errno;
    if (number != SIGCHLD) ending_signal = number;
    eventfd_write(signalled, 1);
    errno = saved;
}

static void catch_signals(void) {
    static const int caught[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    signalled = wakeup_new();
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        sigaction(caught[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
        sigaddset(&set, caught[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static _Noreturn void be_executor(struct supervisor *supervisor, pid_t parent) {
    const struct worker *worker = supervisor->worker;
    const struct briefing *briefing = &worker->briefing;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    setpgid(0, 0);
    close(supervisor->link);
    close(signalled);
    if (worker->lifeline >= 0) close(worker->lifeline);
    struct listener listener;
    struct error error;
    if (!listener_open(&listener, worker->one_host ? LOOPBACK : briefing->settings.interface,
                       &error)) {
        dprintf(supervisor->remains->streams[1].pipe[1], "rdd: %s\n", error.message);
        _exit(1);
    }
    struct credentials credentials =
        briefing_credentials(briefing, (struct peer){worker->executor, supervisor->incarnation});
    struct transport *transport =
        tcp_transport_new(&credentials, &listener, &worker_entrance(worker)->job);
    _exit(worker_serve(worker, &(struct incarnation){supervisor->incarnation, transport,
                                                     supervisor->remains, output_freeze}));
}

static void start_executor(struct supervisor *supervisor) {
    supervisor->incarnation++;
    supervisor->remains = remains_new();
    supervisor->started = clock_now();
    supervisor->deadline = NO_DEADLINE;
    pid_t parent = getpid();
    supervisor->executor = fork();
    must(supervisor->executor >= 0, "start an executor");
    if (supervisor->executor == 0) be_executor(supervisor, parent);
}

/* Its process group holds the commands that its tasks started. */
static void kill_executor(const struct supervisor *supervisor) {
    if (!supervisor->executor) return;
    kill(supervisor->executor, SIGKILL);
    kill(-supervisor->executor, SIGKILL);
}

static bool executor_ended(const struct supervisor *supervisor) {
    siginfo_t info = {0};
    return supervisor->executor &&
           waitid(P_PID, (id_t)supervisor->executor, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid;
}

static void tell_driver(const void *destination, const struct message *message) {
    const struct supervisor *supervisor = destination;
    if (!supervisor->driver_gone) socket_send_message(supervisor->link, message);
}

static void report_death(struct supervisor *supervisor, int status) {
    struct crash_note note = supervisor->remains->crash.note;
    struct error reason;
    remains_describe(supervisor->remains, status, &reason);
    tell_driver(supervisor, &(struct message){.kind = MSG_DIED,
                                              .died = {.incarnation = supervisor->incarnation,
                                                       .restarting = !supervisor->leaving,
                                                       .task = note.task,
                                                       .node = note.node},
                                              .payload = {reason.message, strlen(reason.message)}});
    uint64_t now = clock_now();
    if (note.task || now - supervisor->started > YOUNG) supervisor->restart_delay = 0;
    supervisor->deadline = now + supervisor->restart_delay;
    supervisor->restart_delay = MIN(2 * supervisor->restart_delay + 2 * MILLISECOND, YOUNG);
}

static void bury_executor(struct supervisor *supervisor) {
    kill_executor(supervisor);
    int status = reap(supervisor->executor);
    supervisor->executor = 0;
    output_salvage(supervisor->remains->streams, tell_driver, supervisor);
    if (supervisor->remains->returned && status == 0)
        supervisor->leaving = true;
    else
        report_death(supervisor, status);
    remains_free(supervisor->remains);
    char *folder = worker_folder(supervisor->worker, supervisor->incarnation);
    remove_tree(folder);
    free(folder);
}

static void lose_driver(struct supervisor *supervisor) {
    supervisor->driver_gone = supervisor->leaving = true;
    supervisor->deadline = clock_now() + PARTING_GRACE;
}

static void obey_driver(struct supervisor *supervisor) {
    struct message order;
    if (!socket_receive_head(supervisor->link, &order)) {
        lose_driver(supervisor);
        return;
    }
    supervisor->leaving |= order.kind == MSG_RETIRE;
    if (supervisor->leaving ||
        (order.kind == MSG_KILL && order.peer.incarnation == supervisor->incarnation))
        kill_executor(supervisor);
}

static void await_event(struct supervisor *supervisor) {
    struct pollfd polls[] = {
        {.fd = supervisor->driver_gone ? -1 : supervisor->link, .events = POLLIN},
        {.fd = signalled, .events = POLLIN}};
    bool ready =
        poll_until(polls, COUNT_OF(polls), MIN(supervisor->deadline, clock_now() + SECOND));
    eventfd_t ignored;
    if (polls[1].revents) eventfd_read(signalled, &ignored);
    if (polls[0].revents) obey_driver(supervisor);
    if (!ready && socket_is_silent(polls[0].fd, supervisor->link_timeout)) lose_driver(supervisor);
    supervisor->leaving |= ending_signal != 0;
    if (ending_signal || executor_ended(supervisor) || clock_now() >= supervisor->deadline) {
        if (supervisor->executor)
            bury_executor(supervisor);
        else if (!supervisor->leaving)
            start_executor(supervisor);
    }
}

void supervise(struct worker *worker) {
    process_name("super", worker->executor);
    struct peer self = {worker->executor, 0};
    struct error error;
    struct supervisor supervisor = {.worker = worker,
                                    .link = worker_call_driver(worker, self, false, &error),
                                    .link_timeout =
                                        briefing_credentials(&worker->briefing, self).timeout};
    if (supervisor.link < 0) {
        fprintf(stderr, "rdd: executor %u on %s: %s\n", self.executor, worker->host.name,
                error.message);
        worker_exit(worker, 1);
    }
    catch_signals();
    start_executor(&supervisor);
    while (supervisor.executor || !supervisor.leaving) await_event(&supervisor);
    /* The link closes last, which tells the driver that nothing is left here. The job's status is
     * the driver's: any other would make mpirun kill a driver that is still at work. */
    scratch_fini(&worker->scratch);
    socket_close_gracefully(supervisor.link,
                            supervisor.driver_gone ? 0 : clock_now() + PARTING_GRACE);
    _exit(ending_signal ? 128 + ending_signal : 0);
}
