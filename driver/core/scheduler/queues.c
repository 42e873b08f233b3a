#include "driver/core/scheduler/queues.h"

#include "driver/core/blocks/directory.h"
#include "driver/core/blocks/purge.h"
#include "driver/core/scheduler/attempts.h"

/* The least number of tasks that an executor may be sent beyond its threads. */
enum { LEAST_AHEAD = 4 };
/* For tasks shorter than this, a round trip costs more than a poor balance at the stage's end. */
#define SHORT_TASK MILLISECOND
/* How long threads stay idle before they take tasks that were meant for another executor. */
#define LOCALITY_WAIT (3 * SECOND)

struct task_queue {
    TAILQ_HEAD(task_list, task_state) tasks;
    size_t count;
};

struct executor_queue {
    struct executor_state *executor;
    struct task_queue own;
    TAILQ_ENTRY(executor_queue) idle_link;
    bool idle;    /* it is in queues.idle */
    bool changed; /* it is in queues.changed */
};

struct queues {
    struct task_queue common;
    ARRAY(struct executor_queue *) by_executor; /* by executor_index */
    size_t assigned;                            /* the tasks in all executors' own queues */
    /* Each usable executor once for each of its threads, interleaved. */
    ARRAY(struct executor_queue *) ring;
    TAILQ_HEAD(, executor_queue) idle;      /* the usable executors with a free thread */
    ARRAY(struct executor_queue *) changed; /* those that may have a task to be sent */
    uint64_t balanced_at; /* awake time when no thread was last idle while tasks were assigned */
    bool stealing;
    uint32_t steal_cursor;
};

struct queues *queues_new(void) {
    struct queues *queues = xcalloc(1, sizeof *queues);
    TAILQ_INIT(&queues->common.tasks);
    TAILQ_INIT(&queues->idle);
    return queues;
}

void queues_free(struct queues *queues) {
    array_each (queue, &queues->by_executor) free(*queue);
    array_fini(&queues->by_executor);
    array_fini(&queues->ring);
    array_fini(&queues->changed);
    free(queues);
}

void queues_add_executor(struct core *core, struct executor_state *executor) {
    struct executor_queue *queue = xcalloc(1, sizeof *queue);
    queue->executor = executor;
    TAILQ_INIT(&queue->own.tasks);
    array_push(&core->queues->by_executor, queue);
}

static struct executor_queue *queue_of(const struct core *core,
                                       const struct executor_state *executor) {
    return core->queues->by_executor.items[executor_index(executor)];
}

static void set_idle(struct core *core, struct executor_queue *queue, bool idle) {
    if (idle && !queue->idle) TAILQ_INSERT_TAIL(&core->queues->idle, queue, idle_link);
    if (!idle && queue->idle) TAILQ_REMOVE(&core->queues->idle, queue, idle_link);
    queue->idle = idle;
}

/* An executor takes no other task while it runs an isolated one, or while one at the front of its
 * queue waits for its other tasks to end. */
static bool is_reserved(const struct core *core, const struct executor_queue *queue) {
    const struct task_state *next = TAILQ_FIRST(&queue->own.tasks);
    return (next && next->isolated) || attempts_runs_isolated(core, queue->executor);
}

static void update_idle(struct core *core, struct executor_queue *queue) {
    const struct executor_state *executor = queue->executor;
    bool has_free_thread = attempts_count_on(core, executor) < executor->hello.threads;
    set_idle(core, queue,
             executor_is_usable(executor) && has_free_thread && !is_reserved(core, queue));
}

static void mark_changed(struct core *core, struct executor_queue *queue) {
    update_idle(core, queue);
    if (!queue->changed) array_push(&core->queues->changed, queue);
    queue->changed = true;
}

void queues_attempt_ended(struct core *core, const struct executor_state *executor) {
    mark_changed(core, queue_of(core, executor));
}

bool queues_have_task_for(const struct core *core, const struct executor_state *executor) {
    return queue_of(core, executor)->own.count || core->queues->common.count;
}

/* ---- Queues ---- */

enum queue_end { BACK, FRONT };

/* `queue` is NULL for the common one. */
static void enqueue(struct core *core, struct task_state *task, struct executor_queue *queue,
                    enum queue_end end) {
    ASSERT(task->status == TASK_WAITING && task->stage->ready);
    task->status = TASK_QUEUED;
    task->queue = queue ? &queue->own : &core->queues->common;
    task->queue->count++;
    if (end == FRONT)
        TAILQ_INSERT_HEAD(&task->queue->tasks, task, link);
    else
        TAILQ_INSERT_TAIL(&task->queue->tasks, task, link);
    if (!queue) return;
    core->queues->assigned++;
    mark_changed(core, queue);
}

static void dequeue(struct core *core, struct task_state *task) {
    ASSERT(task->status == TASK_QUEUED);
    TAILQ_REMOVE(&task->queue->tasks, task, link);
    task->queue->count--;
    if (task->queue != &core->queues->common) {
        core->queues->assigned--;
        /* The executor may have been reserved for this task, or may now be reserved for the next.
         */
        mark_changed(core, CONTAINER_OF(task->queue, struct executor_queue, own));
    }
    task->queue = NULL;
    task->status = TASK_WAITING;
}

/* ---- Choosing an executor ---- */

static bool is_excluded(const struct stage *stage, const struct executor_state *executor) {
    array_each (id, &stage->excluded)
        if (*id == executor->peer.executor) return true;
    return false;
}

bool queues_exclude_from_stage(struct core *core, struct stage *stage,
                               const struct executor_state *executor) {
    if (!is_excluded(stage, executor)) {
        array_push(&stage->excluded, executor->peer.executor);
        queues_remove_stage(core, stage);
        if (stage->ready) queues_add_stage(core, stage);
    }
    array_each (other, membership_usable(core))
        if (!is_excluded(stage, *other)) return true;
    return false;
}

static size_t load_of(const struct core *core, const struct executor_queue *queue) {
    return queue->own.count + attempts_count_on(core, queue->executor);
}

static bool is_less_busy(const struct core *core, const struct executor_queue *a,
                         const struct executor_queue *b) {
    return load_of(core, a) * b->executor->hello.threads <
           load_of(core, b) * a->executor->hello.threads;
}

static struct executor_queue *least_busy_holder(const struct core *core, const struct stage *stage,
                                                const struct block_entry *entry) {
    struct executor_queue *best = NULL;
    for (uint32_t i = 0; entry && i < entry->copy_count; i++) {
        struct executor_state *holder = membership_executor(core, entry->copies[i].at.executor);
        if (!executor_is_usable(holder) || is_excluded(stage, holder)) continue;
        if (!best || is_less_busy(core, queue_of(core, holder), best))
            best = queue_of(core, holder);
    }
    return best;
}

/* Searches the ring, starting at that place, for an executor that may run the task. One that the
 * task should avoid is chosen only if there is no other. */
static struct executor_queue *from_ring(const struct core *core, const struct task_state *task,
                                        size_t turn) {
    struct executor_queue *fallback = NULL;
    for (size_t i = 0; i < core->queues->ring.count; i++) {
        struct executor_queue *queue =
            core->queues->ring.items[(turn + i) % core->queues->ring.count];
        if (is_excluded(task->stage, queue->executor)) continue;
        if (queue->executor->peer.executor != task->avoid) return queue;
        fallback = queue;
    }
    return fallback;
}

struct locality {
    struct task_state *task;
    const struct block_entry *input; /* the largest cached block that it reads, or NULL */
    bool recomputes;                 /* it computes a block that was computed before */
};

static struct locality find_locality(struct core *core, struct task_state *task) {
    struct locality locality = {.task = task};
    if (task->stage->reads_cache)
        locality.input = lineage_cached_input(core, task_block(task), &locality.recomputes);
    return locality;
}

static void assign(struct core *core, struct locality locality, enum queue_end end) {
    struct task_state *task = locality.task;
    struct stage *stage = task->stage;
    struct executor_queue *queue = least_busy_holder(core, stage, locality.input);
    bool is_restricted = task->avoid || task->isolated || stage->excluded.count;
    if (!queue && (stage->fills_cache || is_restricted)) {
        /* A first computation goes by its partition number, so that equal partitions of different
         * RDDs end up together. The blocks of a lost executor all had the same place in the ring,
         * so they go to the executors in turn instead. */
        bool first = !locality.recomputes && !is_restricted;
        queue = from_ring(core, task, first ? task_partition(task) : stage->next_turn++);
    }
    enqueue(core, task, queue, end);
}

void queues_add_stage(struct core *core, struct stage *stage) {
    /* Tasks with a choice of holders come last, to even out the load that the others made. */
    ARRAY(struct locality) flexible = {0};
    for (uint32_t i = 0; i < stage->task_count; i++) {
        if (stage->tasks[i].status != TASK_WAITING) continue;
        struct locality locality = find_locality(core, &stage->tasks[i]);
        if (locality.input && locality.input->copy_count > 1)
            array_push(&flexible, locality);
        else
            assign(core, locality, BACK);
    }
    array_each (locality, &flexible) assign(core, *locality, BACK);
    array_fini(&flexible);
}

void queues_remove_stage(struct core *core, struct stage *stage) {
    for (uint32_t i = 0; stage->remaining && i < stage->task_count; i++)
        if (stage->tasks[i].status == TASK_QUEUED) dequeue(core, &stage->tasks[i]);
}

void queues_retry(struct core *core, struct task_state *task) {
    assign(core, find_locality(core, task), FRONT);
}

static void build_ring(struct core *core) {
    const executor_list *usable = membership_usable(core);
    uint32_t most_threads = 0;
    array_each (executor, usable) most_threads = MAX(most_threads, (*executor)->hello.threads);
    core->queues->ring.count = 0;
    for (uint32_t thread = 0; thread < most_threads; thread++)
        array_each (executor, usable)
            if (thread < (*executor)->hello.threads)
                array_push(&core->queues->ring, queue_of(core, *executor));
}

void queues_executors_changed(struct core *core) {
    build_ring(core);
    array_each (queue, &core->queues->by_executor) update_idle(core, *queue);
    /* stages_advance finds each stage ready again, and assigns its tasks afresh. */
    stages_each (stage, core) {
        if (!stage->ready) continue;
        queues_remove_stage(core, stage);
        stage->ready = false;
        stages_mark_changed(core, stage);
    }
}

/* ---- Sending ---- */

static void launch(struct core *core, struct task_state *task, struct executor_queue *queue) {
    attempts_launch(core, task, queue->executor);
    /* If it still has a free thread, it moves to the end of the idle list. */
    set_idle(core, queue, false);
    update_idle(core, queue);
}

bool queues_have_idle_thread(const struct core *core) { return !TAILQ_EMPTY(&core->queues->idle); }

bool queues_send_duplicate(struct core *core, struct task_state *task) {
    struct executor_queue *queue;
    TAILQ_FOREACH (queue, &core->queues->idle, idle_link) {
        if (queue->executor == task->attempt->executor || is_excluded(task->stage, queue->executor))
            continue;
        launch(core, task, queue);
        return true;
    }
    return false;
}

static void send_task(struct core *core, struct task_state *task, struct executor_queue *queue) {
    dequeue(core, task);
    /* An attempt that was cancelled may have stored its map output after all. */
    if (stages_has_map_output(task)) {
        stages_finish_task(core, task);
        return;
    }
    launch(core, task, queue);
}

static bool has_room_for(const struct core *core, const struct executor_queue *queue,
                         const struct task_state *task) {
    const struct executor_state *executor = queue->executor;
    if (!executor_is_usable(executor)) return false;
    if (task->isolated) return attempts_is_vacant(core, executor);
    uint32_t threads = executor->hello.threads;
    return attempts_count_on(core, executor) < threads + MAX(threads, LEAST_AHEAD) &&
           !is_reserved(core, queue);
}

/* A task that is sent beyond an executor's threads waits there even if another executor falls idle.
 * So that is done only if tasks are short, or the stage is far from its end. */
static bool may_send_ahead(const struct core *core, const struct executor_state *executor,
                           const struct stage *stage) {
    if (stage->typical.count && stage_typical_time(stage) < SHORT_TASK) return true;
    if (membership_usable(core)->count == 1) return true;
    return attempts_count_on(core, executor) == executor->hello.threads &&
           core->queues->common.count > 2 * core->queues->ring.count;
}

/* Gives idle executors the last tasks of the other executors' queues. */
static void steal(struct core *core) {
    struct queues *queues = core->queues;
    const executor_list *usable = membership_usable(core);
    for (size_t passed = 0; passed < usable->count && queues->assigned;) {
        struct executor_queue *idle = TAILQ_FIRST(&queues->idle);
        if (!idle) return;
        struct executor_state *owner = usable->items[++queues->steal_cursor % usable->count];
        struct task_state *task = TAILQ_LAST(&queue_of(core, owner)->own.tasks, task_list);
        passed++;
        if (!task || task->avoid == idle->executor->peer.executor ||
            is_excluded(task->stage, idle->executor) || !has_room_for(core, idle, task))
            continue;
        send_task(core, task, idle);
        passed = 0;
    }
}

void queues_tick(struct core *core) {
    struct queues *queues = core->queues;
    if (!queues->assigned || TAILQ_EMPTY(&queues->idle)) queues->balanced_at = core->awake_time;
    queues->stealing |= core->awake_time - queues->balanced_at >= LOCALITY_WAIT;
}

void queues_advance(struct core *core) {
    if (purge_is_active(core)) return;
    struct queues *queues = core->queues;
    struct task_list *common = &queues->common.tasks;
    array_each (changed, &queues->changed) {
        struct executor_queue *queue = *changed;
        while (queue->own.count && has_room_for(core, queue, TAILQ_FIRST(&queue->own.tasks)))
            send_task(core, TAILQ_FIRST(&queue->own.tasks), queue);
    }
    while (!TAILQ_EMPTY(common) && !TAILQ_EMPTY(&queues->idle)) {
        struct executor_queue *queue = TAILQ_FIRST(&queues->idle);
        if (!has_room_for(core, queue, TAILQ_FIRST(common))) break;
        send_task(core, TAILQ_FIRST(common), queue);
        mark_changed(core, queue);
    }
    while (queues->changed.count) {
        struct executor_queue *queue = array_pop(&queues->changed);
        queue->changed = false;
        while (!TAILQ_EMPTY(common) && has_room_for(core, queue, TAILQ_FIRST(common)) &&
               may_send_ahead(core, queue->executor, TAILQ_FIRST(common)->stage))
            send_task(core, TAILQ_FIRST(common), queue);
    }
    if (queues->stealing) steal(core);
    if (queues->assigned) return;
    queues->stealing = false;
    queues->balanced_at = core->awake_time;
}
