/* The driver's shell around its I/O-free core: it owns the lock, the transport and the event log,
 * and turns the API's calls into events. Every call may come from any thread. */
#ifndef CORE_ENGINE_H
#define CORE_ENGINE_H

#include "launch/launch.h"

#include <rdd.h>

/* Starts the transport, and waits for the executors. */
struct engine *engine_new(struct launch *launch, struct error *error);
/* Stops the executors, then the transport. */
void engine_free(struct engine *engine);

/* The cluster as it was at start, so that defaults do not change with faults. */
struct capacity {
    uint32_t threads; /* of all executors */
    uint64_t memory;  /* of the smallest executor */
    uint64_t grant;   /* the smallest memory_grant */
};
struct capacity engine_capacity(struct engine *engine);
uint32_t engine_executors(struct engine *engine, rdd_executor *executors, uint32_t capacity);

/* Adds a node, or replaces the one with its id, and retains it. Its parents and broadcasts are
 * already defined. A replacement keeps the partition count, may have no parents any more, and keeps
 * the blocks unless its level differs. Messages may be held back until the next job, but freeing
 * memory may not. */
bool engine_define(struct engine *engine, const struct node *node, struct error *error);
/* Takes over a defined OP_PARALLELIZE node's data: a malloc'd array with a buffer of packed batches
 * per partition. It answers MSG_READ_INPUT until the node is released. */
void engine_hold_input(struct engine *engine, uint32_t node, struct buffer *partitions);
/* No defined node has it as a parent any more. */
void engine_release(struct engine *engine, uint32_t node);

struct job_request {
    const char *action; /* "count" */
    uint32_t node;
    uint32_t first_partition;
    uint32_t partition_count;
    /* Its records stay inside the library, as a sort's samples do: accumulators ignore its result
     * tasks, and what it read has not reached the user. */
    bool internal;
    /* Accumulators ignore its result tasks, although the user will see what it read. */
    bool untallied;
};

/* Runs a job to its end. `results` has a zeroed buffer per requested partition, and receives packed
 * batches; the caller finishes them either way. Fails past RDD_MAX_RESULT_SIZE. */
bool engine_run(struct engine *engine, const struct job_request *request, struct buffer *results,
                struct error *error);
/* Fails every running job. */
void engine_cancel(struct engine *engine);

/* As rdd_storage_status and rdd_await_copies, for a defined node. */
rdd_storage *engine_storage(struct engine *engine, uint32_t node);
bool engine_await_copies(struct engine *engine, uint32_t node, uint64_t nanoseconds);
/* An accumulator's totals: of the jobs that have succeeded, and of every block and map output that
 * has been computed. */
struct tally engine_tally(struct engine *engine, uint32_t accumulator);

#endif
