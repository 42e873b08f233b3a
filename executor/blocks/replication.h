/* Copying a partition to other executors while a task computes it. The task's thread. */
#ifndef BLOCKS_REPLICATION_H
#define BLOCKS_REPLICATION_H

#include "blocks/service.h"

/* Acknowledgements that a sender may be waiting for; with that many, it waits. */
enum { REPLICA_WINDOW = 2 };

struct replica {
    struct peer peer;
    uint64_t stream;
    uint32_t chunks_sent;
    size_t bytes_since_call;
    struct call window[REPLICA_WINDOW];
    uint32_t calls_made;
    bool open;
    bool ended;
};

struct replication {
    struct task *task;
    struct block_id block;
    rdd_level level;
    struct message *placement;
    size_t peers_tried;
    struct replica replicas[RDD_MAX_COPIES - 1];
    uint32_t replica_count;
};

/* Asks the driver where the copies should go, if the level has more than one. */
void replication_init(struct replication *replication, struct task *task, struct block_id block,
                      rdd_level level);
void replication_send(struct replication *replication, rdd_bytes chunk);
/* Completes the replicas, and returns how many exist. For each peer that refused or was lost, the
 * next is sent a copy of `local`, if that is sealed. */
uint32_t replication_finish(struct replication *replication, struct block *local,
                            const struct publication *publication);
/* Tells the peers to discard what was not finished. */
void replication_fini(struct replication *replication);

#endif
