/* The worker process of rdd_try_map, and its protocol with the task that started it (try_map.c).
 *
 * The worker runs the function on one record at a time, and writes one entry for each into shared
 * memory. So finished records cost no system call, and outlast a crash on a later one. It also
 * writes an entry for the partition's set-up hook at the start, and for the tear-down at the end.
 *
 * The two sides take turns. The worker sends one byte when it has no more work or the shared memory
 * is full. The task then empties the memory, and answers with a uint64_t: WORKER_CONTINUE,
 * WORKER_FINISH, or the size of a packed batch that follows. A batch's last column is the position
 * of each record, as OP_INDEX gives it. */
#ifndef EXECUTOR_WORKERS_WORKER_H
#define EXECUTOR_WORKERS_WORKER_H

#include "executor/task/invocation.h"

enum { WORKER_CONTINUE, WORKER_FINISH };

/* Values of `record_started` that are not times. */
enum { BETWEEN_RECORDS, RECORD_TIMED_OUT };

struct worker_memory {
    /* When the function was called on the current record. The task sets RECORD_TIMED_OUT by compare
     * and swap, so it never blames a record that began after it looked. */
    _Atomic uint64_t record_started;
    uintptr_t unmapped_address; /* that the worker crashed on, or 0 */
    atomic_size_t filled;
    char entries[256 * KIB]; /* an entry may be split between turns */
};

/* It is followed by packed batches, accumulator updates and the reason, padded to 16 bytes. */
struct worker_entry {
    uint64_t size; /* of the whole */
    uint64_t batch_bytes;
    uint64_t update_count;
    uint64_t reason_size; /* 0 unless the function failed; then there is nothing else */
};

struct worker_start {
    const struct invocation *invocation; /* after invocation_prepare */
    struct schema output;
    struct worker_memory *memory;
};

/* The worker's main function, for subprocess_start. `start` is a struct worker_start. */
void worker_run(void *start, int socket);

#endif
