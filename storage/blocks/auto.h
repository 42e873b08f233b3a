/* The AUTO level: which form each block takes, and which gives way when memory is short. auto.c
 * explains the policy. The first calls are for the task that reads or computes a block, and the
 * rest are for the store itself. */
#ifndef STORAGE_BLOCKS_AUTO_H
#define STORAGE_BLOCKS_AUTO_H

#include "runtime/net/message.h"
#include "storage/blocks/block.h"

/* Tells the store that a task of `stage` wants a partition, from whichever source. Drops the local
 * copy if it is on a disk that has proved slower than computing it again. */
void auto_begin_read(struct store *store, struct block_id id, uint32_t epoch, uint32_t stage);
/* For a node that the program did not persist: whether storing it is likely to pay. It is not if
 * computing it has proved to cost less than that, if RDDs like it were never read again, or after
 * auto_decline. */
bool auto_would_pay(struct store *store, uint32_t node);
void auto_decline(struct block *block);
/* Adds to the measured cost of the block's RDD: `bytes` of records took that long to compute.
 * Returns whether the block's next frames should be compressed. */
bool auto_add_cost(struct block *block, uint64_t nanoseconds, uint64_t bytes);

/* ---- For the store, without its lock ---- */

/* Call this with each chunk before it is appended. Returns false if the block is no longer worth
 * writing. */
bool auto_accepts_chunk(struct block *block, rdd_bytes chunk);

/* ---- For the store, with its lock ---- */

struct auto_rdd;

struct auto_policy *auto_policy_new(void);
void auto_policy_free(struct auto_policy *policy);
void auto_rdd_free(struct store *store, struct auto_rdd *state);
/* The eviction queue for a block in memory, given the form that it has now. */
struct block_queue *auto_queue_for(struct block *block);

/* One way to free memory. */
struct auto_step {
    struct block *victim; /* NULL if there is none */
    bool compress;        /* the victim, which otherwise leaves memory */
    double loss;          /* nanoseconds for each byte freed, per stage that reads AUTO blocks */
};

/* The cheapest step, if it costs less than `block`, an AUTO block, would lose by leaving memory. */
struct auto_step auto_step_for(struct block *block);
/* The block that loses least by leaving memory, or NULL. */
struct block *auto_cheapest_victim(struct store *store, bool even_in_use);
/* Decides whether a block that must leave memory goes to disk, and records the choice in it. */
bool auto_choose_disk(struct block *block);
/* What to report of the block as it is now. */
enum auto_choice auto_choice_of(const struct block *block);
/* Replaces an idle block by a compressed copy or, the first time for its RDD, only measures what
 * compressing would save and cost. Releases the lock meanwhile. */
void auto_compress(struct block *block);
bool auto_is_compressing(const struct store *store);

#endif
