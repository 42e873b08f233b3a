/* CSV as a table format: surveying, reading and writing its rows. A survey's findings are a
 * struct csv_escapes and then, if it infers, a struct column_evidence for each field. */
#include "storage/formats/text_table.h"

#include <rdd/text.h>

static const struct text_settings *settings_of(const struct file_scan *scan) {
    return SETTINGS(scan, struct text_settings);
}

/* The value of a column in the reader's row. If its text is not of the column's type, the value is
 * NULL, the result is false, and the reader's problem says so. */
ALWAYS_INLINE bool field_value(const struct file_scan *scan, struct csv_reader *reader,
                               uint32_t column, rdd_value *value) {
    uint32_t index = text_columns(settings_of(scan))[column].field;
    const struct csv_field *field = &reader->fields[index];
    value->type = RDD_VOID;
    if (index >= reader->field_count || csv_is_null(&reader->dialect, field)) return true;
    if (scan->table.columns[column].type == RDD_STRING) {
        value->type = RDD_STRING;
        value->string = field->text;
        return true;
    }
    rdd_bytes text = rdd_trim(field->text);
    if (!text.size || text_parse(scan, column, text, value)) return true;
    value->type = RDD_VOID;
    if (is_missing_marker(text)) return true;
    text_describe_misfit(scan, column, text, &reader->problem);
    return false;
}

/* Checks every column, so that whether a row is bad does not depend on the query. */
static bool values_fit(const struct file_scan *scan, struct csv_reader *reader) {
    rdd_value value;
    for (uint32_t i = 0; i < scan->table.column_count; i++)
        if (!field_value(scan, reader, i, &value)) return false;
    return true;
}

/* ---- Surveying ---- */

static void gather_evidence(const struct text_settings *settings, const struct csv_reader *reader,
                            struct column_evidence *evidence) {
    size_t count = MIN(reader->field_count, reader->dialect.field_count);
    for (size_t i = 0; i < count; i++) {
        if (!evidence_is_open(&evidence[i]) || csv_is_null(&reader->dialect, &reader->fields[i]))
            continue;
        rdd_bytes text = rdd_trim(reader->fields[i].text);
        uint32_t readings = readings_of(text, evidence[i].readings, &settings->patterns);
        if (readings || (text.size && !is_missing_marker(text)))
            evidence_add(&evidence[i], readings, text, reader->row_start.count);
    }
}

static struct column_evidence *clear_findings(const struct text_settings *settings,
                                              struct survey *survey) {
    size_t count = settings->infers ? settings->csv.field_count : 0;
    struct csv_escapes *findings =
        buffer_reset(&survey->findings, sizeof *findings + count * sizeof(struct column_evidence));
    struct column_evidence *evidence = (struct column_evidence *)(findings + 1);
    for (size_t i = 0; i < count; i++) evidence[i] = NO_EVIDENCE;
    return evidence;
}

/* The header belongs to a file's first range, however many lines come before it. */
static bool survey_rows(struct file_scan *scan, struct csv_reader *reader, struct survey *survey) {
    const struct text_settings *settings = settings_of(scan);
    struct column_evidence *evidence = clear_findings(settings, survey);
    enum csv_result result = scan->range.start == 0 ? csv_pass_header(reader) : CSV_ROW;
    if (result == CSV_MALFORMED)
        survey_bad_record(survey, reader->row_start.count, STOP_AT_BAD_ROWS,
                          reader->problem.message);
    /* Where a bad value stops a query anyway, it is left for the query that reads it. */
    bool checks_values = !settings->infers && settings->mode != STOP_AT_BAD_ROWS;
    while (result != CSV_UNREADABLE && !survey->report.stopped &&
           survey_check_utf8(survey, &reader->scanner, reader->row_start.count, reader->row)) {
        result = csv_next(reader, scan->range.end);
        if (result == CSV_END || result == CSV_UNREADABLE) break;
        survey_mark(survey, reader->row_start);
        bool good = result == CSV_ROW && (!checks_values || values_fit(scan, reader));
        if (!good)
            survey_bad_record(survey, reader->row_start.count, settings->mode,
                              reader->problem.message);
        if (!good && settings->mode != KEEP_BAD_ROWS) continue;
        survey->report.rows++;
        if (settings->infers) gather_evidence(settings, reader, evidence);
    }
    survey->report.end = (struct file_mark){scanner_position(&reader->scanner), reader->lines};
    memcpy(survey->findings.data, &reader->escapes, sizeof reader->escapes);
    return result != CSV_UNREADABLE;
}

/* A guess that meets a bad row was probably inside quotes, so the line after that is tried. */
static bool survey_csv(struct file_scan *scan, struct survey *survey) {
    enum { MOST_GUESSES = 64 };
    const struct text_settings *settings = settings_of(scan);
    uint64_t start = survey->report.start;
    bool ok, guesses = survey->guesses;
    for (int tries = 1;; tries++) {
        struct csv_reader reader = {0};
        ok = text_scanner_init(&reader.scanner, &scan->reader, settings) &&
             (!guesses || scanner_seek(&reader.scanner, LINE_ENDS, start, scan->range.end));
        if (guesses) survey->report.start = start = scanner_position(&reader.scanner);
        ok = ok && csv_start(&reader, &settings->csv, start) && survey_rows(scan, &reader, survey);
        start = reader.row_start.offset + 1;
        csv_fini(&reader);
        if (!ok || !guesses || !survey->report.stopped || tries == MOST_GUESSES) return ok;
        buffer_fini(&survey->findings);
        survey_init(survey, scan, true, start);
    }
}

/* ---- Reading ---- */

static bool put_row(struct file_scan *scan, struct csv_reader *reader, rdd_out *out) {
    if (out->count == out->capacity && !rdd__make_room(out)) return false;
    for (uint32_t i = 0, count = scan->schema.count; i < count; i++) {
        rdd_value value;
        if (!field_value(scan, reader, scan->table.wanted[i], &value) &&
            settings_of(scan)->mode == STOP_AT_BAD_ROWS)
            return text_refuse_row(scan, reader->row_start.count, reader->problem.message);
        if (!put_value(out, i, &scan->schema.types[i], &value)) return false;
    }
    out->count++;
    return true;
}

static bool read_rows(struct file_scan *scan, struct csv_reader *reader, uint64_t end,
                      rdd_out *out) {
    enum bad_row_mode mode = settings_of(scan)->mode;
    for (enum csv_result result; (result = csv_next(reader, end)) != CSV_END;) {
        if (result == CSV_UNREADABLE) return false;
        if (result == CSV_MALFORMED && mode == STOP_AT_BAD_ROWS)
            return text_refuse_row(scan, reader->row_start.count, reader->problem.message);
        if (mode == DROP_BAD_ROWS && (result == CSV_MALFORMED || !values_fit(scan, reader)))
            continue;
        if (!put_row(scan, reader, out)) return false;
    }
    return true;
}

static bool read_csv(struct file_scan *scan, struct sink *sink) {
    struct file_mark first = mark_from(&scan->reader.file, scan->range.start);
    uint64_t end = mark_from(&scan->reader.file, scan->range.end).offset;
    if (first.offset >= end) return true;
    struct csv_reader reader = {0};
    struct builder rows;
    builder_init(&rows, scan->schema, sink);
    bool ok = text_scanner_init(&reader.scanner, &scan->reader, settings_of(scan)) &&
              csv_start(&reader, &settings_of(scan)->csv, first.offset) &&
              (first.offset > 0 || csv_pass_header(&reader) != CSV_UNREADABLE);
    reader.lines += first.count;
    ok = ok && read_rows(scan, &reader, end, &rows.out) && builder_flush(&rows);
    builder_fini(&rows);
    csv_fini(&reader);
    return ok;
}

/* ---- Writing ---- */

static bool write_field(struct file_output *output, rdd_bytes text, uint32_t column) {
    struct buffer *rows = &((struct text_output *)output->state)->rows;
    uint32_t count = output->schema.count;
    if (!csv_append(rows, &SETTINGS(output, struct text_settings)->csv, text, column, count))
        return fail(output->error,
                    "the column %.100s has a separator or a line end in it, so it needs a quote",
                    output->columns[column].name);
    if (column + 1 == count) *(char *)buffer_extend(rows, 1) = '\n';
    return true;
}

static bool begin_csv(struct file_output *output) {
    bool ok = text_write_begin(output);
    if (!SETTINGS(output, struct text_settings)->csv.header || output->continues_file) return ok;
    for (uint32_t i = 0; ok && i < output->schema.count; i++)
        ok = write_field(output, rdd_text(output->columns[i].name), i);
    return ok;
}

static bool write_csv(struct file_output *output, const rdd_batch *batch) {
    const struct time_patterns *patterns = &SETTINGS(output, struct text_settings)->patterns;
    struct text_output *state = output->state;
    for (uint32_t row = 0; row < batch->count; row++) {
        for (uint32_t i = 0; i < batch->column_count; i++) {
            rdd_value value = value_at(&batch->columns[i], row, output->columns[i].type);
            rdd_bytes text = value.type == RDD_VOID || value.type == RDD_STRING
                                 ? value_cell(&value)
                                 : format_with_patterns(&value, patterns, &state->value);
            if (!write_field(output, text, i)) return false;
        }
    }
    return text_flush(output, false);
}

const struct file_format csv_format = {.name = "csv",
                                       .suffix = ".csv",
                                       .content = CONTENT_TEXT,
                                       .survey = survey_csv,
                                       .read = read_csv,
                                       .write_begin = begin_csv,
                                       .write = write_csv,
                                       .write_end = text_write_end};
