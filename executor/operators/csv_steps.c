#include "executor/operators/csv_steps.h"

#include <inttypes.h>
#include <math.h>
#include <rdd/text.h>

static const struct csv_piece *pieces_of(const struct csv_job *job) {
    return (const struct csv_piece *)(job + 1);
}

static const struct csv_column *columns_of(const struct csv_job *job) {
    return (const struct csv_column *)(pieces_of(job) + job->piece_count);
}

/* ---- Values ---- */

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static bool parse_field(rdd_bytes text, rdd_sql_type type, rdd_value *value) {
    value->type = type;
    switch (type) {
    case RDD_BIGINT: return rdd_parse_i64(text, &value->bigint);
    case RDD_DOUBLE: return rdd_parse_f64(text, &value->real);
    case RDD_DATE: return parse_date(text, &value->date);
    default: return (value->boolean = is_word(text, "true")) || is_word(text, "false");
    }
}

/* Text that a number would not give back stays text: 007, +4420, and integers with too many digits.
 */
static unsigned number_types(rdd_bytes text) {
    size_t first = text.data[0] == '-' || text.data[0] == '+', end = first;
    while (end < text.size && is_digit(text.data[end])) end++;
    if (end > first + 1 && text.data[first] == '0') return 0;
    rdd_value value;
    if (end < text.size) {
        bool has_digits = end > first || text.data[end] == '.';
        bool parsed = parse_field(text, RDD_DOUBLE, &value);
        return parsed && (!has_digits || isfinite(value.real)) ? TYPE_BIT(RDD_DOUBLE) : 0;
    }
    if (text.data[0] == '+' || !parse_field(text, RDD_BIGINT, &value)) return 0;
    bool exact = value.bigint >= -((int64_t)1 << 53) && value.bigint <= (int64_t)1 << 53;
    return TYPE_BIT(RDD_BIGINT) | (exact ? TYPE_BIT(RDD_DOUBLE) : 0);
}

static struct csv_stray stray_at(const struct csv_reader *reader, size_t field, rdd_bytes text) {
    struct csv_stray stray = {reader->record_line, (uint32_t)field,
                              .size = (uint32_t)MIN(text.size, sizeof stray.text)};
    while (stray.size > 1 && stray.size < text.size && continues_character(text.data[stray.size]))
        stray.size--;
    memcpy(stray.text, text.data, stray.size);
    return stray;
}

/* `stray` is NULL for a row too early to break a pattern. */
static void narrow_types(const struct csv_reader *reader, uint8_t *types, struct csv_stray *stray) {
    for (size_t i = 0; i < reader->field_count; i++) {
        if (types[i] == TYPE_BIT(RDD_STRING) || csv_is_null(&reader->format, &reader->fields[i]))
            continue;
        rdd_bytes text = rdd_trim(reader->fields[i].text);
        if (!text.size) continue;
        rdd_value value;
        unsigned fits = TYPE_BIT(RDD_STRING);
        if (types[i] & (TYPE_BIT(RDD_BIGINT) | TYPE_BIT(RDD_DOUBLE))) fits |= number_types(text);
        if (types[i] & TYPE_BIT(RDD_DATE) && parse_field(text, RDD_DATE, &value))
            fits |= TYPE_BIT(RDD_DATE);
        if (types[i] & TYPE_BIT(RDD_BOOLEAN) && parse_field(text, RDD_BOOLEAN, &value))
            fits |= TYPE_BIT(RDD_BOOLEAN);
        if ((types[i] & fits) == TYPE_BIT(RDD_STRING) && types[i] != EVERY_TYPE && stray &&
            !stray->size)
            *stray = stray_at(reader, i, text);
        types[i] &= (uint8_t)fits;
    }
}

/* ---- The rows of a piece ---- */

static uint64_t limit_of(const struct file_range *range) {
    return range->file.gzip ? UINT64_MAX : range->end;
}

static enum csv_result next_row(const struct csv_job *job, struct csv_reader *reader,
                                uint64_t limit) {
    enum csv_result result = csv_next(reader, limit);
    if (result != CSV_RECORD || reader->field_count == job->field_count) return result;
    error_set(&reader->error,
              "this row has %zu field%s, and the table has %u column%s; "
              "check its quotes, or the options sep and skipRows",
              reader->field_count, reader->field_count == 1 ? "" : "s", job->field_count,
              job->field_count == 1 ? "" : "s");
    return CSV_MALFORMED;
}

/* The header belongs to a file's first piece, however many blank lines come before it. */
static enum csv_result pass_header(const struct csv_job *job, const struct file_range *range,
                                   struct csv_reader *reader) {
    if (!job->format.header || range->start > 0) return CSV_RECORD;
    enum csv_result result = next_row(job, reader, UINT64_MAX);
    if (result != CSV_RECORD || csv_header_digest(reader) == job->header_digest) return result;
    error_set(&reader->error, "this header differs from the one that the table was made with");
    return CSV_MALFORMED;
}

/* ---- The survey ---- */

static enum csv_result survey_rows(const struct csv_job *job, const struct file_range *range,
                                   struct csv_reader *reader, struct csv_report *found) {
    enum { PATTERN_ROWS = 3 };
    uint8_t *types = memset(found + 1, EVERY_TYPE, job->field_count);
    found->stray = (struct csv_stray){0};
    enum csv_result result = pass_header(job, range, reader);
    for (uint64_t rows = 0;
         result == CSV_RECORD && (result = next_row(job, reader, limit_of(range))) == CSV_RECORD;
         rows++)
        if (job->infers) narrow_types(reader, types, rows < PATTERN_ROWS ? NULL : &found->stray);
    return result;
}

/* A guess that meets a bad row was probably inside quotes, so the line after that is tried. */
bool csv_survey(const struct csv_job *job, const struct file_range *range, uint64_t start,
                size_t read_size, struct csv_reader *reader, struct buffer *report) {
    enum { MOST_GUESSES = 64 };
    bool guessing = start == UNKNOWN_START && range->start > 0;
    uint64_t offset = guessing ? range->start - 1 : range->start > 0 ? start : 0;
    struct csv_report *found = buffer_reset(report, sizeof *found + job->field_count);
    enum csv_result result = CSV_MALFORMED;
    for (int tries = guessing ? MOST_GUESSES : 1; tries && result == CSV_MALFORMED; tries--) {
        bool ready = csv_open(reader, &range->file, offset, &job->format, read_size) &&
                     (!guessing || csv_skip_line(reader, range->end));
        if (guessing) reader->lines = 0; /* from offset 0 it may have passed a title */
        found->start = range->start > 0 ? csv_offset(reader) : 0;
        result = ready ? survey_rows(job, range, reader, found) : CSV_UNREADABLE;
        found->end = csv_offset(reader);
        found->lines = result == CSV_END ? reader->lines : reader->record_line;
        offset = reader->record_offset;
        csv_close(reader);
    }
    const char *problem = result == CSV_MALFORMED ? reader->error.message : "";
    buffer_append(report, problem, strlen(problem) + 1);
    return result != CSV_UNREADABLE;
}

/* ---- The steps ---- */

static void report_unreadable(rdd_task *task, const struct csv_reader *reader) {
    if (reader->file.bad_input)
        refuse_data(task, reader->error.message);
    else
        rdd_fail(task, "%s", reader->error.message);
}

typedef void piece_reader(const struct file_range *range, const struct csv_piece *piece,
                          struct builder *out, rdd_task *task);

static void each_piece(rdd_out *out, rdd_task *task, piece_reader *visit) {
    const struct csv_job *job = rdd_env(task);
    const struct file_set *files = (const void *)(columns_of(job) + job->column_count);
    const struct csv_piece *piece = pieces_of(job);
    uint32_t partition = rdd_partition_index(task);
    for (uint64_t left = job->piece_count; left;) { /* finds the partition's first piece */
        bool before = piece[left / 2].partition < partition;
        piece += before ? left / 2 + 1 : 0;
        left = before ? left - left / 2 - 1 : left / 2;
    }
    struct file_walk walk = file_walk(files, partition, job->partitions, false);
    for (struct file_range range; !task->stopped && file_walk_next(&walk, &range);)
        visit(&range, piece++, builder_of(out), task);
}

static void survey_piece(const struct file_range *range, const struct csv_piece *piece,
                         struct builder *out, rdd_task *task) {
    if (piece->surveyed) return;
    const struct csv_job *job = rdd_env(task);
    struct csv_reader reader;
    struct buffer report = {0};
    if (csv_survey(job, range, piece->start, CSV_READ_SIZE, &reader, &report)) {
        ((struct csv_report *)(void *)report.data)->piece = (uint64_t)(piece - pieces_of(job));
        builder_add_cells(out, &(rdd_bytes){report.data, report.size});
    } else {
        report_unreadable(task, &reader);
    }
    buffer_fini(&report);
}

static bool refuse_field(struct csv_reader *reader, struct csv_column column, rdd_bytes text) {
    struct buffer quoted = {0};
    quote_value(&quoted, (rdd_value){RDD_STRING, .string = text});
    error_set(&reader->error,
              "field %u is %s, which is not a %s; give the column another type, or set nullValue",
              column.field + 1, quoted.data, rdd_sql_type_name(column.type));
    buffer_fini(&quoted);
    return false;
}

/* Writes the next record of `out`, which has room for it. */
static bool put_row(const struct csv_job *job, struct csv_reader *reader, rdd_out *out) {
    const struct csv_column *columns = columns_of(job);
    for (uint32_t i = 0, count = job->column_count; i < count; i++) {
        const struct csv_field *field = &reader->fields[columns[i].field];
        rdd_sql_type type = columns[i].type;
        rdd_bytes text = type == RDD_STRING ? field->text : rdd_trim(field->text);
        bool null = type == RDD_VOID || csv_is_null(&job->format, field) ||
                    (type != RDD_STRING && !text.size);
        rdd_value value = {.bigint = 0};
        if (!null && type != RDD_STRING && !parse_field(text, type, &value))
            return refuse_field(reader, columns[i], text);
        out->columns[i].nulls[out->count] = null;
        switch (type) {
        case RDD_BIGINT: rdd__put_i64(out, i, value.bigint); break;
        case RDD_DOUBLE: rdd__put_f64(out, i, value.real); break;
        case RDD_DATE: rdd__put_i32(out, i, value.date); break;
        case RDD_STRING:
            if (!rdd__put_cell(out, i, text.data, null ? 0 : text.size))
                return true; /* it has stopped */
            break;
        default: rdd__put_boolean(out, i, value.boolean);
        }
    }
    out->count++;
    return true;
}

static void read_piece(const struct file_range *range, const struct csv_piece *piece,
                       struct builder *builder, rdd_task *task) {
    const struct csv_job *job = rdd_env(task);
    rdd_out *out = &builder->out;
    struct csv_reader reader;
    bool opened = csv_open(&reader, &range->file, piece->start, &job->format, CSV_READ_SIZE);
    enum csv_result result = opened ? pass_header(job, range, &reader) : CSV_UNREADABLE;
    while (result == CSV_RECORD && !task->stopped &&
           (result = next_row(job, &reader, limit_of(range))) == CSV_RECORD) {
        if (out->count == out->capacity && !rdd__make_room(out)) break;
        if (!put_row(job, &reader, out)) result = CSV_MALFORMED;
    }
    csv_close(&reader);
    if (result == CSV_UNREADABLE) report_unreadable(task, &reader);
    if (result != CSV_MALFORMED) return;
    error_set(&reader.error, "%s:%" PRIu64 ": %s", range->file.path,
              piece->first_line + reader.record_line, reader.error.message);
    refuse_data(task, reader.error.message);
}

static void run_survey(RDD__UNUSED rdd_input *const *inputs, rdd_out *out, rdd_task *task) {
    each_piece(out, task, survey_piece);
}
static void run_read(RDD__UNUSED rdd_input *const *inputs, rdd_out *out, rdd_task *task) {
    each_piece(out, task, read_piece);
}

static void run_format(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    const struct csv_job *job = rdd_env(task);
    struct buffer line = {0};
    for (uint32_t row = 0; row < batch->count && !task->stopped; row++) {
        line.size = 0;
        for (uint32_t i = 0; i < job->column_count; i++)
            csv_append(&line, &job->format,
                       value_at(&batch->columns[i], row, columns_of(job)[i].type), i,
                       job->column_count);
        builder_add_cells(builder_of(out), &(rdd_bytes){line.data, line.size});
    }
    buffer_fini(&line);
}

static const rdd_code survey_code = {"survey_csv", RDD_ROLE_STREAM,
                                     .run = (void (*)(void))run_survey};
static const rdd_code read_code = {"read_csv", RDD_ROLE_STREAM, .run = (void (*)(void))run_read};
static const rdd_code format_code = {"format_csv", RDD_ROLE_MAP, .run = (void (*)(void))run_format};

const rdd_fn csv_survey_step = {.code = &survey_code};
const rdd_fn csv_read_step = {.code = &read_code};
const rdd_fn csv_format_step = {.code = &format_code};
