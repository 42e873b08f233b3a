/* The window operator. It first copies its sorted input to a spill file, and numbers each row's
 * window partition and group of peers on the way. Then one cursor walks the rows to emit them, and
 * each function that has a frame follows it with cursors of its own, at the frame's start and end.
 * Those read a bucket that has just the function's arguments.
 * Cursors only move forward and hold one batch each, so a partition or a frame may be any size. */
#include "executor/window/window.h"

#include "executor/blocks/blocks.h"
#include "executor/shuffle/keys.h"
#include "executor/window/sliding.h"
#include "runtime/plan/parameters.h"

enum { ROWS_BUCKET, FIRST_FUNCTION_BUCKET };

static bool has_frame(const struct window_function *function) {
    return function->kind == WINDOW_TOTAL || function->kind == WINDOW_NTH;
}

static uint32_t argument_column(const struct window_parameters *parameters,
                                const struct window_function *function, uint32_t index) {
    return parameters->key_count + function->first_argument + index;
}

/* ---- Storing the input ---- */

/* Numbers the runs of rows with equal keys. */
struct run_counter {
    struct key_encoder encoder;
    struct buffer previous;
    int64_t count;
    int64_t numbers[BATCH_ROWS + PADDING / sizeof(int64_t)];
};

/* The key and limit of an EDGE_VALUE are stored encoded, so that comparing bytes orders them. */
struct encoded_column {
    uint32_t column;
    struct key_encoder encoder;
};

struct storing {
    struct sink sink;
    const struct window_parameters *parameters;
    struct spill_file *file;
    struct run_counter partitions, peers;
    ARRAY(struct encoded_column) encoded;
    uint8_t flags;
    struct batch_view stored;    /* the input's columns, then those two numbers */
    struct batch_view arguments; /* one function's arguments, then the same */
};

static rdd_column number_runs(struct run_counter *counter, const rdd_batch *batch) {
    const rdd_column *keys =
        counter->encoder.key.count ? key_encode(&counter->encoder, batch) : NULL;
    rdd_bytes previous = buffer_bytes(&counter->previous);
    for (uint32_t row = 0; keys && row < batch->count; row++) {
        rdd_bytes key = rdd_cell(keys, row);
        counter->count += key.size != previous.size || (key.size && key_compare(key, previous));
        counter->numbers[row] = counter->count;
        previous = key;
    }
    counter->previous.size = 0;
    if (keys) buffer_append(&counter->previous, previous.data, previous.size);
    return (rdd_column){.data = (const char *)counter->numbers, .width = sizeof(int64_t)};
}

static bool store_batch(struct sink *sink, const rdd_batch *batch) {
    struct storing *storing = CONTAINER_OF(sink, struct storing, sink);
    uint32_t width = batch->column_count;
    rdd_column *columns = batch_view_reset(&storing->stored, batch->count, width + 2);
    memcpy(columns, batch->columns, width * sizeof *columns);
    array_each (each, &storing->encoded) {
        rdd_batch one = batch_columns(batch, each->column, 1);
        columns[each->column] = *key_encode(&each->encoder, &one);
    }
    columns[width] = number_runs(&storing->partitions, batch);
    columns[width + 1] = number_runs(&storing->peers, batch);
    rdd_batch numbers = batch_columns(&storing->stored.batch, width, 2);
    for (uint32_t i = 0; i < storing->parameters->function_count; i++) {
        const struct window_function *function = &storing->parameters->functions[i];
        rdd_batch own =
            batch_columns(&storing->stored.batch, argument_column(storing->parameters, function, 0),
                          function->argument_count);
        if (has_frame(function) &&
            !spill_file_add(storing->file, FIRST_FUNCTION_BUCKET + i,
                            batch_view_join(&storing->arguments, &own, &numbers)))
            return false;
    }
    return spill_file_add(storing->file, ROWS_BUCKET, &storing->stored.batch);
}

static bool store_input(const struct step *step, struct schema input, struct spill_file *file) {
    const struct window_parameters *parameters = PARAMETERS(step->node, struct window_parameters);
    struct storing *storing = xcalloc(1, sizeof *storing);
    storing->sink.push = store_batch;
    storing->parameters = parameters;
    storing->file = file;
    storing->flags = (uint8_t)parameters->last_key_flags;
    key_encoder_init(&storing->partitions.encoder, input, parameters->partition_keys, NULL);
    key_encoder_init(&storing->peers.encoder, input, parameters->key_count, NULL);
    for (uint32_t i = 0; i < 4 * parameters->function_count; i++) {
        const struct window_function *function = &parameters->functions[i / 4];
        const struct frame_edge *edge = i / 2 % 2 ? &function->end : &function->start;
        if (edge->kind != EDGE_VALUE) continue;
        struct encoded_column added = {
            .column = argument_column(parameters, function, edge->argument + i % 2)};
        array_push(&storing->encoded, added);
    }
    array_each (each, &storing->encoded)
        key_encoder_init(&each->encoder, schema_slice(input, each->column, 1), 1, &storing->flags);

    bool complete = step_read(step, 0, &storing->sink);

    array_each (each, &storing->encoded) key_encoder_fini(&each->encoder);
    struct run_counter *counters[] = {&storing->partitions, &storing->peers};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        key_encoder_fini(&counters[i]->encoder);
        buffer_fini(&counters[i]->previous);
    }
    array_fini(&storing->encoded);
    batch_view_fini(&storing->stored);
    batch_view_fini(&storing->arguments);
    free(storing);
    return complete;
}

/* ---- Cursors ---- */

struct row_cursor {
    struct spill_file_reader *reader;
    const rdd_batch *batch; /* NULL past the last row, or if the task stopped */
    uint32_t row;
    int64_t number;  /* of the row, in the whole input */
    int64_t counted; /* how many of the rows before it count for its function */
};

static void row_cursor_open(struct row_cursor *cursor, struct spill_file *file, uint32_t bucket) {
    cursor->reader = spill_file_reader_new(file, bucket);
    cursor->batch = spill_file_reader_next(cursor->reader);
}

static inline void advance(struct row_cursor *cursor, bool counts) {
    cursor->counted += counts;
    cursor->number++;
    if (++cursor->row < cursor->batch->count) return;
    cursor->row = 0;
    cursor->batch = spill_file_reader_next(cursor->reader);
}

static inline int64_t partition_at(const struct row_cursor *cursor) {
    return rdd__get_i64(&cursor->batch->columns[cursor->batch->column_count - 2], cursor->row);
}

static inline int64_t peers_at(const struct row_cursor *cursor) {
    return rdd__get_i64(&cursor->batch->columns[cursor->batch->column_count - 1], cursor->row);
}

/* ---- Functions ---- */

struct function_state {
    const struct window_function *function;
    uint32_t first_column;        /* of its arguments in the input */
    struct row_cursor start, end; /* the frame's first row, and the first row after it */
    struct row_cursor picked;     /* for WINDOW_NTH */
    struct sliding_total total;
    bool slides;
    _Alignas(16) char result[sizeof(moments)];
};

struct walk {
    struct task *task;
    struct row_cursor current;
    int64_t partition, peers;                          /* of the current row */
    int64_t partition_start, peers_start, first_peers; /* for ranks */
};

static inline bool counts(const struct function_state *state, const struct row_cursor *cursor) {
    return !state->function->skips_nulls || !column_is_null(cursor->batch->columns, cursor->row);
}

/* Whether the cursor's row comes before the current row's frame or, with `is_end`, before its end.
 */
static inline bool precedes(const struct function_state *state, const struct walk *walk,
                            const struct row_cursor *cursor, bool is_end) {
    if (!cursor->batch) return false;
    if (partition_at(cursor) != walk->partition) return partition_at(cursor) < walk->partition;
    const struct frame_edge *edge = is_end ? &state->function->end : &state->function->start;
    uint32_t key = edge->argument;
    switch (edge->kind) {
    case EDGE_UNBOUNDED: return is_end;
    case EDGE_ROWS: return cursor->number - walk->current.number - is_end < edge->offset;
    case EDGE_PEERS: return peers_at(cursor) - is_end < walk->peers;
    default:
        return compare_text(rdd_cell(&cursor->batch->columns[key], cursor->row),
                            rdd_cell(&walk->current.batch->columns[state->first_column + key + 1],
                                     walk->current.row)) < is_end;
    }
}

/* A frame that would end before it starts is empty, so its end is moved up to its start. */
static void move_frame(struct function_state *state, const struct walk *walk) {
    struct row_cursor *start = &state->start, *end = &state->end;
    while (precedes(state, walk, start, false)) advance(start, counts(state, start));
    while (end->batch && (end->number < start->number || precedes(state, walk, end, true))) {
        if (state->slides)
            sliding_add(&state->total, end->batch->columns, end->row,
                        end->row + 1 == end->batch->count);
        advance(end, counts(state, end));
    }
}

static rdd_bytes nth_cell(struct function_state *state) {
    int64_t place = state->function->place, size = state->end.counted - state->start.counted;
    if (place > size || place < -size) return (rdd_bytes){0};
    int64_t wanted = place > 0 ? state->start.counted + place - 1 : state->end.counted + place;
    struct row_cursor *picked = &state->picked;
    while (picked->batch && (picked->counted < wanted || !counts(state, picked)))
        advance(picked, counts(state, picked));
    if (!picked->batch) return (rdd_bytes){0};
    return column_cell_or_null(picked->batch->columns, picked->row);
}

static rdd_bytes result_cell(struct function_state *state, const void *value, size_t size) {
    return (rdd_bytes){memcpy(state->result, value, size), size};
}

static rdd_bytes integer_cell(struct function_state *state, int64_t value) {
    return result_cell(state, &value, sizeof value);
}

static rdd_bytes total_cell(struct function_state *state, struct task *task) {
    const struct row_cursor *start = &state->start;
    if (!state->slides) return integer_cell(state, state->end.counted - start->counted);
    if (!start->batch) return (rdd_bytes){0};
    struct frame_start from = {(uint64_t)start->number, start->batch->columns, start->row,
                               start->batch->count};
    struct partial total;
    sliding_from(&state->total, &from, &total);
    if (!total.present) return (rdd_bytes){0};
    if (state->total.kind == TOTAL_MOMENTS)
        return result_cell(state, &total.moments, sizeof(moments));
    if (state->total.kind != TOTAL_SUM) return total.best;
    if (state->total.type == RDD_DOUBLE) return result_cell(state, &total.real, sizeof(double));
    struct error error;
    rdd_sql_type type = total_type(TOTAL_SUM, state->total.type);
    if (!sum_store(total.sum, type, state->result, 0, &error))
        task_fail(task, TASK_REFUSED, "%s", error.message);
    return (rdd_bytes){state->result, column_type(type)->size};
}

static rdd_bytes function_cell(struct function_state *state, const struct walk *walk) {
    switch (state->function->kind) {
    case WINDOW_ROW_NUMBER:
        return integer_cell(state, walk->current.number - walk->partition_start + 1);
    case WINDOW_RANK: return integer_cell(state, walk->peers_start - walk->partition_start + 1);
    case WINDOW_DENSE_RANK: return integer_cell(state, walk->peers - walk->first_peers + 1);
    default:
        move_frame(state, walk);
        return state->function->kind == WINDOW_NTH ? nth_cell(state)
                                                   : total_cell(state, walk->task);
    }
}

static void function_init(struct function_state *state, struct schema input,
                          struct spill_file *file, uint32_t bucket) {
    const struct window_function *function = state->function;
    if (!has_frame(function)) return;
    row_cursor_open(&state->start, file, bucket);
    row_cursor_open(&state->end, file, bucket);
    if (function->kind == WINDOW_NTH) row_cursor_open(&state->picked, file, bucket);
    state->slides = function->kind == WINDOW_TOTAL && function->total != TOTAL_COUNT;
    if (state->slides)
        state->total = (struct sliding_total){
            .kind = function->total, .type = sql_type_of(&input.types[state->first_column])};
}

static void function_fini(struct function_state *state) {
    spill_file_reader_free(state->start.reader);
    spill_file_reader_free(state->end.reader);
    spill_file_reader_free(state->picked.reader);
    sliding_fini(&state->total);
}

/* ---- The operator ---- */

static void enter_row(struct walk *walk) {
    const struct row_cursor *current = &walk->current;
    if (peers_at(current) != walk->peers) walk->peers_start = current->number;
    walk->peers = peers_at(current);
    if (partition_at(current) == walk->partition) return;
    walk->partition = partition_at(current);
    walk->partition_start = current->number;
    walk->first_peers = walk->peers;
}

/* Takes the results of the current batch's rows, and puts the rows' own columns before them. */
struct emitter {
    struct sink sink;
    const struct window_parameters *parameters;
    const struct row_cursor *current;
    uint32_t emitted; /* of that batch's rows */
    struct builder *output;
};

static bool emit_beside_rows(struct sink *sink, const rdd_batch *results) {
    struct emitter *emitter = CONTAINER_OF(sink, struct emitter, sink);
    const rdd_column *own = emitter->current->batch->columns;
    const uint32_t keys = emitter->parameters->key_count, first = emitter->emitted;
    struct pick picks[] = {{own, keys, NULL, first},
                           {own + keys + emitter->parameters->argument_count,
                            emitter->output->schema.count - keys - results->column_count, NULL,
                            first},
                           {results->columns, results->column_count, NULL, 0}};
    emitter->emitted = (first + results->count) % emitter->current->batch->count;
    return builder_add_picks(emitter->output, picks, COUNT_OF(picks), results->count);
}

static bool emit_rows(const struct step *step, struct schema input, struct spill_file *file,
                      struct builder *output) {
    const struct window_parameters *parameters = PARAMETERS(step->node, struct window_parameters);
    const uint32_t count = parameters->function_count;
    struct function_state *states = xcalloc(count, sizeof *states);
    rdd_bytes *cells = xcalloc(count, sizeof *cells);
    for (uint32_t i = 0; i < count; i++) {
        states[i].function = &parameters->functions[i];
        states[i].first_column = argument_column(parameters, states[i].function, 0);
        function_init(&states[i], input, file, FIRST_FUNCTION_BUCKET + i);
    }
    struct walk walk = {step->task, .partition = -1, .peers = -1};
    struct emitter emitter = {{.push = emit_beside_rows}, parameters, &walk.current, 0, output};
    struct builder results;
    builder_init(&results, schema_from(output->schema, output->schema.count - count),
                 &emitter.sink);
    bool wanted = true;
    for (row_cursor_open(&walk.current, file, ROWS_BUCKET); wanted && walk.current.batch;
         advance(&walk.current, true)) {
        enter_row(&walk);
        for (uint32_t i = 0; i < count; i++) cells[i] = function_cell(&states[i], &walk);
        /* After a failure the cursors end early, and the values are not to be trusted. */
        wanted = !task_stopped(step->task) && builder_add_cells(&results, cells) &&
                 (walk.current.row + 1 < walk.current.batch->count || builder_flush(&results));
    }
    builder_fini(&results);
    spill_file_reader_free(walk.current.reader);
    for (uint32_t i = 0; i < count; i++) function_fini(&states[i]);
    free(states);
    free(cells);
    return wanted && !task_stopped(step->task);
}

bool run_window(const struct step *step, struct sink *sink) {
    const struct node *parent = step_parent(step, 0);
    if (!parent) return false;
    struct spill_file *file = spill_file_new(step->task);
    struct builder output;
    builder_init(&output, step->node->schema, sink);
    bool complete =
        store_input(step, parent->schema, file) && emit_rows(step, parent->schema, file, &output);
    spill_file_free(file);
    node_release(parent);
    return step_finish(step, &output, complete);
}
