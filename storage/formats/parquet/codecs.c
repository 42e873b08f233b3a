#include "storage/formats/parquet/codecs.h"

#include "runtime/base/alloc.h"
#include "runtime/base/assert.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <lz4.h>
#include <snappy-c.h>

const char *unsupported_codec(int64_t codec) {
    if (codec == PARQUET_LZO) return "LZO";
    if (codec == PARQUET_BROTLI) return "Brotli";
    return codec < 0 || codec > PARQUET_LZ4_RAW ? "an unknown codec" : NULL;
}

/* ISA-L takes its input through a pointer that is not const, but only reads it. */
static uint8_t *isal_input(rdd_bytes bytes) { return (uint8_t *)bytes.data; }

/* A page may hold several gzip members. */
static bool gunzip(struct page_codecs *codecs, rdd_bytes stored, char *to, size_t size) {
    struct inflate_state *state = buffer_reset(&codecs->gzip, sizeof *state);
    while (stored.size) {
        isal_inflate_init(state);
        state->crc_flag = ISAL_GZIP;
        state->next_in = isal_input(stored);
        state->avail_in = (uint32_t)stored.size;
        state->next_out = (uint8_t *)to;
        state->avail_out = (uint32_t)size;
        if (isal_inflate(state) != ISAL_DECOMP_OK || state->block_state != ISAL_BLOCK_FINISH)
            return false;
        stored = (rdd_bytes){(const char *)state->next_in, state->avail_in};
        to = (char *)state->next_out;
        size = state->avail_out;
    }
    return size == 0;
}

static bool decompress_lz4(rdd_bytes stored, char *to, size_t size) {
    return LZ4_decompress_safe(stored.data, to, (int)stored.size, (int)size) == (int)size;
}

/* Hadoop writes the size of some data, and then LZ4 blocks that make it up, each after its own
 * size. Sizes have their high byte first. */
static bool decompress_hadoop_lz4(rdd_bytes stored, char *to, size_t size) {
    size_t remaining = 0;
    for (struct reader input = {.rest = stored}; input.rest.size;) {
        if (remaining == 0) remaining = __builtin_bswap32(read_u32(&input));
        if (input.failed || remaining > size) return false;
        if (remaining == 0) continue;
        rdd_bytes block = read_span(&input, __builtin_bswap32(read_u32(&input)));
        int made = LZ4_decompress_safe(block.data, to, (int)block.size, (int)remaining);
        if (made <= 0) return false;
        to += made;
        size -= (size_t)made;
        remaining -= (size_t)made;
    }
    return size == 0;
}

bool page_decompress(struct page_codecs *codecs, enum parquet_codec codec, rdd_bytes stored,
                     char *to, size_t size) {
    size_t made = size;
    if (size == 0) return true;
    switch (codec) {
    case PARQUET_SNAPPY:
        return snappy_uncompress(stored.data, stored.size, to, &made) == SNAPPY_OK && made == size;
    case PARQUET_GZIP: return gunzip(codecs, stored, to, size);
    case PARQUET_ZSTD:
        if (!codecs->zstd_decompressor && !(codecs->zstd_decompressor = ZSTD_createDCtx()))
            out_of_memory(size);
        return ZSTD_decompressDCtx(codecs->zstd_decompressor, to, size, stored.data, stored.size) ==
               size;
    /* Writers disagreed on what this codec meant, and a file does not say which it has. */
    case PARQUET_LZ4:
        return decompress_hadoop_lz4(stored, to, size) || decompress_lz4(stored, to, size);
    case PARQUET_LZ4_RAW: return decompress_lz4(stored, to, size);
    default: return false;
    }
}

static size_t gzip(struct page_codecs *codecs, rdd_bytes page, char *to, size_t room) {
    struct isal_zstream *stream =
        buffer_reset(&codecs->gzip, sizeof *stream + ISAL_DEF_LVL2_DEFAULT);
    isal_deflate_stateless_init(stream);
    stream->level = 2;
    stream->level_buf = (uint8_t *)(stream + 1);
    stream->level_buf_size = ISAL_DEF_LVL2_DEFAULT;
    stream->gzip_flag = IGZIP_GZIP;
    stream->end_of_stream = 1;
    stream->next_in = isal_input(page);
    stream->avail_in = (uint32_t)page.size;
    stream->next_out = (uint8_t *)to;
    stream->avail_out = (uint32_t)room;
    return isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
}

void page_compress(struct page_codecs *codecs, enum parquet_codec codec, rdd_bytes page,
                   struct buffer *to) {
    /* Snappy's worst case is the largest of the four. */
    size_t room = snappy_max_compressed_length(page.size) + KIB;
    char *data = buffer_reset(to, room);
    switch (codec) {
    case PARQUET_SNAPPY: snappy_compress(page.data, page.size, data, &to->size); break;
    case PARQUET_GZIP: to->size = gzip(codecs, page, data, room); break;
    case PARQUET_ZSTD:
        if (!codecs->zstd_compressor && !(codecs->zstd_compressor = ZSTD_createCCtx()))
            out_of_memory(room);
        to->size = ZSTD_compressCCtx(codecs->zstd_compressor, data, room, page.data, page.size, 1);
        if (ZSTD_isError(to->size)) out_of_memory(room);
        break;
    case PARQUET_LZ4_RAW:
        to->size = (size_t)LZ4_compress_default(page.data, data, (int)page.size, (int)room);
        break;
    default: memcpy(data, page.data, to->size = page.size);
    }
    ASSERT(to->size > 0 && to->size <= room);
}

uint32_t page_checksum(rdd_bytes stored) {
    return crc32_gzip_refl(0, (const unsigned char *)stored.data, stored.size);
}

void page_codecs_fini(struct page_codecs *codecs) {
    ZSTD_freeCCtx(codecs->zstd_compressor);
    ZSTD_freeDCtx(codecs->zstd_decompressor);
    buffer_fini(&codecs->gzip);
}
