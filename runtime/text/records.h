/* Finds where records start and end in a buffer of text, without copying them. Any thread. */
#ifndef RUNTIME_TEXT_RECORDS_H
#define RUNTIME_TEXT_RECORDS_H

#include "runtime/data/batch.h"
#include "runtime/text/masks.h"

/* Part of a text, under 4 GiB, with PADDING after it. */
struct text_window {
    char *data;
    size_t size;
    size_t at;  /* where the next record starts; each call moves it past what it found */
    bool ended; /* no more text follows, so the last record needs no terminator */
};

struct spans {
    uint32_t starts[BATCH_ROWS];
    uint32_t ends[BATCH_ROWS + MASK_BYTES];
};

/* These find up to `capacity` whole records that start before `stop`, and return how many. */

/* LF, CRLF and a lone CR end a line. */
uint32_t find_lines(struct text_window *text, size_t stop, uint32_t capacity, struct spans *spans);
uint32_t find_delimited(struct text_window *text, size_t stop, uint32_t capacity,
                        struct spans *spans, rdd_bytes delimiter);
/* Runs of `lines` lines, whose inner line ends are rewritten as LF. A short last run is left. */
uint32_t find_line_groups(struct text_window *text, size_t stop, uint32_t capacity,
                          struct spans *spans, uint32_t lines);

static inline rdd_column spans_column(const struct text_window *text, const struct spans *spans) {
    return (rdd_column){.data = text->data, .starts = spans->starts, .ends = spans->ends};
}

/* Drops what is before text->at from `buffer`, which holds the text, and returns room for `size`
 * more bytes. Add what arrives there to text->size. */
char *text_window_extend(struct text_window *text, struct buffer *buffer, size_t size);

#endif
