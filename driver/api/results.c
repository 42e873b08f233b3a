#include "driver/api/results.h"
#include "driver/api/auto_cache.h"
#include "driver/api/versions.h"
#include "runtime/text/render.h"

struct result {
    rdd_batch batch;
    struct builder rows;
    rdd_type types[];
};

static struct result *result_alloc(struct schema schema) {
    struct result *result = xmalloc(sizeof *result + schema.count * sizeof(rdd_type));
    for (uint32_t i = 0; i < schema.count; i++) result->types[i] = schema.types[i];
    builder_init(&result->rows, (struct schema){result->types, schema.count}, NULL);
    return result;
}

static rdd_batch *result_seal(struct result *result) {
    result->batch = *builder_batch(&result->rows);
    result->batch.types = result->types;
    return &result->batch;
}

rdd_batch *result_new(const rdd_batch *batch, struct schema schema) {
    struct result *result = result_alloc(schema);
    builder_add_batch(&result->rows, batch);
    return result_seal(result);
}

void rdd_batch_free(rdd_batch *batch) {
    if (batch) builder_fini(&((struct result *)batch)->rows);
    free(batch);
}

rdd_batch *rdd_batch_print(rdd_batch *batch, FILE *stream) {
    struct batch_view part = {0};
    struct buffer text = {0};
    for (uint32_t done = 0; batch && done < batch->count; done += part.batch.count) {
        text.size = 0;
        render_lines(batch_view_slice(&part, batch, done, MIN(batch->count - done, BATCH_ROWS)),
                     (struct schema){batch->types, batch->column_count}, &text);
        fwrite(text.data, 1, text.size, stream);
    }
    buffer_fini(&text);
    batch_view_fini(&part);
    return batch;
}

const rdd_batch *rdd__checked(const rdd_batch *batch, uint32_t column, const rdd_type *type,
                              size_t row) {
    if (!batch)
        fprintf(stderr, "rdd: RDD_GET on the NULL result of a failed action; see rdd_error\n");
    else if (column >= batch->column_count || row >= batch->count)
        fprintf(stderr, "rdd: RDD_GET of column %u, row %zu, in %u columns and %u rows\n", column,
                row, batch->column_count, batch->count);
    else if (batch->types && !type_equal(type, &batch->types[column]))
        fprintf(stderr, "rdd: RDD_GET of %s, but column %u holds %s\n", type_name(type).text,
                column, type_name(&batch->types[column]).text);
    else
        return batch;
    abort();
}

static bool run_job(rdd *source, struct job_request request, struct buffer *results,
                    struct error *error) {
    rdd_context *context = source->context;
    struct globals *globals = engine_globals(context->engine);
    request.node = source->id;
    request.globals = globals_capture(globals);
    auto_cache_plan(source, &request);
    uint64_t action = versions_pin(source, &request);
    bool succeeded =
        context_sync(context, error) && engine_run(context->engine, &request, results, error);
    if (!succeeded) versions_after_failure(source, action, error);
    globals_release(globals, request.globals);
    return succeeded;
}

bool action_run(rdd *source, struct job_request request, struct builder *rows,
                struct error *error) {
    if (source->error) return fail(error, "%s", source->error);
    struct buffer *results = xcalloc(request.partition_count, sizeof *results);
    bool succeeded = run_job(source, request, results, error);
    if (succeeded && rows->out.count == 0)
        builder_reserve_for_packed(rows, results, request.partition_count);
    struct batch_view view = {0};
    for (uint32_t i = 0; i < request.partition_count; i++) {
        for (rdd_bytes rest = buffer_bytes(&results[i]); succeeded && batch_unpack(&rest, &view);)
            succeeded = builder_add_batch(rows, &view.batch) ||
                        fail(error, "%s: a result may hold at most 4 GiB a column", request.action);
        buffer_fini(&results[i]);
    }
    batch_view_fini(&view);
    free(results);
    return succeeded;
}

rdd_batch *action_collect_range(rdd *source, struct job_request request) {
    struct error error;
    struct result *result = result_alloc(source->schema);
    if (action_run(source, request, &result->rows, &error)) return result_seal(result);
    rdd_batch_free(&result->batch);
    context_fail(source->context, "%s", error.message);
    return NULL;
}

rdd_batch *action_collect(rdd *source, const char *action) {
    return action_collect_range(
        source, (struct job_request){action, .partition_count = source->partitions});
}

rdd_batch *collect_and_release(rdd *made, const char *action) {
    rdd_batch *rows = action_collect(made, action);
    handle_release(made);
    return rows;
}

rdd_batch *rdd_collect(rdd *source) { return action_collect(source, "collect"); }

struct rdd_iterator {
    rdd *source;
    uint32_t partition;
    rdd_batch *current;
};

rdd_iterator *rdd_iterator_new(rdd *source) {
    rdd_iterator *iterator = xmalloc(sizeof *iterator);
    *iterator = (rdd_iterator){.source = handle_retain(source)};
    return iterator;
}

const rdd_batch *rdd_iterator_next(rdd_iterator *iterator) {
    /* An RDD with an error has no partitions, but must still fail once. */
    uint32_t end = MAX(iterator->source->partitions, 1);
    do {
        rdd_batch_free(iterator->current);
        iterator->current = NULL;
        if (iterator->partition == end) return NULL;
        struct job_request request = {"iterate", .first_partition = iterator->partition++,
                                      .partition_count = 1};
        iterator->current = action_collect_range(iterator->source, request);
        if (!iterator->current) iterator->partition = end;
    } while (iterator->current && iterator->current->count == 0);
    return iterator->current;
}

void rdd_iterator_free(rdd_iterator *iterator) {
    if (!iterator) return;
    rdd_batch_free(iterator->current);
    handle_release(iterator->source);
    free(iterator);
}
