/* Compressing a block that is already stored, and measuring what that would bring. The calling
 * thread must hold no lock. */
#ifndef STORAGE_BLOCKS_COMPRESS_H
#define STORAGE_BLOCKS_COMPRESS_H

#include "storage/blocks/block.h"

/* The costs are in nanoseconds for each byte of records. */
struct compression {
    double ratio; /* of the compressed size to the plain one; above 0 */
    double encode_cost;
    double decode_cost;
};

/* Compresses and decodes the frames of one chunk, and times both. */
struct compression compression_of(rdd_bytes chunk);
/* Publishes a compressed copy in place of the block. The copy takes its memory beyond the pool's
 * limit, since the block's own is freed only afterwards. */
void block_compress(struct block *block);

#endif
