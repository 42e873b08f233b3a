/* Warns of variables that functions keep writing, since such writes stay on one executor and race
 * with its other threads. The caller holds a lock. A zeroed one is ready to start. */
#ifndef EXECUTOR_TASK_GLOBAL_WRITES_H
#define EXECUTOR_TASK_GLOBAL_WRITES_H

#include "executor/executor.h"
#include "runtime/plan/variables.h"

struct global_writes {
    struct variables variables;
    struct watched_variable *watched; /* one for each variable; NULL before the start */
    ARRAY(size_t) excused;
    uint32_t checks;
    uint64_t next_check;
};

/* Must precede the first function. Later calls do nothing. */
void global_writes_start(struct global_writes *writes);
void global_writes_fini(struct global_writes *writes);
void global_writes_check(struct global_writes *writes, struct executor *executor);
/* The driver is changing the variable at `address`. global_writes_settle follows the last change.
 */
void global_writes_excuse(struct global_writes *writes, const char *address);
void global_writes_settle(struct global_writes *writes);

#endif
