#include "driver/core/scheduler/long_tasks.h"

#include "driver/core/outbox.h"
#include "driver/core/scheduler/attempts.h"

#define LONG_TASK SECOND
/* An event follows the last one after at least this share of the longest task's time, so the log
 * of a job that hangs for a day stays small. */
enum { INTERVAL_DIVISOR = 20, MOST_LISTED = 32 };

static int compare_starts(const void *left, const void *right) {
    const struct running_attempt *a = left;
    const struct running_attempt *b = right;
    if (a->nanoseconds != b->nanoseconds) return a->nanoseconds > b->nanoseconds ? -1 : 1;
    return (a->task > b->task) - (a->task < b->task);
}

void long_tasks_log(struct core *core, uint64_t *logged_at) {
    const attempt_list *running = attempts_running(core);
    uint64_t longest = 0;
    array_each (attempt, running) longest = MAX(longest, core->awake_time - (*attempt)->started_at);
    if (longest < LONG_TASK ||
        core->awake_time - *logged_at < MAX(LONG_TASK, longest / INTERVAL_DIVISOR))
        return;
    *logged_at = core->awake_time;
    struct running_attempt *listed =
        arena_zeroed(outbox_arena(core), running->count * sizeof *listed);
    for (size_t i = 0; i < running->count; i++) {
        const struct attempt *attempt = running->items[i];
        listed[i] = (struct running_attempt){.task = attempt->head.id,
                                             .stage = attempt->stage,
                                             .block = attempt->head.block,
                                             .executor = attempt->executor->peer.executor,
                                             .nanoseconds = core->awake_time - attempt->started_at};
    }
    qsort(listed, running->count, sizeof *listed, compare_starts);
    outbox_log(core,
               (struct log_event){.kind = LOG_RUNNING,
                                  .count = (uint32_t)running->count,
                                  .running = {listed, (uint32_t)MIN(running->count, MOST_LISTED)}});
}
