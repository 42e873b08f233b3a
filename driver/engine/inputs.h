/* The data given to rdd_parallelize, and the values of large broadcasts. The driver keeps one
 * copy, which executors read a batch or a piece at a time.
 *
 * Executors mostly read a broadcast from each other. In the order in which they ask for it, the
 * first executors of all hosts form a binary tree with the driver above its root, and the other
 * executors of a host form a chain. So the driver sends the value once, and each host receives
 * it once. Every source that an executor is given asked before it did, so none can wait for
 * itself.
 *
 * A zeroed one is empty. Under the engine's lock. */
#ifndef DRIVER_ENGINE_INPUTS_H
#define DRIVER_ENGINE_INPUTS_H

#include "runtime/base/array.h"
#include "runtime/base/map.h"
#include "storage/codec/link_compression.h"

struct inputs {
    struct map by_node;
    ARRAY(struct peer) sources; /* the last answer of inputs_locate */
};

/* Takes over a malloc'd array with a buffer for each of the node's partitions: packed batches,
 * or a broadcast's value. */
void inputs_hold(struct inputs *inputs, const struct node *node, struct buffer *partitions);
void inputs_release(struct inputs *inputs, uint32_t node);
/* Answers MSG_READ_INPUT. */
void inputs_serve(const struct inputs *inputs, struct link_compression *links, struct peer caller,
                  const struct message *call);
/* The reply to MSG_LOCATE_BROADCAST. Its payload lasts until the next call. */
struct message inputs_locate(struct inputs *inputs, struct peer caller, const struct message *call);
/* The value of an OP_BROADCAST node, borrowed. */
rdd_bytes inputs_broadcast_value(const struct inputs *inputs, const struct node *node);
void inputs_fini(struct inputs *inputs);

#endif
