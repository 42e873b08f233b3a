/* The packed form of a batch, as batch.h describes it. */
#include "runtime/base/wire.h"
#include "runtime/data/dictionary.h"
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

static char *pack_column(const rdd_column *column, uint32_t count, bool is_string,
                         struct packed_column *packed, char *to) {
    *packed = describe(column, count);
    size_t nulls = packed->flags & PACKED_NULLS ? aligned(count) : 0;
    if (nulls) to = pad(memcpy(to, column->nulls, count), count);
    size_t room = (packed->size - nulls) / 4 * 3;
    size_t coded = is_string ? dictionary_pack(column, count, to, room, &packed->width) : 0;
    if (coded) {
        packed->flags = (packed->flags & PACKED_NULLS) | PACKED_DICTIONARY;
        packed->size = nulls + coded;
        return to + coded;
    }
    if (packed->flags & PACKED_OFFSETS) to = pack_offsets(column, count, to);
    return pack_values(column, count, to);
}

void batch_pack_with_dictionaries(const rdd_batch *batch, const bool *strings, struct buffer *to) {
    char *start = buffer_extend(to, batch_packed_size(batch));
    struct packed_batch *head = (struct packed_batch *)(void *)start;
    struct packed_column *packed = (struct packed_column *)(void *)(head + 1);
    char *end = start + head_size(batch->column_count);
    for (uint32_t i = 0; i < batch->column_count; i++)
        end = pack_column(&batch->columns[i], batch->count, strings && strings[i], &packed[i], end);
    *head = (struct packed_batch){batch->count, batch->column_count, (uint64_t)(end - start)};
    to->size = (size_t)(end - to->data);
}

void batch_pack_onto(const rdd_batch *batch, struct buffer *to) {
    batch_pack_with_dictionaries(batch, NULL, to);
}

static bool unpack_column(const struct packed_column *packed, const char *body, uint32_t count,
                          uint32_t *bounds, rdd_column *column) {
    *column = (rdd_column){.width = packed->width};
    size_t at = 0;
    if (packed->flags & PACKED_NULLS) {
        column->nulls = (const uint8_t *)body;
        at += aligned(count);
    }
    if (packed->flags & PACKED_DICTIONARY)
        return bounds && at <= packed->size &&
               dictionary_unpack((rdd_bytes){body + at, packed->size - at}, count, bounds, column);
    size_t values = (size_t)count * packed->width;
    if (packed->flags & PACKED_OFFSETS) {
        if (at + offsets_size(count) > packed->size) return false;
        column->starts = (const uint32_t *)(const void *)(body + at);
        column->ends = column->starts + 1;
        column->width = 0;
        at += aligned(offsets_size(count));
        values = column->starts[count];
    }
    if (values > packed->size || at + aligned(values) != packed->size) return false;
    column->data = body + at;
    return true;
}

/* Room for the starts and ends of every column with a dictionary; NULL if there can be none. */
static uint32_t *room_for_bounds(const struct packed_batch *head, struct buffer *bounds) {
    const struct packed_column *packed = (const struct packed_column *)(const void *)(head + 1);
    size_t dictionaries = 0;
    for (uint32_t i = 0; bounds && i < head->column_count; i++)
        dictionaries += (packed[i].flags & PACKED_DICTIONARY) != 0;
    if (!dictionaries || dictionaries * head->count > head->size) return NULL;
    return buffer_reset(bounds, dictionaries * head->count * 2 * sizeof(uint32_t));
}

bool batch_unpack_with_dictionaries(rdd_bytes *bytes, const bool *wanted, struct batch_view *view,
                                    struct buffer *bounds) {
    if (bytes->size < sizeof(struct packed_batch)) return false;
    const struct packed_batch *head = (const struct packed_batch *)(const void *)bytes->data;
    const struct packed_column *packed = (const struct packed_column *)(const void *)(head + 1);
    size_t at = head_size(head->column_count);
    if (head->size > bytes->size || at > head->size) return false;
    rdd_column *columns = batch_view_reset(view, head->count, head->column_count);
    uint32_t *room = room_for_bounds(head, bounds);
    for (uint32_t i = 0; i < head->column_count; i++) {
        if (packed[i].size > head->size - at) return false;
        if (packed[i].flags & PACKED_DICTIONARY && wanted && !wanted[i])
            columns[i] = (rdd_column){.data = bytes->data};
        else if (!unpack_column(&packed[i], bytes->data + at, head->count, room, &columns[i]))
            return false;
        if (column_has_dictionary(&columns[i])) room += 2 * (size_t)head->count;
        at += packed[i].size;
    }
    if (at != head->size) return false;
    *bytes = (rdd_bytes){bytes->data + at, bytes->size - at};
    return true;
}

bool batch_unpack(rdd_bytes *bytes, struct batch_view *view) {
    return batch_unpack_with_dictionaries(bytes, NULL, view, NULL);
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
    if (column_has_dictionary(column) || (column->nulls && !type->optional)) return false;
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
