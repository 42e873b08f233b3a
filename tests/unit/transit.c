/* Compressing frames for a slow link. */
#include "runtime/base/wire.h"
#include "runtime/net/backend.h"
#include "storage/codec/link_compression.h"

#include <criterion/criterion.h>

Test(transit, frames_shrink_stay_readable_and_are_restored_to_the_byte) {
    static int64_t regular[BATCH_ROWS + PADDING], random[BATCH_ROWS + PADDING];
    uint64_t state = 1;
    for (int i = 0; i < BATCH_ROWS; i++) {
        regular[i] = i;
        random[i] = (int64_t)random_next(&state);
    }
    struct frame_encoder plain = {0}, stored = {.compress = true}, sender = {.compress = true};
    struct buffer frames = {0}, sent = {0}, spare = {0};
    rdd_column column = {.data = (const char *)regular, .width = 8};
    rdd_batch batch = {.count = BATCH_ROWS, .column_count = 1, .columns = &column};
    frame_encode(&plain, &batch, &frames);
    frame_encode(&stored, &batch, &frames);
    column.data = (const char *)random;
    frame_encode(&plain, &batch, &frames);

    frames_compress_for_transit(&sender, buffer_bytes(&frames), &sent);
    cr_assert_lt(sent.size, frames.size - 15000);
    struct error error;
    struct frame_decoder decoder = {0};
    rdd_bytes received = buffer_bytes(&sent);
    cr_assert(frames_verify(received, &error));
    const rdd_batch *first = frame_decode(&decoder, (const void *)sent.data, NULL, &error);
    cr_assert_eq(memcmp(first->columns->data, regular, sizeof(int64_t[BATCH_ROWS])), 0);
    cr_assert(frames_restore(&received, &spare) && rdd_equal(received, buffer_bytes(&frames)));

    frame_decoder_fini(&decoder);
    frame_encoder_fini(&stored);
    frame_encoder_fini(&sender);
    buffer_fini(&frames);
    buffer_fini(&sent);
    buffer_fini(&spare);
}

/* The link to each executor carries its number of bytes a second. */
static double speed_by_number(struct transport *transport, struct peer to) {
    (void)transport;
    return to.executor;
}

Test(transit, only_a_link_known_to_be_slow_gets_compressed_frames) {
    static const int64_t zeros[BATCH_ROWS + PADDING];
    struct transport transport = {.operations =
                                      &(struct transport_operations){.speed = speed_by_number}};
    struct link_compression compression;
    link_compression_init(&compression, &transport);
    struct buffer frames = {0}, spare = {0};
    rdd_column column = {.data = (const char *)zeros, .width = 8};
    frame_encode(&(struct frame_encoder){0},
                 &(rdd_batch){.count = BATCH_ROWS, .column_count = 1, .columns = &column}, &frames);
    const uint32_t speeds[] = {0, 2000000000, 1000, 1000};
    for (size_t i = 0; i < COUNT_OF(speeds); i++) {
        rdd_bytes sent = link_compress(&compression, (struct peer){speeds[i], 1}, 1,
                                       buffer_bytes(&frames), &spare);
        cr_assert_eq(sent.size < frames.size, speeds[i] == 1000, "speed %u", speeds[i]);
    }
    link_compression_fini(&compression);
    buffer_fini(&frames);
    buffer_fini(&spare);
}
