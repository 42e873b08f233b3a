#include "storage/formats/npy.h"

#include "storage/formats/records.h"
#include "storage/formats/signatures.h"

#include <inttypes.h>
#include <rdd/text.h>

#define MAGIC "\x93NUMPY"
#define LONGEST_HEADER MIB
enum { MOST_DIMENSIONS = 64 };

/* NumPy's letter for each kind. The size in bytes follows it. */
static const char KIND_LETTERS[] = {
    [RDD_KIND_I8] = 'i',    [RDD_KIND_I16] = 'i', [RDD_KIND_I32] = 'i',  [RDD_KIND_I64] = 'i',
    [RDD_KIND_U8] = 'u',    [RDD_KIND_U16] = 'u', [RDD_KIND_U32] = 'u',  [RDD_KIND_U64] = 'u',
    [RDD_KIND_F32] = 'f',   [RDD_KIND_F64] = 'f', [RDD_KIND_CHAR] = 'S', [RDD_KIND_BOOLEAN] = 'b',
    [RDD_KIND_STRUCT] = 'V'};

/* ---- Writing the header ---- */

/* NOLINTBEGIN(misc-no-recursion) */
static void write_field(struct buffer *to, const char *name, const rdd_type *type, uint64_t size);

/* `size` counts only for characters. */
static void write_dtype(struct buffer *to, const rdd_type *type, uint64_t size) {
    if (!type->layout) {
        buffer_printf(to, "'%c%c%" PRIu64 "'", type->size > 1 ? '<' : '|', KIND_LETTERS[type->kind],
                      type->kind == RDD_KIND_CHAR ? size : type->size);
        return;
    }
    buffer_printf(to, "[");
    for (uint32_t i = 0, end = 0; i <= type->layout->field_count; i++) {
        const rdd_field *field = i < type->layout->field_count ? &type->layout->fields[i] : NULL;
        uint32_t padding = (field ? field->offset : type->size) - end;
        if (padding) buffer_printf(to, "('', '|V%u'), ", padding);
        if (!field) break;
        write_field(to, field->name, field->type, field->size);
        end = field->offset + field->size;
    }
    buffer_printf(to, "]");
}

static void write_field(struct buffer *to, const char *name, const rdd_type *type, uint64_t size) {
    buffer_printf(to, "('%s', ", name);
    write_dtype(to, type, size);
    if (size != type->size && type->kind != RDD_KIND_CHAR)
        buffer_printf(to, ", (%" PRIu64 ",)", size / type->size);
    buffer_printf(to, "), ");
}
/* NOLINTEND(misc-no-recursion) */

static void write_dictionary(struct schema schema, uint64_t rows, uint64_t row_size,
                             struct buffer *to) {
    const rdd_type *first = schema.types;
    buffer_printf(to, "{'descr': %s", schema.count > 1 ? "[" : "");
    if (schema.count == 1) write_dtype(to, first, row_size);
    for (uint32_t i = 0; schema.count > 1 && i < schema.count; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%u", i);
        write_field(to, name, &schema.types[i], schema.types[i].size);
    }
    buffer_printf(to, "%s, 'fortran_order': False, 'shape': (%" PRIu64 ",",
                  schema.count > 1 ? "]" : "", rows);
    if (first->depth && first->kind != RDD_KIND_CHAR)
        buffer_printf(to, " %" PRIu64, row_size / first->size);
    buffer_printf(to, "), }");
}

bool npy_write_header(struct schema schema, uint64_t rows, uint64_t row_size, struct buffer *to,
                      struct error *error) {
    for (uint32_t i = 0; i < schema.count; i++)
        if (schema.types[i].depth > (schema.count == 1))
            return fail(error,
                        "a .npy file cannot hold %s; its records are numbers, structs, or one "
                        "array of a fixed length",
                        schema_name(schema).text);
    struct buffer text = {0};
    write_dictionary(schema, rows, row_size, &text);
    /* Version 2 has four bytes for the length, not two. The data starts at a multiple of 64. */
    size_t length_size = text.size < UINT16_MAX - 64 ? 2 : 4, prefix = 8 + length_size;
    uint32_t length = (uint32_t)(round_up(prefix + text.size + 1, 64) - prefix);
    buffer_printf(to, MAGIC "%c%c", (int)length_size / 2, 0);
    buffer_append(to, &length, length_size);
    buffer_printf(to, "%-*s\n", (int)length - 1, text.data);
    buffer_fini(&text);
    return true;
}

/* ---- Reading the header ---- */

/* A plain array has one field. */
struct field {
    char order, letter;
    uint64_t item_size;
    uint64_t offset, size; /* within an element */
};

struct header {
    uint64_t data_offset;
    ARRAY(struct field) fields; /* without padding */
    bool structured, by_columns;
    uint64_t element_size, rows, row_size;
    size_t dimensions;
};

/* Takes `word` off the front of `text`, after any spaces. */
static bool take(rdd_bytes *text, const char *word) {
    *text = rdd_trim(*text);
    bool found = text->size >= strlen(word) && memcmp(text->data, word, strlen(word)) == 0;
    if (found) bytes_advance(text, strlen(word));
    return found;
}

static bool take_string(rdd_bytes *text, rdd_bytes *string) {
    char quote = take(text, "'") ? '\'' : take(text, "\"") ? '"' : 0;
    return quote && rdd_split(text, quote, string) && text->data;
}

/* Takes a tuple of sizes after its "(". `*rest` becomes the product of all but the first. */
static bool take_shape(rdd_bytes *text, size_t *dimensions, uint64_t *first, uint64_t *rest) {
    *first = *rest = 1;
    for (*dimensions = 0; !take(text, ")"); ++*dimensions) {
        int64_t size;
        if (!take_digits(text, 1, 18, &size) || *dimensions == MOST_DIMENSIONS) return false;
        if (*dimensions == 0)
            *first = (uint64_t)size;
        else if (__builtin_mul_overflow(*rest, (uint64_t)size, rest))
            return false;
        take(text, "L"); /* from Python 2 */
        take(text, ",");
    }
    return true;
}

/* Takes a type such as '<f8', and in a struct the shape that may follow it. */
static bool take_field(rdd_bytes *text, struct header *header) {
    rdd_bytes dtype;
    if (!take_string(text, &dtype) || dtype.size < 2) return false;
    struct field field = {dtype.data[0], dtype.data[1], .offset = header->element_size};
    bytes_advance(&dtype, 2);
    int64_t item_size;
    take_digits(&dtype, 0, 9, &item_size);
    field.item_size = (uint64_t)item_size;
    uint64_t first = 1, rest = 1;
    size_t dimensions;
    if (header->structured && take(text, ",") && take(text, "(") &&
        !take_shape(text, &dimensions, &first, &rest))
        return false;
    if (first > GIB || rest > GIB || first * rest > GIB) return false;
    field.size = field.item_size * first * rest;
    header->element_size += field.size;
    if (field.letter != 'V' || !header->structured) array_push(&header->fields, field);
    return header->element_size <= MAX_RECORD_BYTES;
}

static bool take_fields(rdd_bytes *text, struct header *header) {
    header->structured = take(text, "[");
    if (!header->structured) return take_field(text, header);
    for (rdd_bytes name; !take(text, "]"); take(text, ","))
        if (!take(text, "(") || !take_string(text, &name) || !take(text, ",") ||
            !take_field(text, header) || !take(text, ")"))
            return false;
    return true;
}

static bool parse_dictionary(rdd_bytes text, struct header *header) {
    uint64_t row_elements = 0;
    bool ok = take(&text, "{"), has_shape = false;
    for (rdd_bytes key; ok && !take(&text, "}"); take(&text, ",")) {
        if (!take_string(&text, &key) || !take(&text, ":")) return false;
        if (is_word(key, "descr"))
            ok = !header->fields.count && take_fields(&text, header);
        else if (is_word(key, "fortran_order"))
            ok = (header->by_columns = take(&text, "True")) || take(&text, "False");
        else
            ok = has_shape = is_word(key, "shape") && take(&text, "(") &&
                             take_shape(&text, &header->dimensions, &header->rows, &row_elements);
    }
    header->by_columns &= row_elements > 1;
    return ok && has_shape && header->fields.count &&
           !__builtin_mul_overflow(row_elements, header->element_size, &header->row_size);
}

static bool read_dictionary(struct file_reader *reader, struct header *header) {
    char start[12];
    size_t got;
    if (!file_read(reader, start, sizeof start, &got)) return false;
    if (got < sizeof start || memcmp(start, MAGIC, strlen(MAGIC)) != 0)
        return check_signature(reader, (rdd_bytes){start, got}, CONTENT_BINARY) &&
               file_refuse(reader, "it is not a .npy file; if it is compressed, unpack it");
    uint32_t length = 0;
    size_t length_size = start[6] == 1 ? 2 : 4;
    memcpy(&length, start + 8, length_size);
    header->data_offset = 8 + length_size + length;
    if (start[6] < 1 || start[6] > 3 || length > LONGEST_HEADER)
        return file_refuse(reader, "its .npy header is corrupt, or of a version after 3");
    struct buffer text = {0};
    bool ok = file_read_stored(reader, 8 + length_size, buffer_reset(&text, length), length) &&
              (parse_dictionary(buffer_bytes(&text), header) ||
               file_refuse(reader, "its .npy header is corrupt, or has nested fields"));
    buffer_fini(&text);
    return ok;
}

/* ---- Matching it with the program's type ---- */

static bool field_is(const struct field *field, const rdd_type *type) {
    return field->letter == KIND_LETTERS[type->kind] && !type->layout &&
           (type->kind == RDD_KIND_CHAR || field->item_size == type->size);
}

static bool holds_type(const struct header *header, const rdd_type *type) {
    bool one_element = header->row_size == header->element_size;
    if (!header->structured)
        return field_is(header->fields.items, type) && (one_element || type->depth == 1);
    if (!type->layout || type->depth || !one_element ||
        type->layout->field_count != header->fields.count)
        return false;
    const rdd_field *wanted = type->layout->fields;
    array_each (field, &header->fields) {
        if (!field_is(field, wanted->type) || field->size != wanted->size) return false;
        wanted++;
    }
    return true;
}

static bool refuse_type(struct file_scan *scan, const struct header *header) {
    struct buffer held = {0};
    array_each (field, &header->fields) {
        if (strchr("iuf", field->letter))
            buffer_printf(&held, "%c%" PRIu64 ", ", field->letter, 8 * field->item_size);
        else
            buffer_printf(&held, "%s, ",
                          field->letter == 'b'   ? "boolean"
                          : field->letter == 'S' ? "bytes"
                                                 : "a type that librdd lacks");
    }
    const char *form = header->structured                         ? "structs"
                       : header->row_size == header->element_size ? "single values"
                                                                  : "arrays";
    file_report(&scan->reader, "its rows are %s of %.300snot %s", form, held.data,
                type_name(scan->schema.types).text);
    buffer_fini(&held);
    return false;
}

static bool read_header(struct file_scan *scan, struct header *header) {
    struct file_reader *reader = &scan->reader;
    if (!read_dictionary(reader, header)) return false;
    if (!holds_type(header, scan->schema.types)) return refuse_type(scan, header);
    array_each (field, &header->fields)
        if (field->order == '>')
            return file_refuse(reader, "it is big-endian; convert it with NumPy's astype");
    if (header->by_columns && header->dimensions > 2)
        return file_refuse(reader, "it has over two dimensions in Fortran order; save it again "
                                   "after numpy.ascontiguousarray");
    if (header->row_size > MAX_RECORD_BYTES || (header->rows && !header->row_size))
        return file_refuse(reader, "a row must have from 1 byte to 1 GiB");
    uint64_t size;
    if (__builtin_mul_overflow(header->rows, header->row_size, &size) ||
        size != reader->file.size - header->data_offset)
        return file_refuse(reader, "its size is not what its header says, so it is truncated or "
                                   "holds several arrays");
    return true;
}

static bool check_npy(struct file_scan *scan) {
    struct header header = {0};
    bool ok = read_header(scan, &header);
    array_fini(&header.fields);
    return ok;
}

/* ---- Reading rows that are stored otherwise than records are ---- */

/* In Fortran order, which pandas gives, each column is stored whole. */
static bool gather_columns(struct file_reader *reader, const struct header *header, uint64_t first,
                           size_t count, struct buffer *stored, char *to) {
    size_t size = header->element_size;
    buffer_reset(stored, count * size);
    for (uint64_t column = 0; column < header->row_size / size; column++, to += size) {
        uint64_t offset = header->data_offset + (column * header->rows + first) * size;
        if (!file_read_stored(reader, offset, stored->data, stored->size)) return false;
        for (size_t row = 0; row < count; row++)
            memcpy(to + row * header->row_size, stored->data + row * size, size);
    }
    return true;
}

/* NumPy packs a struct's fields by default, where C aligns them. */
static bool gather_fields(struct file_scan *scan, const struct header *header, uint64_t first,
                          size_t count, struct buffer *stored, char *to) {
    const rdd_type *type = scan->schema.types;
    buffer_reset(stored, count * header->row_size);
    if (!file_read_stored(&scan->reader, header->data_offset + first * header->row_size,
                          stored->data, stored->size))
        return false;
    memset(to, 0, count * type->size);
    for (size_t i = 0; i < header->fields.count; i++) {
        const struct field *field = &header->fields.items[i];
        for (size_t row = 0; row < count; row++)
            memcpy(to + row * type->size + type->layout->fields[i].offset,
                   stored->data + row * header->row_size + field->offset, field->size);
    }
    return true;
}

/* The first row that would start at or after `offset`, if rows were stored one by one. */
static uint64_t row_from(const struct header *header, uint64_t offset) {
    offset = MIN(offset - MIN(offset, header->data_offset), header->rows * header->row_size);
    return divide_up(offset, header->row_size);
}

static bool read_gathered(struct file_scan *scan, const struct header *header, struct sink *sink) {
    size_t width = header->structured ? scan->schema.types->size : header->row_size;
    size_t most = MIN(divide_up(MIB, MAX(width, header->row_size)), BATCH_ROWS);
    struct buffer stored = {0}, records = {0};
    rdd_column column = {.data = buffer_reset(&records, most * width), .width = (uint32_t)width};
    rdd_batch batch = {.column_count = 1,
                       .columns = &column,
                       .origin = &(struct rdd_origin){.path = scan->reader.file.path}};
    bool ok = true;
    for (uint64_t row = row_from(header, scan->range.start),
                  end = row_from(header, scan->range.end);
         ok && row < end; row += batch.count) {
        batch.count = (uint32_t)MIN(end - row, most);
        ok = (header->structured
                  ? gather_fields(scan, header, row, batch.count, &stored, records.data)
                  : gather_columns(&scan->reader, header, row, batch.count, &stored,
                                   records.data)) &&
             check_booleans(scan, &batch) && sink->push(sink, &batch);
    }
    buffer_fini(&stored);
    buffer_fini(&records);
    return ok;
}

static bool read_npy(struct file_scan *scan, struct sink *sink) {
    struct header header = {0};
    bool ok = read_header(scan, &header);
    struct record_settings settings = {header.row_size, header.data_offset};
    if (ok && header.rows)
        ok = header.structured || header.by_columns ? read_gathered(scan, &header, sink)
                                                    : read_binary_records(scan, settings, sink);
    array_fini(&header.fields);
    return ok;
}

const struct file_format npy_format = {.name = "npy",
                                       .suffix = ".npy",
                                       .content = CONTENT_RAW,
                                       .check = check_npy,
                                       .read = read_npy,
                                       .write = write_binary_records};
