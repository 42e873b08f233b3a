#include "driver/core/scheduler/speculation.h"

#include "driver/core/blocks/purge.h"
#include "driver/core/cluster/slowness.h"
#include "driver/core/scheduler/queues.h"

/* A task straggles after this long, and after this many times its stage's typical time. */
#define LEAST_STRAGGLE SECOND
enum { STRAGGLE_FACTOR = 4 };
/* Duplicates that lose may cost one part in this many of all tasks' time. */
enum { WASTE_RATIO = 50 };
#define LEAST_TIME_LIMIT (100 * MILLISECOND)
/* A duplicate outlasts its limit by about this, since its start and its end are seen at ticks. */
#define OVERRUN (100 * MILLISECOND)

struct speculation {
    ARRAY(uint64_t) stragglers; /* the attempts that should get a duplicate, as of the last tick */
    uint64_t useful_time;
    uint64_t wasted_time; /* each duplicate's limit counts until it wins */
};

struct speculation *speculation_new(void) { return xcalloc(1, sizeof(struct speculation)); }

void speculation_free(struct speculation *speculation) {
    array_fini(&speculation->stragglers);
    free(speculation);
}

static uint64_t age_of(const struct core *core, const struct attempt *attempt) {
    return attempt->started_at ? core->awake_time - attempt->started_at : 0;
}

void speculation_attempt_succeeded(struct core *core, struct attempt *attempt,
                                   uint64_t nanoseconds) {
    struct task_state *task = attempt->task;
    core->speculation->useful_time += nanoseconds;
    if (attempt->time_limit) core->speculation->wasted_time -= attempt->time_limit + OVERRUN;
    if (!task->duplicate) return;
    struct attempt *loser = attempt == task->duplicate ? task->attempt : task->duplicate;
    if (loser == task->attempt && age_of(core, loser) >= STRAGGLE_FACTOR * nanoseconds)
        slowness_count_overtaken(core, loser);
    attempts_supersede(core, loser);
}

static bool may_be_duplicated(const struct task_state *task) {
    return !task->duplicate && !task->isolated && task->stage->ready &&
           !task->stage->forbids_duplicates;
}

static bool straggles(const struct core *core, const struct attempt *attempt) {
    const struct stage *stage = attempt->task->stage;
    return stage->typical.count && stage->succeeded >= stage->remaining &&
           age_of(core, attempt) >=
               MAX(LEAST_STRAGGLE, STRAGGLE_FACTOR * stage_typical_time(stage));
}

void speculation_tick(struct core *core) {
    struct speculation *speculation = core->speculation;
    speculation->stragglers.count = 0;
    if (!core->config.speculates) return;
    array_each (running, attempts_running(core)) {
        struct attempt *attempt = *running;
        const struct task_state *task = attempt->task;
        if (!task || attempt->executor->slow) continue;
        if (attempt == task->duplicate && attempt->time_limit && !task->attempt->executor->slow &&
            age_of(core, attempt) > attempt->time_limit)
            attempts_supersede(core, attempt);
        else if (may_be_duplicated(task) && straggles(core, attempt))
            array_push(&speculation->stragglers, attempt->head.id);
    }
    /* The tasks that wait on a slow executor for a thread are held up too. */
    executors_each (executor, core)
        for (struct attempt *attempt = executor->slow ? attempts_first_on(core, executor) : NULL;
             attempt; attempt = TAILQ_NEXT(attempt, link))
            if (attempt->task) array_push(&speculation->stragglers, attempt->head.id);
}

static void duplicate(struct core *core, const struct attempt *straggler) {
    struct speculation *speculation = core->speculation;
    struct task_state *task = straggler->task;
    bool is_a_guess = !straggler->executor->slow;
    uint64_t limit = MAX(LEAST_TIME_LIMIT, 2 * stage_typical_time(task->stage)) << task->guesses;
    uint64_t budget = (speculation->useful_time + age_of(core, straggler)) / WASTE_RATIO;
    if (is_a_guess && speculation->wasted_time + limit + OVERRUN > budget) return;
    if (!queues_send_duplicate(core, task)) return;
    if (!is_a_guess) return;
    task->guesses++;
    task->duplicate->time_limit = limit;
    speculation->wasted_time += limit + OVERRUN;
}

void speculation_advance(struct core *core) {
    struct speculation *speculation = core->speculation;
    while (speculation->stragglers.count && queues_have_idle_thread(core) &&
           !purge_is_active(core)) {
        const struct attempt *attempt = attempts_find(core, array_pop(&speculation->stragglers));
        if (attempt && attempt->task && may_be_duplicated(attempt->task)) duplicate(core, attempt);
    }
}
