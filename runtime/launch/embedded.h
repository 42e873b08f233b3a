/* A job inside an MPI program, for rdd_run. Each rank forks a supervisor, so executors never touch
 * the rank's memory or its MPI, and can crash and restart as anywhere else. The ranks make only
 * collective calls, and rank 0 is the driver too. The thread that called rdd_run. */
#ifndef RUNTIME_LAUNCH_EMBEDDED_H
#define RUNTIME_LAUNCH_EMBEDDED_H

#include "runtime/launch/exchange.h"
#include "runtime/launch/modes.h"
#include "runtime/launch/rank_arrays.h"

struct embedded_job {
    struct exchange exchange;
    struct startup startup;
    /* The rest is for rank 0. */
    struct address *addresses; /* at which each rank serves its arrays */
    ARRAY(struct delivery) deliveries;
};

/* Every rank calls it, and gets the same result and error. On rank 0, `startup.launch` is then
 * ready for the engine. */
bool embedded_start(struct embedded_job *job, MPI_Comm communicator, executor_entry *serve,
                    struct error *error);
/* Every rank calls it after embedded_start, whatever that returned, and waits for rank 0 to.
 * Returns rank 0's `status`. */
int embedded_finish(struct embedded_job *job, int status);

#endif
