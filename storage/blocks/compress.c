#include "storage/blocks/compress.h"

#include "runtime/base/clock.h"
#include "storage/blocks/store_state.h"

struct recoder {
    struct frame_decoder decoder;
    struct frame_encoder encoder;
    struct buffer output, codings;
    size_t plain_size; /* of the frames in `output` */
};

/* Replaces the output with the compressed form of the frames. */
static bool recode(struct recoder *recoder, rdd_bytes frames) {
    struct error error;
    recoder->output.size = recoder->plain_size = 0;
    while (frames.size) {
        const struct frame_head *frame = frames_next(&frames);
        const rdd_batch *batch = frame_decode(&recoder->decoder, frame, NULL, &error);
        if (!batch) return false;
        recoder->encoder.codings = frame_codings(frame, &recoder->codings);
        frame_encode(&recoder->encoder, batch, &recoder->output);
        recoder->plain_size += sizeof(struct frame_head) + recoder->encoder.packed.size;
    }
    return true;
}

static void recoder_fini(struct recoder *recoder) {
    frame_decoder_fini(&recoder->decoder);
    frame_encoder_fini(&recoder->encoder);
    buffer_fini(&recoder->output);
    buffer_fini(&recoder->codings);
}

struct compression compression_of(rdd_bytes chunk) {
    /* The first round chooses the codecs and allocates, and any round may be interrupted. */
    enum { ROUNDS = 3 };
    struct recoder recoder = {.encoder.compress = true};
    struct compression result = {.ratio = 1};
    struct error error;
    uint64_t encoding = UINT64_MAX;
    uint64_t decoding = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_now();
        if (!recode(&recoder, chunk)) break;
        uint64_t middle = clock_now();
        for (rdd_bytes frames = buffer_bytes(&recoder.output); frames.size;)
            frame_decode(&recoder.decoder, frames_next(&frames), NULL, &error);
        uint64_t end = clock_now();
        encoding = MIN(encoding, middle - start);
        decoding = MIN(decoding, end - middle);
        double plain = (double)recoder.plain_size;
        result = (struct compression){.ratio = (double)recoder.output.size / plain,
                                      .encode_cost = (double)encoding / plain,
                                      .decode_cost = (double)decoding / plain};
    }
    recoder_fini(&recoder);
    return result;
}

/* Each chunk keeps its frames, so that a peer that is reading the block can go on with the copy. */
void block_compress(struct block *block) {
    struct block_spec spec = block->spec;
    spec.beyond_limit = true;
    struct block *copy = block_new(block->store, spec);
    struct recoder recoder = {.encoder.compress = true};
    struct spillable_reader reader = {0};
    struct error error = {0};
    bool kept = true;
    for (size_t i = 0; kept && i < block->chunk_ends.count; i++) {
        rdd_bytes chunk;
        kept = block_read_chunk(block, i, &reader, &chunk, &error) && recode(&recoder, chunk) &&
               block_append(copy, buffer_bytes(&recoder.output), &error);
    }
    if (kept && block_seal(copy)) store_replace(block, copy);
    spillable_reader_fini(&reader);
    recoder_fini(&recoder);
    block_release(copy);
}
