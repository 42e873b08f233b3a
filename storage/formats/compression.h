/* The interface of a compression, which applies to a file as a whole. Compressing, decompressing
 * and changing the encoding of text are all done by a `transcoder`, which belongs to one thread. */
#ifndef STORAGE_FORMATS_COMPRESSION_H
#define STORAGE_FORMATS_COMPRESSION_H

#include "runtime/base/wire.h"

enum transcoder_status {
    TRANSCODER_NEEDS_INPUT, /* what it left of the input must come again, with more after it */
    TRANSCODER_FULL,        /* it needs more room for output */
    TRANSCODER_DONE,
    TRANSCODER_FAILED
};

/* Turns one stream of bytes into another. Each kind embeds it as its first member. */
struct transcoder {
    /* Takes bytes off the front of `input`, and appends to `output` up to a size of `limit`, which
     * is within its capacity. `last` says that no input follows. */
    enum transcoder_status (*run)(struct transcoder *transcoder, rdd_bytes *input, bool last,
                                  struct buffer *output, size_t limit);
    void (*release)(struct transcoder *transcoder);
    const char *problem; /* after a failure: "it is truncated" */
};

static inline enum transcoder_status transcoder_fail(struct transcoder *transcoder,
                                                     const char *problem) {
    transcoder->problem = problem;
    return TRANSCODER_FAILED;
}

static inline void bytes_advance(rdd_bytes *bytes, size_t count) {
    if (count) *bytes = (rdd_bytes){bytes->data + count, bytes->size - count};
}

enum compression { COMPRESSION_NONE, COMPRESSION_GZIP, COMPRESSION_ZSTD, COMPRESSION_COUNT };

struct compression_format {
    const char *name;
    const char *suffixes[3]; /* it writes the first */
    bool (*recognises)(rdd_bytes first_bytes);
    struct transcoder *(*decompressor_new)(void);
    struct transcoder *(*compressor_new)(void);
};

extern const struct compression_format gzip_compression, zstd_compression;

/* COMPRESSION_NONE has only a name and an empty suffix. */
const struct compression_format *compression_format_of(enum compression compression);
enum compression compression_by_first_bytes(rdd_bytes first_bytes);
enum compression compression_by_suffix(const char *path);

/* Converts text between two of iconv's encodings. NULL if it does not know them. */
struct transcoder *encoding_converter_new(const char *from, const char *to);

/* In any letter case. */
bool has_suffix(const char *path, const char *suffix);

#endif
