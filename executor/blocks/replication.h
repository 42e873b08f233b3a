/* Copying a partition to other executors while a task computes it. The task's thread. */
#ifndef EXECUTOR_BLOCKS_REPLICATION_H
#define EXECUTOR_BLOCKS_REPLICATION_H

#include "executor/blocks/service.h"

/* A sender waits once this many of its messages are unacknowledged. */
enum { REPLICA_WINDOW = 2 };

struct replica {
    struct peer peer;
    uint64_t stream;
    uint32_t chunks_sent;
    size_t bytes_since_call;
    struct call window[REPLICA_WINDOW];
    uint32_t calls_made;
    bool open; /* being sent, or complete */
    bool ended;
};

struct replication {
    struct task *task;
    struct block *local;
    uint32_t copies;       /* wanted, here or elsewhere */
    bool task_reads_local; /* `local` must stay readable even when no replica needs it */
    struct message *placement;
    size_t peers_tried;
    struct buffer compressed;
    struct replica replicas[RDD_MAX_COPIES];
};

/* Asks the driver where the copies of the empty block `local` should go, if more than one is
 * wanted. */
void replication_init(struct replication *replication, struct task *task, struct block *local,
                      uint32_t copies);
void replication_send(struct replication *replication, rdd_bytes chunk);
/* Starts a replica on the next peer for each copy that has been refused or lost, the local one
 * included, and sends it what `local` holds, which must be every chunk so far. Returns false once
 * there is no reason to go on writing `local`. */
bool replication_replace_lost(struct replication *replication);
/* Counts the replicas that are being sent or, after replication_finish, that exist. */
uint32_t replication_count(const struct replication *replication);
/* Completes the replicas. If `local` is sealed, those that fail are replaced. */
void replication_finish(struct replication *replication, const struct publication *publication);
/* Tells the peers to discard what was not finished. */
void replication_fini(struct replication *replication);

#endif
