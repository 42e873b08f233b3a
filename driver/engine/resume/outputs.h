/* Which blocks and map outputs go to the resume folder, and when their files are removed. The
 * caller holds the resume lock, and the engine's for the calls that take the core. */
#ifndef DRIVER_ENGINE_RESUME_OUTPUTS_H
#define DRIVER_ENGINE_RESUME_OUTPUTS_H

#include "driver/engine/resume/journal.h"
#include "runtime/net/transport.h"

struct node_ids {
    ARRAY(uint32_t) list;
};

/* Set the first five fields, and zero the rest. */
struct outputs {
    struct journal *journal;
    struct transport *transport;
    uint64_t job;
    uint32_t executors;
    uint32_t threads;

    struct map stored;          /* a struct stored_rdd by node id */
    struct node_ids with_files; /* may list some that no longer have any */
    struct node_ids released;   /* but not yet forgotten */
    ARRAY(uint64_t) calls;      /* hashes of the calls in the program that made stored RDDs */
    struct map orders;          /* by peer, the number of its writes that are under way */
    size_t order_count;         /* of all peers */
    uint64_t last_progress;     /* when a write last ended, or the first of those under way began */
    uint64_t attributed_until;  /* the time before this has been counted as some RDD's work */
    uint64_t written_bytes;     /* these two measure the folder's speed */
    uint64_t writing_time;
    size_t reusable; /* partitions whose files an earlier run wrote, and that still fit */
    struct buffer
        earlier_updates; /* of blocks that earlier runs computed, for the next job to add */
    bool sweep_due;
    bool closed; /* no further RDD is chosen */
    int failure; /* the errno of an executor's failed write, or 0 */
};

void outputs_fini(struct outputs *outputs);

/* An action is about to read a stored RDD, whose outputs `key` identifies. `is_new` unless an
 * earlier action may have computed some of its present blocks. */
struct node_resume outputs_track(struct outputs *outputs, const struct node *node, uint64_t key,
                                 bool is_new);
void outputs_release(struct outputs *outputs, uint32_t node, bool remove_files);

enum block_verdict { BLOCK_AS_BEFORE, BLOCK_DIFFERS_WITHIN_RUN, BLOCK_DIFFERS_FROM_EARLIER_RUN };

/* Takes the updates out of the report if they have been counted from the journal. */
enum block_verdict outputs_block_reported(struct outputs *outputs, const struct core *core,
                                          struct peer holder, struct message *report);
void outputs_write_ended(struct outputs *outputs, const struct core *core, struct peer writer,
                         const struct output_saved *report);
void outputs_peer_lost(struct outputs *outputs, struct peer peer);
/* Removes files that later ones supersede. `roots` are the nodes of the running jobs. */
void outputs_sweep(struct outputs *outputs, const struct core *core, const struct node_ids *roots);
/* For a job that must end: writes all that a rerun would need, whatever the cost. */
void outputs_save_latest(struct outputs *outputs, const struct core *core);

/* Whether writing that much would take only a small share of `work`, in nanoseconds. */
bool outputs_is_worth_writing(const struct outputs *outputs, uint64_t bytes, uint64_t work);

#endif
