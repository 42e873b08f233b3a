/* One of a node's functions at work on one partition: what stands behind its rdd_task. */
#ifndef EXECUTOR_TASK_INVOCATION_H
#define EXECUTOR_TASK_INVOCATION_H

#include "executor/task/task.h"

struct invocation {
    rdd_task handle;
    const struct step *step;
    const struct function *function;
    const rdd_batch *batch; /* being worked on, if any, so that a failure can name its record */
    const rdd_input *input; /* or the one being pulled from */
    const void *thread;     /* the task's, as rdd__thread gives it */
    uint64_t random;
    struct buffer scratch;
    ARRAY(void *) stray_scratch; /* given to other threads, which failed the task by asking */
    const struct node *broadcasts[RDD_MAX_BROADCASTS];
    bool set_up;
};

/* The function's loop, as the type that its role gives it. */
#define CODE_OF(invocation, type) ((type *)(invocation)->function->code->run)

/* Runs the set-up hooks of the node's function number `index`, which may be absent. False if the
 * task stopped; invocation_fini is due either way. */
bool invocation_init(struct invocation *invocation, const struct step *step, uint32_t index);
void invocation_fini(struct invocation *invocation);

static inline struct invocation *invocation_of(rdd_task *task) { return (struct invocation *)task; }

/* Runs the executor tear-down hooks, once no task runs. */
void executor_states_free(void);

#endif
