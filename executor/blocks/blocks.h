/* The executor's blocks as tasks and peers see them: persisted partitions, map outputs and spills,
 * wherever they are. */
#ifndef EXECUTOR_BLOCKS_BLOCKS_H
#define EXECUTOR_BLOCKS_BLOCKS_H

#include "executor/task/task.h"

/* ---- For executor.c ---- */

/* Creates the block manager, sets the page budget, and starts the threads that serve peers. */
struct block_service *block_service_new(struct executor *executor, const char *scratch);
/* Fails every call that waits, now or later, so that tasks end. */
void block_service_stop(struct block_service *service);
/* After the tasks have ended and the transport has stopped. */
void block_service_free(struct block_service *service);

/* These run on the network thread. The first takes ownership of MSG_REPLY, MSG_DROP, MSG_REPAIR and
 * every message between executors. */
void block_service_receive(struct block_service *service, struct peer from,
                           struct message *message);
/* `for_good` is true if the driver gave the peer up; otherwise only the link broke. */
void block_service_peer_lost(struct block_service *service, struct peer peer, bool for_good);
/* Drops the node's blocks of earlier epochs, those being written included. A NULL `node` has been
 * released, and all its blocks go. */
void block_service_node_changed(struct block_service *service, uint32_t id,
                                const struct node *node);
/* A task's `cancelled` was set, so calls it waits on should end. */
void block_service_wake(struct block_service *service);

/* ---- For tasks. Each failure is recorded in the task ---- */

/* Sends a request to the driver and waits. The caller frees the reply; NULL if the task stopped. */
struct message *call_driver(struct task *task, struct message request);

/* A persisted node's partition: from local memory, local disk, a peer's copy, then step_compute,
 * which gets its own updates and no `sketching`. A computed partition is stored whole, replicated
 * and reported, even if the sink stops early. */
operator_function persisted_read;

/* One map task's output. Batches of each reduce partition keep their order. */
struct map_output *map_output_new(const struct step *step);
bool map_output_add(struct map_output *output, uint32_t reducer, const rdd_batch *batch);
/* Makes it visible, and reports it with the step's updates. */
bool map_output_commit(struct map_output *output);
void map_output_free(struct map_output *output);
/* run_shuffle_read pushes a reduce partition's batches in map order, as they were added. */

/* A spill file holds batches for an operator, in memory if there is room and otherwise on disk.
 * Each batch belongs to a bucket, and buckets are read back separately, any number of times, once
 * adding is over. */
struct spill_file *spill_file_new(struct task *task);
bool spill_file_add(struct spill_file *spill_file, uint32_t bucket, const rdd_batch *batch);
void spill_file_free(struct spill_file *spill_file);

struct spill_file_reader *spill_file_reader_new(struct spill_file *spill_file, uint32_t bucket);
/* Valid until the next call. NULL at the end, or if the task failed. */
const rdd_batch *spill_file_reader_next(struct spill_file_reader *reader);
void spill_file_reader_free(struct spill_file_reader *reader);

#endif
