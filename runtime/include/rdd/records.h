/* Record types and batches. Part of <rdd.h>; include that instead.
 *
 * A record is one or more columns. Macros name a column's type with a bare word:
 *
 *   i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 boolean    numbers; the C type is rdd_i64 and so on
 *   bytes                                            any bytes, as rdd_bytes
 *   NAME                                             a struct declared with RDD_STRUCT
 *   T_array      for a number or struct T            { const T *items; size_t count; }
 *   T_list       for bytes or an array T             read with rdd_next_T(&list, &item)
 *   T_opt        for any of them                     { bool present; T value; }, from outer joins
 *
 * Names that start with rdd__ or RDD__ serve the macros and are not for direct use. */
#ifndef RDD_RECORDS_H
#define RDD_RECORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "macros.h"

RDD__BEGIN

typedef enum rdd_kind {
    RDD_KIND_I8,
    RDD_KIND_I16,
    RDD_KIND_I32,
    RDD_KIND_I64,
    RDD_KIND_U8,
    RDD_KIND_U16,
    RDD_KIND_U32,
    RDD_KIND_U64,
    RDD_KIND_F32,
    RDD_KIND_F64,
    RDD_KIND_BOOLEAN,
    RDD_KIND_CHAR,
    RDD_KIND_STRUCT
} rdd_kind;

typedef struct rdd_layout rdd_layout;

/* The type of one column. `bytes` is an array of RDD_KIND_CHAR. */
typedef struct rdd_type {
    rdd_kind kind;
    uint32_t size;            /* of one element */
    uint8_t depth;            /* 0 an element, 1 an array, 2 a list of arrays, and so on */
    bool optional;            /* a record may lack this value */
    uint32_t sql_type;        /* marks a table's TIMESTAMP or DECIMAL column; otherwise 0 */
    const rdd_layout *layout; /* a struct's fields, in static storage */
} rdd_type;

typedef struct rdd_field {
    const char *name;
    const rdd_type *type;
    uint32_t offset;
    uint32_t size; /* a multiple of the type's size if the field is an array */
} rdd_field;

struct rdd_layout {
    const char *name;
    const rdd_field *fields;
    uint32_t field_count;
};

typedef struct rdd_bytes {
    const char *data;
    size_t size;
} rdd_bytes;

/* One column of a batch. Values of equal width lie side by side, as in a C array. Otherwise
 * value i is the bytes from starts[i] up to ends[i]. */
typedef struct rdd_column {
    const char *data;
    const uint32_t *starts; /* NULL when every value is `width` bytes */
    const uint32_t *ends;
    const uint8_t *nulls; /* NULL, or 1 for each absent value, whose bytes are zero or empty */
    uint32_t width;
} rdd_column;

/* Records in columns. A function borrows its batch until it returns. */
typedef struct rdd_batch {
    uint32_t count;
    uint32_t column_count;
    const rdd_column *columns;
    const rdd_type *types;           /* set in the results of actions */
    const struct rdd_origin *origin; /* the file the records came from, if any */
} rdd_batch;

typedef struct rdd_out_column {
    char *data;
    uint32_t *offsets;
    uint8_t *nulls;
    uint32_t room;
} rdd_out_column;

/* Where a function's records go. Visible only so that rdd_emit can be inlined. */
typedef struct rdd_out {
    uint32_t count;
    uint32_t capacity;
    rdd_out_column *columns;
} rdd_out;

/* One running total per key, for one column. Visible only so that reducers can be inlined. */
typedef struct rdd_states {
    char *data; /* fixed-width values, or an rdd_bytes for each */
} rdd_states;

RDD_API bool rdd__make_room(rdd_out *out);
RDD_API bool rdd__grow(rdd_out *out, uint32_t column, size_t size);
RDD_API void rdd__set_state(rdd_states *states, uint32_t id, rdd_bytes value);
RDD_API const rdd_batch *rdd__checked(const rdd_batch *batch, uint32_t column, const rdd_type *type,
                                      size_t row);

/* A C string as bytes, without its terminator. */
RDD__INLINE rdd_bytes rdd_text(const char *text) {
    rdd_bytes bytes = {text, strlen(text)};
    return bytes;
}

RDD__INLINE bool rdd_equal(rdd_bytes a, rdd_bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* The bytes of one value, whatever its type. */
RDD__INLINE rdd_bytes rdd_cell(const rdd_column *column, size_t row) {
    rdd_bytes cell;
    cell.data = column->data + (column->starts ? column->starts[row] : row * column->width);
    cell.size = column->starts ? column->ends[row] - column->starts[row] : column->width;
    return cell;
}

/* Copies to a target that has 16 spare bytes. A short value takes one 16-byte move, which is
 * safe as long as the read stays within the source's page. */
RDD__INLINE void rdd__copy(char *to, const char *from, size_t size) {
#ifndef RDD__SANITIZED
    if (size - 1 < 16 && ((uintptr_t)from & 4095) <= 4096 - 16) {
        __asm__("" : "+r"(from)); /* hides the source's bounds from the compiler */
        memcpy(to, from, 16);
        return;
    }
#endif
    if (size) memcpy(to, from, size);
}

RDD__INLINE bool rdd__put_cell(rdd_out *out, uint32_t column, const char *data, size_t size) {
    rdd_out_column *to = &out->columns[column];
    uint32_t row = out->count;
    uint32_t at = to->offsets[row];
    if (RDD__UNLIKELY(at + size > to->room) && !rdd__grow(out, column, size)) return false;
    to->offsets[row + 1] = at + (uint32_t)size;
    rdd__copy(to->data + at, data, size);
    return true;
}

/* Each item of a list is its 8-byte size, then its bytes, padded to a multiple of 8. */
RDD__INLINE bool rdd__next_item(rdd_bytes *list, rdd_bytes *item) {
    uint64_t size;
    if (list->size < sizeof size) return false;
    memcpy(&size, list->data, sizeof size);
    item->data = list->data + sizeof size;
    item->size = (size_t)size;
    size_t step = sizeof size + ((item->size + 7) & ~(size_t)7);
    list->data += step;
    list->size -= step;
    return true;
}

/* clang-format off */
#define RDD__OPTIONAL(T, kind, size, depth, layout) \
    typedef struct { bool present; rdd_##T value; } rdd_##T##_opt; \
    RDD__CONSTANT rdd_type rdd__type_##T = {kind, size, depth, false, 0, layout}; \
    RDD__CONSTANT rdd_type rdd__type_##T##_opt = {kind, size, depth, true, 0, layout}; \
    RDD__INLINE rdd_##T##_opt rdd__get_##T##_opt(const rdd_column *column, size_t row) { \
        rdd_##T##_opt got = {!(column->nulls && column->nulls[row]), rdd__get_##T(column, row)}; \
        return got; \
    } \
    RDD__INLINE bool rdd__put_##T##_opt(rdd_out *out, uint32_t column, rdd_##T##_opt given) { \
        out->columns[column].nulls[out->count] = !given.present; \
        if (!given.present) memset(&given.value, 0, sizeof given.value); \
        return rdd__put_##T(out, column, given.value); \
    }

#define RDD__FIXED(T, kind, layout) \
    typedef rdd_##T rdd_##T##_state; \
    typedef rdd_##T rdd__flat_##T; /* only these may be fields of a struct */ \
    RDD__INLINE rdd_##T rdd__get_##T(const rdd_column *column, size_t row) { \
        return ((const rdd_##T *)(const void *)column->data)[row]; \
    } \
    RDD__INLINE bool rdd__put_##T(rdd_out *out, uint32_t column, rdd_##T value) { \
        ((rdd_##T *)(void *)out->columns[column].data)[out->count] = value; \
        return true; \
    } \
    RDD__INLINE rdd_##T *rdd__open_##T(rdd_states *states, uint32_t id, rdd_##T *spare) { \
        (void)spare; \
        return (rdd_##T *)(void *)states->data + id; \
    } \
    RDD__INLINE void rdd__close_##T(rdd_states *states, uint32_t id, const rdd_##T *state) { \
        (void)states, (void)id, (void)state; \
    } \
    RDD__OPTIONAL(T, kind, sizeof(rdd_##T), 0, layout)

#define RDD__VARIABLE(T, item, items, count, kind, element_size, depth, layout) \
    typedef struct { item *items; size_t count; } rdd_##T##_state; \
    RDD__INLINE rdd_##T rdd__from_##T(rdd_bytes cell) { \
        rdd_##T value = {(const item *)(const void *)cell.data, cell.size / sizeof(item)}; \
        return value; \
    } \
    RDD__INLINE rdd_##T rdd__get_##T(const rdd_column *column, size_t row) { \
        return rdd__from_##T(rdd_cell(column, row)); \
    } \
    RDD__INLINE bool rdd__put_##T(rdd_out *out, uint32_t column, rdd_##T value) { \
        return rdd__put_cell(out, column, (const char *)value.items, value.count * sizeof(item)); \
    } \
    RDD__INLINE rdd_##T##_state *rdd__open_##T(rdd_states *states, uint32_t id, \
                                               rdd_##T##_state *spare) { \
        rdd_bytes held = ((const rdd_bytes *)(const void *)states->data)[id]; \
        memcpy(&spare->items, &held.data, sizeof held.data); \
        spare->count = held.size / sizeof(item); \
        return spare; \
    } \
    RDD__INLINE void rdd__close_##T(rdd_states *states, uint32_t id, const rdd_##T##_state *state) { \
        rdd_bytes held = ((const rdd_bytes *)(const void *)states->data)[id]; \
        rdd_bytes now = {(const char *)state->items, state->count * sizeof(item)}; \
        if (now.data != held.data || now.size != held.size) rdd__set_state(states, id, now); \
    } \
    RDD__OPTIONAL(T, kind, element_size, depth, layout)

#define RDD__LIST(T, kind, element_size, layout) \
    typedef struct { const char *data; size_t size; } rdd_##T##_list; \
    RDD__VARIABLE(T##_list, char, data, size, kind, element_size, 2, layout) \
    RDD__INLINE bool rdd_next_##T(rdd_##T##_list *list, rdd_##T *item) { \
        rdd_bytes rest = {list->data, list->size}, cell; \
        if (!rdd__next_item(&rest, &cell)) return false; \
        list->data = rest.data; \
        list->size = rest.size; \
        *item = rdd__from_##T(cell); \
        return true; \
    }

#define RDD__ELEMENT(T, kind, layout) \
    RDD__FIXED(T, kind, layout) \
    typedef struct { const rdd_##T *items; size_t count; } rdd_##T##_array; \
    RDD__VARIABLE(T##_array, rdd_##T, items, count, kind, sizeof(rdd_##T), 1, layout) \
    RDD__LIST(T##_array, kind, sizeof(rdd_##T), layout)

#define RDD__NUMBER(T, c_type, kind) typedef c_type rdd_##T; RDD__ELEMENT(T, kind, NULL)

RDD__NUMBER(i8, int8_t, RDD_KIND_I8)
RDD__NUMBER(i16, int16_t, RDD_KIND_I16)
RDD__NUMBER(i32, int32_t, RDD_KIND_I32)
RDD__NUMBER(i64, int64_t, RDD_KIND_I64)
RDD__NUMBER(u8, uint8_t, RDD_KIND_U8)
RDD__NUMBER(u16, uint16_t, RDD_KIND_U16)
RDD__NUMBER(u32, uint32_t, RDD_KIND_U32)
RDD__NUMBER(u64, uint64_t, RDD_KIND_U64)
RDD__NUMBER(f32, float, RDD_KIND_F32)
RDD__NUMBER(f64, double, RDD_KIND_F64)
RDD__NUMBER(boolean, bool, RDD_KIND_BOOLEAN)
typedef char rdd_char;
RDD__FIXED(char, RDD_KIND_CHAR, NULL)
RDD__VARIABLE(bytes, char, data, size, RDD_KIND_CHAR, 1, 1, NULL)
RDD__LIST(bytes, RDD_KIND_CHAR, 1, NULL)

#define RDD__MEMBER_2(T, name) rdd__flat_##T name;
#define RDD__MEMBER_3(T, name, length) rdd__flat_##T name[length];
#define RDD__MEMBER_OF(...) RDD__JOIN(RDD__MEMBER_, RDD__COUNT(__VA_ARGS__))(__VA_ARGS__)
#define RDD__MEMBER(S, index, field) RDD__MEMBER_OF field
#define RDD__FIELD_OF(S, T, name, ...) \
    {#name, &rdd__type_##T, offsetof(S, name), sizeof(((S *)0)->name)},
#define RDD__FIELD(S, index, field) RDD__CALL(RDD__FIELD_OF, S, RDD__OPEN field, 0)

/* Declares a struct of up to 16 fields, and its name as a record type. A field is a number, a char
 * or another such struct, or a fixed array of one, so it cannot be a pointer:
 *
 *   RDD_STRUCT(visit, (i64, user), (f64, seconds), (char, country, 4)); */
#define RDD_STRUCT(S, ...) \
    typedef struct S { RDD__EACH(RDD__MEMBER, S, __VA_ARGS__) } S; \
    typedef S rdd_##S; \
    RDD__CONSTANT rdd_field rdd__fields_##S[] = {RDD__EACH(RDD__FIELD, S, __VA_ARGS__)}; \
    RDD__CONSTANT rdd_layout rdd__layout_##S = {#S, rdd__fields_##S, RDD__COUNT(__VA_ARGS__)}; \
    RDD__ELEMENT(S, RDD_KIND_STRUCT, &rdd__layout_##S) \
    struct S
/* clang-format on */

/* The descriptor of a type: RDD_TYPE(i64). */
#define RDD_TYPE(T) (&rdd__type_##T)

/* One value of a batch, by column and row: RDD_GET(rows, i64, 0, i). On an action's result, a wrong
 * type, column or row stops the program with a message. */
#define RDD_GET(batch, T, column, row) \
    rdd__get_##T(&rdd__checked(batch, column, &rdd__type_##T, row)->columns[column], row)

/* A typed pointer to the program's memory, which a call reads or fills. */
typedef struct rdd_ref {
    const rdd_type *type;
    const void *data;
    size_t count; /* of the elements of one array at `data`, or RDD__VALUES */
} rdd_ref;

/* `data` points at values of the C type, such as rdd_bytes. */
#define RDD__VALUES SIZE_MAX

RDD__INLINE rdd_ref rdd__ref(const rdd_type *type, const void *data, size_t count) {
    rdd_ref ref = {type, data, count};
    return ref;
}

/* RDD_ONE(i64, &total) is one value. RDD_MANY(f64, sums, n) is one f64_array. */
#define RDD_ONE(T, pointer) \
    rdd__ref(&rdd__type_##T, 1 ? (pointer) : (const rdd_##T *)0, RDD__VALUES)
#define RDD_MANY(T, pointer, count) \
    rdd__ref(&rdd__type_##T##_array, 1 ? (pointer) : (const rdd_##T *)0, count)
/* RDD_BYTES(text, size) is one value of type bytes. */
#define RDD_BYTES(pointer, size) rdd__ref(&rdd__type_bytes, pointer, size)

RDD__END

#endif
