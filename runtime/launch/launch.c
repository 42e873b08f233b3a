#include "runtime/launch/modes.h"

#include "runtime/launch/binding.h"
#include "runtime/launch/join_file.h"
#include "runtime/launch/process.h"
#include "runtime/launch/rank_environment.h"
#include "runtime/net/tcp.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static struct startup current; /* rdd_start's */

static struct startup *startup_of(struct launch *launch) {
    return CONTAINER_OF(launch, struct startup, launch);
}

bool launch_was_started(void) { return current.driver_pid != 0; }

bool startup_listen(struct startup *startup, uint32_t executors, bool all_here,
                    struct error *error) {
    struct bootstrap *bootstrap = &startup->bootstrap;
    bootstrap->settings.executors = executors;
    startup->expects_joiners |= *bootstrap->settings.join_file != 0;
    bootstrap->one_host = all_here && !startup->expects_joiners;
    struct listener listener;
    if (!host_check_open_files(executors, 2, error) ||
        !listener_open(&listener, bootstrap_interface(bootstrap), error))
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

void startup_init(struct startup *startup) {
    prepare_descriptors();
    startup->driver_pid = getpid();
    if (isatty(STDERR_FILENO)) startup->launch.terminal = (struct terminal){stderr, getpgrp()};
}

static void remove_join_file(const struct bootstrap *bootstrap) {
    if (*bootstrap->settings.join_file)
        join_file_remove(bootstrap->settings.join_file, &bootstrap->contact);
}

/* A child that the program forked may run the exit handlers too. */
void startup_abandon(struct startup *startup) {
    if (getpid() != startup->driver_pid || atomic_exchange(&startup->finishing, true)) return;
    remove_join_file(&startup->bootstrap);
    if (startup->finish) startup->finish(startup, true);
}

static void finish_early(void) { startup_abandon(&current); }

/* Returns only in the driver. */
static bool start_in_some_mode(executor_entry *serve, struct error *error) {
    const char *socket = inherited(SUPERVISOR_VARIABLE);
    if (socket) local_supervise((int)strtol(socket, NULL, 10), serve);
    if (inherited(JOIN_VARIABLE)) joiner_supervise(inherited(JOIN_VARIABLE), serve);
    if (inherited(RUN_VARIABLE)) return remote_start(&current, inherited(RUN_VARIABLE), error);
    struct rank_environment place = rank_environment_read();
    if (place.launched && place.size != 1) return ranks_start(&current, serve, error);
    if (place.launched && binding_is_mpiruns_default()) binding_take_launchers_cores();
    return local_start(&current, error);
}

bool startup_complete(struct startup *startup, struct error *error) {
    struct bootstrap *bootstrap = &startup->bootstrap;
    startup->launch.settings = bootstrap->settings;
    startup->launch.executor_count = bootstrap->settings.executors;
    if (!startup->expects_joiners) {
        registrar_free(startup->registrar);
        startup->registrar = NULL;
        return true;
    }
    if (!startup->registrar) startup->registrar = registrar_new(bootstrap, error);
    if (!startup->registrar) return false;
    registrar_admit_joiners(startup->registrar);
    const char *join_file = bootstrap->settings.join_file;
    return !*join_file || join_file_write(join_file, &bootstrap->contact, error);
}

struct launch *launch_start(int *argc, char ***argv, executor_entry *serve, struct error *error) {
    (void)argc, (void)argv;
    if (launch_was_started()) {
        error_set(error, "rdd_start was called twice; a program runs one job, with any number of "
                         "actions");
        return NULL;
    }
    int mpi_was_started;
    MPI_Initialized(&mpi_was_started);
    if (mpi_was_started) {
        error_set(error, "%s", MISPLACED_MPI_INIT);
        return NULL;
    }
    startup_init(&current);
    if (!start_in_some_mode(serve, error) || !startup_complete(&current, error)) {
        finish_early();
        return NULL;
    }
    atexit(finish_early);
    return &current.launch;
}

void launch_finish(struct launch *launch) {
    struct startup *startup = startup_of(launch);
    if (atomic_exchange(&startup->finishing, true)) return;
    remove_join_file(&startup->bootstrap);
    registrar_free(startup->registrar);
    transport_stop(launch->transport);
    if (startup->finish) startup->finish(startup, false);
    transport_free(launch->transport);
    launch->transport = NULL;
}

void launch_watch(struct launch *launch) {
    if (launch->launcher && getppid() != launch->launcher)
        launch_abort(launch, "the launcher has died, so the job ends");
}

void launch_abort(struct launch *launch, const char *reason) {
    if (ftrylockfile(stdout) == 0) fflush(stdout);
    dprintf(STDERR_FILENO, "rdd: %s\n", reason);
    startup_abandon(startup_of(launch));
    _exit(1);
}
