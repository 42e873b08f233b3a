#include "runtime/text/records.h"

/* Lists the position of each LF and CR from text->at on, until there are `capacity` or one is
 * past `stop`. Most 64-byte pieces hold at most two, and those are listed without a branch. */
RDD__INLINE uint32_t find_breaks(mask_finder *find, const struct text_window *text, size_t stop,
                                 uint32_t capacity, uint32_t *breaks) {
    const char *data = text->data;
    const size_t size = text->size;
    size_t count = 0;
    for (size_t at = text->at; at < size && count < capacity; at += MASK_BYTES) {
        uint64_t mask = find(data + at, '\n', '\r', '\n');
        if (size - at < MASK_BYTES) mask &= ((uint64_t)1 << (size - at)) - 1;
        bool last = at >= stop && mask;
        do {
            breaks[count] = (uint32_t)at + lowest_bit(mask | (uint64_t)1 << 63);
            count += mask != 0;
            mask &= mask - 1;
            breaks[count] = (uint32_t)at + lowest_bit(mask | (uint64_t)1 << 63);
            count += mask != 0;
            mask &= mask - 1;
        } while (mask);
        if (last) break;
    }
    return (uint32_t)count;
}

FOR_AVX2 static uint32_t find_breaks_with_avx2(const struct text_window *text, size_t stop,
                                               uint32_t capacity, uint32_t *breaks) {
    return find_breaks(mask_with_avx2, text, stop, capacity, breaks);
}

static uint32_t take_last(struct text_window *text, size_t stop, struct spans *spans) {
    if (!text->ended || text->at >= MIN(text->size, stop)) return 0;
    spans->starts[0] = (uint32_t)text->at;
    spans->ends[0] = (uint32_t)text->size;
    text->at = text->size;
    return 1;
}

uint32_t find_lines(struct text_window *text, size_t stop, uint32_t capacity, struct spans *spans) {
    uint32_t breaks = cpu_level() >= CPU_AVX2
                          ? find_breaks_with_avx2(text, stop, capacity, spans->ends)
                          : find_breaks(mask_of, text, stop, capacity, spans->ends);
    if (breaks == 0) return take_last(text, stop, spans);
    const char *data = text->data;
    size_t start = text->at;
    uint32_t count = 0;
    for (uint32_t i = 0; i < breaks && count < capacity && start < stop; i++) {
        size_t end = spans->ends[i], next = end + 1;
        if (end < start) continue; /* the LF of a CRLF */
        if (data[end] == '\r') {
            if (next == text->size && !text->ended) break;
            next += next < text->size && data[next] == '\n';
        }
        spans->starts[count] = (uint32_t)start;
        spans->ends[count++] = (uint32_t)end;
        start = next;
    }
    text->at = start;
    return count;
}

uint32_t find_delimited(struct text_window *text, size_t stop, uint32_t capacity,
                        struct spans *spans, rdd_bytes delimiter) {
    uint32_t count = 0;
    while (count < capacity && text->at < MIN(stop, text->size)) {
        const char *end =
            memmem(text->data + text->at, text->size - text->at, delimiter.data, delimiter.size);
        if (!end) break;
        spans->starts[count] = (uint32_t)text->at;
        spans->ends[count++] = (uint32_t)(end - text->data);
        text->at = (size_t)(end - text->data) + delimiter.size;
    }
    return count ? count : take_last(text, stop, spans);
}

/* Moves past `lines` lines, and gives the end of the last. */
static bool pass_lines(struct text_window *text, uint32_t lines, size_t *end) {
    struct spans spans;
    while (lines > 0) {
        uint32_t count = find_lines(text, SIZE_MAX, MIN(lines, BATCH_ROWS), &spans);
        if (count == 0) return false;
        *end = spans.ends[count - 1];
        lines -= count;
    }
    return true;
}

static size_t rewrite_breaks(char *data, size_t size) {
    const char *first = memchr(data, '\r', size);
    if (!first) return size;
    size_t kept = (size_t)(first - data);
    for (size_t i = kept; i < size; i++) {
        bool is_return = data[i] == '\r';
        if (is_return && i + 1 < size && data[i + 1] == '\n') continue;
        data[kept++] = (char)(is_return ? '\n' : data[i]);
    }
    return kept;
}

uint32_t find_line_groups(struct text_window *text, size_t stop, uint32_t capacity,
                          struct spans *spans, uint32_t lines) {
    uint32_t count = 0;
    while (count < capacity && text->at < stop) {
        size_t start = text->at, end = start;
        if (!pass_lines(text, lines, &end)) {
            text->at = start;
            break;
        }
        spans->starts[count] = (uint32_t)start;
        spans->ends[count++] = (uint32_t)(start + rewrite_breaks(text->data + start, end - start));
    }
    return count;
}

char *text_window_extend(struct text_window *text, struct buffer *buffer, size_t size) {
    buffer->size = text->size - text->at;
    if (text->at > 0) memmove(buffer->data, buffer->data + text->at, buffer->size);
    buffer_reserve(buffer, buffer->size + size);
    *text = (struct text_window){.data = buffer->data, .size = buffer->size};
    return buffer->data + buffer->size;
}
