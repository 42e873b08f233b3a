#include "storage/formats/csv.h"

#include "runtime/data/schema.h"
#include "runtime/text/plural.h"

#include <rdd/text.h>
#include <xxhash.h>

static bool starts_with(rdd_bytes text, const char *prefix) {
    size_t size = strlen(prefix);
    return size && text.size >= size && memcmp(text.data, prefix, size) == 0;
}

static bool skip_line(struct csv_reader *reader) {
    reader->lines++;
    return scanner_skip(&reader->scanner, LINE_ENDS, END_OF_FILE);
}

bool csv_start(struct csv_reader *reader, const struct csv_dialect *dialect, uint64_t offset) {
    reader->dialect = *dialect;
    reader->lines = 0;
    if (!reader->fields) reader->fields = xmalloc((MAX_COLUMNS + 1) * sizeof *reader->fields);
    if (offset > 0) return scanner_jump(&reader->scanner, offset);
    /* Spreadsheets may put "sep=;" on a line before the rest. */
    rdd_bytes text = scanner_unread(&reader->scanner);
    bool has_hint = starts_with(text, "sep=") && (text.data[5] == '\r' || text.data[5] == '\n');
    while (reader->lines < MAX(dialect->skipped_lines, has_hint) &&
           !scanner_at_end(&reader->scanner))
        if (!skip_line(reader)) return false;
    return true;
}

void csv_fini(struct csv_reader *reader) {
    scanner_fini(&reader->scanner);
    free(reader->fields);
}

/* ---- Fields. The line feeds that follow the window end every search ---- */

#define EACH_BYTE(byte) (0x0101010101010101U * (uint8_t)(byte))

/* The top bit of the first byte of `word` that is `byte`. Later bytes may be marked wrongly. */
static inline uint64_t first_match(uint64_t word, char byte) {
    uint64_t difference = word ^ EACH_BYTE(byte);
    return (difference - EACH_BYTE(1)) & ~difference & EACH_BYTE(0x80);
}

/* The first `a`, `b`, LF or CR. */
static inline const char *find_stop(const char *at, char a, char b) {
    for (uint64_t word;; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        uint64_t found = first_match(word, a) | first_match(word, b) | first_match(word, '\n') |
                         first_match(word, '\r');
        if (found) return at + __builtin_ctzll(found) / 8;
    }
}

static bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

/* What scan_row has found so far. */
struct row_scan {
    const char *end; /* of the window */
    uint64_t lines;
    bool has_escapes;
};

/* From just after the opening quote to just after the closing one and any spaces. NULL if there is
 * no closing quote in the window or, unless `spans_lines`, in the line. */
static const char *scan_quoted(struct csv_reader *reader, const char *at, bool spans_lines,
                               struct csv_field *field, struct row_scan *scan) {
    const struct csv_dialect *dialect = &reader->dialect;
    struct csv_escapes *escapes = &reader->escapes;
    const char quote = dialect->quote, escape = (char)(dialect->escape ? dialect->escape : '\\');
    *field = (struct csv_field){{at, 0}, .quoted = true};
    for (;; at++) {
        at = find_stop(at, quote, escape);
        if (at >= scan->end || (is_line_end(*at) && !spans_lines)) return NULL;
        if (is_line_end(*at)) {
            scan->lines += *at == '\n' || at[1] != '\n' || at + 1 == scan->end;
        } else if (*at == quote) {
            if (at[1] != quote) break;
            escapes->refuted = field->has_escapes = true;
            at++;
        } else if (at[1] == escape || (at[1] == quote && dialect->escape)) {
            field->has_escapes |= dialect->escape != 0;
            if (!escapes->doubled_backslash_line)
                escapes->doubled_backslash_line = reader->lines + 1;
            at++;
        } else if (at + 1 < scan->end) {
            escapes->refuted = true;
            escapes->backslash_before_quote |= at[1] == quote;
        }
    }
    field->text.size = (size_t)(at - field->text.data);
    scan->has_escapes |= field->has_escapes;
    for (at++; *at == ' ' && dialect->separator != ' ';) at++;
    return at;
}

/* People write a space after a separator. What follows is a quoted field only if it ends like one.
 */
static const char *scan_spaced_quote(struct csv_reader *reader, const char *at,
                                     struct csv_field *field, struct row_scan *scan) {
    const struct csv_dialect *dialect = &reader->dialect;
    while (*at == ' ') at++;
    if (*at != dialect->quote || !dialect->quote || dialect->separator == ' ') return NULL;
    at = scan_quoted(reader, at + 1, false, field, scan);
    return at && (*at == dialect->separator || is_line_end(*at)) ? at : NULL;
}

/* The bytes that are saved become spaces, so that the row stays valid UTF-8. */
static void unescape(struct csv_reader *reader, struct csv_field *field) {
    const char quote = reader->dialect.quote, escape = reader->dialect.escape;
    char *text = reader->scanner.text.data + (field->text.data - reader->scanner.text.data);
    size_t size = 0;
    for (size_t at = 0; at < field->text.size; text[size++] = text[at++])
        at += text[at] == quote ||
              (escape && text[at] == escape && (text[at + 1] == escape || text[at + 1] == quote));
    memset(text + size, ' ', field->text.size - size);
    field->text.size = size;
}

static void trim(const struct csv_dialect *dialect, struct csv_field *field) {
    rdd_bytes trimmed = rdd_trim(field->text);
    const char *start = dialect->trims_start || !trimmed.size ? trimmed.data : field->text.data;
    const char *end =
        dialect->trims_end ? trimmed.data + trimmed.size : field->text.data + field->text.size;
    field->text = (rdd_bytes){start, (size_t)(end - start)};
}

/* ---- Rows ---- */

enum scan_result { SCAN_WHOLE, SCAN_SHORT, SCAN_BROKEN };

#define NO_QUOTES "set the option quote '' if quotes in this file are ordinary characters"

static enum scan_result broken(struct csv_reader *reader, const char *problem) {
    error_set(&reader->problem, "%s", problem);
    return SCAN_BROKEN;
}

/* Whether each line of a row has as many separators as a whole row should. */
static bool lines_look_like_rows(const struct csv_dialect *dialect, const char *at,
                                 const char *end) {
    for (size_t fields = 1; (at = find_stop(at, dialect->separator, '\n')) <= end; at++) {
        if (!is_line_end(*at))
            fields++;
        else if (fields != dialect->field_count)
            return false;
        else if (at == end)
            break;
        else
            fields = 1, at += at[0] == '\r' && at[1] == '\n';
    }
    return dialect->field_count > 1;
}

static void finish_row(struct csv_reader *reader, size_t count, const struct row_scan *scan) {
    const struct csv_dialect *dialect = &reader->dialect;
    bool trims = dialect->trims_start || dialect->trims_end;
    for (size_t i = 0; (scan->has_escapes || trims) && i < MIN(count, MAX_COLUMNS); i++) {
        struct csv_field *field = &reader->fields[i];
        if (field->has_escapes) unescape(reader, field);
        if (trims && !field->quoted) trim(dialect, field);
    }
    reader->field_count = count;
    reader->lines += scan->lines;
}

/* Changes neither the window nor the position unless the row is whole. */
static enum scan_result scan_row(struct csv_reader *reader) {
    const struct csv_dialect *dialect = &reader->dialect;
    const char separator = dialect->separator, quote = dialect->quote;
    struct text_window *text = &reader->scanner.text;
    struct csv_field *fields = reader->fields;
    const char *start = text->data + text->at, *at = start, *after;
    struct row_scan scan = {.end = text->data + text->size, .lines = 1};
    size_t count = 0;
    /* `stops` has a bit for each separator or line end still to come in the bytes at `block`. */
    const char *block = at;
    for (uint64_t stops = mask_of(block, separator, '\n', '\r');; at++) {
        struct csv_field *field = &fields[MIN(count, MAX_COLUMNS)];
        count++;
        bool is_quoted = *at == quote && quote;
        after = is_quoted    ? scan_quoted(reader, at + 1, true, field, &scan)
                : *at == ' ' ? scan_spaced_quote(reader, at, field, &scan)
                             : NULL;
        if (after) {
            block = after + 1;
            stops = mask_of(block, separator, '\n', '\r');
        } else if (is_quoted) {
            return text->ended ? broken(reader, "a quote is never closed; " NO_QUOTES) : SCAN_SHORT;
        } else {
            while (!stops) stops = mask_of(block += MASK_BYTES, separator, '\n', '\r');
            after = block + lowest_bit(stops);
            stops &= stops - 1;
            *field = (struct csv_field){.text = {at, (size_t)(after - at)}};
        }
        at = after;
        if (*at != separator) break;
    }
    if (!is_line_end(*at))
        return broken(reader, "text follows a closing quote; double a quote inside quotes, name "
                              "its escape in the option escape, or " NO_QUOTES);
    if (at + (*at == '\r') >= scan.end && !text->ended) return SCAN_SHORT;
    if (scan.lines > 1 && dialect->distrusts_quotes && lines_look_like_rows(dialect, start, at))
        return broken(reader, "a quoted field spans lines that each look like a row; set the "
                              "option multiLine 'true' if they are one row, or " NO_QUOTES);
    reader->row = (rdd_bytes){start, (size_t)(at - start)};
    text->at = MIN(text->at + reader->row.size + 1 + (at[0] == '\r' && at[1] == '\n'), text->size);
    finish_row(reader, count, &scan);
    return SCAN_WHOLE;
}

static bool is_blank(const struct csv_reader *reader) {
    return reader->field_count == 1 && !reader->fields[0].quoted &&
           !rdd_trim(reader->fields[0].text).size;
}

static enum csv_result check_field_count(struct csv_reader *reader) {
    size_t wanted = reader->dialect.field_count;
    if (reader->dialect.ends_with_separator && reader->field_count == wanted + 1 &&
        !reader->fields[wanted].text.size)
        reader->field_count = wanted;
    if (reader->field_count == wanted || !wanted) return CSV_ROW;
    error_set(&reader->problem, "this row has %zu field%s, and the table has %zu column%s; %s",
              reader->field_count, plural(reader->field_count), wanted, plural(wanted),
              starts_with(reader->row, "#")
                  ? "if it is a comment, set the option comment '#'"
                  : "check its quotes, or set the option sep, skipRows or mode");
    return CSV_MALFORMED;
}

/* Gives up on a row's first line, so that the next row starts after that. */
static enum csv_result abandon_row(struct csv_reader *reader) {
    reader->field_count = 0;
    reader->row = (rdd_bytes){0};
    return skip_line(reader) ? CSV_MALFORMED : CSV_UNREADABLE;
}

static enum csv_result next_row(struct csv_reader *reader, uint64_t limit, bool keeps_blank) {
    struct scanner *scanner = &reader->scanner;
    while (scanner_position(scanner) < limit && !scanner_at_end(scanner)) {
        reader->row_start = (struct file_mark){scanner_position(scanner), reader->lines};
        rdd_bytes unread = scanner_unread(scanner);
        if (reader->dialect.comment[0] && starts_with(unread, reader->dialect.comment)) {
            if (!skip_line(reader)) return CSV_UNREADABLE;
            continue;
        }
        enum scan_result result = scan_row(reader);
        if (result == SCAN_WHOLE && (keeps_blank || !is_blank(reader)))
            return check_field_count(reader);
        if (result == SCAN_SHORT && unread.size >= MAX_CSV_ROW)
            result = broken(reader, "a row passes the limit of 128 MiB; look for a quote that is "
                                    "not closed, or " NO_QUOTES);
        if (result == SCAN_BROKEN) return abandon_row(reader);
        if (result == SCAN_SHORT && !scanner_refill(scanner, limit)) return CSV_UNREADABLE;
    }
    reader->row = (rdd_bytes){0};
    return CSV_END;
}

enum csv_result csv_next(struct csv_reader *reader, uint64_t limit) {
    return next_row(reader, limit, reader->dialect.field_count == 1);
}

uint64_t csv_header_digest(const struct csv_field *fields, size_t count) {
    uint64_t digest = 0;
    for (size_t i = 0; i < count; i++) {
        rdd_bytes name = rdd_trim(fields[i].text);
        digest = XXH3_64bits_withSeed(name.data, name.size, digest);
    }
    return digest;
}

enum csv_result csv_pass_header(struct csv_reader *reader) {
    if (!reader->dialect.header) return CSV_ROW;
    enum csv_result result = next_row(reader, END_OF_FILE, false);
    if (result != CSV_ROW ||
        csv_header_digest(reader->fields, reader->field_count) == reader->dialect.header_digest)
        return result;
    error_set(&reader->problem, "this header differs from the one that the table was made with");
    return CSV_MALFORMED;
}

/* ---- Writing ---- */

/* Whatever could pass for a separator is quoted, so that a reader that must guess gets it right. */
static bool needs_quotes(const struct csv_dialect *dialect, rdd_bytes text, bool is_first) {
    if (!text.size || rdd_trim(text).size != text.size) return true;
    if (is_first && (bom_size(text) || starts_with(text, "sep=") || text.data[0] == '#'))
        return true;
    if (dialect->null_text[0] && rdd_equal(text, rdd_text(dialect->null_text))) return true;
    bool special = false;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        special |= (byte == dialect->separator) | (byte == dialect->quote) | (byte == '\n') |
                   (byte == '\r') | (byte == ',') | (byte == ';') | (byte == '\t') | (byte == '|');
    }
    return special;
}

static bool fits_without_quotes(const struct csv_dialect *dialect, rdd_bytes text) {
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == dialect->separator || is_line_end(text.data[i])) return false;
    return true;
}

bool csv_append(struct buffer *to, const struct csv_dialect *dialect, rdd_bytes text,
                uint32_t index, uint32_t count) {
    const char quote = dialect->quote, escape = (char)(dialect->escape ? dialect->escape : quote);
    bool null = !text.data;
    if (null) text = rdd_text(dialect->null_text);
    buffer_reserve(to, to->size + 2 * text.size + 3);
    char *at = to->data + to->size;
    if (index) *at++ = dialect->separator;
    /* A lone NULL would be a blank line, which other programs take for no row. */
    if (quote && (null ? count == 1 && !text.size : needs_quotes(dialect, text, index == 0))) {
        *at++ = quote;
        for (size_t i = 0; i < text.size; *at++ = text.data[i++])
            if (text.data[i] == quote || text.data[i] == escape) *at++ = escape;
        *at++ = quote;
    } else {
        at = mempcpy(at, text.data, text.size);
    }
    to->size = (size_t)(at - to->data);
    return quote || fits_without_quotes(dialect, text);
}
