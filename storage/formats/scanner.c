#include "storage/formats/scanner.h"

#include "storage/formats/signatures.h"

/* How far to read past a range's end, to finish its last record. */
#define OVERRUN (2 * KIB)

static size_t unread_size(const struct scanner *scanner) {
    return scanner->text.size - scanner->text.at;
}

bool scanner_read(struct scanner *scanner, size_t size) {
    enum { SENTINEL_BYTES = 8 };
    size_t got = 0;
    scanner->base += scanner->text.at;
    char *room = text_window_extend(&scanner->text, &scanner->buffer, size + SENTINEL_BYTES);
    if (!file_read(scanner->reader, room, size, &got)) return false;
    memset(room + got, '\n', SENTINEL_BYTES);
    scanner->text.size += got;
    scanner->text.ended = got < size;
    return true;
}

/* What is held doubles while a record is unfinished, so a long one is searched only a few times. */
bool scanner_refill(struct scanner *scanner, uint64_t end) {
    size_t held = unread_size(scanner);
    if (held > MAX_RECORD_BYTES)
        return file_refuse(scanner->reader, "the record at byte %llu is over the limit of 1 GiB",
                           (unsigned long long)scanner_position(scanner));
    uint64_t wanted = end - MIN(end, scanner->base + scanner->text.size);
    size_t size = MAX(MIN(wanted, BATCH_BYTES - 2 * OVERRUN) + OVERRUN, held);
    return scanner_read(scanner, MIN(size, MAX_RECORD_BYTES + OVERRUN - held));
}

bool scanner_jump(struct scanner *scanner, uint64_t position) {
    scanner->base = position;
    scanner->text = (struct text_window){0};
    return file_seek(scanner->reader, position) && scanner_read(scanner, OVERRUN);
}

/* Counts from the file's start, so it costs nothing until a function fails. */
static uint64_t line_of(const struct rdd_origin *origin, const char *at) {
    const struct scanner *scanner = (const struct scanner *)origin;
    size_t index = (uintptr_t)at - (uintptr_t)scanner->text.data;
    if (index > scanner->text.size) return 0;
    struct file_reader reader;
    struct error ignored;
    uint64_t line = 1;
    char chunk[16 * KIB], previous = 0;
    bool ok = file_open(&reader, &scanner->reader->file, &ignored);
    for (uint64_t left = scanner->base + index; ok && left > 0;) {
        size_t got = 0;
        ok = file_read(&reader, chunk, MIN(left, sizeof chunk), &got) && got > 0;
        for (size_t i = 0; ok && i < got; previous = chunk[i++])
            line += chunk[i] == '\r' || (chunk[i] == '\n' && previous != '\r');
        left -= got;
    }
    file_close(&reader);
    return ok ? line : 0;
}

bool scanner_init(struct scanner *scanner, struct file_reader *reader, enum file_content content) {
    bool is_text = content == CONTENT_TEXT;
    *scanner = (struct scanner){{reader->file.path, is_text ? line_of : NULL}, .reader = reader};
    if (!scanner_jump(scanner, 0) || !check_signature(reader, scanner_unread(scanner), content))
        return false;
    if (is_text) scanner->text.at = bom_size(scanner_unread(scanner));
    return true;
}

void scanner_fini(struct scanner *scanner) { buffer_fini(&scanner->buffer); }

uint32_t scanner_find(struct scanner *scanner, rdd_bytes delimiter, size_t stop, uint32_t capacity,
                      struct spans *spans) {
    return delimiter.size ? find_delimited(&scanner->text, stop, capacity, spans, delimiter)
                          : find_lines(&scanner->text, stop, capacity, spans);
}

bool scanner_skip(struct scanner *scanner, rdd_bytes delimiter, uint64_t end) {
    size_t kept = MAX(delimiter.size, 1); /* may hold the start of a delimiter */
    uint64_t start = scanner_position(scanner);
    for (struct spans spans; !scanner_find(scanner, delimiter, SIZE_MAX, 1, &spans);) {
        if (scanner->text.ended) return true;
        scanner->text.at = scanner->text.size - MIN(unread_size(scanner), kept);
        uint64_t position = scanner_position(scanner);
        if (position >= end) return true;
        if (!scanner_refill(scanner, position + (position - start))) return false;
    }
    return true;
}

/* A delimiter such as "\n\n" can overlap itself, so where a search starts may change what it finds.
 * This moves `*from` back to a place that no occurrence spans, or to `known`, a record's start. */
static bool back_out_of_delimiters(struct scanner *scanner, rdd_bytes delimiter, uint64_t known,
                                   uint64_t *from) {
    size_t reach = delimiter.size - 1;
    while (*from > known) {
        uint64_t start = *from - MIN(*from - known, OVERRUN + reach);
        if (!scanner_jump(scanner, start) || !scanner_read(scanner, 2 * reach)) return false;
        for (; *from > known && (start == known || *from - start >= reach); --*from) {
            size_t at = *from - start, first = at - MIN(at, reach);
            size_t size = MIN(at + reach, scanner->text.size) - first;
            if (!memmem(scanner->text.data + first, size, delimiter.data, delimiter.size))
                return true;
        }
    }
    return true;
}

bool scanner_seek(struct scanner *scanner, rdd_bytes delimiter, uint64_t position, uint64_t end) {
    /* A file's first record starts at 0, even behind a byte order mark. */
    if (position == 0) return true;
    uint64_t known = scanner_position(scanner);
    uint64_t from = MAX(known, position - MIN(position, MAX(delimiter.size, 1)));
    if (delimiter.size > 1 && !back_out_of_delimiters(scanner, delimiter, known, &from))
        return false;
    if (!scanner_jump(scanner, from)) return false;
    do {
        if (!scanner_skip(scanner, delimiter, end)) return false;
    } while (scanner_position(scanner) < position && !scanner_at_end(scanner));
    return true;
}
