/* Operators that pass each batch through a user's function: map and its variants, and filter. */
#include "executor/operators/call.h"
#include "executor/operators/subset.h"
#include "executor/task/tracing.h"
#include "runtime/plan/parameters.h"

struct mapper {
    struct sink sink;
    struct invocation invocation;
    const struct map_parameters *parameters;
    struct builder output;
    /* For map_values and key_by, the function's output goes here first, to be joined with the
     * input columns that are kept. */
    struct sink emitted;
    struct sink *consumer;
    const rdd_batch *input;
    uint32_t matched; /* input records whose output has been pushed */
    struct batch_view kept, joined;
};

static bool call_map(struct mapper *mapper, const rdd_batch *batch, struct builder *output) {
    struct invocation *invocation = &mapper->invocation;
    for (struct calls_on calls = calls_on(invocation, batch); next_call(&calls);)
        CODE_OF(invocation, rdd_map_code)(calls.batch, &output->out, &invocation->handle);
    return !invocation->handle.stopped;
}

static bool refuse_count(const struct step *step) {
    return task_fail(step->task, TASK_REFUSED,
                     "%s must emit exactly one record for each it gets; otherwise use flat_map",
                     node_describe(step->node).text);
}

static rdd_batch argument_of(const struct mapper *mapper, const rdd_batch *batch) {
    uint32_t skipped = mapper->parameters->shape == MAP_VALUES;
    return batch_columns(batch, skipped, batch->column_count - skipped);
}

static bool push_beside_input(struct sink *sink, const rdd_batch *emitted) {
    struct mapper *mapper = CONTAINER_OF(sink, struct mapper, emitted);
    if (emitted->count > mapper->input->count - mapper->matched)
        return refuse_count(mapper->invocation.step);
    const rdd_batch *kept =
        batch_view_slice(&mapper->kept, mapper->input, mapper->matched, emitted->count);
    mapper->matched += emitted->count;
    rdd_batch keys = batch_columns(kept, 0, 1);
    const rdd_batch *joined = mapper->parameters->shape == MAP_VALUES
                                  ? batch_view_join(&mapper->joined, &keys, emitted)
                                  : batch_view_join(&mapper->joined, emitted, kept);
    return mapper->consumer->push(mapper->consumer, joined);
}

static bool map_push(struct sink *sink, const rdd_batch *batch) {
    struct mapper *mapper = (struct mapper *)sink;
    struct builder *output = &mapper->output;
    rdd_batch argument = argument_of(mapper, batch);
    uint64_t before = output->pushed;
    mapper->input = batch;
    mapper->matched = 0;
    output->origin = batch->origin;
    bool wanted = call_map(mapper, &argument, output);
    uint64_t emitted = output->pushed + output->out.count - before;
    if (mapper->parameters->one_to_one &&
        (mapper->invocation.handle.uneven || (wanted && emitted != batch->count)))
        return refuse_count(mapper->invocation.step);
    return wanted && builder_flush(output);
}

/* flat_map_values runs the function a record at a time, to learn which key each value has. */
struct expander {
    struct mapper mapper;
    struct builder pairs;
    uint32_t row;     /* of the input, being expanded */
    uint32_t *owners; /* the input row of each value not yet pushed */
    uint32_t owned;
};

static void assign_owners(struct expander *expander, uint32_t count) {
    for (uint32_t i = expander->owned; i < count; i++) expander->owners[i] = expander->row;
    expander->owned = count;
}

static bool push_with_key(struct sink *sink, const rdd_batch *values) {
    struct expander *expander = CONTAINER_OF(sink, struct expander, mapper.emitted);
    assign_owners(expander, values->count);
    expander->owned = 0;
    struct pick picks[] = {{expander->mapper.input->columns, 1, expander->owners, 0},
                           {values->columns, values->column_count, NULL, 0}};
    return builder_add_picks(&expander->pairs, picks, COUNT_OF(picks), values->count);
}

static bool expand_push(struct sink *sink, const rdd_batch *batch) {
    struct expander *expander = (struct expander *)sink;
    struct mapper *mapper = &expander->mapper;
    rdd_batch values = argument_of(mapper, batch);
    rdd_column *columns = batch_view_reset(&mapper->kept, 1, values.column_count);
    mapper->kept.batch.origin = batch->origin;
    mapper->input = batch;
    for (uint32_t row = 0; row < batch->count; row++) {
        for (uint32_t i = 0; i < values.column_count; i++)
            columns[i] = column_from(&values.columns[i], row);
        expander->row = row;
        if (!call_map(mapper, &mapper->kept.batch, &mapper->output)) return false;
        assign_owners(expander, mapper->output.out.count);
    }
    return builder_flush(&mapper->output);
}

static struct schema emitted_schema(const struct step *step, enum map_shape shape) {
    struct schema schema = step->node->schema;
    if (shape != MAP_PREPEND) return schema_from(schema, shape == MAP_VALUES);
    return schema_slice(schema, 0, type_list_length(step->node->functions[0].code->out));
}

bool run_map(const struct step *step, struct sink *sink) {
    const struct map_parameters *parameters = PARAMETERS(step->node, struct map_parameters);
    if (parameters->shape == MAP_CALL) return run_call(step, sink);
    bool expands = parameters->shape == MAP_VALUES && !parameters->one_to_one;
    struct expander expander = {
        .mapper = {.sink = {.push = expands ? expand_push : map_push},
                   .parameters = parameters,
                   .emitted = {.push = expands ? push_with_key : push_beside_input},
                   .consumer = sink}};
    struct mapper *mapper = &expander.mapper;
    builder_init(&mapper->output, emitted_schema(step, parameters->shape),
                 parameters->shape == MAP_RECORDS ? sink : &mapper->emitted);
    mapper->output.stop = &mapper->invocation.handle.stopped;
    if (expands) {
        builder_init(&expander.pairs, step->node->schema, sink);
        expander.owners = xcalloc(BATCH_ROWS, sizeof *expander.owners);
    }
    bool complete =
        invocation_init(&mapper->invocation, step, 0) && step_read(step, 0, &mapper->sink);
    invocation_fini(&mapper->invocation);
    batch_view_fini(&mapper->kept);
    batch_view_fini(&mapper->joined);
    complete = step_finish(step, &mapper->output, complete);
    free(expander.owners);
    return expands ? step_finish(step, &expander.pairs, complete) : complete;
}

struct filter {
    struct sink sink;
    struct sink *consumer;
    struct invocation invocation;
    struct subset subset;
};

static bool rows_are_valid(const uint32_t *rows, uint32_t count, uint32_t limit) {
    bool valid = count <= limit;
    for (uint32_t i = 0; valid && i < count; i++) valid = rows[i] < limit;
    return valid;
}

static bool filter_push(struct sink *sink, const rdd_batch *batch) {
    struct filter *filter = (struct filter *)sink;
    rdd_task *task = &filter->invocation.handle;
    uint32_t kept[BATCH_ROWS];
    uint32_t count = 0;
    for (struct calls_on calls = calls_on(&filter->invocation, batch); next_call(&calls);) {
        uint32_t *rows = kept + count;
        count += CODE_OF(&filter->invocation, rdd_filter_code)(calls.batch, rows, task);
        if (calls.first_row) *rows = calls.first_row; /* the call had just that one record */
    }
    if (!task->stopped && !rows_are_valid(kept, count, batch->count))
        rdd_fail(task, "the filter kept a row that is not in its batch");
    if (task->stopped || count == 0) return !task->stopped;
    if (count < batch->count)
        batch = subset_of(&filter->subset, batch, kept, count, filter->consumer->wanted);
    return filter->consumer->push(filter->consumer, batch);
}

bool run_filter(const struct step *step, struct sink *sink) {
    struct filter filter = {.sink = {.push = filter_push}, .consumer = sink};
    bool complete =
        invocation_init(&filter.invocation, step, 0) && step_read(step, 0, &filter.sink);
    invocation_fini(&filter.invocation);
    subset_fini(&filter.subset);
    return complete;
}
