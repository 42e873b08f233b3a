/* Which runs count as the same job. Main thread. */
#ifndef DRIVER_ENGINE_RESUME_IDENTITY_H
#define DRIVER_ENGINE_RESUME_IDENTITY_H

#include "runtime/launch/settings.h"

/* A hash of the builds of the program and its libraries, the arguments, the working directory and
 * RDD_SEED. Fingerprints cannot see what a program derives from its arguments before rdd_start,
 * such as a table on the heap, so the arguments count for everything. */
uint64_t job_identity(const struct settings *settings);

#endif
