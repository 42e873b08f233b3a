/* A task is one attempt to compute one partition of a stage. It consists of steps, one for each
 * partition of each node that it reads. This header is what operators are written against. A
 * task is used by one thread, except where a comment says otherwise. */
#ifndef EXECUTOR_TASK_TASK_H
#define EXECUTOR_TASK_TASK_H

#include "executor/executor.h"
#include "runtime/base/array.h"
#include "runtime/base/map.h"
#include "runtime/data/builder.h"

/* What functions added to accumulators, in order of accumulator id. */
struct accumulator_updates {
    ARRAY(struct accumulator_update) list;
    /* If this is set, updates go there instead, and only `forwarded` records that there were any.
     */
    struct accumulator_updates *forward_to;
    bool forwarded;
};

struct task {
    struct executor *executor;
    struct task_head head;
    atomic_bool cancelled;
    /* The message of a failure that one of a function's own threads raised, or NULL. */
    _Atomic(char *) other_thread_failure;
    atomic_uint held_globals; /* see task_hold_globals */
    struct task_end end;      /* `outcome` stays TASK_SUCCEEDED until something fails */
    struct error error;
    ARRAY(struct node_metrics) metrics;
    struct map computed_blocks; /* that it has stored and is reading back; see persisted.c */
    size_t join_bytes;          /* memory held by the joins that are reading their left sides */
};

/* The work of producing one partition of one node. */
struct step {
    struct task *task;
    const struct node *node;
    uint32_t partition;
    /* Those of the nearest persisted block, map output or result downstream. */
    struct accumulator_updates *updates;
    rdd_access *access; /* RDD_COMPUTED, unless the block layer says otherwise */
    uint32_t globals;   /* the version of the program's globals that its functions see */
    uint32_t depth;     /* how many steps lie below it on this stack */
    bool sketching;     /* only a sparse sample is wanted, so a source may skip records */
    bool interleaved;   /* an operator downstream reads another input between batches of this one */
};

/* Pushes the step's records to `sink`. True if all were pushed; false if the task failed or the
 * sink wanted no more. */
typedef bool operator_function(const struct step *step, struct sink *sink);

#define OPERATOR_DECLARATION(constant, function, label) operator_function function;
OPERATORS(OPERATOR_DECLARATION)

/* Runs the node's operator, whatever its level. */
operator_function step_compute;
/* Pushes the step's input number `index` (see node_input), from a block or from lineage. */
bool step_read(const struct step *step, uint32_t index, struct sink *sink);

/* Pushes any partition of any node. At the root of a task, `consumer` has no node. */
bool step_produce(const struct step *consumer, struct block_id block, struct sink *sink);
/* A parent's node, retained; NULL if the task failed. */
const struct node *step_parent(const struct step *step, uint32_t index);
/* Ends an operator that fills `output`. Flushes it if `complete`, frees it, and returns what the
 * operator should return. */
bool step_finish(const struct step *step, struct builder *output, bool complete);

/* Runs the task, and sends its rows and its MSG_TASK_END. */
void task_run(struct task *task);
/* The node as now defined, retained. If it has been released, the task fails and this is NULL. */
const struct node *executor_require(struct task *task, uint32_t id);

/* Records the task's first failure, and returns false. */
bool task_fail(struct task *task, enum task_outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The one call that other threads may make. It takes over `message`, and the task's own thread
 * notices the failure in task_stopped or task_fail. */
void task_fail_from_other_thread(struct task *task, char *message);
/* Whether the task has failed or was cancelled. A long loop that pushes nothing must check this. */
bool task_stopped(struct task *task);

#endif
