#include "runtime/launch/modes.h"

#include "runtime/launch/process.h"
#include "runtime/launch/rank_environment.h"
#include "runtime/net/tcp.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static struct startup current;
static pid_t driver_pid;
static atomic_bool finishing;

bool startup_listen(struct startup *startup, uint32_t executors, bool all_here,
                    struct error *error) {
    struct bootstrap *bootstrap = &startup->bootstrap;
    bootstrap->settings.executors = executors;
    bootstrap->one_host = all_here && !startup->expects_joiners;
    struct listener listener;
    if (!host_check_open_files(executors, 2, error) ||
        !listener_open(&listener, bootstrap->one_host ? LOOPBACK : bootstrap->settings.interface,
                       error))
        return false;
    bootstrap->driver = listener.address;
    struct credentials credentials = contact_credentials(&bootstrap->contact, DRIVER);
    startup->launch.transport = tcp_transport_new(&credentials, &listener, NULL);
    startup->launch.supervised = startup->launch.survives_loss = true;
    return true;
}

/* A socket must not take the number of a closed standard stream. A job needs two descriptors for
 * each executor, and more for its files. */
static void prepare_descriptors(void) {
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0) redirect_to_null(stream);
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    rlim_t wanted = limit.rlim_max < 65536 ? limit.rlim_max : 65536;
    if (limit.rlim_cur < wanted) setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, limit.rlim_max});
}

static void finish_early(void) {
    if (getpid() == driver_pid && !atomic_exchange(&finishing, true) && current.finish)
        current.finish(&current, true);
}

/* Returns only in the driver. */
static bool start_in_some_mode(executor_entry *serve, struct error *error) {
    const char *socket = inherited(SUPERVISOR_VARIABLE);
    if (socket) local_supervise((int)strtol(socket, NULL, 10), serve);
    if (inherited(JOIN_VARIABLE)) joiner_supervise(inherited(JOIN_VARIABLE), serve);
    if (isatty(STDERR_FILENO)) current.launch.terminal = (struct terminal){stderr, getpgrp()};
    if (inherited(RUN_VARIABLE)) return remote_start(&current, inherited(RUN_VARIABLE), error);
    struct rank_environment place = rank_environment_read();
    if (place.launched && place.size != 1) return ranks_start(&current, serve, error);
    return local_start(&current, error);
}

static void complete_start(struct startup *startup) {
    startup->launch.settings = startup->bootstrap.settings;
    startup->launch.executor_count = startup->bootstrap.settings.executors;
    if (startup->expects_joiners) {
        registrar_admit_joiners(startup->registrar);
    } else {
        registrar_free(startup->registrar);
        startup->registrar = NULL;
    }
}

struct launch *launch_start(int *argc, char ***argv, executor_entry *serve, struct error *error) {
    (void)argc, (void)argv;
    if (driver_pid) {
        error_set(error, "rdd_start was called twice; a program runs one job, with any number of "
                         "actions");
        return NULL;
    }
    int mpi_was_started;
    MPI_Initialized(&mpi_was_started);
    if (mpi_was_started) {
        error_set(error, "MPI_Init was called before rdd_start; leave starting MPI to librdd");
        return NULL;
    }
    driver_pid = getpid();
    prepare_descriptors();
    if (!start_in_some_mode(serve, error)) {
        finish_early();
        return NULL;
    }
    complete_start(&current);
    atexit(finish_early);
    return &current.launch;
}

void launch_finish(struct launch *launch) {
    if (atomic_exchange(&finishing, true)) return;
    registrar_free(current.registrar);
    transport_stop(launch->transport);
    if (current.finish) current.finish(&current, false);
    transport_free(launch->transport);
    launch->transport = NULL;
}

void launch_watch(struct launch *launch) {
    if (launch->launcher && getppid() != launch->launcher)
        launch_abort(launch, "the launcher has died, so the job ends");
}

void launch_abort(struct launch *launch, const char *reason) {
    (void)launch;
    if (ftrylockfile(stdout) == 0) fflush(stdout);
    dprintf(STDERR_FILENO, "rdd: %s\n", reason);
    finish_early();
    _exit(1);
}
