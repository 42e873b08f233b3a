/* Hashes of nodes and of the program's globals that are the same in each run of a command.
 *
 * Words of environments and globals that are addresses in this process differ from run to run, so
 * they are left out. One that points into a module counts by its place there, since it may select a
 * function or a string. */
#ifndef DRIVER_ENGINE_RESUME_HASHES_H
#define DRIVER_ENGINE_RESUME_HASHES_H

#include "driver/engine/globals.h"
#include "driver/engine/resume/journal.h"

/* All that a node's records depend on, but for its parents, broadcasts and seed, and the globals.
 * `input` is OP_PARALLELIZE's data, or NULL. */
uint64_t hash_node(const struct node *node, const struct buffer *input);

/* A zeroed one is ready. One thread at a time. */
struct globals_hash {
    uint32_t version; /* that `total` belongs to */
    uint64_t total;
    struct map chunks;    /* by address, the hash of each that has held anything but zeros */
    struct map variables; /* by address, the sum of its chunks' hashes */
    /* Names the first few variables that had a value that no earlier run gave them. */
    struct error differing;
    uint32_t differing_count;
};

/* Costs time in proportion to what changed since the last call. Journals each variable's new hash,
 * so that a later run can tell which differ. */
uint64_t globals_hash_update(struct globals_hash *hash, struct globals *globals, uint32_t version,
                             struct journal *journal);
void globals_hash_fini(struct globals_hash *hash);

#endif
