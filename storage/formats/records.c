#include "storage/formats/records.h"

#include "runtime/data/builder.h"
#include "runtime/text/render.h"
#include "storage/formats/scanner.h"
#include "storage/formats/survey.h"

#include <inttypes.h>

/* A sketch reads this many bytes at each place. */
enum { SKETCH_BYTES = 1024 };

/* Cuts one kind of record out of a file. */
struct cutter {
    struct scanner scanner;
    enum { CUT_DELIMITED, CUT_LINE_GROUPS, CUT_BINARY } kind;
    rdd_bytes delimiter;
    struct record_settings settings;
    struct spans spans;
};

/* Finds the records in the window that start before its byte `stop`. */
static uint32_t find_records(struct cutter *cutter, size_t stop, rdd_column *column) {
    struct text_window *text = &cutter->scanner.text;
    uint32_t unit = (uint32_t)cutter->settings.unit;
    if (text->at == text->size) return 0;
    *column = spans_column(text, &cutter->spans);
    if (cutter->kind == CUT_DELIMITED)
        return scanner_find(&cutter->scanner, cutter->delimiter, stop, BATCH_ROWS, &cutter->spans);
    if (cutter->kind == CUT_LINE_GROUPS)
        return find_line_groups(text, stop, BATCH_ROWS, &cutter->spans, unit);
    size_t count = MIN((text->size - text->at) / unit, divide_up(stop - text->at, unit));
    count = MIN(count, BATCH_ROWS);
    *column = (rdd_column){.data = text->data + text->at, .width = unit};
    text->at += count * unit;
    return (uint32_t)count;
}

/* Pushes the records that start before `end`. */
static bool push_records(struct cutter *cutter, uint64_t end, struct sink *sink) {
    struct scanner *scanner = &cutter->scanner;
    while (scanner_position(scanner) < end) {
        rdd_column column;
        size_t stop = scanner->text.at + MIN(end - scanner_position(scanner), BATCH_BYTES);
        rdd_batch batch = {.count = find_records(cutter, stop, &column),
                           .column_count = 1,
                           .columns = &column,
                           .origin = &scanner->origin};
        if (batch.count == 0 && scanner->text.ended)
            return scanner_at_end(scanner) ||
                   file_refuse(
                       scanner->reader, "it ends part-way through a record of %" PRIu64 " %s",
                       cutter->settings.unit, cutter->kind == CUT_BINARY ? "bytes" : "lines");
        if (!(batch.count ? sink->push(sink, &batch) : scanner_refill(scanner, end))) return false;
    }
    return true;
}

/* Moves to the first record that starts at or after `position`. */
static bool seek_record(struct cutter *cutter, uint64_t position, uint64_t end) {
    if (cutter->kind != CUT_BINARY)
        return scanner_seek(&cutter->scanner, cutter->delimiter, position, end);
    uint64_t header = cutter->settings.header;
    position = header + round_up(position - MIN(position, header), cutter->settings.unit);
    return position == 0 || scanner_jump(&cutter->scanner, position);
}

static bool push_sketch(struct cutter *cutter, struct file_scan *scan, struct sink *sink) {
    uint64_t first = scan->range.start + scan->sketch_gap, at = first;
    uint64_t end = MIN(scan->range.end, scan->reader.file.length);
    for (; at < end; at += scan->sketch_stride) {
        if (at > first && at <= scanner_position(&cutter->scanner)) continue;
        if (!seek_record(cutter, at, end) ||
            !push_records(cutter, MIN(end, scanner_position(&cutter->scanner) + SKETCH_BYTES),
                          sink))
            return false;
    }
    scan->sketch_gap = at - end;
    return true;
}

static bool push_range(struct cutter *cutter, struct file_scan *scan, struct sink *sink) {
    if (scan->sketch_stride) return push_sketch(cutter, scan, sink);
    uint64_t end = scan->range.end;
    /* The first record belongs to the first range, even if a byte order mark fills that. */
    if (scan->range.start == 0) end = MAX(end, scanner_position(&cutter->scanner) + 1);
    return seek_record(cutter, scan->range.start, end) && push_records(cutter, end, sink);
}

/* ---- Lines and delimited text ---- */

static bool read_lines(struct file_scan *scan, struct sink *sink) {
    struct cutter cutter = {.kind = CUT_DELIMITED, .delimiter = scan->settings};
    bool ok = scanner_init(&cutter.scanner, &scan->reader, CONTENT_TEXT) &&
              push_range(&cutter, scan, sink);
    scanner_fini(&cutter.scanner);
    return ok;
}

static bool write_lines(struct file_output *output, const rdd_batch *batch) {
    render_lines(batch, output->schema, &output->pending);
    return true;
}

const struct file_format lines_format = {.name = "text",
                                         .suffix = "",
                                         .content = CONTENT_TEXT,
                                         .sketches = true,
                                         .read = read_lines,
                                         .write = write_lines};

/* ---- Groups of lines. Nothing in a line says where in its group it is, so a survey counts ---- */

static bool count_lines(struct scanner *scanner, uint64_t end, struct survey *survey) {
    struct spans spans;
    uint64_t lines = 0;
    while (scanner_position(scanner) < end && !scanner_at_end(scanner)) {
        size_t stop = scanner->text.at + MIN(end - scanner_position(scanner), BATCH_BYTES);
        uint32_t count = scanner_find(scanner, LINE_ENDS, stop, BATCH_ROWS, &spans);
        if (count == 0 && !scanner_refill(scanner, end)) return false;
        lines += count;
    }
    survey->report.end = (struct file_mark){scanner_position(scanner), lines};
    return true;
}

static bool survey_line_groups(struct file_scan *scan, struct survey *survey) {
    struct survey_report *report = &survey->report;
    /* No range needs to know how many lines a file's last one has. */
    bool is_last = scan->range.end >= scan->reader.file.length;
    report->end = (struct file_mark){END_OF_FILE, 0};
    if (is_last && !survey->guesses) return true;
    struct scanner scanner;
    bool ok = scanner_init(&scanner, &scan->reader, CONTENT_TEXT) &&
              scanner_seek(&scanner, LINE_ENDS, report->start, scan->range.end);
    uint64_t position = scanner_position(&scanner);
    if (survey->guesses) report->start = position;
    uint64_t end = report->start ? scan->range.end : MAX(scan->range.end, position + 1);
    ok = ok && (is_last || count_lines(&scanner, end, survey));
    scanner_fini(&scanner);
    return ok;
}

static bool read_line_groups(struct file_scan *scan, struct sink *sink) {
    struct cutter cutter = {.kind = CUT_LINE_GROUPS,
                            .settings = *SETTINGS(scan, struct record_settings)};
    struct file_mark first = mark_from(&scan->reader.file, scan->range.start);
    uint64_t end = mark_from(&scan->reader.file, scan->range.end).offset;
    if (first.offset >= end) return true;
    bool ok = scanner_init(&cutter.scanner, &scan->reader, CONTENT_TEXT) &&
              (first.offset == 0 || scanner_jump(&cutter.scanner, first.offset));
    for (uint64_t line = first.count;
         ok && line % cutter.settings.unit && !scanner_at_end(&cutter.scanner); line++)
        ok = scanner_skip(&cutter.scanner, LINE_ENDS, END_OF_FILE);
    ok = ok && push_records(&cutter, end, sink);
    scanner_fini(&cutter.scanner);
    return ok;
}

const struct file_format line_groups_format = {.name = "groups of lines",
                                               .content = CONTENT_TEXT,
                                               .survey = survey_line_groups,
                                               .read = read_line_groups};

/* ---- Whole files ---- */

static bool read_whole_file(struct file_scan *scan, struct sink *sink) {
    const struct pinned_file *file = &scan->reader.file;
    if (file->size > MAX_RECORD_BYTES)
        return file_refuse(&scan->reader, "it is over the limit of 1 GiB for a record");
    struct scanner scanner;
    bool ok = scanner_init(&scanner, &scan->reader, CONTENT_RAW) &&
              (scanner.text.ended || scanner_read(&scanner, file->size + 1));
    while (ok && !scanner.text.ended) ok = scanner_refill(&scanner, END_OF_FILE);
    if (ok) {
        /* The path goes into the window too, since a column needs PADDING after it. */
        size_t size = scanner.text.size, path_size = strlen(file->path);
        char *path = text_window_extend(&scanner.text, &scanner.buffer, path_size);
        rdd_column columns[] = {
            {.data = memcpy(path, file->path, path_size), .width = (uint32_t)path_size},
            {.data = scanner.text.data, .width = (uint32_t)size}};
        ok = sink->push(sink, &(rdd_batch){1, 2, columns, NULL, &scanner.origin});
    }
    scanner_fini(&scanner);
    return ok;
}

const struct file_format whole_files_format = {.name = "whole files",
                                               .content = CONTENT_BINARY,
                                               .reads_whole_files = true,
                                               .read = read_whole_file};

/* ---- Fixed-size binary records ---- */

bool check_booleans(struct file_scan *scan, const rdd_batch *batch) {
    return batch_is_sound(batch, &scan->schema) ||
           file_refuse(&scan->reader, "a boolean in it is neither 0 nor 1; read it as u8");
}

struct cleaner {
    struct sink sink;
    struct file_scan *scan;
    struct builder output; /* clears the padding */
};

static bool clean(struct sink *sink, const rdd_batch *batch) {
    struct cleaner *cleaner = (struct cleaner *)sink;
    if (!check_booleans(cleaner->scan, batch)) return false;
    cleaner->output.origin = batch->origin;
    return builder_add_batch(&cleaner->output, batch) && builder_flush(&cleaner->output);
}

bool read_binary_records(struct file_scan *scan, struct record_settings settings,
                         struct sink *sink) {
    struct cutter cutter = {.kind = CUT_BINARY, .settings = settings};
    struct cleaner cleaner = {.sink.push = clean, .scan = scan};
    rdd_kind kind = scan->schema.types[0].kind;
    if (kind == RDD_KIND_STRUCT || kind == RDD_KIND_BOOLEAN) {
        builder_init(&cleaner.output, scan->schema, sink);
        sink = &cleaner.sink;
    }
    bool ok = scanner_init(&cutter.scanner, &scan->reader, CONTENT_RAW) &&
              push_range(&cutter, scan, sink) &&
              (scan->range.end != END_OF_FILE || scan->reader.position >= settings.header ||
               file_refuse(&scan->reader, "it ends inside its header"));
    scanner_fini(&cutter.scanner);
    builder_fini(&cleaner.output);
    return ok;
}

static bool read_records(struct file_scan *scan, struct sink *sink) {
    return read_binary_records(scan, *SETTINGS(scan, struct record_settings), sink);
}

static bool check_records(struct file_scan *scan) {
    const struct record_settings *settings = SETTINGS(scan, struct record_settings);
    const struct pinned_file *file = &scan->reader.file;
    /* Whoever skips a header knows what the file is. */
    struct scanner scanner;
    bool ok =
        scanner_init(&scanner, &scan->reader, settings->header ? CONTENT_RAW : CONTENT_BINARY);
    scanner_fini(&scanner);
    if (!ok || !file->splittable) return ok;
    if (file->length < settings->header)
        return file_refuse(&scan->reader, "it ends inside its header");
    uint64_t size = file->length - settings->header;
    return size % settings->unit == 0 ||
           file_refuse(&scan->reader,
                       "its %" PRIu64 " bytes%s are not whole records of %" PRIu64 " bytes", size,
                       settings->header ? " after the header" : "", settings->unit);
}

static bool check_fixed_size(struct file_output *output, const rdd_batch *batch) {
    for (uint32_t row = 0; row < batch->count; row++) {
        uint64_t size = 0;
        for (uint32_t i = 0; i < batch->column_count; i++) {
            if (column_is_null(&batch->columns[i], row))
                return fail(output->error, "a record lacks a value, which this format cannot show");
            size += rdd_cell(&batch->columns[i], row).size;
        }
        if (output->summary && output->summary != size + 1)
            return fail(output->error,
                        "its records differ in size: %" PRIu64 " and %" PRIu64 " bytes",
                        output->summary - 1, size);
        output->summary = size + 1;
    }
    return true;
}

bool write_binary_records(struct file_output *output, const rdd_batch *batch) {
    if (!check_fixed_size(output, batch)) return false;
    size_t size = batch->count * (output->summary - 1);
    char *to = buffer_extend(&output->pending, size);
    if (batch->column_count == 1 && column_is_dense(batch->columns)) {
        if (size) memcpy(to, rdd_cell(batch->columns, 0).data, size);
        return true;
    }
    for (uint32_t row = 0; row < batch->count; row++) {
        for (uint32_t i = 0; i < batch->column_count; i++) {
            rdd_bytes cell = rdd_cell(&batch->columns[i], row);
            if (cell.size) copy_padded(to, cell.data, cell.size);
            to += cell.size;
        }
    }
    return true;
}

const struct file_format records_format = {.name = "binary records",
                                           .suffix = ".bin",
                                           .content = CONTENT_BINARY,
                                           .sketches = true,
                                           .check = check_records,
                                           .read = read_records,
                                           .write = write_binary_records};
