/* The packed form of a batch, as batch.h describes it. */
#include "runtime/base/cpu.h"
#include "runtime/base/wire.h"
#include "runtime/data/dictionary.h"
#include "runtime/data/narrow.h"
#include "runtime/data/schema.h"

static size_t aligned(size_t size) { return round_up(size, 16); }

static size_t offsets_size(uint32_t count) { return ((size_t)count + 1) * sizeof(uint32_t); }

WIDER_VECTORS static struct packed_column describe(const rdd_column *column, uint32_t count) {
    struct packed_column packed = {.width = column->starts ? 0 : column->width};
    if (column->nulls && memchr(column->nulls, 1, count)) {
        packed.flags |= PACKED_NULLS;
        packed.size += aligned(count);
    }
    if (column->starts && count) {
        uint32_t first = column->ends[0] - column->starts[0];
        uint32_t differences = 0;
        for (size_t row = 0; row < count; row++)
            differences |= (column->ends[row] - column->starts[row]) ^ first;
        if (differences) {
            packed.flags |= PACKED_OFFSETS;
            packed.size += aligned(offsets_size(count));
        } else {
            packed.width = first;
        }
    }
    packed.size += aligned(packed.flags & PACKED_OFFSETS ? column_bytes(column, count)
                                                         : (size_t)count * packed.width);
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

/* `offsets` is NULL if the values need none. Returns the values' size. */
static size_t pack_values(const rdd_column column, uint32_t count, uint32_t *restrict offsets,
                          char *to) {
    if (offsets) offsets[0] = 0;
    if (column_is_dense(&column)) {
        size_t size = column_bytes(&column, count);
        for (size_t row = 0; offsets && row < count; row++)
            offsets[row + 1] = column.ends[row] - column.starts[0];
        if (size) memcpy(to, rdd_cell(&column, 0).data, size);
        return size;
    }
    size_t at = 0;
    for (size_t row = 0; row < count; row++) {
        size_t start = column.starts[row], size = column.ends[row] - start;
        copy_padded(to + at, column.data + start, size);
        at += size;
        if (offsets) offsets[row + 1] = (uint32_t)at;
    }
    return at;
}

/* Writes the values in the coding, if that shrinks them, and returns their size or 0. `packed`
 * describes them without it, and without their nulls. */
static size_t pack_coded(const rdd_column *column, uint32_t count, uint8_t coding,
                         struct packed_column *packed, char *to) {
    if (coding == PACKED_NARROW) {
        uint32_t excess_bytes = narrow_pack(column, count, to);
        if (!excess_bytes) return 0;
        packed->flags |= PACKED_NARROW | excess_bytes << PACKED_EXCESS_SHIFT;
        return (size_t)(pad(to, NARROW_BASE_BYTES + (size_t)count * excess_bytes) - to);
    }
    size_t size = dictionary_pack(column, count, to, packed->size / 4 * 3, &packed->width);
    if (size) packed->flags = (packed->flags & PACKED_NULLS) | PACKED_DICTIONARY;
    return size;
}

/* `packed` is what describe gave. There is room for that size, and then PADDING. */
static char *pack_column(const rdd_column *column, uint32_t count, uint8_t coding,
                         struct packed_column *packed, char *to) {
    size_t nulls = packed->flags & PACKED_NULLS ? aligned(count) : 0;
    if (nulls) to = pad(memcpy(to, column->nulls, count), count);
    struct packed_column coded = {packed->flags, packed->width, packed->size - nulls};
    size_t size = coding ? pack_coded(column, count, coding, &coded, to) : 0;
    if (size) {
        *packed = (struct packed_column){coded.flags, coded.width, nulls + size};
        return to + size;
    }
    uint32_t *offsets = packed->flags & PACKED_OFFSETS ? (uint32_t *)(void *)to : NULL;
    if (offsets) to = pad(to, offsets_size(count));
    return pad(to, pack_values(*column, count, offsets, to));
}

void batch_pack_coded(const rdd_batch *batch, const uint8_t *codings, struct buffer *to) {
    const size_t start = to->size, body = head_size(batch->column_count);
    struct packed_batch *head = buffer_extend(to, body);
    struct packed_column *packed = (struct packed_column *)(void *)(head + 1);
    size_t most = 0;
    for (uint32_t i = 0; i < batch->column_count; i++) {
        packed[i] = describe(&batch->columns[i], batch->count);
        most += packed[i].size;
    }
    char *end = buffer_extend(to, most);
    head = (struct packed_batch *)(void *)(to->data + start);
    packed = (struct packed_column *)(void *)(head + 1);
    for (uint32_t i = 0; i < batch->column_count; i++)
        end = pack_column(&batch->columns[i], batch->count, codings ? codings[i] : 0, &packed[i],
                          end);
    to->size = (size_t)(end - to->data);
    *head = (struct packed_batch){batch->count, batch->column_count, to->size - start};
}

void batch_pack_onto(const rdd_batch *batch, struct buffer *to) {
    batch_pack_coded(batch, NULL, to);
}

/* What a column with a coding expands to: two numbers a row, or an integer. */
static size_t expanded_size(uint32_t count) { return aligned((size_t)count * sizeof(uint64_t)); }

static bool unpack_coded(const struct packed_column *packed, rdd_bytes body, uint32_t count,
                         char *room, rdd_column *column) {
    if (packed->flags & PACKED_DICTIONARY)
        return dictionary_unpack(body, count, (uint32_t *)(void *)room, column);
    uint32_t excess_bytes = packed->flags >> PACKED_EXCESS_SHIFT;
    column->data = room;
    return body.size == aligned(NARROW_BASE_BYTES + (size_t)count * excess_bytes) &&
           narrow_unpack(body.data, excess_bytes, count, packed->width, room);
}

static bool unpack_column(const struct packed_column *packed, const char *body, uint32_t count,
                          char *room, rdd_column *column) {
    *column = (rdd_column){.width = packed->width};
    size_t at = 0;
    if (packed->flags & PACKED_NULLS) {
        column->nulls = (const uint8_t *)body;
        at += aligned(count);
    }
    if (packed->flags & PACKED_CODINGS)
        return room && at <= packed->size &&
               unpack_coded(packed, (rdd_bytes){body + at, packed->size - at}, count, room, column);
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

/* Room to expand every column that has a coding; NULL if there can be none. */
static char *room_to_expand(const struct packed_batch *head, struct buffer *expanded) {
    const struct packed_column *packed = (const struct packed_column *)(const void *)(head + 1);
    size_t coded = 0;
    for (uint32_t i = 0; expanded && i < head->column_count; i++)
        coded += (packed[i].flags & PACKED_CODINGS) != 0;
    if (!coded || coded * head->count > head->size) return NULL;
    return buffer_reset(expanded, coded * expanded_size(head->count));
}

bool batch_unpack_coded(rdd_bytes *bytes, const bool *wanted, struct batch_view *view,
                        struct buffer *expanded) {
    if (bytes->size < sizeof(struct packed_batch)) return false;
    const struct packed_batch *head = (const struct packed_batch *)(const void *)bytes->data;
    const struct packed_column *packed = (const struct packed_column *)(const void *)(head + 1);
    size_t at = head_size(head->column_count);
    if (head->size > bytes->size || at > head->size) return false;
    rdd_column *columns = batch_view_reset(view, head->count, head->column_count);
    char *room = room_to_expand(head, expanded);
    for (uint32_t i = 0; i < head->column_count; i++) {
        if (packed[i].size > head->size - at) return false;
        bool coded = packed[i].flags & PACKED_CODINGS;
        if (coded && wanted && !wanted[i])
            columns[i] = (rdd_column){.data = bytes->data};
        else if (!unpack_column(&packed[i], bytes->data + at, head->count, room, &columns[i]))
            return false;
        else if (coded)
            room += expanded_size(head->count);
        at += packed[i].size;
    }
    if (at != head->size) return false;
    *bytes = (rdd_bytes){bytes->data + at, bytes->size - at};
    return true;
}

bool batch_unpack(rdd_bytes *bytes, struct batch_view *view) {
    return batch_unpack_coded(bytes, NULL, view, NULL);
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
