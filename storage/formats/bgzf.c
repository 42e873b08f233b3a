#include "storage/formats/bgzf.h"

#include "storage/formats/survey.h"

enum { HEADER_SIZE = 18, TRAILER_SIZE = 8, LARGEST_BLOCK = 1 << 16 };

bool is_bgzf(rdd_bytes first_bytes) {
    return first_bytes.size >= HEADER_SIZE &&
           memcmp(first_bytes.data, "\x1f\x8b\x08\x04", 4) == 0 &&
           memcmp(first_bytes.data + 10, "\6\0BC\2\0", 6) == 0;
}

/* Moves `block` on to the next one. `*valid` says whether there was a whole block to pass. */
static bool pass_block(struct file_reader *reader, struct file_mark *block, bool *valid) {
    char header[HEADER_SIZE];
    uint64_t left = reader->file.size - block->offset;
    *valid = left >= sizeof header;
    if (!*valid) return true;
    if (!file_read_stored(reader, block->offset, header, sizeof header)) return false;
    uint32_t size = 1U + (uint8_t)header[16] + 256U * (uint8_t)header[17], inflated;
    *valid = is_bgzf((rdd_bytes){header, sizeof header}) && size <= left &&
             size >= HEADER_SIZE + TRAILER_SIZE;
    if (!*valid) return true;
    if (!file_read_stored(reader, block->offset + size - sizeof inflated, &inflated,
                          sizeof inflated))
        return false;
    *valid = inflated <= LARGEST_BLOCK;
    if (*valid) *block = (struct file_mark){block->offset + size, block->count + inflated};
    return true;
}

bool bgzf_find_block(struct file_reader *reader, uint64_t position, struct file_mark *block) {
    const struct file_marks *marks = &reader->file.blocks;
    size_t before = array_partition_point(mark, marks, mark->count <= position);
    struct file_mark next = before ? marks->items[before - 1] : (struct file_mark){0};
    for (bool valid = true; valid && next.count <= position;) {
        *block = next;
        /* The last block is kept even for a position at the end, so that there is one to read. */
        if (!pass_block(reader, &next, &valid)) return false;
        valid &= next.offset < reader->file.size;
    }
    return true;
}

/* The first offset from `*offset` on that looks like a block's start, or else the file's end. */
static bool guess_block(struct file_reader *reader, uint64_t *offset) {
    struct buffer bytes = {0};
    size_t size = MIN(reader->file.size - *offset, LARGEST_BLOCK + HEADER_SIZE), at = 0;
    bool ok = file_read_stored(reader, *offset, buffer_reset(&bytes, size), size);
    while (ok && at < size && !is_bgzf((rdd_bytes){bytes.data + at, size - at})) at++;
    *offset += at;
    buffer_fini(&bytes);
    return ok;
}

/* To this survey a block is a record, and each of its inflated bytes counts as a line. */
static bool survey_blocks(struct file_scan *scan, struct survey *survey) {
    struct file_reader *reader = &scan->reader;
    if (survey->guesses && !guess_block(reader, &survey->report.start)) return false;
    struct file_mark block = {survey->report.start, 0};
    bool valid = true;
    while (valid && block.offset < MIN(scan->range.end, reader->file.size)) {
        survey_mark(survey, block);
        if (!pass_block(reader, &block, &valid)) return false;
    }
    survey->report.end = block;
    if (!valid) survey_bad_record(survey, block.count, STOP_AT_BAD_ROWS, "this is no BGZF block");
    return true;
}

const struct file_format bgzf_blocks_format = {
    .name = "BGZF", .content = CONTENT_RAW, .survey = survey_blocks};
