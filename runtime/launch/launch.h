/* Start-up and shut-down of a job's processes, in every launch mode. The driver's API calls it
 * once, and passes in what an executor runs, since that lives in a higher layer. */
#ifndef RUNTIME_LAUNCH_LAUNCH_H
#define RUNTIME_LAUNCH_LAUNCH_H

#include "runtime/launch/settings.h"
#include "runtime/net/transport.h"

#include <stdio.h>
#include <sys/types.h>

struct executor_start {
    const struct settings *settings; /* with threads, memory and off_heap_memory decided */
    struct peer self;
    const char *host;
    const char *scratch;         /* this incarnation's own empty folder, removed when it ends */
    struct transport *transport; /* not yet started */
};

/* Serves until MSG_STOP or the driver's loss, stops the transport, and returns the exit status. */
typedef int executor_entry(const struct executor_start *start);

/* Where the user's standard error goes, if that is a terminal. */
struct terminal {
    FILE *screen; /* NULL if it is not */
    pid_t group;  /* in the foreground whenever the job is */
};

struct launch {
    struct settings settings;
    uint32_t executor_count;
    bool supervised;    /* each executor has a supervisor, which restarts it */
    bool survives_loss; /* false on MPI without ULFM: call launch_abort on any loss */
    pid_t launcher;     /* the parent of a driver that is a rank; otherwise 0 */
    struct terminal terminal;
    struct transport *transport; /* the driver's, not yet started */
};

/* Returns only in the driver. */
struct launch *launch_start(int *argc, char ***argv, executor_entry *serve, struct error *error);
/* Whether this process, or the one that it was forked from, has called launch_start. */
bool launch_was_started(void);
/* Call this after MSG_STOP went to the executors. It leaves no process or scratch file behind. */
void launch_finish(struct launch *launch);
/* Ends the job if its launcher has died. MPI is finalised by then, so it would not notice. Any
 * thread. */
void launch_watch(struct launch *launch);
/* Prints the reason, and ends the whole job with a non-zero status. Any thread. */
_Noreturn void launch_abort(struct launch *launch, const char *reason);

#endif
