/* The executor's copies of the plan's nodes. The driver has them all, so this is only a cache: the
 * least recently used are forgotten once they take too much memory, as in a long loop that releases
 * nothing, and a task that needs one of those fetches it again. Any thread. */
#ifndef EXECUTOR_DEFINITIONS_H
#define EXECUTOR_DEFINITIONS_H

#include "runtime/plan/node.h"

struct definitions *definitions_new(size_t memory_budget);
void definitions_free(struct definitions *definitions);

/* Decodes a MSG_DEFINE, and keeps the node in place of any older version. Returns the node,
 * retained, or NULL if it cannot be decoded. Tasks then fail with the reason when they need it. */
const struct node *definitions_add(struct definitions *definitions, rdd_bytes encoded);
void definitions_remove(struct definitions *definitions, uint32_t id);

#endif
