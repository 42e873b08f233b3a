#include "executor/task/cursor.h"

#include "executor/task/fiber.h"
#include "runtime/launch/crash.h"

struct cursor {
    struct sink sink;
    struct step step;
    uint32_t index;
    struct fiber *fiber;
    const rdd_batch *batch;
    bool closing;
};

static bool yield_batch(struct sink *sink, const rdd_batch *batch) {
    struct cursor *cursor = (struct cursor *)sink;
    cursor->batch = batch;
    if (!cursor->closing) fiber_yield(cursor->fiber);
    return !cursor->closing;
}

static void produce(void *owner) {
    struct cursor *cursor = owner;
    step_read(&cursor->step, cursor->index, &cursor->sink);
}

struct cursor *cursor_new(const struct step *step, uint32_t index) {
    struct cursor *cursor = xmalloc(sizeof *cursor);
    *cursor = (struct cursor){.sink = {.push = yield_batch}, .step = *step, .index = index};
    cursor->step.depth = 0;
    return cursor;
}

/* The fiber is made on first use. A long chain of zips opens a cursor for each before any is read.
 */
static bool start(struct cursor *cursor) {
    const struct step *step = &cursor->step;
    cursor->fiber = fiber_new(produce, cursor);
    if (!cursor->fiber)
        task_fail(
            step->task, TASK_REFUSED,
            "%s: an executor's tasks may run at most %d map_partitions, zips and groupings at "
            "once; cut the chain with rdd_checkpoint",
            node_describe(step->node).text, MAX_FIBERS);
    return cursor->fiber != NULL;
}

const rdd_batch *cursor_next(struct cursor *cursor) {
    uint32_t running = crash_context.node;
    bool more = (cursor->fiber || start(cursor)) && fiber_resume(cursor->fiber);
    crash_context.node = running;
    return more ? cursor->batch : NULL;
}

void cursor_free(struct cursor *cursor) {
    cursor->closing = true;
    if (cursor->batch) cursor_next(cursor);
    if (cursor->fiber) fiber_free(cursor->fiber);
    free(cursor);
}
