/* What a process needs in order to run one of the job's executors, and the step that turns it into
 * one. Usually the process is a supervisor, which forks each incarnation of the executor. With MPI
 * as the transport it is the only incarnation itself. Main thread. */
#ifndef RUNTIME_LAUNCH_EXECUTOR_SETUP_H
#define RUNTIME_LAUNCH_EXECUTOR_SETUP_H

#include "runtime/launch/bootstrap.h"
#include "runtime/launch/crash.h"
#include "runtime/launch/launch.h"
#include "runtime/launch/output.h"
#include "runtime/launch/scratch.h"

struct executor_setup {
    struct assignment assignment;
    struct host host;
    uint32_t slots; /* the cores that a batch system gave the job on this host; 0 if none said */
    struct scratch scratch;
    executor_entry *serve;
    int parent_socket; /* stays open so that the parent sees this process end; -1 if there is none
                        */
};

/* Forks the scratch folder's cleaner, so call it before MPI_Init. */
void setup_init(struct executor_setup *setup, executor_entry *serve);
/* Once the assignment is filled in: checks the build, decides the executor's threads and memory,
 * and makes the scratch folder. */
bool setup_prepare(struct executor_setup *setup, struct error *error);
/* Ends the process without the program's exit handlers, which belong to the driver. */
_Noreturn void setup_exit(struct executor_setup *setup, int status);
/* The path of an incarnation's own scratch folder. The caller frees it. */
char *setup_folder(const struct executor_setup *setup, uint32_t incarnation);

/* How an incarnation ended, and what it had printed but not sent. This lies in memory that it
 * shares with its supervisor, so it can be read after any death. */
struct exit_record {
    bool returned; /* it finished serving, instead of dying */
    struct crash_report crash;
    struct output_stream streams[2];
};

struct exit_record *exit_record_new(void);
void exit_record_free(struct exit_record *record);
/* How the executor ended, as "was killed by SIGSEGV (Segmentation fault)". */
void exit_record_describe(const struct exit_record *record, int wait_status,
                          struct error *description);

struct incarnation {
    uint32_t number;
    struct transport *transport;
    struct exit_record *record;
    void (*on_crash)(void); /* see crash_watch */
};

/* Turns this process into the executor, and returns its exit status. */
int setup_serve(const struct executor_setup *setup, const struct incarnation *incarnation);

/* Runs one incarnation after another, until the driver has no more use for the executor. */
_Noreturn void supervise(struct executor_setup *setup);

#endif
