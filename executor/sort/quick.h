/* A stable in-memory sort by the user's comparator. */
#ifndef EXECUTOR_SORT_QUICK_H
#define EXECUTOR_SORT_QUICK_H

#include "executor/shuffle/order.h"

/* As radix_sort, in less memory. Fails the task if it sees the comparator contradict itself. */
uint32_t *quick_sort(struct order *order, const rdd_column *keys, uint32_t count,
                     struct buffer *memory);

#endif
