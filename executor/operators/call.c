#include "executor/operators/call.h"

#include "executor/operators/subset.h"
#include "executor/task/tracing.h"

struct caller {
    struct sink sink;
    struct sink *consumer;
    struct invocation invocation;
    struct subset arguments;
    struct builder results; /* of the calls for one batch */
    struct builder spread;  /* the same, with a NULL for each row that had no call */
    struct batch_view joined;
};

static bool call_for_rows(struct caller *caller, const rdd_batch *arguments) {
    struct invocation *invocation = &caller->invocation;
    const rdd_code *code = invocation->function->code;
    bool uneven = false;
    for (struct calls_on calls = calls_on(invocation, arguments); next_call(&calls);) {
        CODE_OF(invocation, rdd_map_code)(calls.batch, &caller->results.out, &invocation->handle);
        uneven |= invocation->handle.uneven;
    }
    if (invocation->handle.stopped) return false;
    if (!uneven && caller->results.out.count == arguments->count) return true;
    return task_fail(invocation->step->task, TASK_REFUSED,
                     "%s must emit exactly one value for each row, since SQL calls it; give it an "
                     "optional result type to emit NULL",
                     code->name);
}

static bool call_push(struct sink *sink, const rdd_batch *batch) {
    struct caller *caller = (struct caller *)sink;
    uint32_t arity = type_list_length(caller->invocation.function->code->in), count = 0;
    uint32_t called[BATCH_ROWS], result_rows[BATCH_ROWS];
    for (uint32_t row = 0; row < batch->count; row++) {
        bool wanted = rdd__get_boolean(batch->columns, row);
        result_rows[row] = wanted ? count : RDD__SKIP;
        called[count] = row;
        count += wanted;
    }
    builder_clear(&caller->results);
    builder_clear(&caller->spread);
    rdd_batch arguments = batch_columns(batch, 1, arity);
    if (count &&
        !call_for_rows(caller, count == batch->count ? &arguments
                                                     : subset_of(&caller->arguments, &arguments,
                                                                 called, count, NULL)))
        return false;
    const rdd_batch *results = builder_batch(&caller->results);
    if (count < batch->count) {
        struct pick pick = {count ? results->columns : NULL, 1, result_rows, 0};
        if (!builder_add_picks(&caller->spread, &pick, 1, batch->count)) return false;
        results = builder_batch(&caller->spread);
    }
    rdd_batch kept = batch_columns(batch, 1 + arity, batch->column_count - 1 - arity);
    return caller->consumer->push(caller->consumer,
                                  batch_view_join(&caller->joined, results, &kept));
}

bool run_call(const struct step *step, struct sink *sink) {
    struct caller caller = {.sink = {.push = call_push}, .consumer = sink};
    builder_init(&caller.results, (struct schema){step->node->functions[0].code->out[0], 1}, NULL);
    builder_init(&caller.spread, schema_slice(step->node->schema, 0, 1), NULL);
    caller.results.stop = &caller.invocation.handle.stopped;
    bool complete =
        invocation_init(&caller.invocation, step, 0) && step_read(step, 0, &caller.sink);
    invocation_fini(&caller.invocation);
    subset_fini(&caller.arguments);
    batch_view_fini(&caller.joined);
    return step_finish(step, &caller.spread, step_finish(step, &caller.results, complete));
}
