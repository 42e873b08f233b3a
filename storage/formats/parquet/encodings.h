/* Parquet's encodings of the values in a page. A decoder gives a batch at a time, so its memory
 * does not depend on the counts that a page claims. It never reads past its input and the PADDING
 * after it, and returns false if the input is malformed. A decoder belongs to one thread. */
#ifndef STORAGE_FORMATS_PARQUET_ENCODINGS_H
#define STORAGE_FORMATS_PARQUET_ENCODINGS_H

#include "runtime/data/batch.h"
#include "storage/formats/parquet/metadata.h"

/* The hybrid of repeated values and bit-packed runs that holds NULL flags and dictionary indexes.
 */
struct rle_decoder {
    struct reader input;
    unsigned bits;      /* of each value, up to 32 */
    uint64_t left;      /* values in the current run */
    const char *packed; /* NULL if the run repeats `value` */
    uint64_t position;  /* in `packed`, in bits */
    uint32_t value;
};

struct rle_decoder rle_decoder(rdd_bytes input, unsigned bits);
bool rle_decode(struct rle_decoder *decoder, uint32_t *values, uint32_t count);
/* Skips the next `count` values if they are all within one run of `value`, and says if they were.
 */
bool rle_skip_repeats(struct rle_decoder *decoder, uint32_t value, uint32_t count);
void rle_encode(struct buffer *to, const uint32_t *values, size_t count, unsigned bits);

/* DELTA_BINARY_PACKED: a first value, then blocks of differences. Each block has its least
 * difference, and miniblocks that pack the excess over it, each in its own number of bits. */
struct delta_decoder {
    struct reader input;
    uint64_t miniblocks, miniblock_values;
    uint64_t left;            /* values in all */
    bool started;             /* the first value has been given */
    uint64_t last, least;     /* the last value given, and the block's least difference */
    rdd_bytes widths;         /* of the block's remaining miniblocks */
    const char *packed;       /* the current miniblock */
    unsigned bits;            /* of each of its values */
    uint64_t miniblock_index; /* of its next value */
};

/* The values of one page, in any encoding but a dictionary's indexes. */
struct value_decoder {
    enum parquet_encoding encoding;
    enum physical_type physical;
    uint32_t width; /* of a value, with a byte for a BOOLEAN; 0 for BYTE_ARRAY */
    struct reader input;
    uint64_t position; /* values given so far */
    struct rle_decoder booleans;
    struct delta_decoder numbers, prefixes; /* `numbers` are the values, or their lengths */
    struct buffer bytes, numbers_out, offsets, previous;
};

/* Starts a page, reusing the decoder's memory. A zeroed decoder has none. False also for an
 * encoding that does not suit the physical type. */
bool value_decoder_start(struct value_decoder *decoder, int64_t encoding,
                         enum physical_type physical, uint32_t width, rdd_bytes input);
/* The next `count` values in their physical type, not aligned, and valid until the next call. Byte
 * arrays have `starts` and `ends`. */
bool value_decoder_next(struct value_decoder *decoder, uint32_t count, rdd_column *values);
void value_decoder_fini(struct value_decoder *decoder);

#endif
