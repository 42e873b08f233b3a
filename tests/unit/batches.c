/* The containers, builders and the packed form. */
#include "executor/operators/subset.h"
#include "runtime/base/map.h"
#include "runtime/base/pages.h"
#include "runtime/base/random.h"
#include "runtime/data/builder.h"
#include "runtime/plan/node.h"

#include <criterion/criterion.h>

Test(map, agrees_with_an_array_through_random_puts_and_removes) {
    static char values[200];
    char *model[COUNT_OF(values)] = {0};
    struct map map = {0};
    for (uint64_t random = 1, round = 0; round < 20000; round++) {
        uint64_t key = random_below(&random, COUNT_OF(values));
        char *value = random_below(&random, 2) ? &values[key] : NULL;
        cr_assert_eq(value ? map_put(&map, key, value) : map_remove(&map, key), model[key]);
        model[key] = value;
    }
    size_t count = 0;
    for (size_t key = 0; key < COUNT_OF(values); count += model[key++] != NULL)
        cr_assert_eq(map_get(&map, key), model[key]);
    cr_assert_eq(map.count, count);
    map_fini(&map);
}

static void free_cache(void *owner, size_t bytes) {
    cr_assert_eq(bytes, MIB);
    pages_free(owner, 2 * MIB);
}

Test(pages, working_memory_reclaims_cache_but_cache_stops_at_the_budget) {
    void *cache = pages_new(2 * MIB);
    pages_set_budget(3 * MIB, free_cache, cache);
    cr_assert_null(pages_try_new(2 * MIB));
    void *working = pages_new(2 * MIB);
    cr_assert_eq(pages_in_use(), 2 * MIB);
    pages_free(working, 2 * MIB);
    cr_assert_eq(pages_in_use(), 0);
}

Test(pages, freed_huge_pages_are_split_and_joined_for_other_sizes) {
    char *whole = pages_new(8 * MIB);
    pages_free(whole, 8 * MIB);
    char *parts[] = {pages_new(2 * MIB), pages_new(4 * MIB), pages_new(2 * MIB)};
    cr_assert(parts[0] == whole && parts[1] == whole + 2 * MIB && parts[2] == whole + 6 * MIB);
    pages_free(parts[2], 2 * MIB);
    pages_free(parts[0], 2 * MIB);
    pages_free(parts[1], 4 * MIB);
    cr_assert_eq(pages_new(8 * MIB), whole);
    pages_free(whole, 8 * MIB);
    pages_trim();
}

Test(pages, small_sizes_are_cut_from_idle_huge_pages_and_join_again) {
    char *whole = pages_new(2 * MIB);
    pages_free(whole, 2 * MIB);
    char *parts[] = {pages_new(64 * KIB), pages_new(MIB)};
    cr_assert(parts[0] == whole && parts[1] == whole + 64 * KIB);
    pages_free(parts[0], 64 * KIB);
    pages_free(parts[1], MIB);
    cr_assert_eq(pages_new(2 * MIB), whole);
    pages_free(whole, 2 * MIB);
    pages_trim();
}

Test(pages, the_oldest_kept_pages_go_first) {
    pages_set_budget(8 * MIB, NULL, NULL);
    void *kept[3];
    for (size_t name = 0; name < 3; name++) pages_keep(name, kept[name] = pages_new(MIB), MIB);
    cr_assert_eq(pages_available(), 8 * MIB);
    cr_assert_null(pages_take_kept(0));
    cr_assert_eq(pages_take_kept(2), kept[2]);
    cr_assert_eq(pages_in_use(), MIB);
    cr_assert_null(pages_take_kept(2));
    pages_free(kept[2], MIB);
    pages_trim();
}

struct packer {
    struct sink sink;
    struct buffer packed;
};

static bool pack_push(struct sink *sink, const rdd_batch *batch) {
    cr_assert(batch->count >= 1 && batch->count <= BATCH_ROWS);
    batch_pack_onto(batch, &((struct packer *)sink)->packed);
    return true;
}

static const rdd_type TYPES[] = {{.kind = RDD_KIND_CHAR, .size = 1, .depth = 1, .optional = true},
                                 {.kind = RDD_KIND_I32, .size = 4},
                                 {.kind = RDD_KIND_CHAR, .size = 1, .depth = 1}};
static const struct schema SCHEMA = {TYPES, COUNT_OF(TYPES)};

static void add_random_records(struct builder *builder, uint32_t count) {
    static char text[3 * BATCH_BYTES];
    uint64_t random = 7;
    for (size_t i = 0; i < sizeof text; i++) text[i] = (char)random_next(&random);
    for (uint32_t row = 0; row < count; row++) {
        size_t longest = row % 500 ? 200 : 2 * BATCH_BYTES;
        rdd_bytes cells[] = {{row % 7 ? text + row : NULL, random_below(&random, longest)},
                             {text + row, 4},
                             {text, random_below(&random, row < count / 2 ? 3 : 400)}};
        cr_assert(builder_add_cells(builder, cells));
    }
}

Test(builder, batches_end_at_the_same_records_however_they_are_added) {
    struct builder all, by_cell, by_column;
    struct packer cells = {.sink = {.push = pack_push}};
    struct packer columns = cells;
    builder_init(&all, SCHEMA, NULL);
    builder_init(&by_cell, SCHEMA, &cells.sink);
    builder_init(&by_column, SCHEMA, &columns.sink);
    add_random_records(&all, 9000);
    add_random_records(&by_cell, 9000);
    cr_assert(builder_add_batch(&by_column, builder_batch(&all)));
    cr_assert(builder_flush(&by_cell) && builder_flush(&by_column));
    cr_assert(rdd_equal(buffer_bytes(&cells.packed), buffer_bytes(&columns.packed)));

    struct batch_view view = {0};
    uint32_t row = 0;
    for (rdd_bytes rest = buffer_bytes(&cells.packed); batch_unpack(&rest, &view);) {
        cr_assert(batch_is_sound(&view.batch, &SCHEMA));
        for (uint32_t at = 0; at < view.batch.count * SCHEMA.count; at++) {
            const rdd_column *got = &view.batch.columns[at % SCHEMA.count];
            const rdd_column *wanted = &builder_batch(&all)->columns[at % SCHEMA.count];
            uint32_t index = at / SCHEMA.count;
            if (rdd_equal(rdd_cell(got, index), rdd_cell(wanted, row + index)) &&
                column_is_null(got, index) == column_is_null(wanted, row + index))
                continue;
            cr_assert_fail("record %u differs", row + index);
        }
        row += view.batch.count;
    }
    cr_assert_eq(row, 9000);
    batch_view_fini(&view);
    builder_fini(&all);
    builder_fini(&by_cell);
    builder_fini(&by_column);
    buffer_fini(&cells.packed);
    buffer_fini(&columns.packed);
}

Test(packed, arrays_of_one_length_carry_no_offsets) {
    struct builder points;
    builder_init(&points, (struct schema){RDD_TYPE(f64_array), 1}, NULL);
    for (int row = 0; row < 100; row++)
        builder_add_cells(&points, &(rdd_bytes){(const char *)(double[2]){1, 2}, 16});
    cr_assert_eq(batch_packed_size(builder_batch(&points)), 32 + 100 * 16);
    builder_fini(&points);
}

RDD_STRUCT(sample, (u8, flag), (f64, value));
RDD_FILTER(is_flagged, (sample, record)) { return record.flag; }

Test(node, survives_the_wire_and_refuses_a_cut_or_a_stray_address) {
    struct node sketch = {.id = 9,
                          .op = OP_FILTER,
                          .partitions = 3,
                          .parents = &(struct parent){4, 3},
                          .parent_count = 1,
                          .schema = {RDD_TYPE(sample), 1},
                          .functions = {{.code = is_flagged.code, .env = {"env", 3}}},
                          .label = "filter",
                          .name = "kept",
                          .site = "job.c:7"};
    struct error error;
    struct buffer wire = {0};
    cr_assert(node_encode(&sketch, &wire, &error));
    const struct node *node = node_decode(buffer_bytes(&wire), &error);
    cr_assert_str_eq(node_describe(node).text,
                     "RDD 9 \"kept\" (filter is_flagged, made at job.c:7)");
    cr_assert(schema_equal(node->schema, sketch.schema) && node_input(node, 2, 0).node == 4);
    cr_assert(rdd_equal(node->functions[0].env, rdd_text("env")));
    node_release(node);
    for (size_t size = 0; size < wire.size; size++)
        cr_assert_null(node_decode((rdd_bytes){wire.data, size}, &error));

    rdd_code *on_heap = xmemdup(is_flagged.code, sizeof *on_heap);
    sketch.functions[0].code = on_heap;
    cr_assert_not(node_encode(&sketch, &wire, &error));
    free(on_heap);
    buffer_fini(&wire);
}

Test(packed, narrow_integers_take_the_fewest_bytes_and_come_back_the_same) {
    enum { COUNT = 1008, HEADS = 48 };
    static const struct {
        uint32_t width;
        int64_t least;
        uint64_t spread;
        size_t bytes;
    } cases[] = {{8, -100, 255, 1},
                 {8, INT64_MIN, 256, 2},
                 {8, 0, 65535, 2},
                 {8, INT64_MAX - 65536, 65536, 4},
                 {8, -7, UINT32_MAX, 4},
                 {8, 0, 1ULL << 32, 8},
                 {8, INT64_MIN, UINT64_MAX, 8},
                 {4, INT32_MIN, 255, 1},
                 {4, -9, 65535, 2},
                 {4, INT32_MIN, UINT32_MAX, 4}};
    struct buffer packed = {0}, expanded = {0};
    struct batch_view view = {0};
    for (uint64_t i = 0, random = 1; i < COUNT_OF(cases); i++) {
        _Alignas(16) char values[COUNT * sizeof(int64_t) + PADDING];
        for (size_t row = 0; row < COUNT; row++) {
            uint64_t excess =
                row < 2 ? row * cases[i].spread : random_next(&random) % cases[i].spread;
            memcpy(values + row * cases[i].width, &(uint64_t){(uint64_t)cases[i].least + excess},
                   cases[i].width);
        }
        rdd_column column = {.data = values, .width = cases[i].width};
        packed.size = 0;
        batch_pack_coded(&(rdd_batch){COUNT, 1, .columns = &column}, (uint8_t[]){PACKED_NARROW},
                         &packed);
        cr_assert_leq(packed.size - COUNT * cases[i].bytes, HEADS, "case %d", (int)i);
        rdd_bytes bytes = buffer_bytes(&packed);
        cr_assert(batch_unpack_coded(&bytes, NULL, &view, &expanded));
        cr_assert_arr_eq(view.batch.columns->data, values, (size_t)COUNT * cases[i].width);
    }
    batch_view_fini(&view);
    buffer_fini(&packed);
    buffer_fini(&expanded);
}

/* From sparse to whole, so that each way of copying gets its turn. */
Test(subset, has_the_chosen_rows_whatever_share_they_are) {
    static uint64_t values[2 * BATCH_ROWS + PADDING];
    for (size_t i = 0; i < COUNT_OF(values); i++) values[i] = mix64(i);
    const char *data = (const char *)values;
    const rdd_column columns[] = {
        {data, .width = 8}, {data, .width = 4}, {data, .width = 1}, {data, .width = 16}};
    const rdd_batch batch = {BATCH_ROWS - 3, COUNT_OF(columns), .columns = columns};
    struct subset subset = {0};
    for (uint64_t random = 1, percent = 1; percent <= 100; percent += 3) {
        uint32_t rows[BATCH_ROWS], count = 0;
        for (uint32_t row = 0; row < batch.count; row++)
            if (random_below(&random, 100) < percent) rows[count++] = row;
        if (percent % 2) rows[count / 2] = 0;
        const rdd_batch *chosen = subset_of(&subset, &batch, rows, count, NULL);
        bool same = true;
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            for (uint32_t row = 0; row < count; row++)
                same &=
                    rdd_equal(rdd_cell(&chosen->columns[i], row), rdd_cell(&columns[i], rows[row]));
        cr_assert(same, "%d%%", (int)percent);
    }
    subset_fini(&subset);
}
