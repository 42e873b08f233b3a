/* The CSV format: reading records from any offset of a file, and writing them. A reader belongs to
 * one thread, of an executor or of the driver. */
#ifndef STORAGE_FORMATS_CSV_H
#define STORAGE_FORMATS_CSV_H

#include "runtime/data/value.h"
#include "storage/formats/reader.h"

#define MAX_CSV_RECORD (128 * MIB)

struct csv_format {
    char separator;
    char quote;
    bool header;
    char null_text[25];     /* what stands for NULL when it has no quotes, besides nothing at all */
    uint32_t skipped_lines; /* at the start of each file */
};

struct csv_field {
    rdd_bytes text; /* without its quotes */
    bool quoted;
    bool has_quotes; /* doubled in the file */
};

struct csv_reader {
    struct csv_format format;
    size_t read_size;
    struct file_reader file;
    struct buffer buffer;
    size_t at;
    uint64_t base; /* the offset of the buffer's first byte */
    bool ended;
    uint64_t lines; /* passed so far */
    struct error error;

    /* The latest record, whole or not. Past MAX_COLUMNS its fields are only counted. */
    uint64_t record_offset, record_line;
    struct csv_field *fields;
    size_t field_count;
};

enum csv_result { CSV_RECORD, CSV_END, CSV_MALFORMED, CSV_UNREADABLE };

/* Call csv_close whatever the result. `read_size` is how much to read at a time. */
bool csv_open(struct csv_reader *reader, const struct pinned_file *file, uint64_t offset,
              const struct csv_format *format, size_t read_size);
void csv_close(struct csv_reader *reader);
/* Moves past the next line end, whatever quotes come before it, but not far past `limit`. */
bool csv_skip_line(struct csv_reader *reader, uint64_t limit);
/* The next record that starts before `limit`, valid until the next call. Blank lines are none. */
enum csv_result csv_next(struct csv_reader *reader, uint64_t limit);

static inline uint64_t csv_offset(const struct csv_reader *reader) {
    return reader->base + reader->at;
}

static inline bool csv_is_null(const struct csv_format *format, const struct csv_field *field) {
    if (field->quoted) return false;
    return !field->text.size ||
           (format->null_text[0] && rdd_equal(field->text, rdd_text(format->null_text)));
}

/* Equal for records whose fields are equal but for the blanks around them. */
uint64_t csv_header_digest(const struct csv_reader *reader);

/* Appends a field, after a separator unless it is the first of its `count`. */
void csv_append(struct buffer *to, const struct csv_format *format, rdd_value value, uint32_t index,
                uint32_t count);

#endif
