/* Stages, their tasks, and which stages wait for which.
 *
 * A job's result stage computes the partitions that the job asked for. A shuffle's stage computes
 * the shuffle's missing map outputs; it is shared by all the stages that wait for it, and ends when
 * none does. A stage is ready once every shuffle that it reads is complete, and its waiting tasks
 * then go to the queues (queues.h). */
#ifndef DRIVER_CORE_SCHEDULER_STAGES_H
#define DRIVER_CORE_SCHEDULER_STAGES_H

#include "driver/core/blocks/lineage.h"

#include <sys/queue.h>

/* How often a task may start over because its input was lost or replaced. */
enum { MAX_INPUT_LOSSES = 40 };

enum task_status {
    TASK_WAITING, /* for its stage to be ready */
    TASK_QUEUED,
    TASK_RUNNING,
    TASK_HELD, /* until a pending loss (failures.h) or a fetch failure (exclusion.h) is settled */
    TASK_DONE
};

/* The work on one partition of a stage, through all its attempts. */
struct task_state {
    struct stage *stage;
    TAILQ_ENTRY(task_state) link;
    struct task_queue *queue;  /* while it is queued */
    struct attempt *attempt;   /* while it is running */
    struct attempt *duplicate; /* a second attempt at the same time, or NULL; see speculation.h */
    enum task_status status;
    uint32_t avoid;    /* the executor of its last failed attempt, or 0 */
    uint32_t attempts; /* launched so far */
    uint8_t failures;  /* by its own fault */
    uint8_t executor_losses;
    uint8_t input_losses;
    uint8_t pending_losses; /* each of which may turn out to be a failure */
    uint8_t guesses;        /* duplicates that had a time limit; see speculation.h */
    bool isolated;          /* it must have an executor to itself; see cluster/failures.h */
};

/* Refers to a task whose stage may end in the meantime. */
struct task_key {
    uint64_t stage;
    uint32_t partition;
};

/* The totals of some attempts. */
struct task_times {
    uint32_t count;
    uint64_t elapsed;
    uint64_t processor;
};

typedef ARRAY(struct stage *) stage_list;

struct stage {
    uint64_t id;
    TAILQ_ENTRY(stage) link;
    struct rdd_state *output; /* the node whose partitions it computes */
    struct job *job;          /* NULL for a shuffle's stage */
    uint64_t first_job;       /* the id of the job that caused it */
    uint64_t job_started;
    char *action;

    uint32_t first_partition;
    uint32_t task_count;
    struct task_state *tasks;
    uint32_t remaining; /* tasks that are not done */
    uint32_t running;   /* tasks, each of which may have two attempts */
    uint32_t succeeded;
    uint64_t started;
    struct task_times typical; /* of those that succeeded and were not delayed */

    stage_list blockers; /* the shuffle stages that it waits for */
    stage_list waiters;  /* the stages that wait for it */
    bool ready;
    bool has_started;
    bool changed; /* stages_advance has yet to look at it */
    char *failure;
    bool reports_mismatch; /* its failure tells the user that records changed */

    /* Found by walking its lineage, which is done again after blocks are lost. */
    bool needs_lineage_walk;
    sequence_number walk;  /* the number of the last one */
    ARRAY(uint32_t) nodes; /* that its tasks will need, with their broadcasts */
    bool reads_cache;
    bool fills_cache;
    bool forbids_duplicates;
    ARRAY(uint32_t) effects; /* the nodes it runs whose functions act on the world */

    /* For queues.c. */
    ARRAY(uint32_t) excluded; /* the executors whose disks failed its tasks */
    uint32_t next_turn;       /* for tasks that go to the executors in turn */
};

static inline const struct node *stage_node(const struct stage *stage) {
    return stage->output->node;
}

/* 0 until a task has succeeded. */
static inline uint64_t stage_typical_time(const struct stage *stage) {
    return stage->typical.elapsed / MAX(stage->typical.count, 1);
}

static inline uint32_t task_index(const struct task_state *task) {
    return (uint32_t)(task - task->stage->tasks);
}

static inline uint32_t task_partition(const struct task_state *task) {
    return task->stage->first_partition + task_index(task);
}

static inline struct block_id task_block(const struct task_state *task) {
    return (struct block_id){stage_node(task->stage)->id, task_partition(task)};
}

static inline struct task_key task_key(const struct task_state *task) {
    return (struct task_key){task->stage->id, task_partition(task)};
}

struct stages *stages_new(void);
void stages_free(struct stages *stages);

struct stage *stages_first(const struct core *core);
/* Declares `each`, and visits the stages in the order in which they were made. */
#define stages_each(each, core) \
    for (struct stage *each = stages_first(core); each; (each) = TAILQ_NEXT(each, link))

struct stage *stages_new_result(struct core *core, struct job *job, struct rdd_state *output);
/* Has stages_advance look at the stage. */
void stages_mark_changed(struct core *core, struct stage *stage);
/* The stage ends in stages_advance, and so do all that wait for it. The first reason is kept. */
void stages_fail(struct core *core, struct stage *stage, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Makes the stage wait for a shuffle's missing map outputs, if there are any. */
void stages_require(struct core *core, struct stage *stage, struct rdd_state *shuffle);
/* Has every stage find out again which shuffles it must wait for, because blocks were lost. */
void stages_recheck_all(struct core *core);
/* Frees the stage at once. From outside, that is only for a shuffle that is being released. */
void stages_end(struct core *core, struct stage *stage);

/* NULL if the task's stage has ended. */
struct task_state *stages_find_task(const struct core *core, struct task_key key);
/* Whether the task is to compute a map output, and some executor has that output. */
bool stages_has_map_output(const struct task_state *task);
void stages_finish_task(struct core *core, struct task_state *task);
/* Has a task that is not queued run again. Cancels its attempts, and discards its result. */
void stages_reopen_task(struct core *core, struct task_state *task);
/* Fails the task's stage when the count reaches MAX_INPUT_LOSSES. */
void stages_count_input_loss(struct core *core, struct task_state *task, const char *reason);
/* Counts an input loss, and reopens the task. */
void stages_restart_task(struct core *core, struct task_state *task, const char *reason);
/* The last copy of a shuffle's map output is gone. */
void stages_map_output_lost(struct core *core, const struct rdd_state *shuffle, uint32_t partition);

bool stages_have_changes(const struct core *core);
void stages_advance(struct core *core);

#endif
