/* The compression of Parquet's pages, each of which is compressed by itself. The state belongs to
 * one thread. */
#ifndef STORAGE_FORMATS_PARQUET_CODECS_H
#define STORAGE_FORMATS_PARQUET_CODECS_H

#include "storage/formats/parquet/metadata.h"

#include <zstd.h>

/* What the libraries can reuse from page to page. A zeroed one is empty. */
struct page_codecs {
    ZSTD_CCtx *zstd_compressor;
    ZSTD_DCtx *zstd_decompressor;
    struct buffer gzip;
};

/* NULL for a codec that can be read; otherwise its name. */
const char *unsupported_codec(int64_t codec);
/* False unless `stored` decompresses to exactly `size` bytes. */
bool page_decompress(struct page_codecs *codecs, enum parquet_codec codec, rdd_bytes stored,
                     char *to, size_t size);
/* Replaces what `to` holds. The codec is not PARQUET_LZ4, which is obsolete. */
void page_compress(struct page_codecs *codecs, enum parquet_codec codec, rdd_bytes page,
                   struct buffer *to);
uint32_t page_checksum(rdd_bytes stored);
void page_codecs_fini(struct page_codecs *codecs);

#endif
