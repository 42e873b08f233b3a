/* The driver's shell around its I/O-free core: it owns the lock, the transport and the event log,
 * and turns the API's calls into events. Every call may come from any thread. */
#ifndef DRIVER_ENGINE_ENGINE_H
#define DRIVER_ENGINE_ENGINE_H

#include "driver/core/core.h"
#include "driver/engine/resume/resume.h"
#include "runtime/launch/launch.h"

#include <rdd.h>

/* Starts the transport, and waits for the executors. `resume` may be NULL. */
struct engine *engine_new(struct launch *launch, struct resume *resume, struct error *error);
/* Stops the executors, then the transport. */
void engine_free(struct engine *engine);

/* The record of the program's globals, which lasts as long as the engine. */
struct globals *engine_globals(struct engine *engine);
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
struct accumulator_update engine_accumulator_total(struct engine *engine, uint32_t accumulator);

#endif
