/* The ordered encoding of each type:
 *
 * A number becomes big-endian with its sign bit flipped. In a string, a zero byte becomes 00 FF,
 * and 00 00 marks the end. Any other array has 01 before each element and 00 after the last. An
 * optional value starts with a byte that sorts absent values first or last. The bytes of a
 * descending column are inverted. */
#include "executor/shuffle/keys.h"

#include "runtime/data/value.h"

#include "runtime/data/dictionary.h"
#include "runtime/plan/parameters.h"

#include <math.h>

static uint64_t ordered_real(double value) {
    if (isnan(value)) return UINT64_MAX;
    value += 0.0; /* turns -0.0 into 0.0 */
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

/* Maps a number to 64 bits that order as it does, aligned to the top. It reads eight bytes
 * whatever the size. */
static inline uint64_t ordered_bits(rdd_kind kind, size_t size, const char *from) {
    uint64_t bits;
    memcpy(&bits, from, sizeof bits);
    if (kind == RDD_KIND_F64) {
        double value;
        memcpy(&value, from, sizeof value);
        return ordered_real(value);
    }
    if (kind == RDD_KIND_F32) {
        float value;
        memcpy(&value, from, sizeof value);
        if (isnan(value)) return UINT64_MAX;
        bits = value == 0 ? 0 : bits << 32;
        return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
    }
    bits <<= 64 - 8 * size;
    return kind <= RDD_KIND_I64 ? bits ^ (uint64_t)1 << 63 : bits;
}

struct copying {
    const char *from;
    char *to; /* with PADDING */
};

static int encode_leaf(rdd_kind kind, size_t size, size_t offset, size_t count, void *state) {
    struct copying *copying = state;
    for (size_t i = 0; i < count; i++, copying->to += size) {
        uint64_t bits =
            __builtin_bswap64(ordered_bits(kind, size, copying->from + offset + i * size));
        memcpy(copying->to, &bits, sizeof bits);
    }
    return 0;
}

static char *encode_element(const rdd_type *type, const char *from, char *to) {
    struct copying copying = {from, to};
    if (type->kind == RDD_KIND_STRUCT)
        type_each_leaf(type, encode_leaf, &copying);
    else
        encode_leaf(type->kind, type->size, 0, 1, &copying);
    return copying.to;
}

static char *encode_plain_string(rdd_bytes value, char *to) {
    copy_padded(to, value.data, value.size);
    return (char *)memset(to + value.size, 0, 2) + 2;
}

static char *encode_string(rdd_bytes value, char *to) {
    for (const char *zero; (zero = memchr(value.data, 0, value.size));) {
        size_t size = (size_t)(zero - value.data) + 1;
        to = mempcpy(to, value.data, size);
        *to++ = (char)0xff;
        value = (rdd_bytes){value.data + size, value.size - size};
    }
    return encode_plain_string(value, to);
}

/* Writes at most twice the value's size, plus 2. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the type */
static char *encode_value(const rdd_type *type, unsigned depth, rdd_bytes value, char *to) {
    if (depth == 0) return encode_element(type, value.data, to);
    if (depth == 1 && type->kind == RDD_KIND_CHAR) return encode_string(value, to);
    if (depth == 1) {
        for (size_t at = 0; at < value.size; at += type->size) {
            *to = 1;
            to = encode_element(type, value.data + at, to + 1);
        }
    } else {
        for (rdd_bytes item; rdd__next_item(&value, &item);) {
            *to = 1;
            to = encode_value(type, depth - 1, item, to + 1);
        }
    }
    *to = 0;
    return to + 1;
}

static char presence_byte(bool absent, unsigned flags) {
    return (char)(!absent ? 1 : flags & KEY_NULLS_LAST ? 2 : 0);
}

static bool is_string(const rdd_type *type) {
    return type->kind == RDD_KIND_CHAR && type->depth == 1;
}

/* Strings seldom hold a zero byte, and one search of the column is quicker than one of each. */
static bool has_plain_strings(const rdd_column *column, uint32_t count) {
    if (column_is_dense(column))
        return !count || !memchr(rdd_cell(column, 0).data, 0, column_bytes(column, count));
    struct distinct_values distinct;
    if (!distinct_values_find(&distinct, column, count)) return false;
    for (uint32_t i = 0; i < distinct.count; i++) {
        rdd_bytes value = rdd_cell(column, distinct.first_rows[i]);
        if (memchr(value.data, 0, value.size)) return false;
    }
    return true;
}

/* For the commonest columns, which need not go through encode_value. */
enum shortcut { NO_SHORTCUT, PLAIN_STRINGS, INTEGERS };

static enum shortcut shortcut_for(const rdd_type *type, const rdd_column *column, uint32_t count) {
    if (is_string(type)) return has_plain_strings(column, count) ? PLAIN_STRINGS : NO_SHORTCUT;
    return type->kind == RDD_KIND_I64 && type->depth == 0 ? INTEGERS : NO_SHORTCUT;
}

/* Appends each row's value to its key, which so far ends at `ends`. Inlined for each shortcut. */
ALWAYS_INLINE void append_cells(enum shortcut shortcut, const rdd_type *type, unsigned flags,
                                const rdd_column column, size_t count, char *keys,
                                uint32_t *restrict ends) {
    const bool optional = type->optional, is_fixed = type_is_fixed(type);
    const char marks[] = {presence_byte(false, flags), presence_byte(true, flags)};
    for (size_t row = 0; row < count; row++) {
        const size_t absent = optional && column.nulls ? column.nulls[row] : 0;
        const rdd_bytes cell = rdd_cell(&column, row);
        char *to = keys + ends[row], *end;
        *to = marks[absent];
        to += optional;
        if (shortcut == INTEGERS) {
            uint64_t bits = ordered_bits(RDD_KIND_I64, sizeof bits, cell.data) & (absent - 1);
            bits = __builtin_bswap64(bits);
            end = mempcpy(to, &bits, sizeof bits);
        } else if (shortcut == PLAIN_STRINGS) {
            end = encode_plain_string((rdd_bytes){cell.data, cell.size & (absent - 1)}, to) -
                  2 * absent;
        } else {
            end = absent && !is_fixed ? to : encode_value(type, type->depth, cell, to);
            if (absent) memset(to, 0, (size_t)(end - to));
        }
        for (; flags & KEY_DESCENDING && to < end; to++) *to = (char)~*to;
        ends[row] = (uint32_t)(end - keys);
    }
}

/* Gives each key room for the most that it can take. Returns the total. */
static size_t place_keys(const rdd_batch *keys, const enum shortcut *shortcuts,
                         uint32_t *restrict starts) {
    enum { OVERRUN = 32, MARKS = 3 };
    const size_t count = keys->count;
    size_t common = OVERRUN, total = count * OVERRUN;
    memset(starts, 0, count * sizeof *starts);
    for (uint32_t i = 0; i < keys->column_count; i++) {
        const rdd_column column = keys->columns[i];
        const int doubled = shortcuts[i] == NO_SHORTCUT;
        total += count * MARKS + (column_bytes(&column, keys->count) << doubled);
        common += MARKS + (column.starts ? 0 : (size_t)column.width << doubled);
        if (!column.starts) continue;
        for (size_t row = 0; row < count; row++)
            starts[row] += (column.ends[row] - column.starts[row]) << doubled;
    }
    if (total > UINT32_MAX) out_of_memory(total);
    for (size_t row = 0, at = 0; row < count; row++) {
        size_t room = common + starts[row];
        starts[row] = (uint32_t)at;
        at += room;
    }
    return total;
}

/* Keys of varying width are encoded a column at a time too, so there are gaps between them. */
static void encode_rows(struct key_encoder *encoder, const rdd_batch *batch) {
    const struct schema key = encoder->key;
    const uint32_t count = batch->count;
    const rdd_batch keys = batch_columns(batch, 0, key.count);
    enum shortcut shortcuts[MAX_COLUMNS];
    for (uint32_t i = 0; i < key.count; i++)
        shortcuts[i] = shortcut_for(&key.types[i], &keys.columns[i], count);
    /* With a gap before them, the ends are never taken for those of a dense column. */
    uint32_t *starts = buffer_reset(&encoder->offsets, (2 * (size_t)count + 1) * sizeof *starts);
    uint32_t *ends = starts + count + 1;
    char *data = buffer_reset(&encoder->data, place_keys(&keys, shortcuts, starts));
    memcpy(ends, starts, count * sizeof *ends);
    for (uint32_t i = 0; i < key.count; i++) {
        const unsigned flags = encoder->flags ? encoder->flags[i] : 0;
        if (shortcuts[i] == INTEGERS)
            append_cells(INTEGERS, &key.types[i], flags, keys.columns[i], count, data, ends);
        else if (shortcuts[i] == PLAIN_STRINGS)
            append_cells(PLAIN_STRINGS, &key.types[i], flags, keys.columns[i], count, data, ends);
        else
            append_cells(NO_SHORTCUT, &key.types[i], flags, keys.columns[i], count, data, ends);
    }
    encoder->column = (rdd_column){.data = data, .starts = starts, .ends = ends};
}

/* Where one field lies in each record, and where its encoding goes in each key. */
struct strided {
    const char *from;
    size_t from_stride;
    char *to;
    size_t to_stride;
    uint32_t count;
    uint64_t invert;
    const uint8_t *nulls; /* NULL, or 1 for each record whose encoding is to be zeros */
};

/* Inlined with constant kinds, so that each key is a load, a swap and a store. */
static inline __attribute__((always_inline)) void encode_numbers(rdd_kind kind, size_t size,
                                                                 struct strided at) {
    for (size_t row = 0; row < at.count; row++) {
        uint64_t bits = ordered_bits(kind, size, at.from + row * at.from_stride) ^ at.invert;
        if (at.nulls) bits &= (uint64_t)at.nulls[row] - 1;
        bits = __builtin_bswap64(bits);
        memcpy(at.to + row * at.to_stride, &bits, size);
    }
}

static int encode_leaves(rdd_kind kind, size_t size, size_t offset, size_t count, void *state) {
    struct strided *records = state;
    for (size_t i = 0; i < count; i++, records->to += size) {
        struct strided at = *records;
        at.from += offset + i * size;
        if (kind == RDD_KIND_I64)
            encode_numbers(RDD_KIND_I64, 8, at);
        else if (kind == RDD_KIND_F64)
            encode_numbers(RDD_KIND_F64, 8, at);
        else if (kind == RDD_KIND_I32)
            encode_numbers(RDD_KIND_I32, 4, at);
        else if (size == 1)
            encode_numbers(kind, 1, at);
        else
            encode_numbers(kind, size, at);
    }
    return 0;
}

/* Returns where the next column goes in the first key. */
static char *encode_column(const rdd_type *type, unsigned flags, const rdd_column *column,
                           uint32_t count, char *to, size_t stride) {
    char *values = to + type->optional;
    struct strided records = {.from = column->data,
                              .from_stride = type->size,
                              .to = values,
                              .to_stride = stride,
                              .count = count,
                              .invert = flags & KEY_DESCENDING ? UINT64_MAX : 0,
                              .nulls = type->optional ? column->nulls : NULL};
    type_each_leaf(type, encode_leaves, &records);
    const char marks[] = {presence_byte(false, flags), presence_byte(true, flags)};
    const uint8_t *nulls = records.nulls;
    if (type->optional)
        for (size_t row = 0; row < count; row++) to[row * stride] = marks[nulls ? nulls[row] : 0];
    return records.to;
}

/* Keys of fixed width are encoded one field at a time, for all rows. */
static void encode_columns(struct key_encoder *encoder, const rdd_batch *batch) {
    char *to = buffer_reset(&encoder->data, (size_t)batch->count * encoder->width);
    encoder->column = (rdd_column){.data = to, .width = encoder->width};
    for (uint32_t i = 0; i < encoder->key.count; i++)
        to = encode_column(&encoder->key.types[i], encoder->flags ? encoder->flags[i] : 0,
                           &batch->columns[i], batch->count, to, encoder->width);
}

const rdd_column *key_encode(struct key_encoder *encoder, const rdd_batch *batch) {
    if (encoder->direct) return &batch->columns[0];
    (encoder->width ? encode_columns : encode_rows)(encoder, batch);
    return &encoder->column;
}

const rdd_batch *key_attach(struct key_encoder *encoder, const rdd_batch *batch) {
    if (encoder->direct) return batch;
    rdd_batch record = batch_columns(batch, 0, encoder->stored_at);
    rdd_batch encoded = {.column_count = 1, .columns = key_encode(encoder, batch)};
    return batch_view_join(&encoder->attached, &record, &encoded);
}

static inline __attribute__((always_inline)) bool any_at_most(rdd_kind kind, size_t size,
                                                              struct strided at, uint64_t most) {
    for (size_t row = 0; row < at.count; row++)
        if ((ordered_bits(kind, size, at.from + row * size) ^ at.invert) <= most) return true;
    return false;
}

bool key_may_precede(const struct key_encoder *encoder, const rdd_batch *batch, rdd_bytes bound) {
    const rdd_type *type = encoder->key.types;
    const rdd_column *column = batch->columns;
    if (!type_is_number(type)) return true;
    if (type->optional && (bound.data[0] != presence_byte(false, 0) ||
                           (column->nulls && memchr(column->nulls, 1, batch->count))))
        return true;
    /* For a number under 64 bits, the bits below its own are set, so that they never decide. */
    uint64_t most = load_prefix(bound.data + type->optional, type->size) |
                    ~(UINT64_MAX << (64 - 8 * type->size));
    struct strided at = {.from = column->data,
                         .count = batch->count,
                         .invert = encoder->flags[0] & KEY_DESCENDING ? UINT64_MAX : 0};
    if (type->kind == RDD_KIND_I64) return any_at_most(RDD_KIND_I64, 8, at, most);
    if (type->kind == RDD_KIND_F64) return any_at_most(RDD_KIND_F64, 8, at, most);
    return any_at_most(type->kind, type->size, at, most);
}

struct key_traits {
    size_t bytes;
    bool has_reals;
};

static int add_leaf_traits(rdd_kind kind, size_t size, size_t offset, size_t count, void *state) {
    (void)offset;
    struct key_traits *key_traits = state;
    key_traits->bytes += size * count;
    key_traits->has_reals |= kind == RDD_KIND_F32 || kind == RDD_KIND_F64;
    return 0;
}

void key_encoder_init(struct key_encoder *encoder, struct schema record, uint32_t key_columns,
                      const uint8_t *flags) {
    *encoder = (struct key_encoder){
        .key = schema_slice(record, 0, key_columns), .flags = flags, .stored = record};
    struct key_traits key_traits = {0};
    bool fixed = true;
    for (const rdd_type *type = record.types; type < record.types + key_columns; type++) {
        type_each_leaf(type, add_leaf_traits, &key_traits);
        key_traits.bytes += type->optional;
        fixed &= type_is_fixed(type);
    }
    const rdd_type *first = record.types;
    encoder->direct =
        key_columns == 1 && !first->optional &&
        (flags ? is_string(first) && !(flags[0] & KEY_DESCENDING) : !key_traits.has_reals);
    encoder->width = !fixed ? 0 : encoder->direct ? first->size : (uint32_t)key_traits.bytes;
    if (encoder->direct) return;
    for (uint32_t i = 0; i < record.count; i++) array_push(&encoder->stored_types, record.types[i]);
    array_push(&encoder->stored_types,
               fixed ? (rdd_type){.kind = RDD_KIND_STRUCT, .size = encoder->width}
                     : *RDD_TYPE(bytes));
    encoder->stored = (struct schema){encoder->stored_types.items, record.count + 1};
    encoder->stored_at = record.count;
}

void key_encoder_fini(struct key_encoder *encoder) {
    array_fini(&encoder->stored_types);
    buffer_fini(&encoder->data);
    buffer_fini(&encoder->offsets);
    batch_view_fini(&encoder->attached);
}
