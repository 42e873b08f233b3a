/* The AUTO level's choices. The costs of computing are given, and are far from any real disk's. */
#define SUITE auto_level
#include "unit/store_fixture.h"

#include "storage/blocks/auto.h"

/* In nanoseconds a byte. */
#define FREE 0.001
#define CHEAP 1000.0
#define COSTLY 100000.0

/* As a stage would. Returns how many partitions had to be computed. */
static uint32_t stage_reads(uint32_t node, uint32_t partitions, double cost) {
    static uint32_t stage;
    uint32_t computed = 0;
    stage++;
    for (struct block_id id = {node, 0}; id.partition < partitions; id.partition++) {
        auto_begin_read(store, id, 0, stage);
        if (scan_while(id, NULL)) continue;
        struct writer writer = writer_for(cached(node, id.partition, RDD_AUTO));
        for (uint32_t i = 0; i < BATCHES; i++) {
            writer.chunker.encoder.compress =
                auto_add_cost(writer.block, (uint64_t)(cost * ROWS * WIDTH), (size_t)ROWS * WIDTH);
            write_batches(&writer, 1);
        }
        finish(&writer);
        computed++;
    }
    return computed;
}

static void open_store_with_no_disk(void) { open_store(ROOM, test_path("no such folder")); }

TestInSmallStore(what_fits_is_kept_in_place_even_if_it_could_be_compressed) {
    random_bits = 0xff;
    cr_assert_eq(stage_reads(1, 5, COSTLY), 5);
    cr_assert_eq(stage_reads(1, 5, COSTLY), 0);
    for (uint32_t i = 0; i < 5; i++) cr_assert_eq(reports[1][i].choice, AUTO_IN_PLACE);
}

TestInSmallStore(what_does_not_fit_goes_to_disk_only_if_computing_it_is_slower) {
    stage_reads(1, 7, COSTLY);
    cr_assert_str_eq(places(1, 7), "MMMMMDD");
    cr_assert_eq(reports[1][6].choice, AUTO_ON_DISK);
    drop(1);
    stage_reads(2, 7, FREE);
    cr_assert_str_eq(places(2, 7), "MMMMM--");
    cr_assert_eq(reports[2][6].choice, AUTO_CHEAPER_TO_COMPUTE);
}

Test(auto_level, blocks_are_compressed_when_that_makes_them_all_fit) {
    open_store_with_no_disk();
    random_bits = 0xff;
    stage_reads(1, 8, COSTLY);
    stage_reads(1, 8, COSTLY);
    cr_assert_eq(stage_reads(1, 8, COSTLY), 0);
    cr_assert_str_eq(places(1, 8), "MMMMMMMM");
    uint32_t compressed = 0;
    for (uint32_t i = 0; i < 8; i++) compressed += reports[1][i].choice == AUTO_COMPRESSED;
    cr_assert(compressed >= 3 && compressed < 8, "%u are compressed", compressed);
    close_store();
}

Test(auto_level, a_costly_rdd_stays_while_a_cheap_one_is_read_in_turn_with_it) {
    open_store_with_no_disk();
    for (int round = 0; round < 4; round++) {
        stage_reads(1, 5, CHEAP);
        cr_assert_eq(stage_reads(2, 3, COSTLY), round ? 0 : 3);
    }
    cr_assert_eq(stage_reads(1, 5, CHEAP), 3);
    cr_assert_eq(reports[1][4].choice, AUTO_DISK_IS_FULL);
    cr_assert_eq(warnings, 1);
    close_store();
}

Test(auto_level, a_working_set_that_moves_is_followed_at_once) {
    open_store_with_no_disk();
    for (uint32_t phase = 0; phase < 6; phase++) {
        cr_assert_gt(stage_reads(1 + phase % 3, 4, CHEAP), 0);
        for (int i = 0; i < 3; i++) cr_assert_eq(stage_reads(1 + phase % 3, 4, CHEAP), 0);
    }
    close_store();
}

Test(auto_level, rdds_that_are_never_read_again_stop_displacing_one_that_is) {
    open_store_with_no_disk();
    for (uint32_t round = 0; round < 6; round++) {
        uint32_t computed = stage_reads(1, 4, CHEAP);
        cr_assert(round < 5 || computed == 0);
        stage_reads(2 + round, 4, CHEAP);
    }
    close_store();
}

TestInSmallStore(it_never_evicts_a_block_at_a_named_level_and_always_yields_to_one) {
    pass(1, 3, RDD_MEMORY_ONLY);
    for (int i = 0; i < 3; i++) stage_reads(2, 4, COSTLY);
    cr_assert_str_eq(places(1, 3), "MMM");
    cr_assert_str_eq(places(2, 4), "MMDD");
    pass(3, 2, RDD_MEMORY_ONLY);
    cr_assert_str_eq(places(1, 3), "MMM");
    cr_assert_str_eq(places(2, 4), "DDDD");
}

TestInSmallStore(working_memory_takes_the_cheapest_blocks_first) {
    stage_reads(1, 2, COSTLY);
    stage_reads(2, 3, FREE);
    need_working_memory(4 * MIB);
    cr_assert_str_eq(places(1, 2), "MM");
    cr_assert_not_null(strchr(places(2, 3), '-'));
    cr_assert(scan_while((struct block_id){1, 0}, need_nearly_everything));
    cr_assert_str_eq(places(1, 2), "DD");
}
