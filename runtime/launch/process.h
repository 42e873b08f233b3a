/* Chores of the processes that start-up makes, and how this one was started. Main thread. */
#ifndef RUNTIME_LAUNCH_PROCESS_H
#define RUNTIME_LAUNCH_PROCESS_H

#include "runtime/base/error.h"

#include <stdint.h>
#include <sys/types.h>

/* As "rdd-exec-2". */
void process_name(const char *role, uint32_t executor);
void redirect_to_null(int descriptor);
/* Closes every descriptor above the standard three, but `kept`. */
void close_others(int kept);
/* The wait status, or 0 if the child is not ours to wait for. */
int reap(pid_t child);
/* As "was killed by SIGSEGV (Segmentation fault)". Safe in a signal handler, in practice. */
void describe_end(int wait_status, struct error *description);

struct spawn {
    char *const *command; /* NULL: this program again, with the arguments it had before main */
    const char *variable; /* NAME=VALUE to add to the environment */
    int output, errors;   /* for standard output and error; -1 discards. Standard input is empty */
    int shared;           /* a descriptor that the child keeps, or -1 */
    bool own_group;       /* out of reach of the terminal's Ctrl-C */
};

/* Starts a child in the directory and environment that this process had before main. */
pid_t process_spawn(const struct spawn *request, struct error *error);

/* An internal variable's value, or NULL. They leave the environment before main, so that the
 * program's own children do not see them. */
const char *inherited(const char *name);

#define SUPERVISOR_VARIABLE "RDD__SUPERVISOR" /* a socket to the driver, on one host */
#define MPIRUN_VARIABLE "RDD__MPIRUN"         /* from rdd run to the driver; see launch/remote.h */
#define BRIEFING_VARIABLE "RDD__BRIEFING"     /* from that driver to the ranks */

#endif
