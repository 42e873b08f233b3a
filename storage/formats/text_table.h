/* What CSV and JSON lines share: their settings, checking and storing values, and writing text.
 * Both survey every row when a table is opened, to find its types and count its bad rows. */
#ifndef STORAGE_FORMATS_TEXT_TABLE_H
#define STORAGE_FORMATS_TEXT_TABLE_H

#include "runtime/data/builder.h"
#include "storage/formats/csv.h"
#include "storage/formats/survey.h"
#include "storage/formats/text_values.h"

#include <rdd/text.h>

struct text_column {
    uint32_t field; /* its place in a CSV row */
    uint32_t notation;
};

/* The settings of both formats. They have no padding, since they are sent and fingerprinted. For
 * reading, a struct text_column follows for each column in the files. */
struct text_settings {
    struct time_patterns patterns;
    char encoding[32]; /* empty for UTF-8 */
    uint32_t mode;     /* an enum bad_row_mode */
    uint32_t infers;   /* the survey gathers evidence of types */
    struct csv_dialect csv;
};

static inline const struct text_column *text_columns(const struct text_settings *settings) {
    return (const struct text_column *)(settings + 1);
}

/* Starts a scanner at the beginning of the scan's file, in the settings' encoding. */
bool text_scanner_init(struct scanner *scanner, struct file_reader *reader,
                       const struct text_settings *settings);

bool survey_check_text(struct survey *survey, const struct scanner *scanner, uint64_t line,
                       rdd_bytes row);

/* False, having stopped the survey whatever the mode, if a row in the scanner's window is not
 * UTF-8. The window is searched ahead for bytes outside ASCII, so most rows cost one comparison. */
static inline bool survey_check_utf8(struct survey *survey, const struct scanner *scanner,
                                     uint64_t line, rdd_bytes row) {
    return !row.size ||
           scanner->base + (size_t)(row.data - scanner->text.data) + row.size <=
               survey->ascii_end ||
           survey_check_text(survey, scanner, line, row);
}

/* Reads text, which is not empty, as a value of the table's column number `column`. False if it is
 * not one; text_describe_misfit then says so. */
static inline bool text_parse(const struct file_scan *scan, uint32_t column, rdd_bytes text,
                              rdd_value *value) {
    const struct text_settings *settings = SETTINGS(scan, struct text_settings);
    enum notation notation = text_columns(settings)[column].notation;
    rdd_sql_type type = value->type = scan->table.columns[column].type;
    if (notation != NOTATION_STANDARD)
        return parse_in_notation(text, type, notation, &settings->patterns, value);
    return type == RDD_BIGINT   ? rdd_parse_i64(text, &value->bigint)
           : type == RDD_DOUBLE ? rdd_parse_f64(text, &value->real)
           : type == RDD_DATE   ? parse_date(text, &value->date)
                                : parse_value(text, type, value);
}
void text_describe_misfit(const struct file_scan *scan, uint32_t column, rdd_bytes text,
                          struct error *problem);
/* Fails a scan with "PATH:LINE: PROBLEM", for a row that has `line` lines before it. */
bool text_refuse_row(struct file_scan *scan, uint64_t line, const char *problem);

/* Writes a value of `size` bytes, or zeros for NULL, to a cell that has 16 bytes of room. */
static inline void store_fixed(char *cell, size_t size, const rdd_value *value) {
    if (value->type == RDD_VOID)
        memset(cell, 0, sizeof(rdd_i128));
    else if (is_decimal(value->type))
        rdd__copy(cell, value_cell(value).data, size);
    else
        memcpy(cell, &value->bigint, sizeof value->bigint);
}

/* Sets one column of the record that `out` is building. False if `out` has stopped. */
static inline bool put_value(rdd_out *out, uint32_t column, const rdd_type *type,
                             const rdd_value *value) {
    bool null = value->type == RDD_VOID;
    rdd_out_column *to = &out->columns[column];
    to->nulls[out->count] = null;
    if (!type_is_fixed(type))
        return rdd__put_cell(out, column, null ? "" : value->string.data,
                             null ? 0 : value->string.size);
    store_fixed(to->data + (size_t)out->count * type->size, type->size, value);
    return true;
}

/* ---- Writing ---- */

/* The state of a file_output. A format appends whole rows to `rows`, and then calls text_flush. */
struct text_output {
    struct buffer rows;
    struct buffer value; /* for format_with_patterns */
    struct transcoder *converter;
};

bool text_write_begin(struct file_output *output);
bool text_flush(struct file_output *output, bool last);
bool text_write_end(struct file_output *output, bool complete);

#endif
