#include "runtime/launch/modes.h"

#include "runtime/launch/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static struct startup current;
static pid_t driver_pid;
static atomic_bool finishing;

void startup_listen(struct startup *startup, const struct briefing *briefing,
                    const struct listener *listener) {
    struct credentials credentials = briefing_credentials(briefing, DRIVER);
    startup->launch.transport = tcp_transport_new(&credentials, listener, NULL);
    startup->launch.supervised = startup->launch.survives_loss = true;
}

/* mpirun ends some messages with a zero byte, which would make a log look binary. */
void show_captured(int file) {
    char text[4096];
    ssize_t size;
    for (off_t offset = 0; (size = pread(file, text, sizeof text, offset)) > 0; offset += size) {
        size_t kept = 0;
        for (ssize_t i = 0; i < size; i++)
            if (text[i]) text[kept++] = text[i];
        fwrite(text, 1, kept, stderr);
    }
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

struct launch *launch_start(int *argc, char ***argv, executor_entry *serve, struct error *error) {
    (void)argc, (void)argv;
    if (driver_pid) {
        error_set(error, "rdd_start was called twice; a program runs one job, with any number of "
                         "actions");
        return NULL;
    }
    driver_pid = getpid();
    prepare_descriptors();
    const char *socket = inherited(SUPERVISOR_VARIABLE);
    const char *mpirun = inherited(MPIRUN_VARIABLE);
    if (socket) local_join((int)strtol(socket, NULL, 10), serve);
    if (isatty(STDERR_FILENO)) current.launch.terminal = (struct terminal){stderr, getpgrp()};
    bool started = mpirun      ? remote_start(&current, mpirun, error)
                   : is_rank() ? ranks_start(&current, serve, error)
                               : local_start(&current, error);
    if (!started) {
        finish_early();
        return NULL;
    }
    atexit(finish_early);
    return &current.launch;
}

void launch_finish(struct launch *launch) {
    if (atomic_exchange(&finishing, true)) return;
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
