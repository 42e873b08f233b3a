#include "executor/operators/scan.h"

/* How far to read past a range's end, to finish its last record. */
#define OVERRUN (2 * KIB)

static bool fail_to_read(struct scan *scan, const struct error *error) {
    return task_fail(scan->task, scan->reader.bad_input ? TASK_REFUSED : TASK_FAILED, "%s",
                     error->message);
}

static size_t unread(const struct scan *scan) { return scan->text.size - scan->text.at; }

static bool read_more(struct scan *scan, size_t size) {
    struct error error;
    size_t got;
    scan->base += scan->text.at;
    char *room = text_window_extend(&scan->text, &scan->buffer, size);
    if (!file_read(&scan->reader, room, size, &got, &error)) return fail_to_read(scan, &error);
    scan->text.size += got;
    scan->text.ended = got < size;
    return !task_stopped(scan->task);
}

static bool refuse_long_record(struct scan *scan) {
    return task_fail(scan->task, TASK_REFUSED,
                     "cannot read %s: the record at byte %llu is over the limit of 1 GiB",
                     scan->origin.path, (unsigned long long)scan_position(scan));
}

/* What is held doubles while a record is unfinished, so a long one is searched only a few times. */
static bool refill(struct scan *scan, uint64_t end) {
    size_t held = unread(scan);
    if (held > MAX_RECORD_BYTES) return refuse_long_record(scan);
    uint64_t wanted = end - MIN(end, scan->base + scan->text.size);
    size_t size = MAX(MIN(wanted, BATCH_BYTES - 2 * OVERRUN) + OVERRUN, held);
    return read_more(scan, MIN(size, MAX_RECORD_BYTES + OVERRUN - held));
}

static void jump(struct scan *scan, uint64_t position) {
    scan->reader.offset = scan->base = position;
    scan->text = (struct text_window){0};
}

/* Counts from the file's start, so it costs nothing until a function fails. */
static uint64_t line_of(const struct rdd_origin *origin, const char *at) {
    const struct scan *scan = (const struct scan *)origin;
    size_t index = (uintptr_t)at - (uintptr_t)scan->text.data;
    if (index > scan->text.size || scan->reader.content != FILE_TEXT) return 0;
    struct file_reader reader;
    struct error error;
    uint64_t line = 1;
    char chunk[16 * KIB], previous = 0;
    bool ok = file_open(&reader, &scan->reader.file, 0, FILE_BINARY, &error);
    for (uint64_t left = scan->base + index; ok && left > 0;) {
        size_t got = 0;
        ok = file_read(&reader, chunk, MIN(left, sizeof chunk), &got, &error) && got > 0;
        for (size_t i = 0; ok && i < got; previous = chunk[i++])
            line += chunk[i] == '\r' || (chunk[i] == '\n' && previous != '\r');
        left -= got;
    }
    file_close(&reader);
    return ok ? line : 0;
}

bool scan_open(struct scan *scan, const struct pinned_file *file) {
    enum file_format format = scan->parameters->format;
    bool is_text = format != FILES_FIXED && format != FILES_WHOLE;
    struct error error;
    scan->origin = (struct rdd_origin){file->path, line_of};
    if (!file_open(&scan->reader, file, 0, is_text ? FILE_TEXT : FILE_BINARY, &error))
        return fail_to_read(scan, &error);
    jump(scan, 0);
    if (!is_text) return true;
    if (!read_more(scan, OVERRUN)) return false;
    scan->text.at = bom_size(scan->text.data, scan->text.size);
    return true;
}

static rdd_bytes delimiter_of(const struct scan *scan) {
    return placed_bytes(scan->parameters, scan->parameters->delimiter);
}

/* Finds delimited records, or else lines. */
static uint32_t find_text(struct scan *scan, size_t stop, uint32_t capacity) {
    rdd_bytes delimiter = delimiter_of(scan);
    return delimiter.size ? find_delimited(&scan->text, stop, capacity, &scan->spans, delimiter)
                          : find_lines(&scan->text, stop, capacity, &scan->spans);
}

/* Passes one delimited record or line, without holding it. Gives up once past `end`. */
static bool skip_record(struct scan *scan, uint64_t end) {
    size_t kept = MAX(delimiter_of(scan).size, 1); /* may hold the start of a terminator */
    for (uint64_t start = scan_position(scan); !find_text(scan, SIZE_MAX, 1);) {
        if (scan->text.ended) return true;
        scan->text.at = scan->text.size - MIN(unread(scan), kept);
        if (scan_position(scan) >= end) return true;
        if (!refill(scan, scan_position(scan) + (scan_position(scan) - start))) return false;
    }
    return true;
}

/* A delimiter such as "\n\n" can overlap itself, so where a search starts may change what it finds.
 * This moves `*from` back to a place that no occurrence spans, or to `known`, a record's start. */
static bool back_out_of_delimiters(struct scan *scan, uint64_t known, uint64_t *from) {
    rdd_bytes delimiter = delimiter_of(scan);
    size_t reach = delimiter.size - 1;
    while (*from > known) {
        uint64_t start = *from - MIN(*from - known, OVERRUN + reach);
        jump(scan, start);
        if (!read_more(scan, *from - start + reach)) return false;
        for (; *from > known && (start == known || *from - start >= reach); --*from) {
            size_t at = *from - start, first = at - MIN(at, reach);
            size_t size = MIN(at + reach, scan->text.size) - first;
            if (!memmem(scan->text.data + first, size, delimiter.data, delimiter.size)) return true;
        }
    }
    return true;
}

bool scan_seek(struct scan *scan, uint64_t position, uint64_t end) {
    if (scan->parameters->format == FILES_FIXED) {
        position = round_up(position, scan->parameters->unit);
        if (position > scan_position(scan)) jump(scan, position);
        return true;
    }
    /* A file's first record starts at 0, even behind a byte order mark. */
    uint64_t known = scan_position(scan);
    if (position == 0) return true;
    size_t terminator = MAX(delimiter_of(scan).size, 1);
    uint64_t from = MAX(known, position - MIN(position, terminator));
    if (terminator > 1 && !back_out_of_delimiters(scan, known, &from)) return false;
    jump(scan, from);
    do {
        if (!skip_record(scan, end)) return false;
    } while (scan_position(scan) < position && !(scan->text.ended && unread(scan) == 0));
    return true;
}

bool scan_skip_lines(struct scan *scan, uint64_t lines) {
    for (; lines > 0 && !(scan->text.ended && unread(scan) == 0); lines--)
        if (!skip_record(scan, UINT64_MAX)) return false;
    return true;
}

static uint32_t find_records(struct scan *scan, size_t stop, rdd_column *column) {
    struct text_window *text = &scan->text;
    uint32_t unit = scan->parameters->unit;
    if (unread(scan) == 0) return 0;
    *column = spans_column(text, &scan->spans);
    if (scan->parameters->format == FILES_LINE_GROUPS)
        return find_line_groups(text, stop, BATCH_ROWS, &scan->spans, unit);
    if (scan->parameters->format != FILES_FIXED) return find_text(scan, stop, BATCH_ROWS);
    size_t count = MIN(MIN(unread(scan) / unit, divide_up(stop - text->at, unit)), BATCH_ROWS);
    *column = (rdd_column){.data = text->data + text->at, .width = unit};
    text->at += count * unit;
    return (uint32_t)count;
}

static bool refuse_short_record(struct scan *scan) {
    return task_fail(scan->task, TASK_REFUSED,
                     "cannot read %s: it ends part-way through a record of %u %s",
                     scan->origin.path, scan->parameters->unit,
                     scan->parameters->format == FILES_FIXED ? "bytes" : "lines");
}

bool scan_push(struct scan *scan, uint64_t end, struct sink *sink) {
    while (scan_position(scan) < end) {
        rdd_column column;
        size_t stop = scan->text.at + MIN(end - scan_position(scan), BATCH_BYTES);
        rdd_batch batch = {.count = find_records(scan, stop, &column),
                           .column_count = 1,
                           .columns = &column,
                           .origin = &scan->origin};
        if (batch.count == 0 && scan->text.ended)
            return unread(scan) == 0 || refuse_short_record(scan);
        if (!(batch.count ? sink->push(sink, &batch) : refill(scan, end))) return false;
    }
    return true;
}

bool scan_push_whole(struct scan *scan, struct sink *sink) {
    const struct pinned_file *file = &scan->reader.file;
    if (file->size > MAX_RECORD_BYTES) return refuse_long_record(scan);
    if (!read_more(scan, file->size + 1)) return false;
    while (!scan->text.ended)
        if (!refill(scan, UINT64_MAX)) return false;
    size_t size = scan->text.size, path_size = strlen(file->path);
    char *path =
        memcpy(text_window_extend(&scan->text, &scan->buffer, path_size), file->path, path_size);
    rdd_column columns[] = {{.data = path, .width = (uint32_t)path_size},
                            {.data = scan->text.data, .width = (uint32_t)size}};
    return sink->push(sink, &(rdd_batch){1, 2, columns, NULL, &scan->origin});
}

void scan_close(struct scan *scan) { file_close(&scan->reader); }

void scan_fini(struct scan *scan) { buffer_fini(&scan->buffer); }
