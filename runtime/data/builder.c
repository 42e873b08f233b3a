#include "runtime/base/assert.h"
#include "runtime/data/builder_column.h"

#define MAX_COLUMN_BYTES ((size_t)UINT32_MAX - PADDING)
/* A column that grew past this for one huge record gives its memory back afterwards. */
#define KEPT_BYTES (8 * BATCH_BYTES)

static struct builder *builder_of(rdd_out *out) { return CONTAINER_OF(out, struct builder, out); }

static int mark_field(rdd_kind kind, size_t size, size_t offset, size_t count, void *mask) {
    (void)kind;
    memset((uint8_t *)mask + offset, 0xff, size * count);
    return 0;
}

/* The mask that zeroes padding spans several small structs, so that applying it vectorises. */
static size_t mask_bytes(size_t size) { return divide_up(256, size) * size; }

static uint8_t *field_mask_new(const rdd_type *type) {
    if (!type->layout || type->depth > 1) return NULL;
    uint8_t *mask = xcalloc(mask_bytes(type->size), 1);
    for (size_t at = 0; at < mask_bytes(type->size); at += type->size)
        type_each_leaf(type, mark_field, mask + at);
    if (memchr(mask, 0, type->size)) return mask;
    free(mask);
    return NULL;
}

void builder_init(struct builder *builder, struct schema schema, struct sink *sink) {
    *builder = (struct builder){.schema = schema, .sink = sink};
    builder->columns = xcalloc(schema.count, sizeof *builder->columns);
    builder->out.columns = xcalloc(schema.count, sizeof *builder->out.columns);
    size_t widest = 1;
    for (uint32_t i = 0; i < schema.count; i++) {
        builder->columns[i].field_mask = field_mask_new(&schema.types[i]);
        if (type_is_fixed(&schema.types[i])) widest = MAX(widest, schema.types[i].size);
    }
    builder->full_rows =
        sink ? (uint32_t)MIN(divide_up(BATCH_BYTES, widest), BATCH_ROWS) : UINT32_MAX - 1;
}

void builder_fini(struct builder *builder) {
    for (uint32_t i = 0; builder->columns && i < builder->schema.count; i++) {
        buffer_fini(&builder->columns[i].data);
        buffer_fini(&builder->columns[i].offsets);
        buffer_fini(&builder->columns[i].nulls);
        free(builder->columns[i].field_mask);
    }
    free(builder->columns);
    free(builder->out.columns);
    batch_view_fini(&builder->view);
    *builder = (struct builder){0};
}

static bool stop(struct builder *builder, bool too_large) {
    builder->stopped = true;
    builder->too_large |= too_large;
    builder->out.capacity = builder->out.count;
    if (builder->stop) *builder->stop = true;
    return false;
}

static size_t held_bytes(const struct builder *builder, uint32_t column) {
    const rdd_type *type = &builder->schema.types[column];
    if (type_is_fixed(type)) return (size_t)builder->out.count * type->size;
    return builder->out.count ? builder->out.columns[column].offsets[builder->out.count] : 0;
}

static void *resized(struct buffer *buffer, size_t keep, size_t capacity) {
    buffer->size = buffer->data ? keep : 0;
    buffer_reserve(buffer, capacity);
    return buffer->data;
}

bool builder_reserve_bytes(struct builder *builder, uint32_t column, size_t total) {
    if (total > MAX_COLUMN_BYTES) return stop(builder, true);
    struct buffer *data = &builder->columns[column].data;
    rdd_out_column *out = &builder->out.columns[column];
    out->data = resized(data, held_bytes(builder, column), total);
    out->room = (uint32_t)MIN(data->capacity, builder->sink ? BATCH_BYTES : MAX_COLUMN_BYTES);
    return true;
}

static void allocate_rows(struct builder *builder, size_t rows) {
    size_t count = builder->out.count;
    for (uint32_t i = 0; i < builder->schema.count; i++) {
        const rdd_type *type = &builder->schema.types[i];
        struct builder_column *column = &builder->columns[i];
        rdd_out_column *out = &builder->out.columns[i];
        if (type->optional) out->nulls = resized(&column->nulls, count, rows);
        if (type_is_fixed(type)) {
            out->data = resized(&column->data, count * type->size, rows * type->size);
            continue;
        }
        out->offsets = resized(&column->offsets, (count + 1) * sizeof(uint32_t),
                               (rows + 1) * sizeof(uint32_t));
        out->offsets[0] = 0;
        if (!out->data) builder_reserve_bytes(builder, i, 0);
    }
    builder->allocated_rows = (uint32_t)rows;
}

static bool is_full(const struct builder *builder) {
    if (builder->out.count == builder->full_rows) return true;
    for (uint32_t i = 0; builder->sink && i < builder->schema.count; i++)
        if (!type_is_fixed(&builder->schema.types[i]) && held_bytes(builder, i) > BATCH_BYTES)
            return true;
    return false;
}

bool builder_reserve_rows(struct builder *builder, uint32_t wanted) {
    if (builder->stopped) return false;
    if (is_full(builder) && !(builder->sink ? builder_flush(builder) : stop(builder, true)))
        return false;
    size_t rows = MIN((size_t)builder->out.count + wanted, builder->full_rows);
    /* Just short of a power of two, which is what fits a doubled buffer with its padding. */
    size_t doubled = 2 * (size_t)builder->allocated_rows + (builder->allocated_rows ? PADDING : 4);
    if (rows > builder->allocated_rows)
        allocate_rows(builder, MIN(MAX(rows, doubled), builder->full_rows));
    builder->out.capacity = builder->allocated_rows;
    return true;
}

bool rdd__make_room(rdd_out *out) { return builder_reserve_rows(builder_of(out), 1); }

bool rdd__grow(rdd_out *out, uint32_t column, size_t size) {
    struct builder *builder = builder_of(out);
    if (size > MAX_RECORD_BYTES) return stop(builder, true);
    size_t total = held_bytes(builder, column) + size;
    if (builder->sink && total > BATCH_BYTES) out->capacity = out->count + 1;
    return builder_reserve_bytes(builder, column, total);
}

bool builder_add_cells(struct builder *builder, const rdd_bytes *cells) {
    rdd_out *out = &builder->out;
    if (out->count == out->capacity && !rdd__make_room(out)) return false;
    for (uint32_t i = 0; i < builder->schema.count; i++) {
        const rdd_type *type = &builder->schema.types[i];
        rdd_out_column *column = &out->columns[i];
        if (type->optional) column->nulls[out->count] = !cells[i].data;
        if (!type_is_fixed(type)) {
            if (!rdd__put_cell(out, i, cells[i].data, cells[i].data ? cells[i].size : 0))
                return false;
        } else if (cells[i].data) {
            rdd__copy(column->data + (size_t)out->count * type->size, cells[i].data, type->size);
        } else {
            memset(column->data + (size_t)out->count * type->size, 0, type->size);
        }
    }
    out->count++;
    return true;
}

static void zero_padding(struct builder_column *column, size_t bytes, size_t size) {
    const uint8_t *restrict mask = column->field_mask;
    for (size_t at = column->masked_bytes, stride = mask_bytes(size); at < bytes; at += stride) {
        uint8_t *restrict data = (uint8_t *)column->data.data + at;
        for (size_t i = 0, end = MIN(stride, bytes - at); i < end; i++) data[i] &= mask[i];
    }
    column->masked_bytes = bytes;
}

const rdd_batch *builder_batch(struct builder *builder) {
    if (builder->allocated_rows == 0) allocate_rows(builder, 1);
    rdd_column *columns =
        batch_view_reset(&builder->view, builder->out.count, builder->schema.count);
    for (uint32_t i = 0; i < builder->schema.count; i++) {
        const rdd_type *type = &builder->schema.types[i];
        const rdd_out_column *out = &builder->out.columns[i];
        columns[i] = (rdd_column){.data = out->data, .nulls = out->nulls};
        if (type_is_fixed(type)) {
            columns[i].width = type->size;
        } else {
            columns[i].starts = out->offsets;
            columns[i].ends = out->offsets + 1;
        }
        if (builder->columns[i].field_mask)
            zero_padding(&builder->columns[i], held_bytes(builder, i), type->size);
    }
    builder->view.batch.origin = builder->origin;
    return &builder->view.batch;
}

bool builder_flush(struct builder *builder) {
    if (builder->stopped) return false;
    if (builder->out.count == 0) return true;
    ASSERT(builder->sink && builder->out.count <= BATCH_ROWS);
    builder->pushed += builder->out.count;
    bool wanted = builder->sink->push(builder->sink, builder_batch(builder));
    builder_clear(builder);
    return wanted || stop(builder, false);
}

size_t builder_bytes(const struct builder *builder) {
    size_t total = 0;
    for (uint32_t i = 0; i < builder->schema.count; i++) {
        const rdd_type *type = &builder->schema.types[i];
        size_t per_row = (type_is_fixed(type) ? 0 : sizeof(uint32_t)) + type->optional;
        total += held_bytes(builder, i) + per_row * builder->out.count;
    }
    return total;
}

size_t builder_overhead(struct schema schema) {
    enum { SMALLEST_BUFFER = 2 * PADDING + 16 }; /* with malloc's header */
    size_t total = 0;
    for (const rdd_type *type = schema.types; type < schema.types + schema.count; type++) {
        size_t buffers = (type_is_fixed(type) ? 1U : 2U) + type->optional;
        total += sizeof(struct builder_column) + sizeof(rdd_out_column) + sizeof(rdd_column) +
                 buffers * SMALLEST_BUFFER + (type->layout ? mask_bytes(type->size) : 0);
    }
    return total;
}

void builder_clear(struct builder *builder) {
    builder->out.count = 0;
    builder->out.capacity = builder->stopped ? 0 : builder->allocated_rows;
    for (uint32_t i = 0; i < builder->schema.count; i++) {
        struct builder_column *column = &builder->columns[i];
        column->masked_bytes = 0;
        if (!builder->sink || !column->offsets.data || column->data.capacity <= KEPT_BYTES)
            continue;
        buffer_fini(&column->data);
        builder_reserve_bytes(builder, i, 0);
    }
}
