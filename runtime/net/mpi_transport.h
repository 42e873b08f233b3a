/* The MPI transport: rank 0 is the driver, and rank N is executor N in its only incarnation. While
 * it runs, its network thread makes every MPI call of the process. */
#ifndef RUNTIME_NET_MPI_TRANSPORT_H
#define RUNTIME_NET_MPI_TRANSPORT_H

#include "runtime/net/transport.h"

/* After MPI_Init_thread. Free it after MPI_Finalize, since MPI may hold its buffers until then. */
struct transport *mpi_transport_new(void);
/* After the driver's transport stopped: an executor that neither left nor died, or 0 if none. */
uint32_t mpi_transport_unresponsive_executor(struct transport *transport);

#endif
