/* CSV as a table format: surveying, reading and writing its rows. A survey's findings are a
 * struct csv_escapes and then, if it infers, a struct column_evidence for each field. */
#include "runtime/base/assert.h"
#include "runtime/text/digits.h"
#include "storage/formats/csv_block.h"
#include "storage/formats/text_table.h"

#include <rdd/text.h>

/* For a tight loop, which would run short of registers inside its caller. */
#define OWN_REGISTERS static __attribute__((noinline))

static const struct text_settings *settings_of(const struct file_scan *scan) {
    return SETTINGS(scan, struct text_settings);
}

/* A field as a value of a column. If its text is not of the column's type, the value is
 * NULL, the result is false, and the reader's problem says so. */
ALWAYS_INLINE bool value_of(const struct file_scan *scan, struct csv_reader *reader,
                            const struct csv_field *field, uint32_t column, rdd_value *value) {
    value->type = RDD_VOID;
    if (csv_is_null(&reader->dialect, field)) return true;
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

/* The same, for the reader's row. */
ALWAYS_INLINE bool field_value(const struct file_scan *scan, struct csv_reader *reader,
                               uint32_t column, rdd_value *value) {
    uint32_t index = text_columns(settings_of(scan))[column].field;
    value->type = RDD_VOID;
    return index >= reader->field_count ||
           value_of(scan, reader, &reader->fields[index], column, value);
}

/* Whether a field that looks like a number can be NULL. */
static bool null_is_numeric(const struct csv_dialect *dialect) {
    struct short_number number;
    return parse_short_number(rdd_text(dialect->null_text), &number);
}

/* Checks every column, so that whether a row is bad does not depend on the query. */
static bool values_fit(const struct file_scan *scan, struct csv_reader *reader) {
    rdd_value value;
    for (uint32_t i = 0; i < scan->table.column_count; i++)
        if (!field_value(scan, reader, i, &value)) return false;
    return true;
}

/* ---- Surveying ---- */

static void weigh_field(const struct text_settings *settings, const struct csv_field *field,
                        uint64_t line, struct column_evidence *evidence) {
    if (!evidence_is_open(evidence) || csv_is_null(&settings->csv, field)) return;
    rdd_bytes text = rdd_trim(field->text);
    uint32_t readings = readings_of(text, evidence->readings, &settings->patterns);
    if (readings || (text.size && !is_missing_marker(text)))
        evidence_add(evidence, readings, text, line);
}

static void weigh_row(const struct text_settings *settings, const struct csv_reader *reader,
                      struct column_evidence *evidence) {
    for (size_t i = 0; i < MIN(reader->field_count, reader->dialect.field_count); i++)
        weigh_field(settings, &reader->fields[i], reader->row_start.count, &evidence[i]);
}

/* From `row` on, the first of a column's fields that may rule out one of `readings`. */
OWN_REGISTERS uint32_t pass_usual_numbers(const struct csv_block *block, uint32_t index,
                                          uint32_t row, uint32_t readings) {
    struct short_number number;
    if (!(readings & ~FRACTION_READINGS))
        while (row < block->rows &&
               parse_short_number(csv_block_field(block, row, index).text, &number) &&
               !number.has_leading_zero)
            row++;
    else if (!(readings & ~NUMBER_READINGS))
        while (row < block->rows &&
               parse_short_integer(csv_block_field(block, row, index).text, &number) &&
               !number.has_leading_zero)
            row++;
    return row;
}

static void weigh_block(const struct text_settings *settings, const struct csv_block *block,
                        uint64_t first_line, struct column_evidence *evidence) {
    bool numbers_are_values = !null_is_numeric(&settings->csv);
    for (uint32_t i = 0; i < settings->csv.field_count; i++) {
        for (uint32_t row = 0; row < block->rows && evidence_is_open(&evidence[i]); row++) {
            uint32_t first = row;
            if (numbers_are_values) row = pass_usual_numbers(block, i, row, evidence[i].readings);
            evidence[i].typed += row - first;
            if (row == block->rows) break;
            struct csv_field field = csv_block_field(block, row, i);
            weigh_field(settings, &field, first_line + row, &evidence[i]);
        }
    }
}

static void count_if_empty(const struct csv_reader *reader, rdd_bytes row, struct survey *survey) {
    size_t at = 0;
    while (at < row.size && row.data[at] == reader->dialect.separator) at++;
    bool is_empty = at > 0 && (at == row.size || row.data[at] == '\r' || row.data[at] == '\n');
    if (is_empty && survey->report.empty_rows++ == 0)
        survey->report.first_empty_line = reader->row_start.count;
}

/* Surveys and passes a block, up to any row that stops the survey. */
static void survey_block(const struct text_settings *settings, struct csv_reader *reader,
                         struct csv_block *block, struct survey *survey,
                         struct column_evidence *evidence) {
    uint64_t position = scanner_position(&reader->scanner);
    for (uint32_t row = 0; row < block->rows; row++) {
        uint32_t start = csv_block_offset(block, row), end = csv_block_offset(block, row + 1) - 1;
        reader->row_start = (struct file_mark){position + start, reader->lines + row};
        survey_mark(survey, reader->row_start);
        rdd_bytes text = {block->text + start, end - start};
        count_if_empty(reader, text, survey);
        if (!survey_check_utf8(survey, &reader->scanner, reader->row_start.count, text))
            block->rows = row + 1;
    }
    survey->report.rows += block->rows;
    if (settings->infers) weigh_block(settings, block, reader->lines, evidence);
    csv_block_pass(block, block->rows, reader);
    reader->row = (rdd_bytes){0};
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
    struct csv_block block = {0};
    while (result != CSV_UNREADABLE && !survey->report.stopped &&
           survey_check_utf8(survey, &reader->scanner, reader->row_start.count, reader->row)) {
        if (!checks_values && csv_block_find(&block, reader, scan->range.end)) {
            survey_block(settings, reader, &block, survey, evidence);
            continue;
        }
        result = csv_next(reader, scan->range.end);
        if (result == CSV_END || result == CSV_UNREADABLE) break;
        survey_mark(survey, reader->row_start);
        bool good = result == CSV_ROW && (!checks_values || values_fit(scan, reader));
        if (!good)
            survey_bad_record(survey, reader->row_start.count, settings->mode,
                              reader->problem.message);
        if (!good && settings->mode != KEEP_BAD_ROWS) continue;
        survey->report.rows++;
        count_if_empty(reader, reader->row, survey);
        if (settings->infers) weigh_row(settings, reader, evidence);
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

/* A block's values, as the columns of a batch. */
struct block_values {
    struct csv_block block;
    struct batch_view view;
    struct buffer cells; /* CELL_BYTES for each row of each column */
    struct buffer nulls;
};

/* Room for the widest number, or for a string's start and end. */
enum { CELL_BYTES = sizeof(rdd_i128) };

OWN_REGISTERS rdd_column string_column(const struct csv_block *block,
                                       const struct csv_dialect *dialect, uint32_t index,
                                       uint32_t *restrict starts, uint8_t *restrict nulls) {
    /* With a gap before them, the ends are never taken for those of a dense column. */
    uint32_t *restrict ends = starts + block->rows + 1;
    for (uint32_t row = 0; row < block->rows; row++) {
        struct csv_field field = csv_block_field(block, row, index);
        nulls[row] = csv_is_null(dialect, &field);
        starts[row] = (uint32_t)(field.text.data - block->text);
        ends[row] = starts[row] + (nulls[row] ? 0 : (uint32_t)field.text.size);
    }
    return (rdd_column){block->text, starts, ends, .nulls = nulls};
}

/* False if the number would need rounding, or is too large for the decimal type. */
static inline bool scale_exactly(struct short_number number, rdd_sql_type type, int64_t *unscaled) {
    int added = rdd_scale(type) - (int)number.decimals;
    if (added < 0 || number.digits >= (uint64_t)POWERS_OF_TEN[rdd_precision(type) - added])
        return false;
    *unscaled = short_integer_value(number) * (int64_t)POWERS_OF_TEN[added];
    return true;
}

/* Stores short numbers from `row` on, and returns the first row that has anything else. */
OWN_REGISTERS uint32_t store_numbers(const struct csv_block *block, uint32_t index, uint32_t row,
                                     rdd_sql_type type, char *restrict cells) {
    struct short_number number;
    if (type == RDD_BIGINT)
        while (row < block->rows &&
               parse_short_integer(csv_block_field(block, row, index).text, &number))
            ((int64_t *)(void *)cells)[row++] = short_integer_value(number);
    if (type == RDD_DOUBLE)
        while (row < block->rows &&
               parse_short_number(csv_block_field(block, row, index).text, &number))
            ((double *)(void *)cells)[row++] = short_number_value(number);
    if (is_decimal(type) && !is_wide(type))
        while (row < block->rows &&
               parse_short_number(csv_block_field(block, row, index).text, &number) &&
               scale_exactly(number, type, (int64_t *)(void *)cells + row))
            row++;
    return row;
}

/* Ends the block before any value that stops the query. */
static rdd_column fixed_column(const struct file_scan *scan, struct csv_reader *reader,
                               struct csv_block *block, uint32_t column, char *cells,
                               uint8_t *nulls) {
    struct text_column place = text_columns(settings_of(scan))[column];
    rdd_sql_type type = scan->table.columns[column].type;
    uint32_t width = column_type(type)->size;
    bool is_usual = place.notation == NOTATION_STANDARD && !null_is_numeric(&reader->dialect);
    memset(nulls, false, block->rows);
    for (uint32_t row = 0; row < block->rows; row++) {
        if (is_usual) row = store_numbers(block, place.field, row, type, cells);
        if (row == block->rows) break;
        struct csv_field field = csv_block_field(block, row, place.field);
        rdd_value value;
        if (!value_of(scan, reader, &field, column, &value) &&
            settings_of(scan)->mode == STOP_AT_BAD_ROWS)
            block->rows = row;
        nulls[row] = value.type == RDD_VOID;
        store_fixed(cells + (size_t)row * width, width, &value);
    }
    return (rdd_column){.data = cells, .nulls = nulls, .width = width};
}

/* Adds and passes the block's rows, up to the first that stops the query. */
static bool put_block(const struct file_scan *scan, struct csv_reader *reader,
                      struct block_values *values, struct builder *rows) {
    struct csv_block *block = &values->block;
    size_t count = scan->schema.count, room = block->rows;
    rdd_column *columns = batch_view_reset(&values->view, 0, scan->schema.count);
    char *cells = buffer_reset(&values->cells, count * room * CELL_BYTES);
    uint8_t *nulls = buffer_reset(&values->nulls, count * room);
    for (size_t i = 0; i < count; i++, cells += room * CELL_BYTES, nulls += room) {
        uint32_t column = scan->table.wanted[i];
        uint32_t index = text_columns(settings_of(scan))[column].field;
        ASSERT(index < block->width);
        columns[i] = scan->table.columns[column].type == RDD_STRING
                         ? string_column(block, &reader->dialect, index, (void *)cells, nulls)
                         : fixed_column(scan, reader, block, column, cells, nulls);
    }
    csv_block_pass(block, block->rows, reader);
    return builder_add_rows(rows, &values->view.batch, NULL, block->rows);
}

/* Each block is followed by a row on its own, which is the one that ended the block. */
static bool read_rows(struct file_scan *scan, struct csv_reader *reader, uint64_t end,
                      struct block_values *values, struct builder *rows) {
    enum bad_row_mode mode = settings_of(scan)->mode;
    for (;;) {
        if (mode != DROP_BAD_ROWS && csv_block_find(&values->block, reader, end) &&
            !put_block(scan, reader, values, rows))
            return false;
        enum csv_result result = csv_next(reader, end);
        if (result == CSV_END || result == CSV_UNREADABLE) return result == CSV_END;
        if (result == CSV_MALFORMED && mode == STOP_AT_BAD_ROWS)
            return text_refuse_row(scan, reader->row_start.count, reader->problem.message);
        if (mode == DROP_BAD_ROWS && (result == CSV_MALFORMED || !values_fit(scan, reader)))
            continue;
        if (!put_row(scan, reader, &rows->out)) return false;
    }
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
    struct block_values values = {0};
    ok = ok && read_rows(scan, &reader, end, &values, &rows) && builder_flush(&rows);
    batch_view_fini(&values.view);
    buffer_fini(&values.cells);
    buffer_fini(&values.nulls);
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
