#include "storage/formats/parquet/thrift.h"

/* The protocol's other type codes. A boolean field has its value in its code. */
enum { CODE_FALSE = 2, CODE_I16 = 4, CODE_DOUBLE = 7, CODE_LIST = 9, CODE_SET = 10, CODE_MAP = 11 };
enum { CODE_UUID = 13, LONG_LIST = 15, MAX_DEPTH = 32 };

typedef THRIFT_LIST_OF(char) any_list;

static const struct thrift_struct EMPTY = {0, (const struct thrift_field[]){{0}}};

static uint8_t read_byte(struct reader *from) {
    uint8_t byte;
    read_into(from, &byte, 1);
    return byte;
}

uint64_t read_varint(struct reader *from) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = read_byte(from);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    from->failed = true;
    return 0;
}

int64_t read_signed_varint(struct reader *from) {
    uint64_t bits = read_varint(from);
    return (int64_t)(bits >> 1 ^ -(bits & 1));
}

static size_t item_size(const struct thrift_field *field) {
    if (field->kind == THRIFT_STRUCT) return field->type ? field->type->size : 0;
    return field->kind == THRIFT_BINARY ? sizeof(rdd_bytes) : sizeof(int64_t);
}

/* ---- Reading ---- */

/* Each item takes at least a byte, so a count beyond the input is refused before it costs time. */
static size_t read_list_head(struct reader *from, unsigned *code) {
    uint8_t head = read_byte(from);
    uint64_t count = head >> 4 == LONG_LIST ? read_varint(from) : (uint64_t)(head >> 4);
    *code = head & 15;
    from->failed |= count > from->rest.size;
    return from->failed ? 0 : count;
}

/* Returns the next field's type code and updates `id`. 0 ends the struct. */
static unsigned read_field_head(struct reader *from, uint64_t *id) {
    uint8_t head = read_byte(from);
    if (head) *id = head >> 4 ? *id + (head >> 4) : (uint64_t)read_signed_varint(from);
    return from->failed ? 0 : head & 15;
}

static void skip(struct reader *from, unsigned code, unsigned depth) {
    unsigned inner;
    uint64_t id = 0;
    from->failed |= depth > MAX_DEPTH;
    if (from->failed) return;
    switch (code) {
    case THRIFT_BOOL:
    case CODE_FALSE:
    case THRIFT_I8: read_byte(from); break;
    case CODE_I16:
    case THRIFT_I32:
    case THRIFT_I64: read_varint(from); break;
    case CODE_DOUBLE: read_span(from, 8); break;
    case CODE_UUID: read_span(from, 16); break;
    case THRIFT_BINARY: read_span(from, read_varint(from)); break;
    case CODE_LIST:
    case CODE_SET:
        for (size_t left = read_list_head(from, &inner); left; left--) skip(from, inner, depth + 1);
        break;
    case CODE_MAP: {
        uint64_t left = read_varint(from);
        for (inner = left ? read_byte(from) : 0; left && !from->failed; left--) {
            skip(from, inner >> 4, depth + 1);
            skip(from, inner & 15, depth + 1);
        }
        break;
    }
    case THRIFT_STRUCT:
        while ((inner = read_field_head(from, &id)))
            if (inner > CODE_FALSE) skip(from, inner, depth + 1);
        break;
    default: from->failed = true;
    }
}

static void read_item(struct reader *from, const struct thrift_field *field, void *item,
                      struct arena *arena) {
    if (field->kind == THRIFT_STRUCT && !field->type)
        skip(from, THRIFT_STRUCT, 0);
    else if (field->kind == THRIFT_STRUCT)
        thrift_read(from, field->type, item, arena);
    else if (field->kind == THRIFT_BINARY)
        *(rdd_bytes *)item = read_span(from, read_varint(from));
    else
        *(int64_t *)item = field->kind == THRIFT_I8 ? read_byte(from) : read_signed_varint(from);
}

/* The list doubles as its items arrive, so a false count takes no memory. */
static void read_list(struct reader *from, const struct thrift_field *field, any_list *list,
                      struct arena *arena) {
    unsigned code;
    size_t count = read_list_head(from, &code), size = item_size(field), capacity = 0;
    from->failed |= count && code != field->kind;
    for (list->count = 0; list->count < count && !from->failed; list->count++) {
        if (list->count == capacity) {
            capacity = count - capacity <= capacity + 256 ? count : 2 * capacity + 256;
            char *items = arena_zeroed(arena, capacity * size);
            if (list->count) memcpy(items, list->items, list->count * size);
            list->items = items;
        }
        read_item(from, field, list->items + list->count * size, arena);
    }
}

static unsigned code_of(const struct thrift_field *field) {
    return field->flags & THRIFT_LIST ? CODE_LIST : field->kind;
}

void thrift_read(struct reader *from, const struct thrift_struct *type, void *object,
                 struct arena *arena) {
    uint32_t *present = object;
    uint64_t id = 0;
    for (unsigned code; (code = read_field_head(from, &id));) {
        const struct thrift_field *field = type->fields;
        while (field->id && field->id != id) field++;
        bool known = field->id && code_of(field) == (code == CODE_FALSE ? THRIFT_BOOL : code);
        void *value = (char *)object + field->offset;
        if (known) *present |= THRIFT_BIT(field->id);
        if (code <= CODE_FALSE) {
            if (known) *(int64_t *)value = code == THRIFT_BOOL;
        } else if (!known) {
            skip(from, code, 0);
        } else if (code == CODE_LIST) {
            read_list(from, field, value, arena);
        } else {
            read_item(from, field, value, arena);
        }
    }
    for (const struct thrift_field *field = type->fields; field->id; field++)
        from->failed |= field->flags & THRIFT_REQUIRED && !(*present & THRIFT_BIT(field->id));
}

/* ---- Writing ---- */

static void write_byte(struct buffer *to, uint64_t byte) {
    *(uint8_t *)buffer_extend(to, 1) = (uint8_t)byte;
}

void write_varint(struct buffer *to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) write_byte(to, value | 0x80);
    write_byte(to, value);
}

static void write_signed_varint(struct buffer *to, int64_t value) {
    write_varint(to, (uint64_t)value << 1 ^ -(uint64_t)(value < 0));
}

static void write_item(struct buffer *to, const struct thrift_field *field, const void *item) {
    if (field->kind == THRIFT_STRUCT) {
        thrift_write(to, field->type ? field->type : &EMPTY, item);
    } else if (field->kind == THRIFT_BINARY) {
        const rdd_bytes *bytes = item;
        write_varint(to, bytes->size);
        buffer_append(to, bytes->data, bytes->size);
    } else if (field->kind == THRIFT_I8) {
        write_byte(to, *(const uint64_t *)item);
    } else {
        write_signed_varint(to, *(const int64_t *)item);
    }
}

static void write_list(struct buffer *to, const struct thrift_field *field, const any_list *list) {
    write_byte(to, (list->count < LONG_LIST ? list->count : LONG_LIST) << 4 | field->kind);
    if (list->count >= LONG_LIST) write_varint(to, list->count);
    for (size_t i = 0; i < list->count; i++)
        write_item(to, field, list->items + i * item_size(field));
}

void thrift_write(struct buffer *to, const struct thrift_struct *type, const void *object) {
    unsigned last_id = 0;
    for (const struct thrift_field *field = type->fields; field->id; field++) {
        if (!(field->flags & THRIFT_REQUIRED || *(const uint32_t *)object & THRIFT_BIT(field->id)))
            continue;
        const void *value = (const char *)object + field->offset;
        unsigned code = code_of(field), step = field->id - last_id;
        if (code == THRIFT_BOOL && !*(const int64_t *)value) code = CODE_FALSE;
        write_byte(to, step < 16 ? step << 4 | code : code);
        if (step >= 16) write_signed_varint(to, field->id);
        last_id = field->id;
        if (code == CODE_LIST)
            write_list(to, field, value);
        else if (code > CODE_FALSE)
            write_item(to, field, value);
    }
    write_byte(to, 0);
}
