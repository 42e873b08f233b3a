/* Any bytes must be safe to verify and to decode, and any records must survive a round trip. */
#include "storage/codec/frame.h"

#include "runtime/base/wire.h"

static volatile char touched;

static void require(bool holds) {
    if (!holds) abort();
}

/* Exactly the promised padding, so that ASan sees any read past it. */
static char *padded_copy(const void *data, size_t size, size_t lead) {
    char *copy = xcalloc(1, lead + round_up(size, 16) + PADDING);
    if (size) memcpy(copy + lead, data, size);
    return copy;
}

static void decode(const struct frame_head *frame, const bool *wanted) {
    struct frame_decoder decoder = {0};
    struct error error;
    const rdd_batch *batch = frame_decode(&decoder, frame, wanted, &error);
    for (uint32_t i = 0; batch && batch->count && i < batch->column_count; i++) {
        const rdd_column *column = &batch->columns[i];
        size_t last = batch->count - 1;
        if (column->nulls) touched = (char)column->nulls[last];
        touched = column->data[column->starts ? column->ends[last] : (last + 1) * column->width];
    }
    frame_decoder_fini(&decoder);
}

/* The fuzzer cannot forge a checksum, but whoever edits a saved dataset can. */
static void decode_as_body(const uint8_t *data, size_t size, bool compressed) {
    struct frame_head head = {.magic = FRAME_MAGIC,
                              .version = FRAME_VERSION,
                              .compressed = compressed,
                              .size = sizeof head + round_up(size, 16)};
    struct error error;
    if (!frame_head_check(&head, &error)) return;
    struct frame_head *frame = memcpy(padded_copy(data, size, sizeof head), &head, sizeof head);
    bool *wanted = xcalloc(size, sizeof *wanted);
    for (size_t i = 0; i < size; i += 2) wanted[i] = true;
    decode(frame, NULL);
    decode(frame, wanted);
    free(wanted);
    free(frame);
}

static void round_trip(const char *data, size_t size, uint32_t width) {
    rdd_column column = {.data = data, .width = width};
    rdd_batch batch = {.count = (uint32_t)(size / width), .column_count = 1, .columns = &column};
    struct frame_encoder encoder = {.compress = true};
    struct frame_decoder decoder = {0};
    struct buffer frame = {0};
    struct error error;
    frame_encode(&encoder, &batch, &frame);
    require(frames_verify(buffer_bytes(&frame), &error));
    const rdd_batch *back = frame_decode(&decoder, (const void *)frame.data, NULL, &error);
    require(back && back->count == batch.count);
    require(memcmp(back->columns[0].data, data, size - size % width) == 0);

    /* Damage to a real body reaches deeper than random bytes do. */
    size_t body_size = frame.size - sizeof(struct frame_head);
    char *body = frame.data + sizeof(struct frame_head);
    body[(size_t)(uint8_t)data[1] % body_size] ^= data[2];
    decode_as_body((const uint8_t *)body, body_size, true);
    buffer_fini(&frame);
    frame_decoder_fini(&decoder);
    frame_encoder_fini(&encoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *copy = padded_copy(data, size, 0);
    rdd_bytes frames = {copy, size};
    struct error error;
    if (frames_verify(frames, &error))
        while (frames.size) decode(frames_next(&frames), NULL);
    decode_as_body(data, size, false);
    decode_as_body(data, size, true);
    round_trip(copy, size, (uint8_t)copy[0] % 40 + 1U);
    free(copy);
    return 0;
}
