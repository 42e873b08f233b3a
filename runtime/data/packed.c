/* The packed form of a batch, as batch.h describes it. */
#include "runtime/base/wire.h"
#include "runtime/data/batch.h"
#include "runtime/data/schema.h"

static size_t aligned(size_t size) { return round_up(size, 16); }

static size_t offsets_size(uint32_t count) { return ((size_t)count + 1) * sizeof(uint32_t); }

static struct packed_column describe(const rdd_column *column, uint32_t count) {
    struct packed_column packed = {.width = column->starts ? 0 : column->width};
    if (column->nulls && memchr(column->nulls, 1, count)) {
        packed.flags |= PACKED_NULLS;
        packed.size += aligned(count);
    }
    if (column->starts && count) {
        uint32_t first = column->ends[0] - column->starts[0];
        uint32_t differences = 0;
        for (uint32_t row = 0; row < count; row++)
            differences |= (column->ends[row] - column->starts[row]) ^ first;
        if (differences) {
            packed.flags |= PACKED_OFFSETS;
            packed.size += aligned(offsets_size(count));
        } else {
            packed.width = first;
        }
    }
    packed.size += aligned(column_bytes(column, count));
    return packed;
}

static size_t head_size(uint32_t column_count) {
    return sizeof(struct packed_batch) + column_count * sizeof(struct packed_column);
}

size_t batch_packed_size(const rdd_batch *batch) {
    size_t size = head_size(batch->column_count);
    for (uint32_t i = 0; i < batch->column_count; i++)
        size += describe(&batch->columns[i], batch->count).size;
    return size;
}

/* Pads a part of `size` bytes with zeros, and returns where the next one starts. */
static char *pad(char *part, size_t size) {
    memset(part + size, 0, aligned(size) - size);
    return part + aligned(size);
}

static char *pack_offsets(const rdd_column *column, uint32_t count, char *to) {
    uint32_t *restrict offsets = (uint32_t *)(void *)to;
    offsets[0] = 0;
    if (column_is_dense(column)) {
        uint32_t base = column->starts[0];
        for (size_t row = 0; row < count; row++) offsets[row + 1] = column->ends[row] - base;
    } else {
        for (size_t row = 0; row < count; row++)
            offsets[row + 1] = offsets[row] + column->ends[row] - column->starts[row];
    }
    return pad(to, offsets_size(count));
}

static char *pack_values(const rdd_column *column, uint32_t count, char *to) {
    size_t size = column_bytes(column, count);
    if (size == 0) return to;
    if (column_is_dense(column)) {
        memcpy(to, rdd_cell(column, 0).data, size);
        return pad(to, size);
    }
    for (size_t row = 0, at = 0; row < count; row++) {
        rdd_bytes cell = rdd_cell(column, row);
        if (at + PADDING <= size)
            copy_padded(to + at, cell.data, cell.size);
        else
            memcpy(to + at, cell.data, cell.size);
        at += cell.size;
    }
    return pad(to, size);
}

void batch_pack(const rdd_batch *batch, char *to) {
    struct packed_batch *head = (struct packed_batch *)(void *)to;
    struct packed_column *packed = (struct packed_column *)(void *)(head + 1);
    char *body = to + head_size(batch->column_count);
    for (uint32_t i = 0; i < batch->column_count; i++) {
        const rdd_column *column = &batch->columns[i];
        packed[i] = describe(column, batch->count);
        if (packed[i].flags & PACKED_NULLS)
            body = pad(memcpy(body, column->nulls, batch->count), batch->count);
        if (packed[i].flags & PACKED_OFFSETS) body = pack_offsets(column, batch->count, body);
        body = pack_values(column, batch->count, body);
    }
    *head = (struct packed_batch){batch->count, batch->column_count, (uint64_t)(body - to)};
}

void batch_pack_onto(const rdd_batch *batch, struct buffer *to) {
    batch_pack(batch, buffer_extend(to, batch_packed_size(batch)));
}

static bool unpack_column(const struct packed_column *packed, const char *body, uint32_t count,
                          rdd_column *column) {
    *column = (rdd_column){.width = packed->width};
    size_t at = 0;
    if (packed->flags & PACKED_NULLS) {
        column->nulls = (const uint8_t *)body;
        at += aligned(count);
    }
    size_t values = (size_t)count * packed->width;
    if (packed->flags & PACKED_OFFSETS) {
        if (at + offsets_size(count) > packed->size) return false;
        column->starts = (const uint32_t *)(const void *)(body + at);
        column->ends = column->starts + 1;
        at += aligned(offsets_size(count));
        values = column->starts[count];
    }
    if (values > packed->size || at + aligned(values) != packed->size) return false;
    column->data = body + at;
    return true;
}

bool batch_unpack(rdd_bytes *bytes, struct batch_view *view) {
    if (bytes->size < sizeof(struct packed_batch)) return false;
    const struct packed_batch *head = (const struct packed_batch *)(const void *)bytes->data;
    const struct packed_column *packed = (const struct packed_column *)(const void *)(head + 1);
    size_t at = head_size(head->column_count);
    if (head->size > bytes->size || at > head->size) return false;
    rdd_column *columns = batch_view_reset(view, head->count, head->column_count);
    for (uint32_t i = 0; i < head->column_count; i++) {
        if (packed[i].size > head->size - at) return false;
        if (!unpack_column(&packed[i], bytes->data + at, head->count, &columns[i])) return false;
        at += packed[i].size;
    }
    if (at != head->size) return false;
    *bytes = (rdd_bytes){bytes->data + at, bytes->size - at};
    return true;
}

static int find_bad_boolean(rdd_kind kind, size_t size, size_t offset, size_t count, void *state) {
    (void)size;
    const uint8_t *element = *(const uint8_t **)state;
    for (size_t i = 0; kind == RDD_KIND_BOOLEAN && i < count; i++)
        if (element[offset + i] > 1) return 1;
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the type */
static bool value_is_sound(rdd_bytes value, const rdd_type *type, unsigned depth) {
    if (depth <= 1) {
        if (value.size % type->size != 0) return false;
        if (type->kind != RDD_KIND_BOOLEAN && !type->layout) return true;
        for (const char *at = value.data; at < value.data + value.size; at += type->size)
            if (type_each_leaf(type, find_bad_boolean, &at)) return false;
        return true;
    }
    if (value.size % 8 != 0) return false;
    for (struct reader list = {.rest = value}; list.rest.size;) {
        rdd_bytes item = read_bytes(&list);
        read_span(&list, round_up(item.size, 8) - item.size);
        if (list.failed || !value_is_sound(item, type, depth - 1)) return false;
    }
    return true;
}

static bool column_is_sound(const rdd_column *column, uint32_t count, const rdd_type *type) {
    if (column->nulls && !type->optional) return false;
    for (uint32_t row = 0; column->nulls && row < count; row++)
        if (column->nulls[row] > 1) return false;
    if (type_is_fixed(type))
        return !column->starts && column->width == type->size &&
               value_is_sound((rdd_bytes){column->data, (size_t)count * type->size}, type, 1);
    if (column->starts && column->starts[0] != 0) return false;
    for (uint32_t row = 0; column->starts && row < count; row++)
        if (column->ends[row] < column->starts[row]) return false;
    for (uint32_t row = 0; row < count; row++)
        if (!value_is_sound(rdd_cell(column, row), type, type->depth)) return false;
    return true;
}

bool batch_is_sound(const rdd_batch *batch, const struct schema *schema) {
    if (batch->column_count != schema->count) return false;
    if (batch->count == 0 || batch->count > BATCH_ROWS) return false;
    for (uint32_t i = 0; i < schema->count; i++)
        if (!column_is_sound(&batch->columns[i], batch->count, &schema->types[i])) return false;
    return true;
}
