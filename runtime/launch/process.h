/* Starting, naming and ending the processes of a job, and what this process was started with. Main
 * thread. */
#ifndef RUNTIME_LAUNCH_PROCESS_H
#define RUNTIME_LAUNCH_PROCESS_H

#include "runtime/base/error.h"

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

/* As "rdd-exec-2". */
void process_name(const char *role, uint32_t executor);
void redirect_to_null(int descriptor);
/* Closes every descriptor above the standard three, except `kept`. */
void close_others(int kept);
/* Closes the other pipes and sockets that a launcher of rdd run left open. MPICH's waits for them.
 */
void close_inherited_channels(void);
/* Unlike SIG_IGN, this does not pass on to the commands that the process starts. */
void ignore_signals(const int *numbers, size_t count);
/* Copies what a child wrote to `file` to standard error. */
void show_captured(int file);
/* Makes a NULL-terminated array of the terminated strings that fill `text`. It is one allocation.
 */
char **split_words(const char *text, size_t size);

/* The program's exit handlers belong to the driver, but MPICH needs its own to run in every rank.
 * The first call says that the handlers so far are the program's; the second runs only later ones.
 */
void mark_program_exit_handlers(void);
_Noreturn void exit_without_program_handlers(int status);

/* The wait status, or 0 if the child is not ours to wait for. */
int reap(pid_t child);
/* As "was killed by SIGSEGV (Segmentation fault)". */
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

/* What this process had before main. The directory is NULL if it was removed. */
char *const *original_arguments(void);
const char *original_directory(void);
/* A path to this program, which may be written in `path`. */
const char *own_program(char path[PATH_MAX]);

/* An internal variable's value, or NULL. They leave the environment before main, so that the
 * program's own children do not see them. */
const char *inherited(const char *name);

#define SUPERVISOR_VARIABLE "RDD__SUPERVISOR" /* a socket to the driver, on one host */
#define RUN_VARIABLE "RDD__RUN"               /* from rdd run to the driver; see run_request.h */
#define JOIN_VARIABLE "RDD__JOIN"             /* from that driver or rdd join; see joiner.h */

#endif
