#include "storage/blocks/chunker.h"

uint64_t chunker_add(struct chunker *chunker, const rdd_batch *batch) {
    size_t before = chunker->chunk.size;
    uint64_t content = frame_encode(&chunker->encoder, batch, &chunker->chunk);
    chunker->size += chunker->chunk.size - before;
    chunker->digest = digest_add(chunker->digest, content);
    return content;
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
