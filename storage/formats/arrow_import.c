#include "runtime/base/wire.h"
#include "storage/formats/arrow.h"
#include "storage/formats/conversions.h"

#include <rdd/text.h>

enum layout {
    LAYOUT_NULL,
    LAYOUT_BITS,
    LAYOUT_SIGNED,
    LAYOUT_UNSIGNED,
    LAYOUT_REAL,
    LAYOUT_OFFSETS, /* `width` is that of an offset */
    LAYOUT_VIEWS,
    LAYOUT_FIXED_BYTES
};

struct arrow_type {
    const char *format; /* with a colon at its end, it may be followed by parameters */
    enum layout layout;
    uint32_t width;
    rdd_sql_type sql;
    int64_t ticks_per_second; /* of a time, a timestamp, or a date that is held as one */
};

static const struct arrow_type TYPES[] = {
    {"n", LAYOUT_NULL, 0, RDD_STRING, 0},
    {"b", LAYOUT_BITS, 0, RDD_BOOLEAN, 0},
    {"c", LAYOUT_SIGNED, 1, RDD_BIGINT, 0},
    {"s", LAYOUT_SIGNED, 2, RDD_BIGINT, 0},
    {"i", LAYOUT_SIGNED, 4, RDD_BIGINT, 0},
    {"l", LAYOUT_SIGNED, 8, RDD_BIGINT, 0},
    {"C", LAYOUT_UNSIGNED, 1, RDD_BIGINT, 0},
    {"S", LAYOUT_UNSIGNED, 2, RDD_BIGINT, 0},
    {"I", LAYOUT_UNSIGNED, 4, RDD_BIGINT, 0},
    {"L", LAYOUT_UNSIGNED, 8, RDD_DECIMAL_OF(20, 0), 0},
    {"e", LAYOUT_REAL, 2, RDD_DOUBLE, 0},
    {"f", LAYOUT_REAL, 4, RDD_DOUBLE, 0},
    {"g", LAYOUT_REAL, 8, RDD_DOUBLE, 0},
    {"u", LAYOUT_OFFSETS, 4, RDD_STRING, 0},
    {"z", LAYOUT_OFFSETS, 4, RDD_STRING, 0},
    {"U", LAYOUT_OFFSETS, 8, RDD_STRING, 0},
    {"Z", LAYOUT_OFFSETS, 8, RDD_STRING, 0},
    {"vu", LAYOUT_VIEWS, 16, RDD_STRING, 0},
    {"vz", LAYOUT_VIEWS, 16, RDD_STRING, 0},
    {"w:", LAYOUT_FIXED_BYTES, 0, RDD_STRING, 0},
    {"d:", LAYOUT_SIGNED, 16, RDD_DECIMAL, 0},
    {"tdD", LAYOUT_SIGNED, 4, RDD_DATE, 0},
    {"tdm", LAYOUT_SIGNED, 8, RDD_DATE, 1000},
    {"tts", LAYOUT_SIGNED, 4, RDD_STRING, 1},
    {"ttm", LAYOUT_SIGNED, 4, RDD_STRING, 1000},
    {"ttu", LAYOUT_SIGNED, 8, RDD_STRING, 1000000},
    {"ttn", LAYOUT_SIGNED, 8, RDD_STRING, 1000000000},
    {"tss:", LAYOUT_SIGNED, 8, RDD_TIMESTAMP, 1},
    {"tsm:", LAYOUT_SIGNED, 8, RDD_TIMESTAMP, 1000},
    {"tsu:", LAYOUT_SIGNED, 8, RDD_TIMESTAMP, 1000000},
    {"tsn:", LAYOUT_SIGNED, 8, RDD_TIMESTAMP, 1000000000},
};

/* "PRECISION,SCALE", and then ",BITS" unless there are 128. */
static bool parse_decimal_format(rdd_bytes text, struct arrow_type *type) {
    int64_t numbers[3] = {0, 0, 128};
    rdd_parse_i64s(&text, numbers, COUNT_OF(numbers));
    int64_t precision = numbers[0], scale = numbers[1], bits = numbers[2];
    if (precision < 1 || precision > MAX_PRECISION || scale < 0 || scale > precision) return false;
    type->width = (uint32_t)bits / 8;
    type->sql = RDD_DECIMAL_OF(precision, scale);
    return bits == 32 || bits == 64 || bits == 128 || bits == 256;
}

static bool parse_format(const char *format, struct arrow_type *type) {
    for (const struct arrow_type *known = TYPES; known < TYPES + COUNT_OF(TYPES); known++) {
        size_t length = strlen(known->format);
        if (strncmp(format, known->format, length + (known->format[length - 1] != ':'))) continue;
        *type = *known;
        rdd_bytes parameters = rdd_text(format + length);
        if (known->sql == RDD_DECIMAL) return parse_decimal_format(parameters, type);
        if (known->layout != LAYOUT_FIXED_BYTES) return true;
        int64_t width = 0;
        bool valid = take_digits(&parameters, 1, 9, &width);
        type->width = (uint32_t)width;
        return valid;
    }
    return false;
}

static const char *name_of(const struct ArrowSchema *field) {
    return field->name ? field->name : "";
}

bool arrow_field_type(const struct ArrowSchema *field, rdd_sql_type *sql, struct error *error) {
    const struct ArrowSchema *values = field->dictionary ? field->dictionary : field;
    struct arrow_type type;
    if (parse_format(field->format, &type) && parse_format(values->format, &type) &&
        !values->dictionary) {
        *sql = type.sql;
        return true;
    }
    return fail(error, "column %s has the Arrow format \"%s\", %s; leave it out or cast it first",
                name_of(field), values->format,
                values->format[0] == '+' ? "and nested types are not supported"
                                         : "which has no SQL type");
}

/* ---- Values. Each `row` counts from the start of the buffers ---- */

static bool bit_at(const void *bitmap, int64_t row) {
    return ((const uint8_t *)bitmap)[row / 8] >> row % 8 & 1;
}

static bool is_present(const struct ArrowArray *array, int64_t row) {
    return array->n_buffers > 0 && (!array->buffers[0] || bit_at(array->buffers[0], row));
}

/* A 256-bit decimal of at most 38 digits is all in its low half. */
static int128 integer_at(const struct arrow_type *type, const void *values, int64_t row) {
    const char *at = (const char *)values + row * type->width;
    bool is_signed = type->layout != LAYOUT_UNSIGNED;
    switch (type->width) {
    case 1: return is_signed ? LOAD(int8_t, at) : (int128)LOAD(uint8_t, at);
    case 2: return is_signed ? LOAD(int16_t, at) : (int128)LOAD(uint16_t, at);
    case 4: return is_signed ? LOAD(int32_t, at) : (int128)LOAD(uint32_t, at);
    case 8: return is_signed ? LOAD(int64_t, at) : (int128)LOAD(uint64_t, at);
    default: return LOAD(int128, at);
    }
}

static rdd_bytes bytes_at(const struct arrow_type *type, const struct ArrowArray *array,
                          int64_t row) {
    if (type->layout == LAYOUT_OFFSETS) {
        int128 start = integer_at(type, array->buffers[1], row);
        size_t size = (size_t)(integer_at(type, array->buffers[1], row + 1) - start);
        return (rdd_bytes){size ? (const char *)array->buffers[2] + start : "", size};
    }
    const char *at = (const char *)array->buffers[1] + row * type->width;
    if (type->layout == LAYOUT_FIXED_BYTES) return (rdd_bytes){at, type->width};
    /* A view is a size, and then up to 12 bytes, or else a prefix, a buffer and an offset. */
    uint32_t size = LOAD(uint32_t, at);
    if (size <= 12) return (rdd_bytes){at + 4, size};
    const char *buffer = array->buffers[2 + LOAD(uint32_t, at + 8)];
    return (rdd_bytes){buffer + LOAD(uint32_t, at + 12), size};
}

/* False if the number is outside the SQL type's range. */
static bool append_number(const struct arrow_type *type, int128 number, struct buffer *to) {
    int64_t ticks = (int64_t)number;
    int64_t micros = type->ticks_per_second ? micros_of(ticks, type->ticks_per_second) : 0;
    switch (rdd_sql_kind(type->sql)) {
    case RDD_STRING: return append_time(to, micros);
    case RDD_TIMESTAMP: write_u64(to, (uint64_t)micros); return is_timestamp(micros);
    case RDD_DATE:
        if (!is_timestamp(micros)) return false;
        if (type->ticks_per_second) ticks = date_at(micros);
        write_u32(to, (uint32_t)ticks);
        return ticks >= FIRST_DATE && ticks <= LAST_DATE;
    case RDD_DECIMAL:
        decimal_store(buffer_extend(to, column_type(type->sql)->size), 0, is_wide(type->sql),
                      number);
        return decimal_fits(number, type->sql);
    default: *(int64_t *)buffer_extend(to, sizeof ticks) = ticks; return true;
    }
}

static bool append_value(const struct arrow_type *type, const struct ArrowArray *array, int64_t row,
                         struct buffer *to) {
    if (type->layout == LAYOUT_BITS) {
        *(bool *)buffer_extend(to, 1) = bit_at(array->buffers[1], row);
    } else if (type->layout == LAYOUT_REAL) {
        const char *at = (const char *)array->buffers[1] + row * type->width;
        *(double *)buffer_extend(to, sizeof(double)) = type->width == 8 ? LOAD(double, at)
                                                       : type->width == 4
                                                           ? LOAD(float, at)
                                                           : real_of_half(LOAD(uint16_t, at));
    } else if (type->layout >= LAYOUT_OFFSETS) {
        rdd_bytes bytes = bytes_at(type, array, row);
        if (bytes.size > MAX_RECORD_BYTES) return false;
        buffer_append(to, bytes.data, bytes.size);
    } else {
        return append_number(type, integer_at(type, array->buffers[1], row), to);
    }
    return true;
}

/* ---- Batches ---- */

struct importer {
    const struct ArrowSchema *field;
    const struct ArrowArray *array;
    struct arrow_type type, index_type; /* the second only with a dictionary */
    struct buffer data, ends, nulls;
};

static bool import_value(struct importer *importer, int64_t row, bool present) {
    const struct ArrowArray *array = importer->array;
    row += array->offset;
    present = present && is_present(array, row);
    if (present && importer->field->dictionary) {
        int128 index = integer_at(&importer->index_type, array->buffers[1], row);
        array = array->dictionary;
        if (index < 0 || index >= array->length) return false;
        row = array->offset + (int64_t)index;
        present = is_present(array, row);
    }
    *(bool *)buffer_extend(&importer->nulls, 1) = !present;
    bool is_string = importer->type.sql == RDD_STRING;
    if (present && !append_value(&importer->type, array, row, &importer->data)) return false;
    if (is_string) write_u32(&importer->ends, (uint32_t)importer->data.size);
    if (!present && !is_string) {
        size_t width = column_type(importer->type.sql)->size;
        memset(buffer_extend(&importer->data, width), 0, width);
    }
    return true;
}

/* Converts up to `count` rows from `first`, and lowers `count` if their strings are many bytes. */
static bool import_column(struct importer *importer, const struct ArrowArray *parent, int64_t first,
                          uint32_t *count, rdd_column *column) {
    buffer_reset(&importer->data, 0);
    importer->nulls.size = importer->ends.size = 0;
    write_u32(&importer->ends, 0);
    for (uint32_t i = 0; i < *count; i++) {
        int64_t row = parent->offset + first + i;
        if (!import_value(importer, row, is_present(parent, row))) return false;
        if (importer->data.size > 16 * BATCH_BYTES) *count = i + 1;
    }
    const uint32_t *offsets = (const void *)importer->ends.data;
    const uint8_t *nulls = (const uint8_t *)importer->nulls.data;
    *column = importer->type.sql == RDD_STRING
                  ? (rdd_column){importer->data.data, offsets, offsets + 1, .nulls = nulls}
                  : (rdd_column){importer->data.data, .nulls = nulls,
                                 .width = column_type(importer->type.sql)->size};
    return true;
}

bool arrow_import_batch(const struct ArrowSchema *schema, const struct ArrowArray *array,
                        struct builder *rows, struct error *error) {
    if (array->n_children != schema->n_children)
        return fail(error, "an array has other columns than the stream's schema");
    uint32_t width = rows->schema.count;
    struct importer *importers = xcalloc(width, sizeof *importers);
    rdd_column *columns = xcalloc(width, sizeof *columns);
    for (uint32_t i = 0; i < width; i++) {
        const struct ArrowSchema *field = schema->children[i];
        importers[i] = (struct importer){.field = field, .array = array->children[i]};
        parse_format(field->format, &importers[i].index_type);
        parse_format((field->dictionary ? field->dictionary : field)->format, &importers[i].type);
    }
    bool imported = true;
    for (int64_t first = 0; imported && first < array->length;) {
        uint32_t count = (uint32_t)MIN(array->length - first, BATCH_ROWS);
        for (uint32_t i = 0; imported && i < width; i++)
            imported = import_column(&importers[i], array, first, &count, &columns[i]) ||
                       fail(error, "column %s has a value outside the range of %s",
                            name_of(importers[i].field), rdd_sql_type_name(importers[i].type.sql));
        imported = imported && (builder_add_range(rows, columns, 0, count) ||
                                fail(error, "a row may be at most 1 GiB"));
        first += count;
    }
    for (uint32_t i = 0; i < width; i++) {
        buffer_fini(&importers[i].data);
        buffer_fini(&importers[i].ends);
        buffer_fini(&importers[i].nulls);
    }
    free(importers);
    free(columns);
    return imported;
}
