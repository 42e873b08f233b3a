/* The data given to rdd_parallelize, which the driver keeps and executors read a batch at a time. A
 * zeroed one is empty. Under the engine's lock. */
#ifndef DRIVER_ENGINE_INPUTS_H
#define DRIVER_ENGINE_INPUTS_H

#include "runtime/base/map.h"
#include "runtime/net/message.h"

struct inputs {
    struct map by_node;
};

/* Takes over a malloc'd array of `count` buffers of packed batches. */
void inputs_hold(struct inputs *inputs, uint32_t node, struct buffer *partitions, uint32_t count);
void inputs_release(struct inputs *inputs, uint32_t node);
/* The reply to MSG_READ_INPUT. Its payload is borrowed. */
struct message inputs_read(const struct inputs *inputs, const struct message *call);
void inputs_fini(struct inputs *inputs);

#endif
