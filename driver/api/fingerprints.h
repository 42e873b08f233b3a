/* Fingerprints, by which RDD_RESUME knows an RDD of an earlier run. Any thread.
 *
 * An RDD's fingerprint is a hash of all that its records depend on: its operator, parameters,
 * pinned files, types, seed and functions, their environments and broadcasts, the values of the
 * globals, and its parents' fingerprints. Ids, names and storage levels are left out. */
#ifndef DRIVER_API_FINGERPRINTS_H
#define DRIVER_API_FINGERPRINTS_H

#include "driver/api/handle.h"

/* Gives a key to the job, and to each stored RDD that no earlier action has pinned. The caller
 * holds the context's lock. Without RDD_RESUME, it does nothing. */
void fingerprints_assign(rdd *source, struct job_request *request, uint64_t action);

#endif
