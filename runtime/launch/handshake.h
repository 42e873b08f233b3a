/* The handshake among MPI ranks, of which the first is the driver. It gives every other process its
 * assignment, and ends with all ranks agreeing on whether the job can start. Main thread. */
#ifndef RUNTIME_LAUNCH_HANDSHAKE_H
#define RUNTIME_LAUNCH_HANDSHAKE_H

#include "runtime/launch/exchange.h"
#include "runtime/launch/modes.h"

struct handshake {
    struct exchange exchange;
    int first_executor_rank; /* the ranks before it run no executor */
    struct startup *startup; /* filled in on rank 0 */
    /* Gets this rank's executor ready to start. */
    bool (*prepare)(struct handshake *handshake, const struct assignment *assignment,
                    struct error *error);
};

/* Every rank calls it, and gets the same result and error. */
bool handshake_run(struct handshake *handshake, struct error *error);

#endif
