/* One call sequence of a user's function: everything that lasts while one of a node's functions
 * works on one partition. The rdd_task that the function sees is its first member, and
 * invocation.c implements the public calls that take one. Used on the task's thread. */
#ifndef EXECUTOR_TASK_INVOCATION_H
#define EXECUTOR_TASK_INVOCATION_H

#include "executor/task/task.h"

struct invocation {
    rdd_task handle;
    const struct step *step;
    const struct function *function;
    const rdd_batch *batch;   /* the current input, so that a failure can name its record */
    const rdd_input *input;   /* replaces `batch` for a function that pulls records */
    const void *thread;       /* the task's, as rdd__thread gives it */
    struct batch_view traced; /* see tracing.h */
    uint64_t random;
    struct buffer scratch;
    ARRAY(void *) stray_scratch; /* given to other threads, which failed the task by asking */
    struct broadcast *broadcasts[RDD_MAX_BROADCASTS];
    bool set_up;
};

/* The function's loop, as the type that its role gives it. */
#define CODE_OF(invocation, type) ((type *)(invocation)->function->code->run)

/* Prepares the node's function number `index`, which may be absent, and runs its set-up hooks.
 * False if the task stopped. Call invocation_fini in either case. */
bool invocation_init(struct invocation *invocation, const struct step *step, uint32_t index);
void invocation_fini(struct invocation *invocation);

/* The parts of those two, for a function whose partition hooks run in another process.
 * invocation_prepare does all but the partition's set-up. */
bool invocation_prepare(struct invocation *invocation, const struct step *step, uint32_t index);
bool invocation_set_up(struct invocation *invocation);
void invocation_tear_down(struct invocation *invocation);

/* What all the random numbers of the step's node derive from. */
uint64_t step_seed(const struct step *step);

static inline struct invocation *invocation_of(rdd_task *task) { return (struct invocation *)task; }

/* Runs the executor tear-down hooks, once no task runs. */
void executor_states_free(void);

#endif
