/* Turns batches into the chunks of frames that blocks hold and peers receive. One thread. */
#ifndef STORAGE_BLOCKS_CHUNKER_H
#define STORAGE_BLOCKS_CHUNKER_H

#include "runtime/base/wire.h"
#include "storage/blocks/block.h"
#include "storage/codec/payoff.h"

/* A zeroed chunker is ready. Set encoder.compress for compressed frames. */
struct chunker {
    struct frame_encoder encoder;
    struct buffer chunk;
    uint64_t size;   /* of all frames so far */
    uint64_t digest; /* of all batches so far */
    bool follows_disk;
    struct payoff payoff;
};

/* Returns the hash of the batch. */
uint64_t chunker_add(struct chunker *chunker, const rdd_batch *batch);
/* Compresses the next frames if the block that they are for is bound for a disk that is slow enough
 * for that to pay. Call it between chunks. */
void chunker_follow_disk(struct chunker *chunker, const struct block *block);
/* Returns the next chunk, which is valid until the next call. The result is empty while the chunk
 * is not full, unless `last` is set. If there were no batches at all, the last chunk is a frame of
 * no records, so that every block has a size above 0. */
rdd_bytes chunker_take(struct chunker *chunker, bool last);
void chunker_fini(struct chunker *chunker);

#endif
