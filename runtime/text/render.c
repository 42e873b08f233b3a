#include "runtime/text/render.h"

#include <rdd/text.h>

#define VALUE(T) (*(const rdd_##T *)(const void *)at)

static size_t format_number(char *to, rdd_kind kind, const char *at) {
    switch (kind) {
    case RDD_KIND_I8: return rdd_format_i64(to, VALUE(i8));
    case RDD_KIND_I16: return rdd_format_i64(to, VALUE(i16));
    case RDD_KIND_I32: return rdd_format_i64(to, VALUE(i32));
    case RDD_KIND_I64: return rdd_format_i64(to, VALUE(i64));
    case RDD_KIND_U8: return rdd_format_u64(to, VALUE(u8));
    case RDD_KIND_U16: return rdd_format_u64(to, VALUE(u16));
    case RDD_KIND_U32: return rdd_format_u64(to, VALUE(u32));
    case RDD_KIND_U64: return rdd_format_u64(to, VALUE(u64));
    case RDD_KIND_F32: return rdd_format_f32(to, VALUE(f32));
    case RDD_KIND_F64: return rdd_format_f64(to, VALUE(f64));
    default: return (size_t)(stpcpy(to, *at ? "true" : "false") - to);
    }
}

/* Each piece below ends with a space, which its caller may replace with another separator. */
static inline void render_text(const char *text, size_t size, struct buffer *to) {
    char *at = buffer_extend(to, size + 1);
    copy_padded(at, text, size);
    at[size] = ' ';
}

static inline void render_number(rdd_kind kind, const char *value, struct buffer *to) {
    buffer_reserve(to, to->size + RDD_NUMBER_SIZE);
    to->size += format_number(to->data + to->size, kind, value);
    to->data[to->size++] = ' ';
}

struct element {
    const char *data;
    struct buffer *to;
};

static int render_leaf(rdd_kind kind, size_t size, size_t offset, size_t count, void *state) {
    const struct element *element = state;
    const char *at = element->data + offset;
    if (kind == RDD_KIND_CHAR)
        render_text(at, strnlen(at, count), element->to);
    else
        for (size_t i = 0; i < count; i++) render_number(kind, at + i * size, element->to);
    return 0;
}

static void render_value(rdd_bytes value, const rdd_type *type, uint8_t depth, struct buffer *to) {
    if (value.size == 0 || (type->kind == RDD_KIND_CHAR && depth < 2)) {
        render_text(value.data, value.size, to);
    } else if (depth < 2) {
        for (size_t at = 0; at < value.size; at += type->size)
            type_each_leaf(type, render_leaf, &(struct element){value.data + at, to});
    } else {
        for (rdd_bytes item; rdd__next_item(&value, &item);) {
            render_value(item, type, (uint8_t)(depth - 1), to);
            to->data[to->size - 1] = ',';
        }
    }
}

void render_lines(const rdd_batch *batch, struct schema schema, struct buffer *to) {
    for (uint32_t row = 0; row < batch->count; row++) {
        for (uint32_t i = 0; i < schema.count; i++) {
            const rdd_type *type = &schema.types[i];
            rdd_bytes cell = rdd_cell(&batch->columns[i], row);
            if (column_is_null(&batch->columns[i], row) || cell.size == 0)
                *(char *)buffer_extend(to, 1) = ' ';
            else if (type->kind == RDD_KIND_CHAR && type->depth < 2)
                render_text(cell.data, cell.size, to);
            else if (type_is_number(type))
                render_number(type->kind, cell.data, to);
            else
                render_value(cell, type, type->depth, to);
            to->data[to->size - 1] = i + 1 < schema.count ? '\t' : '\n';
        }
    }
}
