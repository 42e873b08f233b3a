/* Groups records that were sorted by key. Each group becomes either one record of arrays
 * (group_by_key), or a stream of values for the user's function (map_groups). */
#include "executor/operators/stream.h"
#include "executor/shuffle/keys.h"
#include "executor/task/cursor.h"

struct groups {
    struct puller puller; /* gives the current group's values */
    struct cursor *cursor;
    struct key_encoder encoder;
    const rdd_batch *batch;
    const rdd_column *keys; /* encoded */
    uint32_t row;           /* the first of `batch` not yet handed out */
    bool ended;             /* the current group has no more values */
    /* Copies, since a group may outlive the batch it began in. */
    struct buffer key, encoded_key;
    uint8_t key_is_null;
    struct batch_view values;
};

static bool has_records(struct groups *groups) {
    if (groups->batch && groups->row < groups->batch->count) return true;
    groups->batch = cursor_next(groups->cursor);
    groups->row = 0;
    if (groups->batch) groups->keys = key_encode(&groups->encoder, groups->batch);
    return groups->batch != NULL;
}

static uint32_t run_end(const struct groups *groups) {
    rdd_bytes key = buffer_bytes(&groups->encoded_key);
    const rdd_column *keys = groups->keys;
    uint32_t count = groups->batch->count;
    uint32_t end = groups->row;
    if (groups->encoder.width == 8)
        while (end < count && memcmp(keys->data + (size_t)8 * end, key.data, 8) == 0) end++;
    else
        while (end < count && key_compare(rdd_cell(keys, end), key) == 0) end++;
    return end;
}

static const rdd_batch *next_values(struct puller *puller) {
    struct groups *groups = (struct groups *)puller;
    if (groups->ended || !has_records(groups)) return NULL;
    uint32_t first = groups->row;
    groups->row = run_end(groups);
    groups->ended = groups->row < groups->batch->count;
    if (groups->row == first) return NULL;
    rdd_batch values = batch_columns(groups->batch, 1, groups->batch->column_count - 1);
    return batch_view_slice(&groups->values, &values, first, groups->row - first);
}

static void copy_cell(struct buffer *copy, rdd_bytes cell) {
    copy_padded(buffer_reset(copy, cell.size), cell.data, cell.size);
}

/* Skips the rest of the current group, and starts the next. False at the end of the input. */
static bool next_group(struct groups *groups) {
    while (next_values(&groups->puller)) continue;
    if (!has_records(groups)) return false;
    copy_cell(&groups->key, rdd_cell(groups->batch->columns, groups->row));
    copy_cell(&groups->encoded_key, rdd_cell(groups->keys, groups->row));
    groups->key_is_null = column_is_null(groups->batch->columns, groups->row);
    groups->ended = false;
    return true;
}

static bool stream_groups(struct groups *groups, const struct step *step, struct builder *output) {
    struct invocation invocation;
    rdd_input *input = &groups->puller.input;
    groups->puller.invocation = &invocation;
    output->stop = &invocation.handle.stopped;
    bool running = invocation_init(&invocation, step, 0);
    while (running && next_group(groups)) {
        rdd_column key = {.data = groups->key.data,
                          .width = (uint32_t)groups->key.size,
                          .nulls = &groups->key_is_null};
        rdd_batch one_key = {.count = 1, .column_count = 1, .columns = &key};
        *input = (rdd_input){.key = &one_key};
        CODE_OF(&invocation, rdd_stream_code)(&input, &output->out, &invocation.handle);
        running = !invocation.handle.stopped;
    }
    invocation_fini(&invocation);
    output->stop = NULL;
    groups->puller.invocation = NULL;
    return running;
}

static void append_values(struct buffer *array, const rdd_type *type, const rdd_column *values,
                          uint32_t count) {
    if (type->depth == 1) {
        size_t size = (size_t)count * type->size;
        copy_padded(buffer_extend(array, size), values->data, size);
        return;
    }
    for (uint32_t row = 0; row < count; row++) {
        rdd_bytes item = rdd_cell(values, row);
        write_bytes(array, item);
        memset(buffer_extend(array, -item.size & 7), 0, 8);
    }
}

static bool gather_group(struct groups *groups, const struct step *step, struct buffer *arrays,
                         rdd_bytes *cells) {
    struct schema schema = step->node->schema;
    cells[0] = groups->key_is_null ? (rdd_bytes){0} : buffer_bytes(&groups->key);
    for (uint32_t i = 1; i < schema.count; i++) arrays[i].size = 0;
    for (const rdd_batch *values; (values = next_values(&groups->puller));) {
        for (uint32_t i = 1; i < schema.count; i++) {
            append_values(&arrays[i], &schema.types[i], &values->columns[i - 1], values->count);
            cells[i] = buffer_bytes(&arrays[i]);
            if (cells[i].size > MAX_RECORD_BYTES)
                return task_fail(step->task, TASK_REFUSED,
                                 "%s has a group larger than the limit of 1 GiB for a record; "
                                 "stream it with rdd_map_groups",
                                 node_describe(step->node).text);
        }
    }
    return true;
}

static bool gather_groups(struct groups *groups, const struct step *step, struct builder *output) {
    uint32_t count = step->node->schema.count;
    struct buffer *arrays = xcalloc(count, sizeof *arrays);
    rdd_bytes *cells = xcalloc(count, sizeof *cells);
    bool wanted = true;
    while (wanted && next_group(groups))
        wanted = gather_group(groups, step, arrays, cells) && builder_add_cells(output, cells);
    for (uint32_t i = 0; i < count; i++) buffer_fini(&arrays[i]);
    free(arrays);
    free(cells);
    return wanted;
}

bool run_group(const struct step *step, struct sink *sink) {
    const struct node *parent = step_parent(step, 0);
    if (!parent) return false;
    struct groups groups = {
        .puller = {.next = next_values}, .cursor = cursor_new(step, 0), .ended = true};
    key_encoder_init(&groups.encoder, parent->schema, 1, NULL);
    struct builder output;
    builder_init(&output, step->node->schema, sink);
    bool complete = step->node->functions[0].code ? stream_groups(&groups, step, &output)
                                                  : gather_groups(&groups, step, &output);
    cursor_free(groups.cursor);
    key_encoder_fini(&groups.encoder);
    buffer_fini(&groups.key);
    buffer_fini(&groups.encoded_key);
    batch_view_fini(&groups.values);
    node_release(parent);
    return step_finish(step, &output, complete);
}
