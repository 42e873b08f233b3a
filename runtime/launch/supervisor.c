/* The supervisor has one thread and runs no task. Each incarnation of its executor is a fork of it,
 * and so starts from the memory that main left at rdd_start. When one ends, the supervisor tells
 * the driver why, removes its scratch files and starts the next. It kills the executor when the
 * driver gives that up, and ends when the driver retires the executor or goes away. */
#include "runtime/launch/executor_setup.h"

#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/base/system.h"
#include "runtime/launch/process.h"
#include "runtime/net/tcp.h"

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
#define EXIT_GRACE (4 * SECOND) /* an executor killed during its leak check reports nothing */
#else
#define EXIT_GRACE SECOND
#endif
/* While executors keep dying within this time, and no task is the cause, the delay before a restart
 * doubles, up to this same time. */
#define SHORT_LIFE SECOND

struct supervisor {
    struct executor_setup *setup;
    int link;
    uint32_t incarnation;
    pid_t executor; /* 0 while there is none */
    struct exit_record *record;
    uint64_t started;
    uint64_t restart_delay;
    uint64_t deadline; /* to start the next executor or, if there is one, to kill it */
    bool leaving;
    bool driver_gone;
    bool drain_was_sent;
    struct error refusal; /* why the driver would not have this executor */
};

static int signal_event;
/* The first SIGTERM asks the driver to drain the executor. A second ends it at once. */
static volatile sig_atomic_t drain_requested, ending_signal;

static void on_signal(int number) {
    int saved = errno;
    if (number == SIGTERM && !drain_requested)
        drain_requested = true;
    else if (number != SIGCHLD)
        ending_signal = number;
    eventfd_write(signal_event, 1);
    errno = saved;
}

static void catch_signals(void) {
    static const int caught[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};
    /* mpirun forwards these to every rank, but they are meant for the program in the driver. */
    static const int ignored[] = {SIGUSR1, SIGUSR2, SIGALRM};
    ignore_signals(ignored, COUNT_OF(ignored));
    signal_event = wakeup_new();
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        sigaction(caught[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
        sigaddset(&set, caught[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static _Noreturn void run_executor(struct supervisor *supervisor, pid_t parent) {
    const struct executor_setup *setup = supervisor->setup;
    const struct bootstrap *bootstrap = &setup->assignment.bootstrap;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    setpgid(0, 0);
    close(supervisor->link);
    close(signal_event);
    if (setup->parent_socket >= 0) close(setup->parent_socket);
    struct listener listener;
    struct error error;
    if (!listener_open(&listener, bootstrap_interface(bootstrap), &error)) {
        dprintf(supervisor->record->streams[1].pipe[1], "rdd: %s\n", error.message);
        _exit(1);
    }
    struct credentials credentials = contact_credentials(
        &bootstrap->contact, (struct peer){setup->assignment.executor, supervisor->incarnation});
    struct transport *transport = tcp_transport_new(&credentials, &listener, &bootstrap->driver);
    _exit(setup_serve(setup, &(struct incarnation){supervisor->incarnation, transport,
                                                   supervisor->record, output_freeze}));
}

static void start_executor(struct supervisor *supervisor) {
    supervisor->incarnation++;
    supervisor->record = exit_record_new();
    supervisor->started = clock_now();
    supervisor->deadline = NO_DEADLINE;
    pid_t parent = getpid();
    supervisor->executor = fork();
    must(supervisor->executor >= 0, "start an executor");
    if (supervisor->executor == 0) run_executor(supervisor, parent);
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

static void send_to_driver(const void *destination, const struct message *message) {
    const struct supervisor *supervisor = destination;
    if (!supervisor->driver_gone) socket_send_message(supervisor->link, message);
}

static void report_death(struct supervisor *supervisor, int status) {
    struct crash_context context = supervisor->record->crash.context;
    struct error reason;
    exit_record_describe(supervisor->record, status, &reason);
    send_to_driver(supervisor,
                   &(struct message){.kind = MSG_DIED,
                                     .died = {.incarnation = supervisor->incarnation,
                                              .restarting = !supervisor->leaving,
                                              .task = context.task,
                                              .node = context.node,
                                              .address = supervisor->record->crash.address},
                                     .payload = {reason.message, strlen(reason.message)}});
    uint64_t now = clock_now();
    if (context.task || now - supervisor->started > SHORT_LIFE) supervisor->restart_delay = 0;
    supervisor->deadline = now + supervisor->restart_delay;
    supervisor->restart_delay = MIN(2 * supervisor->restart_delay + 2 * MILLISECOND, SHORT_LIFE);
}

static void clean_up_executor(struct supervisor *supervisor) {
    kill_executor(supervisor);
    int status = reap(supervisor->executor);
    supervisor->executor = 0;
    output_salvage(supervisor->record->streams, send_to_driver, supervisor);
    if (supervisor->record->returned && status == 0)
        supervisor->leaving = true;
    else if (ending_signal != SIGHUP) /* which is how a driver that is exiting ends its children */
        report_death(supervisor, status);
    exit_record_free(supervisor->record);
    char *folder = setup_folder(supervisor->setup, supervisor->incarnation);
    remove_tree(folder);
    free(folder);
}

static void lose_driver(struct supervisor *supervisor) {
    supervisor->driver_gone = supervisor->leaving = true;
    supervisor->deadline = clock_now() + EXIT_GRACE;
}

static void receive_from_driver(struct supervisor *supervisor) {
    struct message message;
    struct error text;
    if (!socket_receive_message(supervisor->link, &message, &text)) {
        lose_driver(supervisor);
        return;
    }
    supervisor->leaving |= message.kind == MSG_RETIRE;
    if (message.kind == MSG_RETIRE && error_is_set(&text)) supervisor->refusal = text;
    if (supervisor->leaving ||
        (message.kind == MSG_KILL && message.peer.incarnation == supervisor->incarnation))
        kill_executor(supervisor);
}

static void await_event(struct supervisor *supervisor) {
    struct pollfd polls[] = {
        {.fd = supervisor->driver_gone ? -1 : supervisor->link, .events = POLLIN},
        {.fd = signal_event, .events = POLLIN}};
    bool ready =
        poll_until(polls, COUNT_OF(polls), MIN(supervisor->deadline, clock_now() + SECOND));
    eventfd_t ignored;
    if (polls[1].revents) eventfd_read(signal_event, &ignored);
    if (polls[0].revents) receive_from_driver(supervisor);
    uint64_t timeout = supervisor->setup->assignment.bootstrap.contact.link_timeout;
    if (!ready && socket_is_silent(polls[0].fd, timeout)) lose_driver(supervisor);
    if (drain_requested && !supervisor->drain_was_sent) {
        send_to_driver(supervisor, &(struct message){.kind = MSG_DRAIN});
        supervisor->drain_was_sent = true;
    }
    supervisor->leaving |= ending_signal != 0;
    if (ending_signal || executor_ended(supervisor) || clock_now() >= supervisor->deadline) {
        if (supervisor->executor)
            clean_up_executor(supervisor);
        else if (!supervisor->leaving)
            start_executor(supervisor);
    }
}

void supervise(struct executor_setup *setup) {
    const struct bootstrap *bootstrap = &setup->assignment.bootstrap;
    struct peer self = {setup->assignment.executor, 0};
    process_name("super", self.executor);
    struct error error;
    struct dial request = {.address = bootstrap->driver, .waits_for_process = true};
    struct supervisor supervisor = {
        .setup = setup, .link = contact_dial(&bootstrap->contact, request, self, &error)};
    if (supervisor.link < 0) {
        fprintf(stderr, "rdd: executor %u on %s: %s\n", self.executor, setup->host.name,
                error.message);
        setup_exit(setup, 1);
    }
    catch_signals();
    start_executor(&supervisor);
    while (supervisor.executor || !supervisor.leaving) await_event(&supervisor);
    /* The link closes last, which tells the driver that nothing is left here. The job's status is
     * the driver's: any other would make mpirun kill a driver that is still at work. */
    scratch_fini(&setup->scratch);
    socket_close_gracefully(supervisor.link, supervisor.driver_gone ? 0 : clock_now() + EXIT_GRACE);
    if (error_is_set(&supervisor.refusal)) {
        fprintf(stderr, "rdd: the job refused this executor: %s\n", supervisor.refusal.message);
        exit_without_program_handlers(1);
    }
    exit_without_program_handlers(ending_signal ? 128 + ending_signal : 0);
}
