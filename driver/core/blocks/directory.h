/* The block directory: which executors hold each persisted partition and each map output.
 *
 * Executors report every change to their copies with MSG_BLOCK, and ask here where a block is. The
 * executor that computes a block of a replicated level sends the replicas itself, to the executors
 * that placement.h picks, and reports how many it made. Each holder reports its own replica, on its
 * own link. Until it has, the replica is pending, and the action that made it does not return. */
#ifndef DRIVER_CORE_BLOCKS_DIRECTORY_H
#define DRIVER_CORE_BLOCKS_DIRECTORY_H

#include "driver/core/accumulators.h"
#include "driver/core/blocks/lineage.h"
#include "driver/core/cluster/membership.h"

struct copy {
    rdd_copy at;
    sequence_number since; /* when its holder reported it */
};

/* A persisted partition or a map output. */
struct block_entry {
    struct copy *copies;
    uint32_t copy_count;
    uint32_t times_computed;
    rdd_access last_access;
    uint32_t last_executor;
    bool did_not_fit;   /* no executor kept it when it was last computed */
    bool awaits_sender; /* a replica was reported before the executor that computed it reported */

    bool had_surplus; /* a MSG_DROP of a surplus copy may yet remove a newer one (moves.c) */

    /* Its version, which digests.c takes from the first report. It outlives the copies. */
    sequence_number versioned_at; /* 0 if it has no version */
    uint64_t digest;
    struct update_list updates;

    uint32_t attempts;    /* at computing a map output, over all stages (scheduler/stages.c) */
    uint32_t moving_from; /* the executor whose copy a move is to replace, or 0 (repair.c) */
    bool purging;         /* reports about it are ignored (purge.c) */
    bool repairing;       /* a repair of it is queued, running or blocked (repair.c) */
};

static inline bool has_all_blocks(const struct rdd_state *state) {
    return state->blocks && state->stored == state->node->partitions;
}

static inline uint32_t wanted_copies(const struct rdd_state *state) {
    return is_shuffle(state) ? 1 : rdd_level_copies(state->node->level);
}

struct directory *directory_new(void);
void directory_free(struct directory *directory);

/* Makes and frees the entries of a node's blocks. */
void directory_open(struct rdd_state *state);
void directory_close(struct rdd_state *state);
/* NULL if the node is unknown or keeps no blocks. */
struct block_entry *directory_entry(const struct core *core, struct block_id block);

void directory_receive_report(struct core *core, const struct executor_state *sender,
                              const struct message *message);
/* A full disk fails many writes. So only the first gives a warning, and the count follows when the
 * job stops. */
void directory_receive_disk_failure(struct core *core, const struct executor_state *sender,
                                    const struct message *message);
void directory_report_disk_failures(struct core *core);
void directory_record_access(struct core *core, uint32_t executor,
                             const struct node_metrics *metrics);

/* NULL if the executor holds none. */
struct copy *directory_find_copy(const struct block_entry *entry, uint32_t executor);
/* These forget one copy of a block or all of them, without telling their holders. */
void directory_forget_copy(struct core *core, struct block_id block, uint32_t executor);
void directory_forget_copies(struct core *core, struct rdd_state *state, uint32_t partition);
/* Drops the copies of `missing` that an attempt, launched then, could not read from `holder`. */
void directory_drop_unreadable(struct core *core, struct block_id missing,
                               const struct executor_state *holder, sequence_number launched);
/* Forgets all that a lost or excluded executor holds, asks for the repair of each block, and
 * returns the counts. An executor that is still up is told to drop its copies. */
struct holdings directory_remove_executor(struct core *core, const struct executor_state *executor);

/* Whether the holders of all pending replicas have reported them. */
bool directory_all_replicas_reported(struct core *core);
/* A barrier was sent to all executors. Replicas that are pending now will be reported before it is
 * answered, or never. */
void directory_expect_replicas_by(struct core *core, uint64_t barrier);
/* The barrier has been answered, so the replicas that were expected by then stop being pending. */
void directory_expire_replicas(struct core *core, uint64_t barrier);

#endif
