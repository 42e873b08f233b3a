#include "storage/blocks/chunker.h"

#include "runtime/base/clock.h"

uint64_t chunker_add(struct chunker *chunker, const rdd_batch *batch) {
    size_t before = chunker->chunk.size;
    bool timed = chunker->follows_disk && chunker->encoder.compress;
    uint64_t start = timed ? clock_thread_time() : 0;
    uint64_t content = frame_encode(&chunker->encoder, batch, &chunker->chunk);
    if (timed)
        payoff_record(&chunker->payoff, start,
                      sizeof(struct frame_head) + chunker->encoder.packed.size,
                      chunker->chunk.size - before);
    chunker->size += chunker->chunk.size - before;
    chunker->digest = digest_add(chunker->digest, content);
    return content;
}

void chunker_follow_disk(struct chunker *chunker, const struct block *block) {
    chunker->follows_disk = true;
    chunker->encoder.compress =
        payoff_favours_compressing(&chunker->payoff, block_disk_speed(block));
}

rdd_bytes chunker_take(struct chunker *chunker, bool last) {
    if (last && chunker->size == 0) chunker_add(chunker, &(rdd_batch){0});
    if (!last && chunker->chunk.size < CHUNK_BYTES) return (rdd_bytes){0};
    rdd_bytes chunk = buffer_bytes(&chunker->chunk);
    chunker->chunk.size = 0;
    return chunk;
}

void chunker_fini(struct chunker *chunker) {
    frame_encoder_fini(&chunker->encoder);
    buffer_fini(&chunker->chunk);
}
