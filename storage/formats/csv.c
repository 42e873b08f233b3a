#include "storage/formats/csv.h"

#include "runtime/data/schema.h"

#include <rdd/text.h>
#include <xxhash.h>

/* Keeps the bytes from `at` on and reads more, twice as much for a record that is long. A line end
 * after the last byte stops every scan. */
static bool refill(struct csv_reader *reader) {
    struct buffer *buffer = &reader->buffer;
    size_t kept = buffer->size - reader->at, wanted = MAX(reader->read_size, kept), got;
    if (kept) memmove(buffer->data, buffer->data + reader->at, kept);
    reader->base += reader->at;
    reader->at = 0;
    buffer->size = kept;
    buffer_reserve(buffer, kept + wanted + 8);
    if (!file_read(&reader->file, buffer->data + kept, wanted, &got, &reader->error)) return false;
    buffer->size += got;
    reader->ended = got < wanted;
    memset(buffer->data + buffer->size, '\n', 8);
    return true;
}

static bool is_at_end(const struct csv_reader *reader) {
    return reader->ended && reader->at == reader->buffer.size;
}

/* Spreadsheets may put "sep=;" on a line before the rest. */
static bool starts_with_hint(const char *text, size_t size) {
    return size >= 4 && memcmp(text, "sep=", 4) == 0;
}

static bool skip_preamble(struct csv_reader *reader) {
    reader->at = bom_size(reader->buffer.data, reader->buffer.size);
    const char *text = reader->buffer.data + reader->at;
    bool hint = starts_with_hint(text, reader->buffer.size - reader->at) &&
                (text[5] == '\r' || text[5] == '\n');
    uint64_t count = MAX(reader->format.skipped_lines, hint);
    for (; reader->lines < count && !is_at_end(reader); reader->lines++)
        if (!csv_skip_line(reader, UINT64_MAX)) return false;
    return true;
}

bool csv_open(struct csv_reader *reader, const struct pinned_file *file, uint64_t offset,
              const struct csv_format *format, size_t read_size) {
    *reader = (struct csv_reader){*format, MAX(read_size, 16), .base = offset,
                                  .fields = xmalloc((MAX_COLUMNS + 1) * sizeof *reader->fields)};
    return file_open(&reader->file, file, offset, FILE_TEXT, &reader->error) && refill(reader) &&
           (offset > 0 || skip_preamble(reader));
}

void csv_close(struct csv_reader *reader) {
    file_close(&reader->file);
    buffer_fini(&reader->buffer);
    free(reader->fields);
}

#define EACH_BYTE(byte) (0x0101010101010101U * (uint8_t)(byte))

/* The top bit of the first byte of `word` that is `byte`. Later bytes may be marked wrongly. */
static inline uint64_t first_match(uint64_t word, char byte) {
    uint64_t difference = word ^ EACH_BYTE(byte);
    return (difference - EACH_BYTE(1)) & ~difference & EACH_BYTE(0x80);
}

static inline const char *field_end(const char *at, char separator) {
    for (uint64_t word;; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        uint64_t found =
            first_match(word, separator) | first_match(word, '\n') | first_match(word, '\r');
        if (found) return at + __builtin_ctzll(found) / 8;
    }
}

/* What follows the line end at `at`. NULL if more must be read to tell. */
static const char *past_line_end(const struct csv_reader *reader, const char *at) {
    const char *end = reader->buffer.data + reader->buffer.size;
    if (at + (*at == '\r') >= end) return reader->ended ? end : NULL;
    return at + 1 + (at[0] == '\r' && at[1] == '\n');
}

bool csv_skip_line(struct csv_reader *reader, uint64_t limit) {
    for (;;) {
        const char *at = field_end(reader->buffer.data + reader->at, '\n'),
                   *next = past_line_end(reader, at);
        reader->at = (size_t)((next ? next : at) - reader->buffer.data);
        if (next || csv_offset(reader) >= limit) return true;
        if (!refill(reader)) return false;
    }
}

/* From just after the opening quote to just after the closing one. NULL if that is not there yet.
 */
static const char *scan_quoted(const char *at, const char *end, char quote, struct csv_field *field,
                               uint64_t *lines) {
    *field = (struct csv_field){{at, 0}, .quoted = true};
    for (; (at = memchr(at, quote, (size_t)(end - at))) && at[1] == quote; at += 2)
        field->has_quotes = true;
    if (!at) return NULL;
    field->text.size = (size_t)(at - field->text.data);
    for (const char *byte = field->text.data; (byte = field_end(byte, quote)) < at; byte++)
        *lines += *byte == '\n' || (*byte == '\r' && byte[1] != '\n');
    return at + 1;
}

static void undouble_quotes(struct csv_reader *reader, struct csv_field *field) {
    char *text = reader->buffer.data + (field->text.data - reader->buffer.data);
    size_t size = 0;
    for (size_t at = 0; at < field->text.size; at++)
        if ((text[size++] = text[at]) == reader->format.quote) at++;
    field->text.size = size;
}

enum scan { SCAN_WHOLE, SCAN_SHORT, SCAN_MALFORMED };

static enum scan malformed(struct csv_reader *reader, const char *problem) {
    error_set(&reader->error, "%s", problem);
    return SCAN_MALFORMED;
}

/* Changes neither the buffer nor the position unless the record is whole. */
static enum scan scan_record(struct csv_reader *reader) {
    const char separator = reader->format.separator, quote = reader->format.quote;
    const char *at = reader->buffer.data + reader->at,
               *end = reader->buffer.data + reader->buffer.size;
    uint64_t lines = 1;
    size_t count = 0;
    bool has_quotes = false;
    for (;; at++) {
        struct csv_field *field = &reader->fields[MIN(count, MAX_COLUMNS)];
        count++;
        if (*at != quote) {
            const char *start = at;
            at = field_end(at, separator);
            *field = (struct csv_field){.text = {start, (size_t)(at - start)}};
        } else if ((at = scan_quoted(at + 1, end, quote, field, &lines))) {
            has_quotes |= field->has_quotes;
        } else {
            return reader->ended ? malformed(reader, "a quote is never closed") : SCAN_SHORT;
        }
        if (*at != separator) break;
    }
    if (*at != '\n' && *at != '\r')
        return malformed(reader, "text follows a closing quote; write a quote inside quotes twice");
    if (!(at = past_line_end(reader, at))) return SCAN_SHORT;

    for (size_t i = 0; has_quotes && i < MIN(count, MAX_COLUMNS); i++)
        if (reader->fields[i].has_quotes) undouble_quotes(reader, &reader->fields[i]);
    reader->field_count = count;
    reader->lines += lines;
    reader->at = (size_t)(at - reader->buffer.data);
    return SCAN_WHOLE;
}

static bool is_blank(const struct csv_reader *reader) {
    return reader->field_count == 1 && !reader->fields[0].quoted &&
           !rdd_trim(reader->fields[0].text).size;
}

enum csv_result csv_next(struct csv_reader *reader, uint64_t limit) {
    while (csv_offset(reader) < limit && !is_at_end(reader)) {
        reader->record_offset = csv_offset(reader);
        reader->record_line = reader->lines;
        enum scan scan = scan_record(reader);
        if (scan == SCAN_WHOLE && !is_blank(reader)) return CSV_RECORD;
        if (scan == SCAN_SHORT && reader->buffer.size - reader->at >= MAX_CSV_RECORD)
            scan = malformed(
                reader, "a row passes the limit of 128 MiB; look for a quote that is not closed");
        if (scan == SCAN_MALFORMED) return CSV_MALFORMED;
        if (scan == SCAN_SHORT && !refill(reader)) return CSV_UNREADABLE;
    }
    return CSV_END;
}

uint64_t csv_header_digest(const struct csv_reader *reader) {
    uint64_t digest = 0;
    for (size_t i = 0; i < MIN(reader->field_count, MAX_COLUMNS); i++) {
        rdd_bytes name = rdd_trim(reader->fields[i].text);
        digest = XXH3_64bits_withSeed(name.data, name.size, digest);
    }
    return digest;
}

static bool needs_quotes(const struct csv_format *format, rdd_bytes text) {
    if (!text.size || rdd_trim(text).size != text.size || bom_size(text.data, text.size) ||
        starts_with_hint(text.data, text.size) || rdd_equal(text, rdd_text(format->null_text)))
        return true;
    bool special = false;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        special |=
            (byte == format->separator) | (byte == format->quote) | (byte == '\n') | (byte == '\r');
    }
    return special;
}

void csv_append(struct buffer *to, const struct csv_format *format, rdd_value value, uint32_t index,
                uint32_t count) {
    char spare[VALUE_TEXT_SIZE];
    bool null = value.type == RDD_VOID;
    rdd_bytes text = null ? rdd_text(format->null_text) : value_text(&value, spare);
    if (index) buffer_append(to, &format->separator, 1);
    /* A lone NULL would be a blank line, which is no row. */
    if (null ? count > 1 || text.size : !needs_quotes(format, text)) {
        buffer_append(to, text.data, text.size);
        return;
    }
    buffer_reserve(to, to->size + 2 * text.size + 2);
    char *at = to->data + to->size;
    *at++ = format->quote;
    for (size_t i = 0; i < text.size; i++)
        if ((*at++ = text.data[i]) == format->quote) *at++ = format->quote;
    *at++ = format->quote;
    to->size = (size_t)(at - to->data);
}
