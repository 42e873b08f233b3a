/* Inspects CSV and JSON files: surveys their rows, reports the bad ones, and settles each column's
 * type and notation from the evidence. */
#include "driver/sql/sources/inspection.h"
#include "runtime/text/plural.h"

#include <inttypes.h>
#include <rdd/text.h>

struct found_column {
    const char *name;
    struct column_evidence evidence; /* its example's line counts from the start of `path` */
    const char *path;
};

/* One reading of the files, in one dialect. */
struct attempt {
    struct inspection *inspection;
    struct text_settings settings;
    ARRAY(struct text_column) places; /* one for each column, if those are known */
    ARRAY(struct found_column) found;
    struct survey_result survey;
    struct buffer warnings;
    struct error error;
    uint64_t rows, bad_rows;
    const struct surveyed_range *first_bad;
    bool suggests_backslashes;
};

static void attempt_fini(struct attempt *attempt) {
    array_fini(&attempt->places);
    array_fini(&attempt->found);
    survey_result_fini(&attempt->survey);
    buffer_fini(&attempt->warnings);
}

static bool is_csv(const struct attempt *attempt) {
    return attempt->inspection->options->format == FORMAT_CSV;
}

static const char *path_of(const struct attempt *attempt, const struct surveyed_range *range) {
    return attempt->inspection->source->list.files.items[range->range.file].path;
}

/* The settings and the columns' places, as the formats take them. */
static rdd_bytes packed_settings(const struct attempt *attempt) {
    size_t places_size = attempt->places.count * sizeof *attempt->places.items;
    char *packed =
        arena_new(&attempt->inspection->source->list.arena, sizeof attempt->settings + places_size);
    memcpy(packed, &attempt->settings, sizeof attempt->settings);
    if (places_size) memcpy(packed + sizeof attempt->settings, attempt->places.items, places_size);
    return (rdd_bytes){packed, sizeof attempt->settings + places_size};
}

/* ---- Declared columns ---- */

static enum notation declared_notation(const struct table_options *options, rdd_sql_type type) {
    if (type == RDD_DATE || type == RDD_TIMESTAMP)
        return is_given(options, type == RDD_DATE ? OPTION_DATE_FORMAT : OPTION_TIMESTAMP_FORMAT)
                   ? NOTATION_PATTERN
                   : NOTATION_STANDARD;
    if (!options->decimal || type == RDD_STRING || type == RDD_BOOLEAN) return NOTATION_STANDARD;
    return options->decimal == ',' ? NOTATION_DECIMAL_COMMA : NOTATION_THOUSANDS;
}

/* Columns go by name if the header has them all, and by position if that contradicts no name. */
static bool match_header(struct attempt *attempt, const struct csv_head *head) {
    const struct inspection *inspection = attempt->inspection;
    const char *missing = NULL, *moved = NULL;
    for (uint32_t i = 0; i < attempt->places.count; i++) {
        const char *name = inspection->columns[i].name;
        uint32_t field = 0;
        while (field < head->dialect.field_count && !same_name(head->names[field], name)) field++;
        attempt->places.items[i].field = field;
        if (field == head->dialect.field_count)
            missing = name;
        else if (field != i)
            moved = name;
    }
    if (!missing) return true;
    for (uint32_t i = 0; i < attempt->places.count; i++) attempt->places.items[i].field = i;
    attempt->settings.csv.field_count = inspection->column_count;
    return !moved ||
           fail(&attempt->error,
                "%s: the header has no column %.100s, and has %.100s in another place than the "
                "schema; "
                "use the header's names, or set header 'false' and skipRows 1 to go by position",
                inspection->source->plan.path, missing, moved);
}

static bool place_columns(struct attempt *attempt) {
    struct inspection local = *attempt->inspection, *inspection = &local;
    for (uint32_t i = 0; i < inspection->column_count; i++)
        array_push(&attempt->places,
                   (struct text_column){
                       i, declared_notation(inspection->options, inspection->columns[i].type)});
    if (!is_csv(attempt)) return true;
    struct csv_head head;
    struct csv_dialect *dialect = &attempt->settings.csv;
    local.error = &attempt->error;
    bool ok = csv_read_head(&local, &attempt->settings, &head);
    attempt->warnings = local.warnings;
    if (!ok) return false;
    *dialect = head.dialect;
    if (inspection->column_count && !head.dialect.header_digest)
        dialect->field_count = inspection->column_count;
    if (inspection->column_count && head.dialect.header_digest && !match_header(attempt, &head))
        return false;
    for (uint32_t i = 0; !inspection->column_count && i < dialect->field_count; i++)
        array_push(&attempt->found, (struct found_column){head.names[i], NO_EVIDENCE, NULL});
    /* A blank line is the only other way to write it, and most programs pass those over. */
    if (dialect->field_count == 1 && !is_given(inspection->options, OPTION_NULL_VALUE))
        strcpy(dialect->null_text, "NULL");
    return true;
}

/* ---- The survey ---- */

static void add_evidence(struct attempt *attempt, const struct surveyed_range *range,
                         struct found_column *column, struct reader *findings) {
    struct column_evidence evidence;
    read_into(findings, &evidence, sizeof evidence);
    evidence.example_line += range->first_line;
    if (evidence_merge(&column->evidence, &evidence)) column->path = path_of(attempt, range);
}

/* Ranges mostly list the same names in the same order, so each search starts after the last. */
static bool add_json_findings(struct attempt *attempt, const struct surveyed_range *range) {
    size_t at = 0;
    for (struct reader from = {.rest = range->findings}; from.rest.size; at++) {
        rdd_bytes name = read_aligned(&from);
        size_t count = attempt->found.count, tries = 0;
        while (tries < count &&
               strcmp(attempt->found.items[(at + tries) % count].name, name.data) != 0)
            tries++;
        at = tries < count ? (at + tries) % count : count;
        if (at == MAX_COLUMNS)
            return fail(&attempt->error,
                        "%s: the rows have more than %d names; list the columns that you want in "
                        "the option schema",
                        path_of(attempt, range), MAX_COLUMNS);
        if (at == count)
            array_push(&attempt->found, (struct found_column){arena_copy(attempt->inspection->arena,
                                                                         name.data, name.size),
                                                              NO_EVIDENCE, NULL});
        add_evidence(attempt, range, &attempt->found.items[at], &from);
    }
    return true;
}

static void add_csv_findings(struct attempt *attempt, const struct surveyed_range *range) {
    struct reader from = {.rest = range->findings};
    struct csv_escapes escapes;
    read_into(&from, &escapes, sizeof escapes);
    attempt->suggests_backslashes |= escapes.backslash_before_quote;
    for (size_t i = 0; i < attempt->found.count && from.rest.size; i++)
        add_evidence(attempt, range, &attempt->found.items[i], &from);
}

static bool run_survey(struct attempt *attempt) {
    struct inspection *inspection = attempt->inspection;
    struct file_source *source = inspection->source;
    struct buffer table = {0};
    table_request_encode(&(struct table_request){inspection->columns, inspection->column_count,
                                                 .stored_count = inspection->column_count},
                         &table);
    source->plan.settings = packed_settings(attempt);
    source->plan.table = buffer_bytes(&table);
    bool ok = source_survey(source, &attempt->survey, &attempt->error);
    source->plan.table = (rdd_bytes){0};
    buffer_fini(&table);
    array_each (range, &attempt->survey.ranges) {
        if (!ok) break;
        attempt->rows += range->report.rows;
        attempt->bad_rows += range->report.bad_rows;
        if (range->report.bad_rows && !attempt->first_bad) attempt->first_bad = range;
        if (is_csv(attempt))
            add_csv_findings(attempt, range);
        else
            ok = add_json_findings(attempt, range);
        if (range->report.stopped)
            ok = fail(&attempt->error, "%s:%" PRIu64 ": %s", path_of(attempt, range),
                      range->first_line + range->report.first_bad_line + 1, range->problem);
    }
    return ok;
}

/* Doubled backslashes in quotes, and nothing to say whether Spark doubled them. */
static bool check_backslashes(struct attempt *attempt) {
    const struct surveyed_range *first = NULL;
    uint64_t line = 0;
    array_each (range, &attempt->survey.ranges) {
        struct csv_escapes escapes;
        read_into(&(struct reader){.rest = range->findings}, &escapes, sizeof escapes);
        if (escapes.refuted) return true;
        if (first || !escapes.doubled_backslash_line) continue;
        first = range;
        line = range->first_line + escapes.doubled_backslash_line;
    }
    return !first ||
           fail(&attempt->error,
                "%s:%" PRIu64 ": two backslashes in quotes may stand for one, as Spark writes "
                "it; set the option escape to '\\\\' if they do, or else to '\"'",
                path_of(attempt, first), line);
}

static void warn_of_bad_rows(struct attempt *attempt) {
    const struct surveyed_range *range = attempt->first_bad;
    if (!range) return;
    buffer_printf(&attempt->warnings,
                  "%s %" PRIu64 " bad row%s%s. The first is %s:%" PRIu64 ": %.*s\n",
                  attempt->settings.mode == DROP_BAD_ROWS ? "dropped" : "kept", attempt->bad_rows,
                  plural(attempt->bad_rows),
                  attempt->settings.mode == DROP_BAD_ROWS ? "" : ", with NULL for what is bad",
                  path_of(attempt, range), range->first_line + range->report.first_bad_line + 1,
                  (int)strcspn(range->problem, ";"), range->problem);
}

/* A spreadsheet writes its blank rows so, and other programs a row of NULLs. */
static void warn_of_empty_rows(struct attempt *attempt) {
    const struct surveyed_range *first = NULL;
    uint64_t count = 0;
    array_each (range, &attempt->survey.ranges) {
        if (!count) first = range;
        count += range->report.empty_rows;
    }
    if (!count || !attempt->settings.infers) return;
    buffer_printf(
        &attempt->warnings,
        "%s:%" PRIu64 ": rows with only separators, %" PRIu64 " in all, were read as rows "
        "of NULLs; if they are blank rows, leave them out with WHERE ... IS NOT NULL\n",
        path_of(attempt, first), first->first_line + first->report.first_empty_line + 1, count);
}

/* ---- Types ---- */

#define PLAIN READING_PAIR(READ_BIGINT)
#define THOUSANDS READING_PAIR(READ_THOUSANDS_BIGINT)
#define DECIMAL_COMMA READING_PAIR(READ_COMMA_BIGINT)
#define DAY_FIRST READING_PAIR(READ_DAY_FIRST_DATE)
#define MONTH_FIRST READING_PAIR(READ_MONTH_FIRST_DATE)

/* Of two rival notations, the one that some column needs, if none needs the other; or else 0. */
static uint32_t proven_notation(const struct attempt *attempt, uint32_t first, uint32_t second) {
    uint32_t proven = 0;
    array_each (column, &attempt->found) {
        uint32_t readings = evidence_readings(&column->evidence);
        if (!(readings & first) != !(readings & second))
            proven |= readings & first ? first : second;
    }
    return proven == (first | second) ? 0 : proven;
}

/* The notation of numbers with commas, or 0 if that is open. Only between semicolons are they
 * likely to be decimal commas: elsewhere 1,5 is as often a list. */
static uint32_t number_notation(const struct attempt *attempt) {
    char decimal = attempt->inspection->options->decimal,
         separator = attempt->settings.csv.separator;
    if (decimal) return decimal == ',' ? DECIMAL_COMMA : THOUSANDS;
    uint32_t proven = proven_notation(attempt, THOUSANDS, DECIMAL_COMMA);
    if (proven == DECIMAL_COMMA) return separator == ';' ? proven : 0;
    return separator == ',' ? THOUSANDS : proven;
}

/* Starts a message about a column's example. */
static void describe_example(const struct found_column *column, struct buffer *to) {
    const struct column_evidence *evidence = &column->evidence;
    buffer_printf(to, "%s:%" PRIu64 ": ", column->path, evidence->example_line + 1);
    quote_value(to, (rdd_value){RDD_STRING, .string = {evidence->example, evidence->example_size}});
}

static bool refuse_ambiguous(struct attempt *attempt, const struct found_column *column,
                             const char *rest) {
    struct buffer message = {0};
    describe_example(column, &message);
    error_set(&attempt->error, "%s in the column %.100s %s, or give a schema", message.data,
              column->name, rest);
    buffer_fini(&message);
    return false;
}

/* Such a column sorts and compares as text, which its other values would not suggest. */
static void warn_of_text(struct attempt *attempt, const struct found_column *column,
                         const char *advice) {
    describe_example(column, &attempt->warnings);
    buffer_printf(&attempt->warnings, " makes the column ");
    quote_value(&attempt->warnings, rdd_string(column->name));
    buffer_printf(&attempt->warnings, " a STRING%s, or give a schema\n", advice);
}

/* Whether text has one of the readings once each `mark` in it has become `plain`. */
static bool is_number_without(rdd_bytes text, const char *mark, const char *plain,
                              uint32_t readings) {
    struct buffer changed = {0};
    bool marked = false;
    for (size_t at = 0, size = strlen(mark); at < text.size;) {
        bool here = at + size <= text.size && memcmp(text.data + at, mark, size) == 0;
        buffer_append(&changed, here ? plain : text.data + at, here ? strlen(plain) : 1);
        at += here ? size : 1;
        marked |= here;
    }
    buffer_reserve(&changed, changed.size + PADDING);
    rdd_bytes rest = rdd_trim(buffer_bytes(&changed));
    bool is_number = marked && rest.size && readings_of(rest, readings, NULL);
    buffer_fini(&changed);
    return is_number;
}

/* Advice for text that people would take for a number or a date; otherwise NULL. */
static const char *advice_for_lookalike(rdd_bytes text) {
    static const char *const signs[] = {"$", "€", "£", "%", "−"};
    static const char *const group_marks[] = {" ", "\u00a0", "\u202f", "'"};
    static const char *const layouts[] = {"d/M/yyyy",   "M/d/yyyy", "d.M.yyyy",
                                          "d/M/yy",     "M/d/yy",   "d MMM yyyy",
                                          "d-MMM-yyyy", "d-MMM-yy", "MMM d, yyyy"};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (is_number_without(text, signs[i], "", PLAIN | THOUSANDS | DECIMAL_COMMA))
            return "; remove or change its sign with replace, and cast it";
    for (size_t i = 0; i < COUNT_OF(group_marks); i++)
        if (is_number_without(text, group_marks[i], ".", DECIMAL_COMMA) ||
            is_number_without(text, group_marks[i], ",", THOUSANDS))
            return "; if it is a number, remove what groups its digits with replace, and cast it";
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        struct time_pattern pattern;
        struct error ignored;
        int32_t date;
        if (time_pattern_compile(&pattern, rdd_text(layouts[i]), &ignored) &&
            time_pattern_parse_date(&pattern, text, &date))
            return "; if it is a date, set the option dateFormat";
    }
    return NULL;
}

static bool choose_reading(struct attempt *attempt, const struct found_column *column,
                           uint32_t numbers, uint32_t dates, struct reading_rule *rule) {
    const struct column_evidence *evidence = &column->evidence;
    uint32_t readings = evidence_readings(evidence), all = readings;
    if (readings & numbers & DECIMAL_COMMA && !(readings & 1U << READ_BIGINT)) readings &= ~PLAIN;
    if (numbers) readings &= ~((THOUSANDS | DECIMAL_COMMA) ^ numbers);
    if (!numbers && !(readings & THOUSANDS) && attempt->settings.csv.separator != ';')
        readings &= ~DECIMAL_COMMA;
    if (readings & dates) readings &= ~((DAY_FIRST | MONTH_FIRST) ^ dates);
    *rule = preferred_reading(readings);
    if (rule->notation == NOTATION_THOUSANDS && readings & DECIMAL_COMMA)
        return refuse_ambiguous(attempt, column,
                                "may have a decimal comma or a thousands separator; set the "
                                "option decimal to ',' or '.'");
    if (rule->notation == NOTATION_DAY_FIRST && readings & MONTH_FIRST)
        return refuse_ambiguous(
            attempt, column,
            rule->type == RDD_DATE
                ? "may have its day or its month first; set the option dateFormat, as to 'd/M/yyyy'"
                : "may have its day or its month first; set the option timestampFormat, as to "
                  "'d/M/yyyy H:mm'");
    if (!numbers && attempt->settings.csv.separator == ';' && rule->type == RDD_DOUBLE &&
        readings & 1U << READ_COMMA_BIGINT) {
        buffer_printf(&attempt->warnings, "%s: the points in the column ", column->path);
        quote_value(&attempt->warnings, rdd_string(column->name));
        buffer_printf(&attempt->warnings, " were read as decimal points, but may separate "
                                          "thousands; set the option decimal to '.' or ','\n");
    }
    const char *advice =
        evidence->strays
            ? advice_for_lookalike((rdd_bytes){evidence->example, evidence->example_size})
            : NULL;
    if (advice)
        warn_of_text(attempt, column, advice);
    else if (all && !readings)
        warn_of_text(attempt, column, "; if it is a number, set the option decimal");
    else if (evidence->strays && evidence->strays <= evidence->typed)
        warn_of_text(attempt, column,
                     !is_csv(attempt) ? ", unlike most of its values; cast it"
                     : evidence->example_line == attempt->settings.csv.skipped_lines &&
                             !attempt->settings.csv.header
                         ? ", unlike most of its values; set the option header if this row is one"
                         : ", unlike most of its values; set nullValue if it stands for NULL");
    return true;
}

static bool choose_types(struct attempt *attempt) {
    struct inspection *inspection = attempt->inspection;
    rdd_table_column *columns =
        ARENA_ARRAY(inspection->arena, rdd_table_column, attempt->found.count);
    uint32_t numbers = number_notation(attempt),
             dates = proven_notation(attempt, DAY_FIRST, MONTH_FIRST);
    for (uint32_t i = 0; i < attempt->found.count; i++) {
        struct reading_rule rule = {RDD_STRING, NOTATION_STANDARD};
        if (inspection->options->text.infers &&
            !choose_reading(attempt, &attempt->found.items[i], numbers, dates, &rule))
            return false;
        columns[i] = (rdd_table_column){attempt->found.items[i].name, rule.type};
        array_push(&attempt->places, (struct text_column){i, rule.notation});
    }
    inspection->columns = columns;
    inspection->column_count = (uint32_t)attempt->found.count;
    return true;
}

/* ---- The whole inspection ---- */

static bool run_attempt(struct attempt *attempt, struct inspection *inspection, char escape) {
    const struct table_options *options = inspection->options;
    *attempt = (struct attempt){.inspection = inspection, .settings = options->text};
    attempt->settings.csv.escape = escape;
    /* JSON is surveyed for its names, even if its types are not wanted. */
    attempt->settings.infers =
        !inspection->column_count && (options->text.infers || !is_csv(attempt));
    if (!place_columns(attempt)) {
        attempt->suggests_backslashes = true;
        return false;
    }
    return run_survey(attempt);
}

/* Reads the files as RFC 4180 has it. If rows are bad, and a backslash comes before a quote, it
 * reads them again as Spark writes them, and keeps the better result. */
static bool attempt_best(struct attempt *attempt, struct inspection *inspection) {
    const struct table_options *options = inspection->options;
    bool ok = run_attempt(attempt, inspection, options->text.csv.escape);
    if (!is_csv(attempt) || options->is_exact || is_given(options, OPTION_ESCAPE)) return ok;
    if (ok && !attempt->bad_rows) return check_backslashes(attempt);
    if (!attempt->suggests_backslashes) return ok;
    struct attempt second;
    bool is_better =
        run_attempt(&second, inspection, '\\') && (!ok || second.bad_rows < attempt->bad_rows);
    attempt_fini(is_better ? attempt : &second);
    if (is_better) *attempt = second;
    if (is_better || !ok) return is_better;
    attempt_fini(attempt); /* the files now have the second survey's marks */
    return run_attempt(attempt, inspection, 0);
}

static bool attempt_as_before(struct attempt *attempt, struct inspection *inspection,
                              const struct text_settings *settings) {
    *attempt = (struct attempt){.inspection = inspection, .settings = *settings};
    for (uint32_t i = 0; i < inspection->column_count; i++)
        array_push(&attempt->places, text_columns(settings)[i]);
    return run_survey(attempt);
}

bool inspect_text(struct inspection *inspection) {
    struct file_source *source = inspection->source;
    struct attempt attempt;
    bool ok =
        source->plan.settings.size
            ? attempt_as_before(&attempt, inspection, SETTINGS(&source->plan, struct text_settings))
            : attempt_best(&attempt, inspection);
    ok = ok && (inspection->column_count || choose_types(&attempt));
    if (ok) {
        warn_of_bad_rows(&attempt);
        warn_of_empty_rows(&attempt);
        buffer_append(&inspection->warnings, attempt.warnings.data, attempt.warnings.size);
        attempt.settings.infers = false;
        source->plan.settings = packed_settings(&attempt);
        inspection->size.rows = attempt.rows;
        array_each (file, &source->list.files) inspection->size.bytes += file->length;
    } else {
        *inspection->error = attempt.error;
    }
    attempt_fini(&attempt);
    return ok;
}
