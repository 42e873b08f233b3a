/* Ids that are replayed from an earlier round, against those of a plain table. */
#include "executor/aggregate/key_memo.h"
#include "runtime/base/pages.h"
#include "runtime/base/random.h"

#include <criterion/criterion.h>

enum { BATCHES = 24, NEVER = 1000 };

/* The keys of one round. They are those of every other round, up to the batch `changes_at`. */
struct round {
    const rdd_type *type;
    uint32_t batches;
    uint32_t changes_at;
};

static void fill_batch(struct builder *keys, struct round round, uint32_t index) {
    builder_clear(keys);
    uint64_t random = index;
    for (uint32_t row = 0; row < BATCH_ROWS - index; row++) {
        /* The range widens, so that the table changes its index on the way. */
        uint64_t key[3] = {random_below(&random, 20000 + 4000 * index * index)};
        key[0] += index == round.changes_at && row == 1000;
        rdd_bytes cell = {(const char *)key, type_is_fixed(round.type) ? 8 : 3 + key[0] % 16};
        builder_add_cells(keys, round.type->optional && key[0] % 9 == 0 ? &(rdd_bytes){0} : &cell);
    }
}

static void assert_equal_keys(rdd_batch a, rdd_batch b) {
    bool equal = a.count == b.count;
    for (uint32_t id = 0; equal && id < a.count; id++)
        equal = rdd_equal(column_cell_or_null(a.columns, id), column_cell_or_null(b.columns, id));
    cr_assert(equal);
}

/* Returns how many batches were replayed. */
static uint32_t play(struct round round) {
    struct schema key = {round.type, 1};
    struct group_table plain, behind;
    struct key_memo memo;
    struct builder keys;
    group_table_init(&plain, key, 64 * MIB);
    group_table_init(&behind, key, 64 * MIB);
    key_memo_init(&memo, &behind, 0, true);
    builder_init(&keys, key, NULL);
    uint32_t replayed = 0;
    for (uint32_t index = 0; index < round.batches; index++) {
        uint32_t ids[2][BATCH_ROWS], fresh[2][BATCH_ROWS];
        fill_batch(&keys, round, index);
        const rdd_batch *batch = builder_batch(&keys);
        uint32_t added = group_table_insert(&plain, batch, ids[0], fresh[0]);
        cr_assert_eq(key_memo_insert(&memo, batch, ids[1], fresh[1]), added);
        cr_assert_arr_eq(ids[0], ids[1], batch->count * sizeof(uint32_t));
        cr_assert_arr_eq(fresh[0], fresh[1], added * sizeof(uint32_t));
        cr_assert_eq(memo.table_bytes, group_table_bytes(&plain));
        replayed += key_table_count(&behind.table) == 0;
    }
    assert_equal_keys(key_memo_keys(&memo), group_table_keys(&plain));
    builder_fini(&keys);
    key_memo_fini(&memo);
    group_table_fini(&behind);
    group_table_fini(&plain);
    cr_assert_eq(pages_in_use(), 0);
    return replayed;
}

static void record(const rdd_type *type) {
    for (int round = 0; round < 2; round++)
        cr_assert_eq(play((struct round){type, BATCHES, NEVER}), 0);
}

Test(memo, the_third_round_is_replayed_for_as_long_as_its_keys_are_the_same) {
    rdd_type optional = *RDD_TYPE(i64);
    optional.optional = true;
    const rdd_type *types[] = {RDD_TYPE(i64), RDD_TYPE(bytes), &optional, RDD_TYPE(bytes_opt)};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        record(types[i]);
        cr_assert_eq(play((struct round){types[i], BATCHES, NEVER}), BATCHES);
        cr_assert_eq(play((struct round){types[i], BATCHES - 2, NEVER}), BATCHES - 2);
        cr_assert_eq(play((struct round){types[i], BATCHES, 15}), 15);
        record(types[i]);
        cr_assert_eq(play((struct round){types[i], BATCHES + 2, NEVER}), BATCHES);
    }
    pages_trim();
}

Test(memo, a_round_that_outgrows_its_recording_is_not_kept) {
    cr_assert_eq(play((struct round){RDD_TYPE(i64), BATCHES - 2, NEVER}), 0);
    cr_assert_eq(play((struct round){RDD_TYPE(i64), BATCHES, NEVER}), 0);
    record(RDD_TYPE(i64));
    pages_trim();
}

Test(memo, it_gives_way_to_any_other_use_of_the_budget) {
    pages_set_budget(32 * MIB, NULL, NULL);
    record(RDD_TYPE(i64));
    cr_assert_eq(play((struct round){RDD_TYPE(i64), BATCHES, NEVER}), BATCHES);
    void *cache = pages_try_new(32 * MIB);
    cr_assert_not_null(cache);
    pages_free(cache, 32 * MIB);
    record(RDD_TYPE(i64));
    pages_trim();
}
