/* The arrays that the ranks of an MPI program exchange with a job of rdd_run.
 *
 * While the job runs, each rank serves its offered arrays on a port of its own, and accepts the
 * partitions that tasks send it. So a task may run on any executor, and may run again. Each attempt
 * sends under a random token, which is also the task's result. When the job ends, the driver tells
 * the ranks which tokens it counted, and they discard what came under any other. */
#ifndef RUNTIME_LAUNCH_RANK_ARRAYS_H
#define RUNTIME_LAUNCH_RANK_ARRAYS_H

#include "runtime/launch/bootstrap.h"

struct array_label {
    char name[64];
    char type[124];
    uint32_t item_size;
};

/* A longer name is cut short. */
struct array_label array_label_of(const char *name, const rdd_type *type);

/* ---- In a rank, on its main thread ---- */

/* The type that this rank offers under a name, or NULL. */
const rdd_type *rank_offered_type(const char *name);

/* Starts serving, and gives the address. */
bool rank_arrays_open(const struct bootstrap *bootstrap, struct address *address,
                      struct error *error);

/* An attempt whose result the driver counted. */
struct delivery {
    struct array_label label;
    uint64_t token; /* 0 in an entry that starts a new array of this name, and holds nothing */
};

/* Stops serving, forgets the offers, and joins what this rank got of `deliveries`, in their order.
 */
void rank_arrays_close(const struct delivery *deliveries, size_t count);

/* ---- In a task ---- */

/* How to reach the ranks. It is flat, so it travels as a function's environment. */
struct rank_directory {
    struct credentials credentials;
    struct array_label label; /* of the array that the function reads or sends */
    uint32_t count;
    struct address addresses[];
};

/* Reads up to *size bytes of a rank's array, and sets *size to the number read. */
bool rank_read(const struct rank_directory *ranks, uint32_t number, uint64_t offset, void *data,
               size_t *size, struct error *error);
/* Appends to what the rank has got under `token`. */
bool rank_append(const struct rank_directory *ranks, uint32_t number, uint64_t token,
                 rdd_bytes data, struct error *error);

#endif
