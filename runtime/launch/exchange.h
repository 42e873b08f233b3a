/* How ranks share the handshake's few values. Every rank makes the same calls in the same order,
 * between MPI_Init and MPI_Finalize. Main thread. */
#ifndef RUNTIME_LAUNCH_EXCHANGE_H
#define RUNTIME_LAUNCH_EXCHANGE_H

#include "runtime/base/array.h"

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

struct exchange_key {
    char text[MPI_MAX_PORT_NAME / 2];
};

struct exchange {
    MPI_Comm communicator;
    int rank, size;
    /* Go through mpirun's name service, and so over the connections by which it started the ranks,
     * instead of collectives. Those hang if Open MPI picks an interface that leads nowhere, as it
     * does when every host has a container bridge with the same address. */
    bool by_names;
    unsigned round;
    ARRAY(struct exchange_key) published; /* and not yet withdrawn */
};

struct exchange exchange_over(MPI_Comm communicator, bool by_names);
void exchange_fini(struct exchange *exchange);

/* Rank 0 gets every rank's `mine` in `all`, which the others do not use. */
void exchange_gather(struct exchange *exchange, const void *mine, size_t size, void *all);
/* Every rank gets rank 0's `data`. */
void exchange_broadcast(struct exchange *exchange, void *data, size_t size);

#endif
