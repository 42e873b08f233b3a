#include "executor/aggregate/totals.h"

#include "executor/task/tracing.h"
#include "runtime/base/assert.h"
#include "runtime/base/pages.h"
#include "runtime/data/value.h"

/* About as many as stay in the processor's cache. */
enum { CACHED_TOTALS = 4096 };
#define LONG_LIST_BYTES (256 * KIB)

/* A variable-length total. Users' functions see the same memory as an rdd_bytes. */
struct held {
    char *data;
    size_t size;
};

static size_t slot_size(const rdd_type *type) {
    return type_is_fixed(type) ? type->size : sizeof(struct held);
}

static struct held *held_of(const struct total_column *column) {
    return (struct held *)(void *)column->states.data;
}

static size_t *capacities_of(const struct total_column *column) {
    return (size_t *)(void *)column->capacities.data;
}

/* Gives the fixed-width columns to the first of them to hold. */
static void interleave(struct totals *totals) {
    enum { ALIGNMENT = 8, CACHE_LINE = 64 };
    struct total_column *holder = NULL;
    size_t stride = 0;
    for (uint32_t i = 0; i < totals->schema.count; i++) {
        if (!type_is_fixed(&totals->schema.types[i])) continue;
        if (!holder) holder = &totals->columns[i];
        totals->columns[i].holder = holder;
        totals->columns[i].offset = stride;
        stride += round_up(totals->schema.types[i].size, ALIGNMENT);
    }
    /* A little padding keeps each key's totals within one cache line. */
    for (size_t whole = CACHE_LINE / 2; whole <= CACHE_LINE; whole *= 2)
        if (stride < whole && stride >= whole / 4 * 3) stride = whole;
    for (uint32_t i = 0; i < totals->schema.count; i++)
        if (totals->columns[i].holder == holder) totals->columns[i].stride = stride;
}

void totals_init(struct totals *totals, struct schema schema, bool by_row) {
    *totals = (struct totals){.schema = schema,
                              .columns = xcalloc(schema.count, sizeof(struct total_column)),
                              .states = xcalloc(schema.count, sizeof(rdd_states *))};
    for (uint32_t i = 0; i < schema.count; i++) {
        struct total_column *column = &totals->columns[i];
        *column = (struct total_column){.stride = slot_size(&schema.types[i]), .holder = column};
        totals->states[i] = &column->states;
    }
    if (by_row) interleave(totals);
    totals_clear(totals);
}

/* Makes room for `count` more totals. A holder comes before the other columns that it holds. */
static void extend(struct total_column *column, size_t count) {
    if (column->holder == column) buffer_extend(&column->values, count * column->stride);
    column->states.data = column->holder->values.data + column->stride + column->offset;
}

void totals_clear(struct totals *totals) {
    for (uint32_t i = 0; i < totals->schema.count; i++) {
        struct total_column *column = &totals->columns[i];
        for (size_t id = 0; id < column->capacities.size / sizeof(size_t); id++)
            pages_free(held_of(column)[id].data, capacities_of(column)[id]);
        column->values.size = 0;
        extend(column, 1);
        memset(total_at(total_array_of(&column->states), RDD__SKIP), 0,
               slot_size(&totals->schema.types[i]));
        column->capacities.size = 0;
        column->variable_bytes = 0;
        column->has_long_list = false;
    }
    totals->count = 0;
}

void totals_fini(struct totals *totals) {
    totals_clear(totals);
    for (uint32_t i = 0; i < totals->schema.count; i++) {
        buffer_fini(&totals->columns[i].values);
        buffer_fini(&totals->columns[i].capacities);
    }
    free(totals->columns);
    free(totals->states);
}

size_t totals_bytes(const struct totals *totals) {
    size_t bytes = 0;
    for (uint32_t i = 0; i < totals->schema.count; i++) {
        const struct total_column *column = &totals->columns[i];
        bytes +=
            growing_bytes(column->values.size + column->capacities.size) + column->variable_bytes;
    }
    return bytes;
}

void rdd__set_state(rdd_states *states, uint32_t id, rdd_bytes value) {
    struct total_column *column = (struct total_column *)states;
    struct held *held = &held_of(column)[id];
    size_t *capacity = &capacities_of(column)[id];
    char *old = held->data;
    size_t old_capacity = *capacity;
    if (value.size + PADDING > old_capacity) {
        *capacity = pages_size(MAX(value.size + PADDING, old_capacity + old_capacity / 2));
        held->data = pages_new(*capacity);
        column->variable_bytes += *capacity - old_capacity;
    }
    /* The value may be part of the old one. */
    if (value.size && value.data != held->data) memmove(held->data, value.data, value.size);
    held->size = value.size;
    if (held->data != old) pages_free(old, old_capacity);
}

static void grow_list(struct total_column *column, uint32_t id) {
    struct held *list = &held_of(column)[id];
    size_t *capacity = &capacities_of(column)[id];
    /* Short lists grow faster, since for them an allocation costs more than its memory. */
    size_t larger = pages_size(*capacity * (*capacity < KIB ? 4 : 2));
    char *moved = memcpy(pages_new(larger), list->data, list->size);
    pages_free(list->data, *capacity);
    list->data = moved;
    column->variable_bytes += larger - *capacity;
    column->has_long_list |= larger > LONG_LIST_BYTES;
    *capacity = larger;
}

void add_to_lists(rdd_states *states, const uint32_t *ids, const rdd_batch *values) {
    struct total_column *column = (struct total_column *)states;
    struct held *lists = held_of(column);
    const size_t *capacities = capacities_of(column), size = sizeof(uint64_t);
    const char *from = values->columns->data;
    for (size_t row = 0, count = values->count; row < count; row++) {
        uint32_t id = ids ? ids[row] : 0;
        if (id == RDD__SKIP) continue;
        if (lists[id].size + size + PADDING > capacities[id]) grow_list(column, id);
        char *end = lists[id].data + lists[id].size;
        lists[id].size += size;
        memcpy(end, from + row * size, size);
        __builtin_prefetch(end + PADDING, 1);
    }
}

bool totals_have_long_list(const struct totals *totals) {
    for (uint32_t i = 0; i < totals->schema.count; i++)
        if (totals->columns[i].has_long_list) return true;
    return false;
}

/* Inlined with constant sizes. Without `rows`, it takes the first values in order. */
ALWAYS_INLINE void copy_sized(struct total_array to, const char *from, size_t from_stride,
                              const uint32_t *rows, size_t count, size_t size) {
    for (size_t i = 0; i < count; i++)
        memcpy(to.first + i * to.stride, from + (rows ? rows[i] : i) * from_stride, size);
}

static void copy_strided(struct total_array to, const char *from, size_t from_stride,
                         const uint32_t *rows, size_t count, size_t size) {
    if (!rows && to.stride == size && from_stride == size)
        memcpy(to.first, from, count * size);
    else if (size == 8)
        copy_sized(to, from, from_stride, rows, count, 8);
    else if (size == 16)
        copy_sized(to, from, from_stride, rows, count, 16);
    else
        copy_sized(to, from, from_stride, rows, count, size);
}

void totals_append(struct totals *totals, const rdd_column *from, const uint32_t *rows,
                   uint32_t count) {
    ASSERT((size_t)totals->count + count <= INT32_MAX); /* for total_at */
    for (uint32_t i = 0; i < totals->schema.count; i++) {
        struct total_column *column = &totals->columns[i];
        const rdd_type *type = &totals->schema.types[i];
        extend(column, count);
        struct total_array added = {total_at(total_array_of(&column->states), totals->count),
                                    column->stride};
        if (type_is_fixed(type)) {
            copy_strided(added, from[i].data, type->size, rows, count, type->size);
        } else {
            memset(added.first, 0, count * added.stride);
            memset(buffer_extend(&column->capacities, count * sizeof(size_t)), 0,
                   count * sizeof(size_t));
            for (uint32_t at = 0; at < count; at++)
                rdd__set_state(&column->states, totals->count + at,
                               rdd_cell(&from[i], rows ? rows[at] : at));
        }
    }
    totals->count += count;
}

/* A variable-length total is two dependent loads away. Without this, each fold would wait for both.
 */
static void prefetch_totals(const struct totals *totals, const uint32_t *ids, uint32_t count) {
    for (uint32_t i = 0; i < totals->schema.count; i++) {
        if (type_is_fixed(&totals->schema.types[i])) continue;
        const struct held *held = held_of(&totals->columns[i]);
        for (uint32_t row = 0; row < count; row++)
            if (ids[row] != RDD__SKIP) __builtin_prefetch(held[ids[row]].data);
    }
}

bool totals_fold(struct totals *totals, struct invocation *function, const uint32_t *ids,
                 const rdd_batch *values) {
    const rdd_code *code = function->function->code;
    if (ids && totals->count > CACHED_TOTALS) prefetch_totals(totals, ids, values->count);
    function->batch = values;
    function->handle.record = UINT32_MAX;
    for (struct calls_on calls = calls_on(function, values);
         code && code->run && next_call(&calls);) {
        const uint32_t *call_ids = ids ? ids + calls.first_row : NULL;
        CODE_OF(function, rdd_fold_code)(totals->states, call_ids, calls.batch, &function->handle);
    }
    for (uint32_t i = 0; code && !code->run && i < totals->schema.count; i++) {
        rdd_batch column = batch_columns(values, i, 1);
        fold_builtin(function, &totals->schema.types[i], totals->states[i], ids, &column);
    }
    return !function->handle.stopped;
}

static bool emit_by_column(struct totals *totals, const rdd_batch *keys, struct builder *output) {
    rdd_column *columns = xcalloc(totals->schema.count, sizeof *columns);
    struct buffer *copies = xcalloc(totals->schema.count, sizeof *copies);
    bool wanted = true;
    for (uint32_t first = 0; wanted && first < totals->count; first += BATCH_ROWS) {
        const uint32_t count = MIN(totals->count - first, BATCH_ROWS);
        for (uint32_t i = 0; i < totals->schema.count; i++) {
            const struct total_array held = total_array_of(totals->states[i]);
            const uint32_t size = totals->schema.types[i].size;
            columns[i] = (rdd_column){.data = total_at(held, first), .width = size};
            if (held.stride == size) continue;
            struct total_array copy = {buffer_reset(&copies[i], (size_t)count * size), size};
            copy_strided(copy, columns[i].data, held.stride, NULL, count, size);
            columns[i].data = copy.first;
        }
        struct pick picks[] = {{keys->columns, keys->column_count, NULL, first},
                               {columns, totals->schema.count, NULL, 0}};
        wanted = builder_add_picks(output, picks, COUNT_OF(picks), count);
    }
    for (uint32_t i = 0; i < totals->schema.count; i++) buffer_fini(&copies[i]);
    free(copies);
    free(columns);
    return wanted;
}

static bool emit_by_record(struct totals *totals, const rdd_batch *keys, struct builder *output) {
    rdd_bytes *cells = xcalloc(output->schema.count, sizeof *cells);
    bool wanted = true;
    for (uint32_t id = 0; wanted && id < totals->count; id++) {
        rdd_bytes *cell = cells;
        for (uint32_t i = 0; i < keys->column_count; i++)
            *cell++ = column_cell_or_null(&keys->columns[i], id);
        for (uint32_t i = 0; i < totals->schema.count; i++) {
            const rdd_type *type = &totals->schema.types[i];
            const struct total_column *column = &totals->columns[i];
            *cell++ = type_is_fixed(type)
                          ? (rdd_bytes){total_at(total_array_of(&column->states), id), type->size}
                          : (rdd_bytes){held_of(column)[id].data, held_of(column)[id].size};
        }
        wanted = builder_add_cells(output, cells);
    }
    free(cells);
    return wanted;
}

bool totals_emit(struct totals *totals, const rdd_batch *keys, struct builder *output) {
    for (uint32_t i = 0; i < totals->schema.count; i++)
        if (!type_is_fixed(&totals->schema.types[i])) return emit_by_record(totals, keys, output);
    return emit_by_column(totals, keys, output);
}
