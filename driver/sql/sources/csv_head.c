/* Works out a CSV file's dialect from its first rows: the separator, any title or comments, and
 * whether there is a header. A guess is made only where the rows support it, and an option always
 * overrides it. */
#include "driver/sql/sources/inspection.h"

#include <inttypes.h>
#include <rdd/text.h>

enum { SAMPLED_ROWS = 100, LONGEST_TITLE = 20 };
#define MOST_SAMPLED_BYTES (16 * MIB)

struct sampled_row {
    uint64_t line; /* how many come before it */
    rdd_bytes text;
    struct csv_field *fields;
    size_t count;  /* 0 if its quotes are broken */
    size_t filled; /* the fields that are not blank */
};

/* The first rows, as one dialect splits them. */
struct sample {
    struct csv_dialect dialect;
    struct sampled_row rows[SAMPLED_ROWS];
    size_t count;
    const char *first_problem; /* of the first row, if it is broken */
    size_t width;              /* the usual number of fields */
    size_t regular;            /* how many rows have that many */
};

struct head_reader {
    struct inspection *inspection;
    const struct table_options *options;
    const struct text_settings *settings;
    const struct pinned_file *file;
    struct arena arena;
};

static rdd_bytes copy_of(struct arena *arena, rdd_bytes text) {
    return (rdd_bytes){arena_copy(arena, text.data, text.size), text.size};
}

static struct sampled_row copy_row(const struct csv_reader *reader, struct arena *arena) {
    struct sampled_row row = {reader->row_start.count, copy_of(arena, reader->row),
                              .count = reader->field_count};
    row.fields = ARENA_ARRAY(arena, struct csv_field, MIN(row.count, MAX_COLUMNS));
    for (size_t i = 0; i < MIN(row.count, MAX_COLUMNS); i++) {
        row.fields[i] = reader->fields[i];
        row.fields[i].text.data = row.text.data + (reader->fields[i].text.data - reader->row.data);
        row.filled += rdd_trim(row.fields[i].text).size > 0;
    }
    return row;
}

static bool starts_with_hash(const struct sampled_row *row) { return row->text.data[0] == '#'; }

/* Rows that may be comments have no say. */
static void find_width(struct sample *sample) {
    for (size_t i = 0; i < sample->count; i++) {
        size_t width = sample->rows[i].count, equal = 0, others = 0;
        for (size_t k = 0; k < sample->count; k++) {
            equal += sample->rows[k].count == width;
            others += !starts_with_hash(&sample->rows[k]);
        }
        if (!width || (others && starts_with_hash(&sample->rows[i]))) continue;
        if (equal > sample->regular || (equal == sample->regular && width > sample->width)) {
            sample->width = width;
            sample->regular = equal;
        }
    }
}

static bool take_sample(struct head_reader *head, struct csv_dialect dialect,
                        struct sample *sample) {
    *sample = (struct sample){.dialect = dialect};
    struct file_reader file;
    struct csv_reader reader = {0};
    bool ok = file_open(&file, head->file, head->inspection->error) &&
              text_scanner_init(&reader.scanner, &file, head->settings) &&
              csv_start(&reader, &dialect, 0);
    while (ok && sample->count < SAMPLED_ROWS &&
           (sample->count < 2 || scanner_position(&reader.scanner) < MOST_SAMPLED_BYTES)) {
        enum csv_result result = csv_next(&reader, END_OF_FILE);
        ok = result != CSV_UNREADABLE;
        if (!ok || result == CSV_END) break;
        if (result == CSV_MALFORMED && !sample->count)
            sample->first_problem = copy_of(&head->arena, rdd_text(reader.problem.message)).data;
        sample->rows[sample->count++] = copy_row(&reader, &head->arena);
    }
    csv_fini(&reader);
    file_close(&file);
    find_width(sample);
    return ok;
}

/* ---- The separator ---- */

static size_t score(const struct sample *sample) { return sample->width > 1 ? sample->regular : 0; }

/* Takes the one that splits the most rows alike. Where two split them all, it asks. */
static bool find_separator(struct head_reader *head, struct sample *best) {
    static const char candidates[] = ",;\t|";
    static const char *const names[] = {"','", "';'", "'\\t'", "'|'"};
    size_t chosen = 0, rival = 0;
    for (size_t i = 1; candidates[i]; i++) {
        struct csv_dialect dialect = best->dialect;
        struct sample sample;
        dialect.separator = candidates[i];
        if (dialect.separator == dialect.quote) continue;
        if (!take_sample(head, dialect, &sample)) return false;
        if (score(&sample) == sample.count && score(best) == best->count) rival = i;
        if (score(&sample) <= score(best)) continue;
        *best = sample;
        chosen = i;
    }
    return !rival || fail(head->inspection->error,
                          "%s: both %s and %s could be the separator; say which, as sep %s",
                          head->file->path, names[chosen], names[rival], names[rival]);
}

static bool refuse_wide_text(const struct head_reader *head, const struct sample *sample) {
    rdd_bytes text = rdd_trim(sample->rows[0].text);
    if (text.size > 1 && (!text.data[0] || !text.data[1]))
        return fail(head->inspection->error,
                    "%s is not UTF-8 text; if it is UTF-16, set the option "
                    "encoding to 'UTF-16LE' or 'UTF-16BE'",
                    head->file->path);
    return true;
}

/* JSON's quotes break most rows, so this looks at the first line with no quoting. */
static bool refuse_json(struct head_reader *head, struct csv_dialect dialect) {
    struct sample sample;
    dialect.quote = 0;
    if (!take_sample(head, dialect, &sample)) return false;
    rdd_bytes text = sample.count ? rdd_trim(sample.rows[0].text) : rdd_text("");
    text.data += text.size > 1 && text.data[0] == '[';
    if (text.data[0] != '{' || text.data[1 + strspn(text.data + 1, " ")] != '"') return true;
    return fail(head->inspection->error,
                "%s is JSON; read it USING json, or set the option sep to "
                "read it as CSV",
                head->file->path);
}

/* ---- Comments, spaces, and a separator that ends each row ---- */

static bool has_comments(const struct sample *sample) {
    for (size_t i = 0; sample->width > 1 && i < sample->count; i++)
        if (strncmp(sample->rows[i].text.data, "# ", 2) == 0 &&
            sample->rows[i].count != sample->width)
            return true;
    return false;
}

/* Whether a space follows every separator before a value without quotes. */
static bool is_spaced(const struct sample *sample) {
    size_t spaced = 0;
    for (const struct sampled_row *row = sample->rows; row < sample->rows + sample->count; row++) {
        for (size_t i = 1; row->count == sample->width && i < MIN(row->count, MAX_COLUMNS); i++) {
            const struct csv_field *field = &row->fields[i];
            if (field->quoted || !field->text.size) continue;
            if (field->text.data[0] != ' ') return false;
            spaced++;
        }
    }
    return spaced > 1;
}

static bool ends_empty(const struct sampled_row *row, size_t width) {
    return row->count == width && width <= MAX_COLUMNS && !row->fields[width - 1].text.size &&
           !row->fields[width - 1].quoted;
}

static bool all_end_empty(const struct sample *sample) {
    for (size_t i = 0; i < sample->count; i++)
        if (sample->rows[i].count == sample->width && !ends_empty(&sample->rows[i], sample->width))
            return false;
    return sample->width > 1;
}

static void drop_last_field(struct sample *sample) {
    for (size_t i = 0; i < sample->count; i++)
        sample->rows[i].count -= ends_empty(&sample->rows[i], sample->width);
    sample->width--;
    sample->dialect.ends_with_separator = true;
}

/* ---- The title and the header ---- */

static bool has_type(rdd_bytes text, const struct time_patterns *patterns) {
    double number; /* such as 007, which is inferred as text but is no name */
    return readings_of(text, EVERY_READING, patterns) || rdd_parse_f64(text, &number);
}

/* Whether most values of a column, below row `above`, are numbers, dates or booleans. */
static bool column_has_type(const struct head_reader *head, const struct sample *sample,
                            size_t above, size_t column) {
    size_t typed = 0, others = 0;
    for (size_t i = above + 1; i < sample->count; i++) {
        const struct sampled_row *row = &sample->rows[i];
        if (row->count != sample->width || csv_is_null(&sample->dialect, &row->fields[column]))
            continue;
        rdd_bytes text = rdd_trim(row->fields[column].text);
        if (has_type(text, &head->settings->patterns))
            typed++;
        else
            others += text.size && !is_missing_marker(text);
    }
    return typed > others;
}

static bool names_declared_columns(const struct inspection *inspection,
                                   const struct sampled_row *row) {
    for (uint32_t i = 0; i < inspection->column_count; i++) {
        size_t field = 0, count = MIN(row->count, MAX_COLUMNS);
        while (field < count &&
               !is_word(rdd_trim(row->fields[field].text), inspection->columns[i].name))
            field++;
        if (field == count) return false;
    }
    return inspection->column_count > 0;
}

enum header_sign { IS_DATA, MAY_BE_HEADER, IS_HEADER };

/* A header is a row of text, above a column that holds something else. */
static enum header_sign header_sign(const struct head_reader *head, const struct sample *sample,
                                    size_t index) {
    const struct inspection *inspection = head->inspection;
    const struct sampled_row *row = &sample->rows[index];
    if (names_declared_columns(inspection, row)) return IS_HEADER;
    bool is_short = row->count + 1 == sample->width && all_end_empty(sample);
    if (row->count > MAX_COLUMNS || (row->count != sample->width && !is_short)) return IS_DATA;
    enum header_sign sign = row->filled == row->count ? MAY_BE_HEADER : IS_DATA;
    for (size_t i = 0; i < row->count; i++) {
        rdd_bytes text = rdd_trim(row->fields[i].text);
        if (has_type(text, &head->settings->patterns)) return IS_DATA;
        bool is_text = i < inspection->column_count && inspection->columns[i].type == RDD_STRING;
        if (text.size && !is_missing_marker(text) &&
            !csv_is_null(&sample->dialect, &row->fields[i]) && !is_text &&
            column_has_type(head, sample, index, i))
            sign = IS_HEADER;
    }
    return sign;
}

/* Whether a row is text and years alone, as in `country,2023,2024`, with each year next to the one
 * before it. */
static bool names_years(const struct head_reader *head, const struct sampled_row *row) {
    size_t years = 0;
    int64_t year, previous = 0;
    for (size_t i = 0; i < MIN(row->count, MAX_COLUMNS); i++) {
        rdd_bytes text = rdd_trim(row->fields[i].text);
        if (!has_type(text, &head->settings->patterns)) continue;
        if (text.size != 4 || !rdd_parse_i64(text, &year)) return false;
        if (years++ && year != previous + 1 && year != previous - 1) return false;
        previous = year;
    }
    return years > 1 && years < row->count;
}

/* A spreadsheet pads a title with separators. */
static bool may_be_title(const struct sample *sample, const struct sampled_row *row) {
    if (row->count != sample->width) return row->count < sample->width || starts_with_hash(row);
    return row->filled <= MAX(sample->width / 3, 1);
}

/* How many rows come before the table. Any but comments are passed only if a header follows. */
static size_t title_rows(const struct head_reader *head, const struct sample *sample) {
    size_t comments = 0;
    for (size_t i = 0; sample->width > 1 && i < MIN(sample->count, LONGEST_TITLE); i++) {
        const struct sampled_row *row = &sample->rows[i];
        bool is_header = header_sign(head, sample, i) == IS_HEADER;
        if (is_header && (row->filled > 1 || !may_be_title(sample, row))) return i;
        if (!may_be_title(sample, row)) break;
        comments += comments == i && starts_with_hash(row) && row->count != sample->width;
    }
    return comments < sample->count ? comments : 0;
}

static bool pass_title(struct head_reader *head, struct sample *sample) {
    size_t rows = title_rows(head, sample);
    if (!rows) return true;
    sample->dialect.skipped_lines = (uint32_t)sample->rows[rows].line;
    return take_sample(head, sample->dialect, sample);
}

static void decide_header(struct head_reader *head, struct sample *sample) {
    struct inspection *inspection = head->inspection;
    const struct sampled_row *first = sample->rows;
    if (!is_given(head->options, OPTION_HEADER)) {
        enum header_sign sign = header_sign(head, sample, 0);
        sample->dialect.header = sign == IS_HEADER;
        if (sign == MAY_BE_HEADER && !inspection->column_count)
            buffer_printf(&inspection->warnings,
                          "%s: the first row may be a header, but every column is text, so "
                          "it was read as data; set the option header to 'true' or 'false'\n",
                          head->file->path);
        if (sign == IS_DATA && names_years(head, first))
            buffer_printf(&inspection->warnings,
                          "%s: the first row may be a header of years, but it was read as data; "
                          "set the option header to 'true' or 'false'\n",
                          head->file->path);
    } else if (sample->dialect.header && first->count - first->filled > MAX(first->count / 2, 1)) {
        buffer_printf(&inspection->warnings,
                      "%s: most names in the header are empty; if it is a title, set the "
                      "option skipRows\n",
                      head->file->path);
    }
}

/* ---- The whole head ---- */

static bool guess_dialect(struct head_reader *head, struct sample *sample) {
    const struct table_options *options = head->options;
    struct csv_dialect *dialect = &sample->dialect;
    if (!refuse_wide_text(head, sample)) return false;
    /* One declared column is the whole line, unless that has commas. */
    if (!is_given(options, OPTION_SEP) && head->inspection->column_count != 1 &&
        !(refuse_json(head, *dialect) && find_separator(head, sample)))
        return false;
    if (!is_given(options, OPTION_COMMENT) && has_comments(sample)) {
        strcpy(dialect->comment, "# ");
        if (!take_sample(head, *dialect, sample)) return false;
    }
    bool may_have_title = !is_given(options, OPTION_SKIP_ROWS) &&
                          (dialect->header || !is_given(options, OPTION_HEADER));
    if (may_have_title && !pass_title(head, sample)) return false;
    if (!sample->count) return true;
    if (sample->rows[0].count == 1 && sample->width > 1 && 2 * sample->regular > sample->count &&
        !is_given(options, OPTION_SEP) && !head->inspection->column_count)
        return fail(
            head->inspection->error,
            "%s: the first row has one field, and those after it have %zu. Set "
            "skipRows if it is a title, or else set sep to another character to read one column",
            head->file->path, sample->width);
    decide_header(head, sample);
    uint32_t declared = head->inspection->column_count;
    if (all_end_empty(sample) && (declared ? declared < sample->width : dialect->header))
        drop_last_field(sample);
    if (!is_given(options, OPTION_TRIM_START)) dialect->trims_start = is_spaced(sample);
    /* Programs that write tabs or bars seldom quote. */
    dialect->distrusts_quotes = strchr("\t|", dialect->separator) &&
                                !is_given(options, OPTION_QUOTE) && !options->multi_line;
    return true;
}

/* As in Spark, a missing name is _c and the position, and equal names get their positions added. */
static const char **name_columns(struct arena *arena, const struct sampled_row *row,
                                 bool is_header) {
    const char **given = ARENA_ARRAY(arena, const char *, row->count);
    const char **names = ARENA_ARRAY(arena, const char *, row->count);
    for (size_t i = 0; i < row->count; i++) {
        rdd_bytes name = rdd_trim(row->fields[i].text);
        given[i] = is_header && name.size ? arena_copy(arena, name.data, name.size)
                                          : arena_format(arena, "_c%zu", i);
    }
    for (size_t i = 0; i < row->count; i++) {
        size_t other = 0;
        while (other < row->count && (other == i || !same_name(given[i], given[other]))) other++;
        names[i] = other < row->count ? arena_format(arena, "%s%zu", given[i], i) : given[i];
    }
    return names;
}

/* It leaves `result` alone if the file has fewer than `least_rows`. */
static bool read_head_of(struct head_reader *head, size_t least_rows, struct csv_head *result) {
    struct inspection *inspection = head->inspection;
    struct sample sample;
    if (!take_sample(head, head->settings->csv, &sample)) return false;
    if (sample.count < least_rows) return true;
    if (!head->options->is_exact && !guess_dialect(head, &sample)) return false;
    if (!sample.count) return true;
    const struct sampled_row *first = sample.rows;
    if (sample.first_problem)
        return fail(inspection->error, "%s:%" PRIu64 ": %s", head->file->path, first->line + 1,
                    sample.first_problem);
    if (first->count > MAX_COLUMNS)
        return fail(inspection->error, "%s has %zu columns; the limit is %d", head->file->path,
                    first->count, MAX_COLUMNS);
    result->dialect = sample.dialect;
    result->dialect.field_count = (uint32_t)first->count;
    if (sample.dialect.header)
        result->dialect.header_digest = csv_header_digest(first->fields, first->count);
    result->names = name_columns(inspection->arena, first, sample.dialect.header);
    return true;
}

bool csv_read_head(struct inspection *inspection, const struct text_settings *settings,
                   struct csv_head *head) {
    *head = (struct csv_head){.dialect = settings->csv};
    /* A file with a single row, such as an empty part with a header, is the last resort. */
    for (size_t least_rows = 2; least_rows > 0; least_rows--) {
        array_each (file, &inspection->source->list.files) {
            struct head_reader reader = {inspection, inspection->options, settings, .file = file};
            bool ok = read_head_of(&reader, least_rows, head);
            arena_fini(&reader.arena);
            if (!ok || head->dialect.field_count) return ok;
        }
    }
    return true;
}
