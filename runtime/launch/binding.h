/* Open MPI's mpirun binds each rank to one core or socket unless told otherwise. That suits
 * programs of one thread, and would leave an executor a fraction of its host. Main thread. */
#ifndef RUNTIME_LAUNCH_BINDING_H
#define RUNTIME_LAUNCH_BINDING_H

#include <stdbool.h>

/* Whether mpirun started this program directly, and nobody asked it for a binding. Only a rank on
 * mpirun's own host can tell; any other says no. */
bool binding_is_mpiruns_default(void);
/* Lets this thread, and what it starts from now on, use the cores that its launcher may use. */
void binding_take_launchers_cores(void);

#endif
