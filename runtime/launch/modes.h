/* The three ways a job starts. Each returns only in the driver, with `launch` filled in or
 * with an error. Main thread. */
#ifndef RUNTIME_LAUNCH_MODES_H
#define RUNTIME_LAUNCH_MODES_H

#include "runtime/launch/worker.h"

struct startup {
    struct launch launch;
    /* Waits for the other processes to end, or hastens that if the driver is leaving early. */
    void (*finish)(struct startup *startup, bool early);
};

/* Without a launcher: the driver runs the program again for each supervisor. */
bool local_start(struct startup *startup, struct error *error);
_Noreturn void local_join(int socket, executor_entry *serve);

/* Whether mpirun or srun started this process as one of several, or for rdd run. */
bool is_rank(void);
bool ranks_start(struct startup *startup, executor_entry *serve, struct error *error);

/* Under rdd run: the driver calls mpirun, whose rank 0 only stands in for it. */
bool remote_start(struct startup *startup, const char *command, struct error *error);
bool briefing_decode(const char *text, struct briefing *briefing);

/* Gives the driver its TCP transport. */
void startup_listen(struct startup *startup, const struct briefing *briefing,
                    const struct listener *listener);
/* Copies a captured stream to standard error. */
void show_captured(int file);

#endif
