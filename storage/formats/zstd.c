/* Zstandard, through libzstd. A file may have any number of frames. */
#include "runtime/base/alloc.h"
#include "storage/formats/compression.h"

#include <stdlib.h>
#include <zstd.h>

/* pzstd starts its files with a skippable frame. */
static bool is_zstd(rdd_bytes first_bytes) {
    uint32_t magic = read_u32(&(struct reader){.rest = first_bytes});
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

struct zstd_stream {
    struct transcoder transcoder;
    ZSTD_DCtx *decompressor; /* one of these two is NULL */
    ZSTD_CCtx *compressor;
    bool at_frame_end;
};

static enum transcoder_status run(struct transcoder *transcoder, rdd_bytes *input, bool last,
                                  struct buffer *output, size_t limit) {
    struct zstd_stream *stream = (struct zstd_stream *)transcoder;
    do {
        if (last && stream->at_frame_end && !input->size) return TRANSCODER_DONE;
        ZSTD_inBuffer from = {input->data, input->size, 0};
        ZSTD_outBuffer to = {output->data, limit, output->size};
        size_t result = stream->compressor
                            ? ZSTD_compressStream2(stream->compressor, &to, &from,
                                                   last ? ZSTD_e_end : ZSTD_e_continue)
                            : ZSTD_decompressStream(stream->decompressor, &to, &from);
        if (ZSTD_isError(result)) return transcoder_fail(transcoder, ZSTD_getErrorName(result));
        if (from.pos || to.pos > output->size)
            stream->at_frame_end = result == 0 && (last || stream->decompressor);
        bytes_advance(input, from.pos);
        output->size = to.pos;
        if (output->size == limit) return TRANSCODER_FULL;
    } while (input->size || (last && stream->compressor));
    if (!last) return TRANSCODER_NEEDS_INPUT;
    return stream->at_frame_end ? TRANSCODER_DONE : transcoder_fail(transcoder, "it is truncated");
}

static void release(struct transcoder *transcoder) {
    struct zstd_stream *stream = (struct zstd_stream *)transcoder;
    ZSTD_freeDCtx(stream->decompressor);
    ZSTD_freeCCtx(stream->compressor);
    free(stream);
}

static struct transcoder *decompressor_new(void) {
    struct zstd_stream stream = {{run, release, NULL}, .decompressor = ZSTD_createDCtx()};
    if (!stream.decompressor) out_of_memory(sizeof stream);
    return xmemdup(&stream, sizeof stream);
}

static struct transcoder *compressor_new(void) {
    struct zstd_stream stream = {{run, release, NULL}, .compressor = ZSTD_createCCtx()};
    if (!stream.compressor) out_of_memory(sizeof stream);
    ZSTD_CCtx_setParameter(stream.compressor, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(stream.compressor, ZSTD_c_checksumFlag, 1);
    return xmemdup(&stream, sizeof stream);
}

const struct compression_format zstd_compression = {
    "zstd", {".zst", ".zstd"}, is_zstd, decompressor_new, compressor_new};
