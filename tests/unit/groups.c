/* Dictionaries, and the group table that takes shortcuts with them. */
#include "executor/aggregate/group_table.h"
#include "executor/operators/subset.h"
#include "executor/shuffle/tags.h"
#include "runtime/base/random.h"
#include "runtime/data/dictionary.h"
#include "storage/codec/frame.h"

#include <criterion/criterion.h>
#include <stdio.h>

static const rdd_type TYPES[] = {{.kind = RDD_KIND_CHAR, .size = 1, .depth = 1, .optional = true},
                                 {.kind = RDD_KIND_I64, .size = 8, .optional = true},
                                 {.kind = RDD_KIND_CHAR, .size = 1, .depth = 1, .optional = true}};
static const struct schema SCHEMA = {TYPES, COUNT_OF(TYPES)};
static const uint8_t CODINGS[] = {PACKED_DICTIONARY, PACKED_NARROW, PACKED_DICTIONARY};

/* Each column has up to `values` different values. Strings have at least `digits` bytes. */
struct shape {
    uint32_t values[COUNT_OF(TYPES)];
    int digits;
    bool with_nulls;
};

static const rdd_batch *random_batch(struct builder *rows, struct shape shape, uint64_t *random) {
    builder_clear(rows);
    for (uint32_t row = 0; row < BATCH_ROWS; row++) {
        char texts[COUNT_OF(TYPES)][256];
        int64_t numbers[COUNT_OF(TYPES)];
        rdd_bytes cells[COUNT_OF(TYPES)];
        for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
            numbers[i] = (int64_t)random_below(random, shape.values[i]);
            int size = snprintf(texts[i], sizeof texts[i], "%.*d", shape.digits, (int)numbers[i]);
            cells[i] = TYPES[i].depth ? (rdd_bytes){texts[i], (size_t)size}
                                      : (rdd_bytes){(const char *)&numbers[i], sizeof numbers[i]};
            if (shape.with_nulls && random_below(random, 4) == 0) cells[i].data = NULL;
        }
        builder_add_cells(rows, cells);
    }
    return builder_batch(rows);
}

static bool same_row(const rdd_batch *a, uint32_t a_row, const rdd_batch *b, uint32_t b_row) {
    for (uint32_t i = 0; i < a->column_count; i++)
        if (column_is_null(&a->columns[i], a_row) != column_is_null(&b->columns[i], b_row) ||
            !rdd_equal(rdd_cell(&a->columns[i], a_row), rdd_cell(&b->columns[i], b_row)))
            return false;
    return true;
}

/* One batch, as the cache would give it back. */
struct cached {
    struct buffer frame;
    struct frame_decoder decoder;
    uint64_t content;
};

static const rdd_batch *through_cache(struct cached *cached, const rdd_batch *batch,
                                      bool compress) {
    struct frame_encoder encoder = {compress, .codings = CODINGS};
    struct error error;
    cached->frame.size = 0;
    cached->content = frame_encode(&encoder, batch, &cached->frame);
    frame_encoder_fini(&encoder);
    return frame_decode(&cached->decoder, (const void *)cached->frame.data, NULL, &error);
}

static void cached_fini(struct cached *cached) {
    buffer_fini(&cached->frame);
    frame_decoder_fini(&cached->decoder);
}

Test(dictionary, holds_just_the_columns_that_it_shrinks_and_gives_the_same_records) {
    static const struct {
        struct shape shape;
        bool first, last; /* whether each string column gets one */
    } cases[] = {
        {{{256, 1, 257}, 15, false}, true, false}, {{{100, 1, 1}, 0, true}, true, false},
        {{{9, 1, 200}, 16, true}, true, true},     {{{9, 1, 9}, 1, false}, false, false},
        {{{9, 1, 9}, 127, false}, true, true},     {{{9, 1, 9}, 128, false}, false, false}};
    struct builder rows;
    struct cached plain = {0}, compressed = {0};
    builder_init(&rows, SCHEMA, NULL);
    for (uint64_t i = 0, random = 1; i < COUNT_OF(cases); i++) {
        const rdd_batch *batch = random_batch(&rows, cases[i].shape, &random);
        const rdd_batch *once = through_cache(&plain, batch, false);
        const rdd_batch *twice = through_cache(&compressed, once, true);
        cr_assert_eq(plain.content, compressed.content);
        cr_assert_eq(column_has_dictionary(&twice->columns[0]), cases[i].first, "case %d", (int)i);
        cr_assert_eq(column_has_dictionary(&twice->columns[2]), cases[i].last, "case %d", (int)i);
        cr_assert_lt(plain.frame.size, batch_packed_size(batch));
        cr_assert_eq(batch_is_sound(once, &SCHEMA), !cases[i].first); /* no file may have one */
        bool same = true;
        for (uint32_t row = 0; row < BATCH_ROWS; row++) same &= same_row(batch, row, twice, row);
        cr_assert(same, "case %d", (int)i);
    }
    cached_fini(&plain);
    cached_fini(&compressed);
    builder_fini(&rows);
}

Test(dictionary, is_the_same_whether_or_not_rows_share_their_bytes) {
    struct builder values, copies;
    struct subset shared = {0};
    struct cached first = {0}, second = {0};
    builder_init(&values, SCHEMA, NULL);
    builder_init(&copies, SCHEMA, NULL);
    uint64_t random = 1;
    uint32_t rows[BATCH_ROWS];
    const rdd_batch *batch = random_batch(&values, (struct shape){{90, 9, 2000}, 9, true}, &random);
    for (uint32_t i = 0; i < BATCH_ROWS; i++) rows[i] = (uint32_t)random_below(&random, BATCH_ROWS);
    builder_add_rows(&copies, batch, rows, BATCH_ROWS);
    through_cache(&first, builder_batch(&copies), false);
    batch = through_cache(&second, subset_of(&shared, batch, rows, BATCH_ROWS, NULL), false);
    cr_assert(column_has_dictionary(&batch->columns[0]) &&
              !column_has_dictionary(&batch->columns[2]));
    cr_assert_eq(first.content, second.content);
    cached_fini(&first);
    cached_fini(&second);
    subset_fini(&shared);
    builder_fini(&values);
    builder_fini(&copies);
}

/* Compares the table with a plain key_table, over a batch of each shape. Returns its last form. */
static enum key_form check_groups(uint32_t columns, const struct shape *shapes, size_t count) {
    struct builder rows;
    struct cached cached = {0};
    struct group_table groups;
    struct key_table model;
    builder_init(&rows, SCHEMA, NULL);
    group_table_init(&groups, schema_slice(SCHEMA, 0, columns), GIB);
    key_table_init(&model, schema_slice(SCHEMA, 0, columns), GIB);
    for (uint64_t i = 0, random = 1; i < count; i++) {
        uint32_t ids[2][BATCH_ROWS], fresh[2][BATCH_ROWS];
        const rdd_batch *batch = random_batch(&rows, shapes[i], &random);
        uint32_t added = key_table_insert(&model, batch, ids[0], fresh[0]);
        batch = through_cache(&cached, batch, false);
        cr_assert_eq(group_table_insert(&groups, batch, ids[1], fresh[1]), added);
        cr_assert_arr_eq(ids[0], ids[1], sizeof ids[0]);
        cr_assert_eq(memcmp(fresh[0], fresh[1], added * sizeof(uint32_t)), 0);
    }
    rdd_batch keys = group_table_keys(&groups), expected = key_table_keys(&model);
    bool same = keys.count == expected.count;
    for (uint32_t id = 0; same && id < keys.count; id++) same = same_row(&keys, id, &expected, id);
    cr_assert(same);
    enum key_form form = groups.form;
    group_table_fini(&groups);
    key_table_fini(&model);
    cached_fini(&cached);
    builder_fini(&rows);
    return form;
}

Test(group_table, keeps_its_ids_as_columns_gain_values_and_absent_ones) {
    static const struct shape growing[] = {
        {{1, 1, 1}, 1, false},          {{2, 2, 2}, 1, false},      {{2, 2, 2}, 1, false},
        {{1, 2, 3}, 1, false},          {{9, 9, 9}, 5, false},      {{20, 4, 100}, 0, true},
        {{200, 500, 200}, 5, false},    {{200, 500, 200}, 5, true}, {{9000, 9000, 9000}, 5, false},
        {{9000, 9000, 9000}, 20, false}};
    static const struct shape unique[] = {
        {{2, 2, 2}, 5, true}, {{9000, 9000, 9000}, 5, false}, {{9, 9, 9}, 5, false}};
    cr_assert_eq(check_groups(1, growing, COUNT_OF(growing)), KEYS_GENERAL);
    cr_assert_eq(check_groups(3, growing, COUNT_OF(growing)), KEYS_NUMBERED);
    cr_assert_eq(check_groups(3, unique, 2), KEYS_GENERAL);
    cr_assert_eq(check_groups(3, unique + 1, 2), KEYS_PRESENT);
}

Test(key_table, tells_apart_long_keys_that_have_one_hash) {
    /* XXH3 multiplies the second eight bytes by the difference of the first eight from these. */
    static const char start[] = "\xb8\xfe\x6c\x39\x23\xa4\x4b\xbe";
    enum { WIDTH = 32, COUNT = 4 };
    char data[COUNT * WIDTH + PADDING] = {0};
    for (size_t row = 0; row < COUNT; row++)
        ((char *)memcpy(data + row * WIDTH, start, sizeof start))[8] = (char)(row % 3);
    rdd_column column = {.data = data, .width = WIDTH};
    struct tag tags[COUNT];
    tag_keys(&column, COUNT, tags);
    cr_assert_eq(tags[0].low, tags[1].low);

    struct key_table table;
    uint32_t ids[COUNT], fresh[COUNT];
    key_table_init(&table, (struct schema){RDD_TYPE(bytes), 1}, GIB);
    cr_assert_eq(key_table_insert(&table, &(rdd_batch){COUNT, 1, .columns = &column}, ids, fresh),
                 3);
    cr_assert_arr_eq(ids, ((uint32_t[]){0, 1, 2, 0}), sizeof ids);
    key_table_fini(&table);
}

Test(key_table, does_not_take_the_last_byte_of_a_key_for_the_length_of_a_shorter_one) {
    enum { WIDTH = LONGEST_SHORT_KEY + 1, COUNT = 256 + WIDTH };
    static char data[COUNT * WIDTH + PADDING];
    uint32_t starts[COUNT], ends[COUNT], ids[COUNT], fresh[COUNT];
    for (uint32_t row = 0; row < COUNT; row++) {
        starts[row] = row * WIDTH;
        ends[row] = starts[row] + (row < 256 ? WIDTH : row - 256);
        data[starts[row] + WIDTH - 1] = (char)row;
    }
    rdd_column column = {data, .starts = starts, .ends = ends};
    struct key_table table;
    key_table_init(&table, (struct schema){RDD_TYPE(bytes), 1}, GIB);
    cr_assert_eq(key_table_insert(&table, &(rdd_batch){COUNT, 1, .columns = &column}, ids, fresh),
                 COUNT);
    key_table_fini(&table);
}
