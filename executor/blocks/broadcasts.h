/* The executor's copies of broadcast values.
 *
 * A small value travels inside its node. A large one is fetched by the first task that needs it,
 * straight into the memory that functions read, while other tasks wait. That task asks the driver
 * for sources, which are executors that asked before it (driver/engine/inputs.h), and reads pieces
 * in order with MSG_READ_INPUT. A source that is still fetching answers as each piece arrives, so
 * pieces flow down the tree of executors without waiting for the whole. If a source fails, the next
 * takes over at the same piece, and the driver is the last resort. */
#ifndef EXECUTOR_BLOCKS_BROADCASTS_H
#define EXECUTOR_BLOCKS_BROADCASTS_H

#include "executor/task/task.h"

struct broadcasts *broadcasts_new(void);
void broadcasts_free(struct broadcasts *broadcasts);
/* The node was released. The value lasts while tasks still hold it. Any thread. */
void broadcasts_forget(struct broadcasts *broadcasts, uint32_t id);

/* The whole value of a broadcast node, retained; NULL if the task stopped. On the task's thread. */
struct broadcast *broadcast_acquire(struct task *task, uint32_t id);
rdd_bytes broadcast_value(const struct broadcast *broadcast);
/* Accepts NULL. */
void broadcast_release(struct broadcast *broadcast);

#endif
