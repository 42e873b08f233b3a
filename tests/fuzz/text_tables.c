/* Reads any bytes as CSV or JSON lines. The rows must not depend on where the file is cut into
 * ranges, and must come back the same after they are written. */
#include "fuzz/files.h"
#include "storage/formats/text_table.h"

enum { COLUMNS = 2, MOST_RANGES = 20 };

static const rdd_table_column columns[COLUMNS] = {{"a", RDD_STRING}, {"b", RDD_STRING}};

struct settings {
    struct text_settings text;
    struct text_column places[COLUMNS];
};

/* Surveys ranges that each start where the last ended, and marks their ends. False at a bad row. */
static bool mark_ranges(const struct file_format *format, struct pinned_file *file,
                        struct file_scan scan, uint64_t range_size, struct file_mark *marks) {
    struct error error;
    struct file_mark next = {0};
    bool ok = file_open(&scan.reader, file, &error);
    file->records = (struct file_marks){marks, 0};
    for (uint64_t start = 0; ok && start < file->size; start += range_size) {
        scan.range = (struct file_range){0, start, MIN(start + range_size, file->size)};
        for (int guesses = start > 0; ok && next.offset < scan.range.end; guesses = false) {
            struct survey survey;
            survey_init(&survey, &scan, guesses, guesses ? start : next.offset);
            ok = format->survey(&scan, &survey);
            buffer_fini(&survey.findings);
            if (survey.report.start != next.offset) continue;
            ok = ok && !survey.report.stopped;
            next =
                (struct file_mark){survey.report.end.offset, next.count + survey.report.end.count};
        }
        marks[file->records.count++] = next;
    }
    file_close(&scan.reader);
    return ok;
}

struct rewriter {
    struct sink sink;
    const struct file_format *format;
    struct file_output output;
};

static bool write_batch(struct sink *sink, const rdd_batch *batch) {
    struct rewriter *rewriter = (struct rewriter *)sink;
    return rewriter->format->write(&rewriter->output, batch);
}

/* Reads the file in ranges, and writes its rows to `to` in the same format. */
static bool rewrite(const struct file_format *format, rdd_bytes bytes,
                    const struct settings *settings, uint64_t range_size, struct buffer *to) {
    const rdd_type types[COLUMNS] = {*column_type(RDD_STRING), *column_type(RDD_STRING)};
    struct file_scan scan = {.settings = AS_PARAMETERS(*settings),
                             .schema = {types, COLUMNS},
                             .table = {columns, COLUMNS, .wanted = (const uint32_t[]){0, 1}}};
    struct pinned_file file = file_with(bytes);
    struct file_mark marks[MOST_RANGES];
    if (!mark_ranges(format, &file, scan, range_size, marks)) return false;
    struct error error;
    struct rewriter rewriter = {
        {.push = write_batch},
        format,
        {.schema = scan.schema, .columns = columns, .settings = scan.settings, .error = &error}};
    require(format->write_begin(&rewriter.output) && file_open(&scan.reader, &file, &error));
    for (uint64_t start = 0; start < file.size; start += range_size) {
        scan.range = (struct file_range){0, start, MIN(start + range_size, file.size)};
        require(format->read(&scan, &rewriter.sink));
    }
    file_close(&scan.reader);
    require(format->write_end(&rewriter.output, true));
    *to = rewriter.output.pending;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 2) return 0;
    const struct file_format *format = data[0] & 1 ? &json_format : &csv_format;
    struct settings settings = {.text = {.mode = data[0] / 2 % 3,
                                         .infers = data[0] >> 3 & 1,
                                         .csv = {.separator = ",;\t|"[data[0] >> 4 & 3],
                                                 .quote = '"',
                                                 .escape = (char)(data[0] & 64 ? '\\' : 0),
                                                 .comment = {(char)(data[0] & 128 ? '#' : 0)},
                                                 .field_count = COLUMNS}},
                                .places = {{0, NOTATION_STANDARD}, {1, NOTATION_STANDARD}}};
    rdd_bytes bytes = {(const char *)data + 2, size - 2};
    struct buffer whole = {0}, pieces = {0}, again = {0};
    bool readable = rewrite(format, bytes, &settings, size, &whole);
    require(readable == rewrite(format, bytes, &settings,
                                1 + data[1] % 16 + size / (MOST_RANGES - 1), &pieces));
    require(rdd_equal(buffer_bytes(&whole), buffer_bytes(&pieces)));
    /* What is written may start as another format's files do, and is then refused. */
    if (readable && rewrite(format, buffer_bytes(&whole), &settings, whole.size + 1, &again))
        require(rdd_equal(buffer_bytes(&whole), buffer_bytes(&again)));
    buffer_fini(&whole);
    buffer_fini(&pieces);
    buffer_fini(&again);
    return 0;
}
