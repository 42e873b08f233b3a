/* gzip, through ISA-L. A file may have any number of members, as BGZF and `cat a.gz b.gz` do. */
#include "runtime/base/alloc.h"
#include "storage/formats/compression.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>

static bool is_gzip(rdd_bytes first_bytes) {
    return first_bytes.size >= 3 && memcmp(first_bytes.data, "\x1f\x8b\x08", 3) == 0;
}

static void transcoder_free(struct transcoder *transcoder) { free(transcoder); }

struct inflater {
    struct transcoder transcoder;
    bool started, in_member;
    struct inflate_state state;
};

/* ISA-L 2.30 misreads a header that arrives in pieces, so a member starts with this much input. */
#define LONGEST_HEADER (8 * KIB)

/* Moves on to the next member. If there is none yet, `in_member` stays false. */
static enum transcoder_status begin_member(struct inflater *inflater, rdd_bytes *input, bool last) {
    /* Archivers pad the last member with zeros, to fill a block. */
    while (inflater->started && input->size && input->data[0] == 0) bytes_advance(input, 1);
    if (!last && input->size < LONGEST_HEADER) return TRANSCODER_NEEDS_INPUT;
    if (inflater->started && !input->size) return TRANSCODER_DONE;
    if (!is_gzip(*input))
        return transcoder_fail(&inflater->transcoder,
                               inflater->started ? "other data follows its end"
                               : input->size     ? "it does not start as gzip does"
                                                 : "it is empty, so it was truncated");
    isal_inflate_reset(&inflater->state);
    inflater->state.crc_flag = ISAL_GZIP;
    inflater->started = inflater->in_member = true;
    return TRANSCODER_NEEDS_INPUT;
}

static enum transcoder_status inflate_some(struct transcoder *transcoder, rdd_bytes *input,
                                           bool last, struct buffer *output, size_t limit) {
    struct inflater *inflater = (struct inflater *)transcoder;
    struct inflate_state *state = &inflater->state;
    while (output->size < limit) {
        if (!inflater->in_member) {
            enum transcoder_status status = begin_member(inflater, input, last);
            if (!inflater->in_member) return status;
        }
        state->next_in = (uint8_t *)input->data;
        state->avail_in = (uint32_t)input->size;
        state->next_out = (uint8_t *)output->data + output->size;
        state->avail_out = (uint32_t)(limit - output->size);
        int result = isal_inflate(state);
        /* After a failure, its counts mean nothing. */
        if (result != ISAL_DECOMP_OK)
            return transcoder_fail(transcoder, result == ISAL_INCORRECT_CHECKSUM
                                                   ? "its checksum is wrong"
                                                   : "it is corrupt");
        bytes_advance(input, input->size - state->avail_in);
        output->size = limit - state->avail_out;
        inflater->in_member = state->block_state != ISAL_BLOCK_FINISH;
        if (inflater->in_member && output->size < limit && !input->size)
            return last ? transcoder_fail(transcoder, "it is truncated") : TRANSCODER_NEEDS_INPUT;
    }
    return TRANSCODER_FULL;
}

static struct transcoder *inflater_new(void) {
    struct inflater *inflater = xcalloc(1, sizeof *inflater);
    inflater->transcoder = (struct transcoder){.run = inflate_some, .release = transcoder_free};
    isal_inflate_init(&inflater->state);
    return &inflater->transcoder;
}

struct deflater {
    struct transcoder transcoder;
    struct isal_zstream stream;
    uint8_t memory[ISAL_DEF_LVL2_DEFAULT];
};

static enum transcoder_status deflate_some(struct transcoder *transcoder, rdd_bytes *input,
                                           bool last, struct buffer *output, size_t limit) {
    struct isal_zstream *stream = &((struct deflater *)transcoder)->stream;
    size_t offered = MIN(input->size, GIB);
    stream->next_in = (uint8_t *)input->data;
    stream->avail_in = (uint32_t)offered;
    stream->end_of_stream = last && offered == input->size;
    stream->next_out = (uint8_t *)output->data + output->size;
    stream->avail_out = (uint32_t)(limit - output->size);
    if (isal_deflate(stream) != COMP_OK) return transcoder_fail(transcoder, "ISA-L failed");
    bytes_advance(input, offered - stream->avail_in);
    output->size = limit - stream->avail_out;
    if (stream->internal_state.state == ZSTATE_END) return TRANSCODER_DONE;
    return input->size || last ? TRANSCODER_FULL : TRANSCODER_NEEDS_INPUT;
}

static struct transcoder *deflater_new(void) {
    struct deflater *deflater = xcalloc(1, sizeof *deflater);
    deflater->transcoder = (struct transcoder){.run = deflate_some, .release = transcoder_free};
    isal_deflate_init(&deflater->stream);
    deflater->stream.gzip_flag = IGZIP_GZIP;
    deflater->stream.level = 2;
    deflater->stream.level_buf = deflater->memory;
    deflater->stream.level_buf_size = sizeof deflater->memory;
    return &deflater->transcoder;
}

const struct compression_format gzip_compression = {
    "gzip", {".gz", ".bgz"}, is_gzip, inflater_new, deflater_new};
