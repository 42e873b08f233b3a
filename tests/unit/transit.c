#include "runtime/base/wire.h"
#include "storage/codec/frame.h"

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
