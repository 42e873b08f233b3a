/* JSON lines as a table format: an object on each line, whose members are the columns. A nested
 * value stays as its text. When a survey infers, its findings are each member's name, by
 * write_aligned, and then its struct column_evidence, in order of first appearance. */
#include "runtime/base/map.h"
#include "runtime/text/json.h"
#include "storage/formats/parameters.h"
#include "storage/formats/text_table.h"

#include <math.h>
#include <rdd/text.h>
#include <xxhash.h>

#define NO_COLUMN UINT32_MAX

/* A name that has been seen in the file. */
struct member {
    rdd_bytes name;
    uint32_t column;
    struct member *next;    /* what followed it last time, which is tried first */
    struct member *similar; /* another whose name has the same hash */
    struct column_evidence evidence;
};

struct json_reader {
    struct scanner scanner;
    struct file_scan *scan;
    const struct text_settings *settings;
    bool discovers; /* each new name is a new column */
    struct map members_by_hash;
    ARRAY(struct member *) discovered;
    struct member row_start, unknown;
    struct arena arena;
    ARRAY(struct json_token) values; /* of the latest row, by column */
    struct buffer unescaped;
    struct error problem;
    uint64_t lines; /* before the latest row */
};

static void json_reader_fini(struct json_reader *reader) {
    scanner_fini(&reader->scanner);
    map_fini(&reader->members_by_hash);
    array_fini(&reader->discovered);
    arena_fini(&reader->arena);
    array_fini(&reader->values);
    buffer_fini(&reader->unescaped);
}

/* A column of exactly that name, or else one in another letter case that no other column has. */
static uint32_t column_named(const struct table_scan *table, rdd_bytes name) {
    uint32_t found = NO_COLUMN;
    for (uint32_t i = 0; i < table->column_count; i++) {
        if (rdd_equal(name, rdd_text(table->columns[i].name))) return i;
        if (is_word(name, table->columns[i].name)) found = i;
    }
    return found;
}

/* NULL if there are too many names to discover. */
static struct member *find_member(struct json_reader *reader, rdd_bytes name) {
    uint64_t hash = XXH3_64bits(name.data, name.size);
    struct member *first = map_get(&reader->members_by_hash, hash), *member = first;
    while (member && !rdd_equal(member->name, name)) member = member->similar;
    if (member) return member;
    uint32_t column = reader->discovers ? (uint32_t)reader->discovered.count
                                        : column_named(&reader->scan->table, name);
    if (column == MAX_COLUMNS) return NULL;
    /* Names that are not columns are remembered only up to a point, to bound the memory. */
    if (column == NO_COLUMN && reader->arena.total > MIB) return &reader->unknown;
    member = arena_new(&reader->arena, sizeof *member);
    *member = (struct member){{arena_copy(&reader->arena, name.data, name.size), name.size},
                              column,
                              NULL,
                              first,
                              NO_EVIDENCE};
    map_put(&reader->members_by_hash, hash, member);
    if (reader->discovers) {
        array_push(&reader->discovered, member);
        array_push(&reader->values, (struct json_token){0});
    }
    return member;
}

static bool refuse_syntax(struct json_reader *reader, rdd_bytes line, const char *at) {
    if (at == line.data + line.size || (at == line.data && *at == '['))
        return fail(&reader->problem,
                    "this line is not one whole JSON object; if the file is an array or is "
                    "indented, rewrite it with jq -c, and otherwise set the option mode");
    return fail(&reader->problem,
                "this line is not a valid JSON object, from about its byte %zu; "
                "mend it, or set the option mode",
                (size_t)(at - line.data) + 1);
}

/* Fills in `values` from a line with no spaces round it. Of equal names, the last counts. */
static bool parse_row(struct json_reader *reader, rdd_bytes line) {
    struct json_cursor cursor = {line.data, line.data + line.size};
    array_each (value, &reader->values) value->kind = JSON_IS_NULL;
    bool ok = json_take(&cursor, '{'), more = ok && !json_take(&cursor, '}');
    for (struct member *previous = &reader->row_start; ok && more;) {
        struct json_token key, value;
        if (!(ok = json_take_key(&cursor, &key) && json_take_value(&cursor, &value))) break;
        rdd_bytes name = json_text(&key, &reader->unescaped);
        struct member *member = previous->next;
        if (!member || !rdd_equal(member->name, name)) member = find_member(reader, name);
        if (!member)
            return fail(&reader->problem,
                        "the rows have more than %d names; list the columns that "
                        "you want in the option schema",
                        MAX_COLUMNS);
        if (member->column != NO_COLUMN) reader->values.items[member->column] = value;
        previous->next = member == &reader->unknown ? NULL : member;
        previous = member;
        more = json_take(&cursor, ',');
        ok = more || json_take(&cursor, '}');
    }
    return (ok && cursor.at == cursor.end) || refuse_syntax(reader, line, cursor.at);
}

/* The value of a column in the latest row, valid until the next call. If it is not of the column's
 * type, it is NULL, the result is false, and the reader's problem says so. */
static bool column_value(struct json_reader *reader, uint32_t column, rdd_value *value) {
    const struct json_token *token = &reader->values.items[column];
    value->type = RDD_VOID;
    if (token->kind == JSON_IS_NULL) return true;
    rdd_bytes text = json_text(token, &reader->unescaped);
    if (text_parse(reader->scan, column, text, value)) return true;
    value->type = RDD_VOID;
    if (text.size) text_describe_misfit(reader->scan, column, text, &reader->problem);
    return !text.size;
}

static bool values_fit(struct json_reader *reader) {
    rdd_value value;
    for (uint32_t i = 0; i < reader->values.count; i++)
        if (!column_value(reader, i, &value)) return false;
    return true;
}

/* Called for each line that is not blank, with the offset at which that starts. */
typedef bool line_visitor(struct json_reader *reader, rdd_bytes line, uint64_t offset);

/* False if the file is unreadable or `visit` returned false. */
static inline bool each_line(struct json_reader *reader, uint64_t end, line_visitor *visit) {
    struct scanner *scanner = &reader->scanner;
    struct spans spans;
    while (scanner_position(scanner) < end && !scanner_at_end(scanner)) {
        size_t stop = scanner->text.at + MIN(end - scanner_position(scanner), BATCH_BYTES);
        uint32_t count = scanner_find(scanner, LINE_ENDS, stop, BATCH_ROWS, &spans);
        if (count == 0 && !scanner_refill(scanner, end)) return false;
        rdd_column lines = spans_column(&scanner->text, &spans);
        for (uint32_t i = 0; i < count; i++, reader->lines++) {
            rdd_bytes line = rdd_trim(rdd_cell(&lines, i));
            if (line.size && !visit(reader, line, scanner->base + spans.starts[i])) return false;
        }
    }
    return true;
}

static bool json_reader_init(struct json_reader *reader, struct file_scan *scan, bool discovers) {
    *reader = (struct json_reader){.scan = scan,
                                   .settings = SETTINGS(scan, struct text_settings),
                                   .discovers = discovers,
                                   .unknown.column = NO_COLUMN};
    for (uint32_t i = 0; !discovers && i < scan->table.column_count; i++)
        array_push(&reader->values, (struct json_token){0});
    return text_scanner_init(&reader->scanner, &scan->reader, reader->settings);
}

/* ---- Surveying ---- */

struct json_survey {
    struct json_reader reader;
    struct survey *survey;
};

static void gather_evidence(struct json_reader *reader) {
    static const uint32_t possible[JSON_IS_NESTED + 1] = {
        [JSON_IS_BOOLEAN] = 1U << READ_BOOLEAN,
        [JSON_IS_NUMBER] = READING_PAIR(READ_BIGINT),
        [JSON_IS_STRING] = READING_PAIR(READ_PATTERN_DATE) | READING_PAIR(READ_DATE)};
    for (size_t i = 0; i < reader->values.count; i++) {
        const struct json_token *token = &reader->values.items[i];
        struct column_evidence *evidence = &reader->discovered.items[i]->evidence;
        if (token->kind == JSON_IS_NULL || !evidence_is_open(evidence)) continue;
        rdd_bytes text = json_text(token, &reader->unescaped);
        uint32_t candidates = evidence->readings & possible[token->kind];
        evidence_add(evidence, readings_of(text, candidates, &reader->settings->patterns), text,
                     reader->lines);
    }
}

static bool survey_line(struct json_reader *reader, rdd_bytes line, uint64_t offset) {
    struct survey *survey = ((struct json_survey *)reader)->survey;
    enum bad_row_mode mode = reader->settings->mode;
    survey_mark(survey, (struct file_mark){offset, reader->lines});
    if (!survey_check_utf8(survey, &reader->scanner, reader->lines, line)) return false;
    bool good = parse_row(reader, line) &&
                (reader->discovers || mode == STOP_AT_BAD_ROWS || values_fit(reader));
    if (good && reader->discovers) gather_evidence(reader);
    survey->report.rows += good || mode == KEEP_BAD_ROWS;
    return good || survey_bad_record(survey, reader->lines, mode, reader->problem.message);
}

static bool survey_json(struct file_scan *scan, struct survey *survey) {
    struct json_survey state = {.survey = survey};
    struct json_reader *reader = &state.reader;
    bool ok = json_reader_init(reader, scan, SETTINGS(scan, struct text_settings)->infers) &&
              scanner_seek(&reader->scanner, LINE_ENDS, survey->report.start, scan->range.end);
    uint64_t position = scanner_position(&reader->scanner), end = scan->range.end;
    if (survey->guesses) survey->report.start = position;
    /* The first line belongs to the first range, even if a byte order mark fills that. */
    if (scan->range.start == 0) end = MAX(end, position + 1);
    ok = ok && (each_line(reader, end, survey_line) || survey->report.stopped);
    survey->report.end = (struct file_mark){scanner_position(&reader->scanner), reader->lines};
    array_each (member, &reader->discovered) {
        write_aligned(&survey->findings, (*member)->name);
        buffer_append(&survey->findings, &(*member)->evidence, sizeof(struct column_evidence));
    }
    json_reader_fini(reader);
    return ok;
}

/* ---- Reading ---- */

struct json_scan {
    struct json_reader reader;
    struct builder rows;
};

static bool read_line(struct json_reader *reader, rdd_bytes line, RDD__UNUSED uint64_t offset) {
    struct file_scan *scan = reader->scan;
    rdd_out *out = &((struct json_scan *)reader)->rows.out;
    enum bad_row_mode mode = reader->settings->mode;
    bool parsed = parse_row(reader, line);
    if (!parsed && mode == STOP_AT_BAD_ROWS)
        return text_refuse_row(scan, reader->lines, reader->problem.message);
    if (mode == DROP_BAD_ROWS && !(parsed && values_fit(reader))) return true;
    if (out->count == out->capacity && !rdd__make_room(out)) return false;
    for (uint32_t i = 0; i < scan->schema.count; i++) {
        rdd_value value = {RDD_VOID, .bigint = 0};
        if (parsed && !column_value(reader, scan->table.wanted[i], &value) &&
            mode == STOP_AT_BAD_ROWS)
            return text_refuse_row(scan, reader->lines, reader->problem.message);
        if (!put_value(out, i, &scan->schema.types[i], &value)) return false;
    }
    out->count++;
    return true;
}

static bool read_json(struct file_scan *scan, struct sink *sink) {
    struct file_mark first = mark_from(&scan->reader.file, scan->range.start);
    uint64_t end = mark_from(&scan->reader.file, scan->range.end).offset;
    if (first.offset >= end) return true;
    struct json_scan state;
    builder_init(&state.rows, scan->schema, sink);
    bool ok = json_reader_init(&state.reader, scan, false) &&
              (first.offset == 0 || scanner_jump(&state.reader.scanner, first.offset));
    state.reader.lines = first.count;
    ok = ok && each_line(&state.reader, end, read_line) && builder_flush(&state.rows);
    builder_fini(&state.rows);
    json_reader_fini(&state.reader);
    return ok;
}

/* ---- Writing ---- */

/* JSON has no numbers that are not finite, so those are strings, as Spark writes them. */
static bool is_written_bare(rdd_value value) {
    return value.type == RDD_DOUBLE ? isfinite(value.real)
                                    : value.type == RDD_VOID || value.type == RDD_BOOLEAN ||
                                          value.type == RDD_BIGINT || is_decimal(value.type);
}

static bool write_json(struct file_output *output, const rdd_batch *batch) {
    const struct time_patterns *patterns = &SETTINGS(output, struct text_settings)->patterns;
    struct text_output *state = output->state;
    struct buffer *to = &state->rows;
    for (uint32_t row = 0; row < batch->count; row++) {
        for (uint32_t i = 0; i < batch->column_count; i++) {
            *(char *)buffer_extend(to, 1) = i ? ',' : '{';
            json_append_string(to, rdd_text(output->columns[i].name));
            *(char *)buffer_extend(to, 1) = ':';
            rdd_value value = value_at(&batch->columns[i], row, output->columns[i].type);
            rdd_bytes text = value.type == RDD_VOID
                                 ? rdd_text("null")
                                 : format_with_patterns(&value, patterns, &state->value);
            if (is_written_bare(value))
                buffer_append(to, text.data, text.size);
            else
                json_append_string(to, text);
        }
        buffer_append(to, "}\n", 2);
    }
    return text_flush(output, false);
}

const struct file_format json_format = {.name = "json",
                                        .suffix = ".json",
                                        .content = CONTENT_TEXT,
                                        .survey = survey_json,
                                        .read = read_json,
                                        .write_begin = text_write_begin,
                                        .write = write_json,
                                        .write_end = text_write_end};
