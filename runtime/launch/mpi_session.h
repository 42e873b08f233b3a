/* Initialising MPI for a job that a launcher started, with what each implementation needs. Main
 * thread. */
#ifndef RUNTIME_LAUNCH_MPI_SESSION_H
#define RUNTIME_LAUNCH_MPI_SESSION_H

#include "runtime/launch/exchange.h"

/* Calls MPI_Init_thread, and returns an exchange among all ranks. */
struct exchange mpi_session_open(void);
/* Whether MPI was told to outlive the death of ranks (ULFM). */
bool mpi_has_fault_tolerance(void);

#endif
