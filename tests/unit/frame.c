#include "storage/codec/frame.h"

#include "runtime/base/wire.h"

#include <criterion/criterion.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>

enum { ROWS = 2000 };

struct framed {
    struct frame_decoder decoder;
    struct buffer bytes;
    uint64_t content;
};

static struct framed frame_of(const rdd_batch *batch, bool compress) {
    struct frame_encoder encoder = {.compress = compress};
    struct framed framed = {0};
    framed.content = frame_encode(&encoder, batch, &framed.bytes);
    frame_encoder_fini(&encoder);
    return framed;
}

static const rdd_batch *batch_of(struct framed *framed, const bool *wanted) {
    struct error error = {0};
    cr_assert(frames_verify(buffer_bytes(&framed->bytes), &error), "%s", error.message);
    const rdd_batch *batch =
        frame_decode(&framed->decoder, (const void *)framed->bytes.data, wanted, &error);
    cr_assert_not_null(batch, "%s", error.message);
    return batch;
}

static void framed_fini(struct framed *framed) {
    frame_decoder_fini(&framed->decoder);
    buffer_fini(&framed->bytes);
}

static bool columns_equal(const rdd_column *a, const rdd_column *b, uint32_t count) {
    for (uint32_t row = 0; row < count; row++)
        if (!rdd_equal(rdd_cell(a, row), rdd_cell(b, row)) ||
            column_is_null(a, row) != column_is_null(b, row))
            return false;
    return true;
}

/* Checks both forms, and returns the compressed size as a share of the plain one. */
static double round_trip(rdd_column column, uint32_t count) {
    rdd_batch batch = {.count = count, .column_count = 1, .columns = &column};
    struct framed plain = frame_of(&batch, false);
    struct framed small = frame_of(&batch, true);
    cr_assert(columns_equal(&column, batch_of(&plain, NULL)->columns, count));
    cr_assert(columns_equal(&column, batch_of(&small, NULL)->columns, count));
    cr_assert_eq(plain.content, small.content);
    double share = (double)small.bytes.size / (double)plain.bytes.size;
    framed_fini(&plain);
    framed_fini(&small);
    return share;
}

static uint64_t words[2 * ROWS + PADDING];

static double round_trip_words(uint32_t width) {
    return round_trip((rdd_column){.data = (const char *)words, .width = width}, ROWS);
}

Test(frame, integers_keep_only_the_bits_that_vary) {
    uint64_t seed = 1;
    for (size_t i = 0; i < ROWS; i++) words[i] = random_below(&seed, 1000000) - 500000;
    cr_assert_lt(round_trip_words(8), 0.35);
    for (size_t i = 0; i < ROWS; i++) words[i] = 1700000000000 + i * 1000 + random_below(&seed, 8);
    cr_assert_lt(round_trip_words(8), 0.2);
}

Test(frame, each_field_of_a_struct_is_coded_apart) {
    uint64_t seed = 2;
    for (size_t i = 0; i < ROWS; i++) {
        words[2 * i] = i;
        words[2 * i + 1] = random_next(&seed);
    }
    cr_assert_lt(round_trip_words(16), 0.55);
}

Test(frame, noise_stays_plain) {
    uint64_t seed = 3;
    for (size_t i = 0; i < ROWS; i++) words[i] = random_next(&seed);
    cr_assert(round_trip_words(8) == 1);
}

Test(frame, words_of_every_size_and_spread_survive) {
    uint64_t seed = 4;
    for (unsigned bits = 0; bits <= 64; bits++) {
        for (uint32_t size = 2; size <= 8; size *= 2) {
            uint64_t base = random_next(&seed);
            for (size_t i = 0; i < ROWS; i++) {
                /* The first rows vary little, so that an integer codec is chosen for the rest. */
                uint64_t excess = bits && i >= ROWS / 2 ? random_next(&seed) >> (64 - bits) : i % 3;
                base += bits % 2 ? excess : 0;
                memcpy((char *)words + i * size, &(uint64_t){base + excess}, size);
            }
            round_trip((rdd_column){.data = (const char *)words, .width = size},
                       ROWS - (uint32_t)random_below(&seed, 200));
        }
    }
}

Test(frame, decimals_shrink_and_every_other_double_survives_among_them) {
    const double odd[] = {-0.0, NAN, INFINITY, 1e300, 5e-324, 1.0 / 3, 0x1p52, -0x1p51};
    uint64_t seed = 6;
    for (size_t i = 0; i < ROWS; i++)
        memcpy(&words[i], &(double){((double)random_below(&seed, 200000) - 99999.5) / 1000}, 8);
    cr_assert_lt(round_trip_words(8), 0.4);
    for (size_t i = 0; i < COUNT_OF(odd); i++) memcpy(&words[128 * i + i], &odd[i], 8);
    cr_assert_lt(round_trip_words(8), 0.8);
}

Test(frame, decimals_do_not_depend_on_the_rounding_mode) {
    for (size_t i = 0; i < ROWS; i++) memcpy(&words[i], &(double){(double)(i * i % 997) / 100}, 8);
    rdd_column column = {.data = (const char *)words, .width = 8};
    struct framed framed =
        frame_of(&(rdd_batch){.count = ROWS, .column_count = 1, .columns = &column}, true);
    fesetround(FE_UPWARD);
    cr_assert(columns_equal(&column, batch_of(&framed, NULL)->columns, ROWS));
    cr_assert_eq(fegetround(), FE_UPWARD);
    framed_fini(&framed);
}

Test(frame, random_text_shrinks_to_the_bits_that_its_alphabet_needs) {
    uint64_t seed = 7;
    for (unsigned bits = 1; bits <= 6; bits++) {
        /* Letters far apart, which the integer codecs cannot use. */
        for (size_t i = 0; i < ROWS * 13; i++)
            ((uint8_t *)words)[i] = (uint8_t)(random_below(&seed, 1U << bits) * 101);
        cr_assert_lt(round_trip_words(13), bits / 8.0 + 0.02);
    }
}

static char text[ROWS * 40];
static uint32_t offsets[ROWS + 1];
static uint8_t nulls[ROWS];

static rdd_column some_text(void) {
    static const char *const names[] = {"apple", "banana", "cherry", "damson", "elderberry"};
    uint64_t seed = 5;
    for (size_t i = 0; i < ROWS; i++) {
        nulls[i] = i % 7 == 0;
        int size = nulls[i] ? 0
                            : sprintf(text + offsets[i], "GET /%s/%s",
                                      names[random_below(&seed, 5)], names[random_below(&seed, 5)]);
        offsets[i + 1] = offsets[i] + (uint32_t)size;
    }
    return (rdd_column){.data = text, .starts = offsets, .ends = offsets + 1, .nulls = nulls};
}

Test(frame, text_with_nulls_shrinks) { cr_assert_lt(round_trip(some_text(), ROWS), 0.5); }

Test(frame, unwanted_columns_are_not_decompressed) {
    rdd_column columns[] = {some_text(), some_text(), some_text()};
    struct framed framed =
        frame_of(&(rdd_batch){.count = ROWS, .column_count = 3, .columns = columns}, true);
    const rdd_batch *batch = batch_of(&framed, (const bool[]){false, true, false});
    cr_assert_eq(column_bytes(&batch->columns[0], ROWS), 0);
    cr_assert(columns_equal(&columns[1], &batch->columns[1], ROWS));
    cr_assert_eq(column_bytes(&batch->columns[2], ROWS), 0);
    framed_fini(&framed);
}

Test(frame, any_flipped_byte_or_missing_end_is_noticed) {
    rdd_column column = some_text();
    for (int compress = 0; compress < 2; compress++) {
        struct framed framed =
            frame_of(&(rdd_batch){.count = 100, .column_count = 1, .columns = &column}, compress);
        struct error error;
        size_t missed = 0;
        for (size_t at = 0; at < framed.bytes.size; at++) {
            framed.bytes.data[at] ^= 16;
            missed += frames_verify(buffer_bytes(&framed.bytes), &error);
            framed.bytes.data[at] ^= 16;
            missed += at && frames_verify((rdd_bytes){framed.bytes.data, at}, &error);
        }
        cr_assert_eq(missed, 0);
        framed_fini(&framed);
    }
}

Test(frame, another_version_is_refused_by_number) {
    struct frame_head head = {.magic = FRAME_MAGIC, .version = 7, .size = 48};
    struct error error;
    cr_assert_not(frame_head_check(&head, &error));
    cr_assert_not_null(strstr(error.message, "version 7"));
}
