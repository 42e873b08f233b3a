/* Turns batches into the chunks of frames that blocks hold and peers receive. One thread. */
#ifndef STORAGE_BLOCKS_CHUNKER_H
#define STORAGE_BLOCKS_CHUNKER_H

#include "runtime/base/wire.h"
#include "storage/blocks/block.h"

/* Zero it, and set encoder.compress if wanted. */
struct chunker {
    struct frame_encoder encoder;
    struct buffer chunk;
    uint64_t size;   /* of all frames so far */
    uint64_t digest; /* of all batches so far */
};

/* Returns the hash of the batch. */
uint64_t chunker_add(struct chunker *chunker, const rdd_batch *batch);
/* The next chunk, valid until the next call; empty while it is not full, unless `last`. With no
 * batches at all it is a frame of no records, so that every block has a size. */
rdd_bytes chunker_take(struct chunker *chunker, bool last);
void chunker_fini(struct chunker *chunker);

#endif
