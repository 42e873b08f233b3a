/* What the first rows of CSV files tell: the separator, and the columns' names. */
#include "driver/sql/csv_source.h"

#include <inttypes.h>
#include <rdd/text.h>

enum { SAMPLED_ROWS = 100, HEAD_READ_SIZE = 32 * 1024 };

/* The first rows, as one separator splits them. */
struct sample {
    size_t first_fields; /* 0 if there is no row, or it is malformed */
    size_t regular_rows; /* up to the first with another number of fields */
    size_t split_rows;
    size_t rows;
};

static struct sample sample_with(const struct pinned_file *file, struct csv_format format,
                                 char separator) {
    struct sample sample = {0};
    struct csv_reader reader;
    format.separator = separator;
    enum csv_result result =
        csv_open(&reader, file, 0, &format, HEAD_READ_SIZE) ? CSV_RECORD : CSV_END;
    while (result == CSV_RECORD && sample.rows < SAMPLED_ROWS &&
           (result = csv_next(&reader, UINT64_MAX)) != CSV_END) {
        if (result == CSV_RECORD && !sample.rows) sample.first_fields = reader.field_count;
        sample.regular_rows += result == CSV_RECORD && sample.regular_rows == sample.rows &&
                               reader.field_count == sample.first_fields;
        sample.split_rows += result == CSV_RECORD && reader.field_count > 1;
        sample.rows++;
    }
    csv_close(&reader);
    return sample;
}

/* The one that splits the first row, and then the most rows alike. Where two would do, or a title
 * may be hiding the real one, it asks. */
static bool find_separator(const struct pinned_file *file, struct csv_format *format,
                           struct error *error) {
    static const char candidates[] = ",;\t|";
    static const char *const names[] = {"','", "';'", "'\\t'", "'|'"};
    size_t best = 0, most = 0, rival = 0, hidden = 0;
    for (size_t i = 0; candidates[i]; i++) {
        if (candidates[i] == format->quote) continue;
        struct sample sample = sample_with(file, *format, candidates[i]);
        if (sample.first_fields == 1 && sample.split_rows >= 2 &&
            sample.split_rows + 4 > sample.rows && !hidden)
            hidden = i;
        if (sample.first_fields < 2 || sample.regular_rows < most) continue;
        rival = sample.regular_rows == most && most == sample.rows ? i : 0;
        if (sample.regular_rows > most) best = i, most = sample.regular_rows;
    }
    format->separator = candidates[best];
    if (rival)
        return fail(error, "%s: both %s and %s could be the separator; say which, as sep %s",
                    file->path, names[best], names[rival], names[rival]);
    if (!most && hidden)
        return fail(error,
                    "%s: the first row has no %s, and the rows after it do. Set skipRows if it is "
                    "a title, or else sep ',' to read one column",
                    file->path, names[hidden]);
    return true;
}

/* As in Spark, a missing name is _c and the position, and equal names get their positions added. */
static rdd_table_column *name_columns(struct arena *arena, const struct csv_reader *reader) {
    size_t count = reader->field_count;
    rdd_table_column *columns = ARENA_ARRAY(arena, rdd_table_column, count);
    const char **names = ARENA_ARRAY(arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        rdd_bytes name = rdd_trim(reader->fields[i].text);
        names[i] = reader->format.header && name.size ? arena_copy(arena, name.data, name.size)
                                                      : arena_format(arena, "_c%zu", i);
    }
    for (size_t i = 0; i < count; i++) {
        size_t other = 0;
        while (other < count && (other == i || !same_name(names[i], names[other]))) other++;
        columns[i] = (rdd_table_column){
            other < count ? arena_format(arena, "%s%zu", names[i], i) : names[i], RDD_STRING};
    }
    return columns;
}

/* A spreadsheet pads a title with separators, so that it passes for a header. */
static void warn_of_title(const struct csv_reader *reader) {
    size_t empty = 0;
    for (size_t i = 0; i < reader->field_count; i++) empty += !reader->fields[i].text.size;
    if (reader->format.header && empty > 1 && 2 * empty > reader->field_count)
        fprintf(stderr,
                "rdd: warning: %s: most names in the header are empty; if it is a title, set the "
                "option skipRows\n",
                reader->file.file.path);
}

/* Leaves `reader` open at the first row. */
static enum csv_result first_row(const struct pinned_file *file, const struct csv_format *format,
                                 struct csv_reader *reader) {
    return csv_open(reader, file, 0, format, HEAD_READ_SIZE) ? csv_next(reader, UINT64_MAX)
                                                             : CSV_UNREADABLE;
}

static rdd_table_column *read_head_of(struct arena *arena, const struct pinned_file *file,
                                      struct csv_job *job, struct error *error) {
    struct csv_format format = job->format;
    if (!format.separator && !find_separator(file, &format, error)) return NULL;
    struct csv_reader reader;
    rdd_table_column *columns = NULL;
    enum csv_result result = first_row(file, &format, &reader);
    if (result == CSV_UNREADABLE) {
        *error = reader.error;
    } else if (result == CSV_MALFORMED) {
        error_set(error, "%s:%" PRIu64 ": %s", file->path, reader.record_line + 1,
                  reader.error.message);
    } else if (result == CSV_RECORD && reader.field_count > MAX_COLUMNS) {
        error_set(error, "%s has %zu columns; the limit is %d", file->path, reader.field_count,
                  MAX_COLUMNS);
    } else if (result == CSV_RECORD) {
        job->format = format;
        job->field_count = (uint32_t)reader.field_count;
        job->header_digest = csv_header_digest(&reader);
        columns = name_columns(arena, &reader);
        warn_of_title(&reader);
    }
    csv_close(&reader);
    return columns;
}

rdd_table_column *csv_read_head(struct arena *arena, const struct file_set *files,
                                struct csv_job *job, struct error *error) {
    rdd_table_column *columns = NULL;
    for (uint64_t i = 0; i < files->count && !columns && !error_is_set(error); i++) {
        struct pinned_file file = file_set_get(files, i);
        columns = read_head_of(arena, &file, job, error);
    }
    return columns;
}
