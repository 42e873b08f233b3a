/* Operators that run a function once per partition: generate, map_partitions and zip_partitions. */
#include "executor/operators/stream.h"

#include "executor/task/cursor.h"

struct parent_puller {
    struct puller puller;
    struct cursor *cursor;
};

bool rdd__refill(rdd_input *input) {
    struct puller *puller = (struct puller *)input;
    rdd_task *handle = &puller->invocation->handle;
    input->batch = handle->stopped ? NULL : puller->next(puller);
    input->at = 0;
    input->end = input->batch ? input->batch->count : 0;
    handle->stopped |= task_stopped(puller->invocation->step->task);
    return input->batch != NULL;
}

static const rdd_batch *next_of_parent(struct puller *puller) {
    return cursor_next(((struct parent_puller *)puller)->cursor);
}

bool run_stream(const struct step *step, struct sink *sink) {
    struct invocation invocation;
    struct parent_puller parents[2] = {0};
    rdd_input *inputs[] = {&parents[0].puller.input, &parents[1].puller.input};
    uint32_t parent_count = MIN(step->node->parent_count, COUNT_OF(parents));
    struct builder output;
    builder_init(&output, step->node->schema, sink);
    output.stop = &invocation.handle.stopped;
    for (uint32_t i = 0; i < parent_count; i++)
        parents[i] = (struct parent_puller){
            .puller = {.next = next_of_parent, .invocation = &invocation},
            .cursor = cursor_new(step, i),
        };
    if (invocation_init(&invocation, step, 0)) {
        invocation.input = inputs[0];
        CODE_OF(&invocation, rdd_stream_code)(inputs, &output.out, &invocation.handle);
    }
    invocation_fini(&invocation);
    for (uint32_t i = 0; i < parent_count; i++) cursor_free(parents[i].cursor);
    return step_finish(step, &output, !invocation.handle.stopped);
}
