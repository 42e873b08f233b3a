#include "executor/workers/subprocess.h"

#include "runtime/base/alloc.h"
#include "runtime/base/pages.h"
#include "runtime/base/system.h"
#include "runtime/launch/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXECUTOR_END, CHILD_END };

/* A copy of a socket or pipe would hide the executor's closing of it from its reader. All of the
 * library's are marked close-on-exec. Files stay open, since set-up hooks may have opened them. */
static void close_executor_descriptors(int lifeline, int socket) {
    DIR *folder = opendir("/proc/self/fd");
    must(folder != NULL, "list a worker's descriptors");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        struct stat status;
        if (descriptor > STDERR_FILENO && descriptor != lifeline && descriptor != socket &&
            fstat(descriptor, &status) == 0 && fcntl(descriptor, F_GETFD) & FD_CLOEXEC &&
            (S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode)))
            close(descriptor);
    }
    if (folder) closedir(folder);
}

/* Killing a process makes its children ours, so this repeats until there are none. */
static void kill_descendants(void) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/children", (int)getpid());
    for (bool any = true; any;) {
        char list[4096] = "";
        int file = open(path, O_RDONLY);
        any = read(file, list, sizeof list - 1) > 0;
        close(file);
        /* A number that was cut short has no space after it, and is left for the next round. */
        for (char *at = list, *end; strchr(at, ' '); at = end + 1) {
            pid_t child = (pid_t)strtol(at, &end, 10);
            kill(child, SIGKILL);
            reap(child);
        }
    }
}

static int await_child(pid_t child, int lifeline) {
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    struct pollfd waits[] = {{.fd = lifeline, .events = POLLIN},
                             {.fd = signalfd(-1, &ended, SFD_NONBLOCK), .events = POLLIN}};
    while (poll_until(waits, COUNT_OF(waits), NO_DEADLINE) && !waits[0].revents) {
        struct signalfd_siginfo ignored;
        while (read(waits[1].fd, &ignored, sizeof ignored) > 0) continue;
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == child) return status;
    }
    kill(child, SIGKILL);
    return reap(child);
}

/* Returns only in the child. */
static void be_guardian(int lifeline, int socket) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    setpgid(0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "rdd-guardian");
    close_executor_descriptors(lifeline, socket);
    pid_t guardian = getpid();
    pid_t child = fork();
    must(child >= 0, "start a worker");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != guardian) _exit(1);
        prctl(PR_SET_NAME, "rdd-worker");
        close(lifeline);
        sigprocmask(SIG_SETMASK, &before, NULL);
        return;
    }
    close(socket);
    int status = await_child(child, lifeline);
    kill_descendants();
    send_exactly(lifeline, &status, sizeof status);
    kill(0, SIGKILL); /* ends the group too, on a kernel that does not list children */
    _exit(1);
}

/* The exit handlers that were inherited belong to the driver and the executor. */
static void exit_at_once(int status, void *unused) {
    (void)unused;
    fflush(NULL);
    _exit(status);
}

bool subprocess_start(struct subprocess *subprocess, void (*run)(void *argument, int socket),
                      void *argument) {
    int lifeline[2] = {-1, -1};
    int sockets[2] = {-1, -1};
    fflush(NULL); /* or the child would write what is buffered a second time */
    bool paired = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, lifeline) == 0 &&
                  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0;
    pid_t guardian = paired ? fork() : -1;
    if (guardian == 0) {
        be_guardian(lifeline[CHILD_END], sockets[CHILD_END]);
        pages_reset_after_fork();
        __fpurge(stdout);
        on_exit(exit_at_once, NULL);
        run(argument, sockets[CHILD_END]);
        exit_at_once(0, NULL);
    }
    int reason = errno;
    close(lifeline[CHILD_END]);
    close(sockets[CHILD_END]);
    if (guardian > 0) {
        *subprocess = (struct subprocess){guardian, lifeline[EXECUTOR_END], sockets[EXECUTOR_END]};
        return true;
    }
    close(lifeline[EXECUTOR_END]);
    close(sockets[EXECUTOR_END]);
    errno = reason;
    return false;
}

int subprocess_stop(struct subprocess *subprocess) {
    shutdown(subprocess->lifeline, SHUT_WR);
    kill(subprocess->guardian, SIGCONT);
    int status;
    if (!receive_exactly(subprocess->lifeline, &status, sizeof status))
        status = W_EXITCODE(0, SIGKILL);
    kill(-subprocess->guardian, SIGKILL);
    reap(subprocess->guardian);
    close(subprocess->lifeline);
    close(subprocess->socket);
    *subprocess = (struct subprocess){0};
    return status;
}
