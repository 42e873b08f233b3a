/* A child process that leaves nothing behind, whoever dies first. Used on a task's thread.
 *
 * The executor forks a guardian, which forks the child. The guardian runs no user code, and as a
 * subreaper it inherits every descendant that loses its parent, even one in a session of its own.
 * It waits until the child ends or its socket to the executor closes, as happens when the executor
 * is killed. Then it reports the child's status, kills all descendants, and exits. If the guardian
 * is killed instead, the kernel kills the child, and the executor kills their process group. */
#ifndef EXECUTOR_WORKERS_SUBPROCESS_H
#define EXECUTOR_WORKERS_SUBPROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed one is not running. */
struct subprocess {
    pid_t guardian;
    int lifeline; /* to the guardian; it becomes readable when the child has ended */
    int socket;   /* to the child */
};

/* Runs `run` in the child, on a copy of the calling thread and of all memory, and gives it the
 * other end of the socket. The executor's other sockets and pipes are closed there. False, with
 * errno set, if the process could not be made. */
bool subprocess_start(struct subprocess *subprocess, void (*run)(void *argument, int socket),
                      void *argument);
/* Kills the child, unless it has ended, and all its descendants. Returns its wait status. */
int subprocess_stop(struct subprocess *subprocess);

#endif
