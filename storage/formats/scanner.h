/* Moves a window over the contents of a file, through one reused, cache-sized buffer. Every format
 * that reads a file in order does so through it. A scanner belongs to one thread. */
#ifndef STORAGE_FORMATS_SCANNER_H
#define STORAGE_FORMATS_SCANNER_H

#include "runtime/text/records.h"
#include "storage/formats/reader.h"

struct scanner {
    struct rdd_origin origin; /* for batches that point into the window */
    struct file_reader *reader;
    struct buffer buffer;
    /* Eight line feeds follow its last byte, so a search for a line's end needs no bound. */
    struct text_window text;
    uint64_t base; /* the position of text.data in the file's contents */
};

/* Functions that return a bool fail through the reader. */

/* Starts at the beginning of the file. Call scanner_fini whatever the result. Text starts after any
 * byte order mark, and a file whose first bytes show that it is no text is refused by name. */
bool scanner_init(struct scanner *scanner, struct file_reader *reader, enum file_content content);
void scanner_fini(struct scanner *scanner);

/* Keeps the unread bytes, and reads up to `size` more. */
bool scanner_read(struct scanner *scanner, size_t size);
/* The same, for a caller that will stop at about position `end`. Fails if one record has passed
 * MAX_RECORD_BYTES. */
bool scanner_refill(struct scanner *scanner, uint64_t end);
/* Empties the window, and moves it to `position`. */
bool scanner_jump(struct scanner *scanner, uint64_t position);

/* In these, an empty delimiter stands for a line's end: LF, CRLF or a lone CR. */

/* As find_lines or find_delimited, within the window. */
uint32_t scanner_find(struct scanner *scanner, rdd_bytes delimiter, size_t stop, uint32_t capacity,
                      struct spans *spans);
/* Passes one record without holding it. It gives up once it is past `end`. */
bool scanner_skip(struct scanner *scanner, rdd_bytes delimiter, uint64_t end);
/* Moves forward to the first record that starts at or after `position`. If there is none before
 * `end`, it stops somewhere past that. */
bool scanner_seek(struct scanner *scanner, rdd_bytes delimiter, uint64_t position, uint64_t end);

#define LINE_ENDS ((rdd_bytes){0})

static inline uint64_t scanner_position(const struct scanner *scanner) {
    return scanner->base + scanner->text.at;
}

static inline rdd_bytes scanner_unread(const struct scanner *scanner) {
    return (rdd_bytes){scanner->text.data + scanner->text.at,
                       scanner->text.size - scanner->text.at};
}

static inline bool scanner_at_end(const struct scanner *scanner) {
    return scanner->text.ended && scanner->text.at == scanner->text.size;
}

/* The length of the UTF-8 byte order mark that `text` starts with: 3 or 0. */
static inline size_t bom_size(rdd_bytes text) {
    return text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

#endif
