/* Key encoding, the radix sort and the key table, each against a plain model. */
#include "executor/aggregate/table.h"
#include "executor/shuffle/tags.h"
#include "executor/sort/radix.h"
#include "runtime/base/random.h"
#include "runtime/plan/parameters.h"

#include <criterion/criterion.h>
#include <math.h>

#define SIGN(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_bytes(rdd_bytes a, rdd_bytes b) {
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order ? SIGN(order, 0) : SIGN(a.size, b.size);
}

static int compare_reals(double a, double b) {
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : SIGN(a, b);
}

static int compare_cells(const rdd_type *type, unsigned flags, const rdd_column *column, uint32_t a,
                         uint32_t b) {
    int absent = column_is_null(column, a) - column_is_null(column, b);
    if (absent || column_is_null(column, a)) return flags & KEY_NULLS_LAST ? absent : -absent;
    int order;
    switch (type->kind) {
    case RDD_KIND_I16: order = SIGN(rdd__get_i16(column, a), rdd__get_i16(column, b)); break;
    case RDD_KIND_I64: order = SIGN(rdd__get_i64(column, a), rdd__get_i64(column, b)); break;
    case RDD_KIND_U32: order = SIGN(rdd__get_u32(column, a), rdd__get_u32(column, b)); break;
    case RDD_KIND_F32:
        order = compare_reals(rdd__get_f32(column, a), rdd__get_f32(column, b));
        break;
    case RDD_KIND_F64:
        order = compare_reals(rdd__get_f64(column, a), rdd__get_f64(column, b));
        break;
    default: order = compare_bytes(rdd_cell(column, a), rdd_cell(column, b));
    }
    return flags & KEY_DESCENDING ? -order : order;
}

struct sample {
    rdd_type types[3];
    uint8_t flags[3];
    struct builder records;
};

/* A value made of few distinct bytes, zero among them, after a common prefix of `shared` bytes. */
static rdd_bytes random_cell(const rdd_type *type, uint64_t *random, size_t shared, char *memory) {
    static const double REALS[] = {-INFINITY, -2.5, -0.0, 0.0, 1e-40, 3, INFINITY, NAN, -NAN};
    if (type->optional && random_below(random, 5) == 0) return (rdd_bytes){0};
    size_t size = type_is_fixed(type) ? type->size : shared + random_below(random, 12);
    for (size_t i = 0; i < size; i++)
        memory[i] = "\0\1\xff"[i < shared && type->depth ? 1 : random_below(random, 3)];
    double real = REALS[random_below(random, COUNT_OF(REALS))];
    if (type->kind == RDD_KIND_F64) memcpy(memory, &real, size);
    if (type->kind == RDD_KIND_F32) memcpy(memory, &(float){(float)real}, size);
    return (rdd_bytes){memory, size};
}

static void sample_init(struct sample *sample, uint64_t seed) {
    static const rdd_type *const CHOICES[] = {RDD_TYPE(i16),   RDD_TYPE(i64),     RDD_TYPE(u32),
                                              RDD_TYPE(f32),   RDD_TYPE(f64),     RDD_TYPE(bytes),
                                              RDD_TYPE(bytes), RDD_TYPE(u8_array)};
    uint32_t columns = 1 + (uint32_t)random_below(&seed, 3);
    for (uint32_t i = 0; i < columns; i++) {
        sample->types[i] = *CHOICES[random_below(&seed, COUNT_OF(CHOICES))];
        sample->types[i].optional = random_below(&seed, 4) == 0;
        sample->flags[i] = (uint8_t)random_below(&seed, 4);
    }
    builder_init(&sample->records, (struct schema){sample->types, columns}, NULL);
    size_t shared = random_below(&seed, 2) * random_below(&seed, 40);
    for (uint64_t left = 1 + random_below(&seed, BATCH_ROWS); left > 0; left--) {
        char memory[3][64];
        rdd_bytes cells[3];
        for (uint32_t i = 0; i < columns; i++)
            cells[i] = random_cell(&sample->types[i], &seed, shared, memory[i]);
        builder_add_cells(&sample->records, cells);
    }
}

static int compare_records(struct sample *sample, uint32_t a, uint32_t b) {
    const rdd_batch *batch = builder_batch(&sample->records);
    int order = 0;
    for (uint32_t i = 0; !order && i < batch->column_count; i++)
        order = compare_cells(&sample->types[i], sample->flags[i], &batch->columns[i], a, b);
    return order;
}

/* Sorted neighbours are in order, ties are stable, and the table gives one id to each run of ties.
 */
static void check_sample(struct sample *sample, uint64_t seed) {
    struct schema schema = sample->records.schema;
    const rdd_batch *batch = builder_batch(&sample->records);
    struct key_encoder encoder;
    key_encoder_init(&encoder, schema, schema.count, sample->flags);
    struct buffer memory = {0};
    const uint32_t *rows = radix_sort(key_encode(&encoder, batch), batch->count, &memory);
    struct key_table table;
    key_table_init(&table, schema, 0);
    uint32_t ids[BATCH_ROWS], found[BATCH_ROWS], fresh[BATCH_ROWS];
    uint32_t added = key_table_insert(&table, batch, ids, fresh);
    key_table_find(&table, batch, found);
    uint32_t distinct = 1;
    bool right = memcmp(ids, found, batch->count * sizeof *ids) == 0;
    for (uint32_t i = 1; i < batch->count; i++) {
        int order = compare_records(sample, rows[i - 1], rows[i]);
        right &= order < 0 || (order == 0 && rows[i - 1] < rows[i]);
        right &= (order == 0) == (ids[rows[i - 1]] == ids[rows[i]]);
        distinct += order != 0;
    }
    cr_assert(right && added == distinct, "seed %lu, %s", seed, schema_name(schema).text);
    key_table_fini(&table);
    buffer_fini(&memory);
    key_encoder_fini(&encoder);
}

Test(keys, sort_and_hash_as_their_values_compare) {
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct sample sample;
        sample_init(&sample, seed);
        check_sample(&sample, seed);
        builder_fini(&sample.records);
    }
}

/* Checks key_may_precede on each record, with the previous one as the bound. Returns how many
 * records it ruled out. */
static uint32_t check_bounds(struct sample *sample, uint64_t seed) {
    struct schema schema = sample->records.schema;
    const rdd_batch *batch = builder_batch(&sample->records);
    struct key_encoder encoder;
    key_encoder_init(&encoder, schema, schema.count, sample->flags);
    const rdd_column *keys = key_encode(&encoder, batch);
    struct batch_view one = {0};
    uint32_t ruled_out = 0;
    for (uint32_t row = 1; row < batch->count; row++) {
        if (key_may_precede(&encoder, batch_view_slice(&one, batch, row, 1),
                            rdd_cell(keys, row - 1)))
            continue;
        cr_assert_gt(compare_records(sample, row, row - 1), 0, "seed %lu", seed);
        ruled_out++;
    }
    batch_view_fini(&one);
    key_encoder_fini(&encoder);
    return ruled_out;
}

Test(keys, are_ruled_out_by_their_first_column_only_if_they_come_after_the_bound) {
    uint32_t ruled_out = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct sample sample;
        sample_init(&sample, seed);
        ruled_out += check_bounds(&sample, seed);
        builder_fini(&sample.records);
    }
    cr_assert_gt(ruled_out, 10000);
}

Test(keys, keep_their_ids_as_the_table_moves_between_dense_and_hashed) {
    static const int64_t STARTS[] = {0, 3000, -5000, INT64_MAX - BATCH_ROWS, INT64_MIN, 9000};
    struct key_table table;
    key_table_init(&table, (struct schema){RDD_TYPE(i64), 1}, GIB);
    for (size_t round = 0; round < 2 * COUNT_OF(STARTS); round++) {
        size_t index = round % COUNT_OF(STARTS);
        int64_t keys[BATCH_ROWS + PADDING];
        for (int64_t i = 0; i < BATCH_ROWS; i++) keys[i] = STARTS[index] + i;
        rdd_column column = {.data = (const char *)keys, .width = sizeof *keys};
        rdd_batch batch = {.count = BATCH_ROWS, .column_count = 1, .columns = &column};
        uint32_t ids[BATCH_ROWS], fresh[BATCH_ROWS];
        key_table_find(&table, &batch, ids);
        cr_assert_eq(ids[5], round == index ? RDD__SKIP : index * BATCH_ROWS + 5);
        cr_assert_eq(key_table_insert(&table, &batch, ids, fresh), round == index ? BATCH_ROWS : 0);
        cr_assert_eq(ids[BATCH_ROWS - 1], (index + 1) * BATCH_ROWS - 1);
        cr_assert_eq(table.dense.ids != NULL, round < 3);
    }
    key_table_fini(&table);
}

/* A string goes to the same reducer whether or not its batch has others of its length only. */
Test(keys, the_loop_for_eight_bytes_spreads_as_the_general_one_does) {
    enum { COUNT = 1003 };
    uint64_t words[COUNT + PADDING] = {0};
    uint32_t offsets[COUNT + 1], fixed[COUNT], varying[COUNT];
    for (uint32_t i = 0; i <= COUNT; i++) words[i] = mix64(i), offsets[i] = 8 * i;
    const char *data = (const char *)words;
    spread_keys(&(rdd_column){.data = data, .width = 8}, COUNT, 3, 1000, fixed);
    spread_keys(&(rdd_column){.data = data, .starts = offsets, .ends = offsets + 1}, COUNT, 3, 1000,
                varying);
    cr_assert_arr_eq(fixed, varying, sizeof fixed);
}

/* Runs of three cross the ends of batches. The last batch goes back, or is only looked for. */
Test(keys, that_ascend_need_no_index_until_one_goes_back_or_is_looked_for) {
    enum { ASCENDING = 3, FIRST_KEY = -500 };
    for (int finds = 0; finds < 2; finds++) {
        struct key_table table;
        key_table_init(&table, (struct schema){RDD_TYPE(i64), 1}, GIB);
        for (uint32_t round = 0; round <= ASCENDING; round++) {
            const uint32_t first = round % ASCENDING * BATCH_ROWS;
            int64_t keys[BATCH_ROWS + PADDING];
            uint32_t wanted[BATCH_ROWS], ids[BATCH_ROWS], fresh[BATCH_ROWS], added = 0;
            for (uint32_t i = 0; i < BATCH_ROWS; i++) {
                wanted[i] = (first + i) / 3;
                keys[i] = FIRST_KEY + 1000003 * (int64_t)wanted[i];
            }
            rdd_column column = {.data = (const char *)keys, .width = sizeof *keys};
            rdd_batch batch = {.count = BATCH_ROWS, .column_count = 1, .columns = &column};
            if (finds && round == ASCENDING)
                key_table_find(&table, &batch, ids);
            else
                added = key_table_insert(&table, &batch, ids, fresh);
            cr_assert_arr_eq(ids, wanted, sizeof ids);
            bool first_of_runs = true;
            for (uint32_t i = 0; i < added; i++) first_of_runs &= (first + fresh[i]) % 3 == 0;
            cr_assert(first_of_runs);
            cr_assert_eq(table.slots != NULL, round == ASCENDING);
        }
        cr_assert_eq(key_table_count(&table), BATCH_ROWS);
        key_table_fini(&table);
    }
}
