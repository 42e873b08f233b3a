#define SUITE store
#include "unit/store_fixture.h"

TestInSmallStore(eviction_follows_the_trace_from_spark) {
    enum { A = 1, B, C, D };
    cr_assert_eq(pass(A, 8, RDD_MEMORY_ONLY), 8);
    cr_assert_str_eq(places(A, 8), "MMMMM---");
    cr_assert_eq(pass(A, 8, RDD_MEMORY_ONLY), 3);
    cr_assert_str_eq(places(A, 8), "MMMMM---");
    pass(B, 2, RDD_MEMORY_ONLY);
    cr_assert_str_eq(places(A, 8), "--MMM---");
    cr_assert_str_eq(places(B, 2), "MM");
    drop(A);
    drop(B);
    pass(C, 8, RDD_MEMORY_AND_DISK);
    cr_assert_str_eq(places(C, 8), "MMMMMDDD");
    pass(D, 4, RDD_MEMORY_ONLY);
    cr_assert_str_eq(places(C, 8), "DDDDMDDD");
    cr_assert_str_eq(places(D, 4), "MMMM");
    drop(D);
    cr_assert_eq(pass(C, 8, RDD_MEMORY_AND_DISK), 0);
    cr_assert_str_eq(places(C, 8), "BBBBMDDD");
    cr_assert_eq(pass(C, 8, RDD_MEMORY_AND_DISK), 0);
}

TestInSmallStore(a_block_that_was_read_lately_or_is_being_read_is_passed_over) {
    pass(1, 5, RDD_MEMORY_ONLY);
    struct block *pinned = store_find(store, (struct block_id){1, 0});
    for (uint32_t i = 4; i > 0; i--) scan_while((struct block_id){1, i}, NULL);
    pass(2, 2, RDD_MEMORY_ONLY);
    cr_assert_str_eq(places(1, 5), "MMM--");
    block_release(pinned);
}

TestInSmallStore(repair_evicts_nothing) {
    pass(1, 5, RDD_MEMORY_ONLY);
    struct block_spec spec = cached(2, 0, RDD_MEMORY_ONLY);
    spec.free_room_only = true;
    cr_assert_not(put(spec, BATCHES));
    cr_assert_str_eq(places(1, 5), "MMMMM");
}

TestInSmallStore(working_memory_leaves_the_blocks_that_a_scan_reads_next) {
    pass(1, 5, RDD_MEMORY_ONLY);
    scan_while((struct block_id){1, 0}, NULL);
    need_working_memory(3 * MIB);
    cr_assert_str_eq(places(1, 5), "-MMMM");
}

TestInSmallStore(working_memory_takes_even_a_block_that_is_being_read) {
    cr_assert(put(cached(1, 0, RDD_MEMORY_ONLY), 4 * BATCHES));
    cr_assert(scan_while((struct block_id){1, 0}, need_nearly_everything));
    cr_assert_str_eq(places(1, 1), "-");
}

TestInSmallStore(working_memory_takes_even_blocks_that_are_being_written) {
    struct writer stays = writer_for(cached(1, 0, RDD_MEMORY_AND_DISK));
    struct writer goes = writer_for(cached(2, 0, RDD_MEMORY_ONLY));
    write_batches(&stays, 2 * BATCHES);
    write_batches(&goes, 2 * BATCHES);
    need_nearly_everything();
    write_batches(&stays, BATCHES);
    write_batches(&goes, BATCHES);
    cr_assert(finish(&stays));
    cr_assert_not(finish(&goes));
    cr_assert_str_eq(places(1, 1), "D");
    cr_assert(scan_while((struct block_id){1, 0}, NULL));
}

TestInSmallStore(off_heap_has_its_own_budget_which_working_memory_leaves_alone) {
    pass(1, 3, RDD_OFF_HEAP);
    need_nearly_everything();
    cr_assert_str_eq(places(1, 3), "OOD");
    pass(2, 1, RDD_OFF_HEAP);
    cr_assert_str_eq(places(1, 3), "DOD");
    cr_assert_eq(pass(1, 3, RDD_OFF_HEAP), 0);
}

TestInSmallStore(map_outputs_take_only_free_room_and_give_it_up_first) {
    pass(1, 4, RDD_MEMORY_ONLY);
    cr_assert(put(map_output(2, 0), BATCHES));
    cr_assert(put(map_output(2, 1), BATCHES));
    cr_assert_str_eq(places(2, 2), "MD");
    pass(3, 1, RDD_MEMORY_ONLY);
    cr_assert_str_eq(places(2, 2), "DD");
    cr_assert_str_eq(places(1, 4), "MMMM");
}

TestInSmallStore(a_dropped_block_stays_readable_and_one_being_written_never_appears) {
    pass(1, 1, RDD_DISK_ONLY);
    struct block *reading = store_find(store, (struct block_id){1, 0});
    struct writer writer = writer_for(cached(1, 1, RDD_DISK_ONLY));
    write_batches(&writer, 2);
    drop(1);
    cr_assert_not(finish(&writer));
    cr_assert_str_eq(places(1, 2), "--");
    struct spillable_reader reader = {0};
    struct error error;
    rdd_bytes frames;
    cr_assert(block_read_chunk(reading, 3, &reader, &frames, &error));
    check_frame(frames, reading->spec.id, 3);
    spillable_reader_fini(&reader);
    block_release(reading);
}

static const char *file_of(uint32_t partition) {
    return strtok(test_list(test_format("blocks/block-1-%u.*", partition)), "\n");
}

TestInSmallStore(a_missing_truncated_or_altered_file_is_reported_as_corrupt) {
    pass(1, 4, RDD_DISK_ONLY);
    cr_assert_eq(unlink(file_of(0)), 0);
    cr_assert_eq(truncate(file_of(1), MIB / 2), 0);
    FILE *file = fopen(file_of(2), "r+");
    fseek(file, MIB / 2, SEEK_SET);
    fputs("noise", file);
    fclose(file);
    for (uint32_t i = 0; i < 3; i++) {
        cr_assert_not(scan_while((struct block_id){1, i}, NULL));
        cr_assert_eq(reports[1][i].event, BLOCK_CORRUPT);
    }
    cr_assert_str_eq(places(1, 4), "---D");
    cr_assert_eq(pass(1, 4, RDD_DISK_ONLY), 3);
}

/* The reducer's frames, as "map.batch" words, read a few at a time. */
static const char *read_reducer(uint32_t reducer, uint64_t maps) {
    struct shuffle_query query = {.node = 1,
                                  .reducer = reducer,
                                  .maps = &maps,
                                  .map_words = 1,
                                  .byte_limit = 3 * ROWS * WIDTH};
    struct shuffle_answer answer = {0};
    struct spillable_reader reader = {0};
    const char *seen = "";
    for (; query.from.map != SHUFFLE_END; query.from = answer.next) {
        if (!store_query_shuffle(store, &query, &answer)) {
            seen = test_format("lacks %u", answer.next.map);
            break;
        }
        array_each (piece, &answer.pieces) {
            struct error error;
            rdd_bytes frame;
            uint32_t batch = (uint32_t)(piece->offset / piece->size);
            cr_assert(
                block_read(piece->block, piece->offset, piece->size, &reader, &frame, &error));
            check_frame(frame, piece->block->spec.id, batch);
            seen = test_format("%s%u.%u ", seen, piece_map(piece), batch);
        }
    }
    spillable_reader_fini(&reader);
    shuffle_answer_fini(&answer);
    return seen;
}

static struct block_spec in_epoch(uint32_t partition, uint32_t epoch) {
    return (struct block_spec){.id = {1, partition}, .level = RDD_MEMORY_ONLY, .epoch = epoch};
}

static uint32_t epoch_held(uint32_t partition) {
    struct block *block = store_find(store, (struct block_id){1, partition});
    uint32_t epoch = block ? block->spec.epoch : 0;
    block_release(block);
    return epoch;
}

TestInSmallStore(only_the_latest_epoch_is_kept_whether_the_driver_or_a_peer_starts_it) {
    cr_assert(put(in_epoch(0, 1), 1));
    struct writer slow = writer_for(in_epoch(1, 1));
    write_batches(&slow, 1);
    cr_assert(put(in_epoch(1, 3), 1));
    store_begin_epoch(store, 1, 2);
    store_begin_epoch(store, 1, 3);
    cr_assert_not(finish(&slow));
    cr_assert_eq(reports[1][1].epoch, 1);
    cr_assert(epoch_held(0) == 0 && epoch_held(1) == 3);
    store_drop(store, (struct block_id){1, ALL_PARTITIONS});
    cr_assert_not(put(in_epoch(0, 1), 1));
    cr_assert(put(in_epoch(0, 3), 1));
    store_begin_epoch(store, 1, 4);
    cr_assert_eq(epoch_held(0), 0);
}

TestInSmallStore(a_reducer_reads_the_maps_it_names_in_order_and_learns_of_one_that_is_gone) {
    put(map_output(1, 2), 3);
    put(map_output(1, 0), 4);
    put(map_output(1, 1), 1);
    cr_assert_str_eq(read_reducer(0, 7), "0.0 0.2 1.0 2.0 2.2 ");
    cr_assert_str_eq(read_reducer(1, 7), "0.1 0.3 2.1 ");
    cr_assert_str_eq(read_reducer(2, 7), "");
    store_drop(store, (struct block_id){1, 0});
    cr_assert_str_eq(read_reducer(0, 7), "lacks 0");
    cr_assert_str_eq(read_reducer(0, 6), "1.0 2.0 2.2 ");
    put(map_output(1, 0), 1);
    store_drop(store, (struct block_id){1, 2});
    put(map_output(1, 2), 5);
    need_nearly_everything();
    cr_assert_str_eq(places(1, 3), "DDM");
    cr_assert_str_eq(read_reducer(0, 7), "0.0 1.0 2.0 2.2 2.4 ");
}

TestInSmallStore(a_map_output_is_not_replaced_by_other_records) {
    put(map_output(1, 0), 3);
    uint64_t digest = reports[1][0].digest;
    reports[1][0].digest = 0;
    cr_assert(put(map_output(1, 0), 1));
    cr_assert_eq(reports[1][0].digest, digest);
    cr_assert(put(map_output(1, 0), 3));
    cr_assert_str_eq(read_reducer(0, 1), "0.0 0.2 ");
}

TestInSmallStore(map_outputs_written_side_by_side_share_a_file) {
    struct writer writers[] = {writer_for(map_output(1, 0)), writer_for(map_output(1, 1))};
    for (int round = 0; round < 4; round++) {
        write_batches(&writers[round % 2], 2);
        need_nearly_everything();
    }
    cr_assert(finish(&writers[0]) && finish(&writers[1]));
    cr_assert_eq(count_occurrences(test_list("blocks/*"), "\n"), 1);
    cr_assert_str_eq(read_reducer(1, 3), "0.1 0.3 1.1 1.3 ");
}

enum { MANY_MAPS = 300, MANY_REDUCERS = 1000 };

/* A record that names its map and its round for every reducer but the seventh. */
static void put_wide_output(uint32_t map, uint32_t round) {
    struct writer writer = writer_for(map_output(1, map));
    uint32_t record[2 + PADDING] = {map, round};
    rdd_column column = {.data = (const char *)record, .width = 8};
    for (uint32_t reducer = 0; reducer < MANY_REDUCERS; reducer++) {
        if (reducer == 7) continue;
        uint64_t offset = writer.chunker.size;
        chunker_add(&writer.chunker,
                    &(rdd_batch){.count = 1, .column_count = 1, .columns = &column});
        uint32_t size = (uint32_t)(writer.chunker.size - offset);
        array_push(&writer.segments.list, (struct segment){offset, reducer, size / 16});
        write_chunk(&writer, false);
    }
    cr_assert(finish(&writer));
}

/* How many maps' records arrive, in order and from their last round; -1 if the store lacks any. */
static int read_wide_reducer(uint32_t reducer) {
    uint64_t maps[MANY_MAPS / 64 + 1] = {0};
    for (uint32_t map = 0; map < MANY_MAPS; map++) maps[map / 64] |= (uint64_t)1 << map % 64;
    struct shuffle_query query = {1, reducer, maps, COUNT_OF(maps), {0}, 1000, true};
    struct shuffle_answer answer = {0};
    struct spillable_reader reader = {0};
    struct error error;
    uint32_t next = 0;
    bool held = true;
    for (; held && query.from.map != SHUFFLE_END; query.from = answer.next) {
        held = store_query_shuffle(store, &query, &answer);
        array_each (piece, &answer.pieces) {
            rdd_bytes frame;
            if (held &&
                block_read(piece->block, piece->offset, piece->size, &reader, &frame, &error))
                next += !memcmp(frame.data + frame.size - 16, (uint32_t[]){next, next % 50 == 0}, 8)
                            ? 1
                            : MANY_MAPS + 1;
        }
    }
    spillable_reader_fini(&reader);
    shuffle_answer_fini(&answer);
    return held ? (int)next : -1;
}

TestInSmallStore(a_large_shuffle_index_goes_to_disk) {
    for (uint32_t i = 0; i < MANY_MAPS; i++) put_wide_output(i * 7 % MANY_MAPS, 0);
    for (uint32_t map = 0; map < MANY_MAPS; map += 50) {
        store_drop(store, (struct block_id){1, map});
        put_wide_output(map, 1);
    }
    need_nearly_everything();
    cr_assert_eq(read_wide_reducer(0), MANY_MAPS);
    cr_assert_eq(read_wide_reducer(7), 0);
    cr_assert_eq(read_wide_reducer(MANY_REDUCERS - 1), MANY_MAPS);

    cr_assert_eq(truncate(strtok(test_list("blocks/spill.*"), "\n"), 0), 0);
    cr_assert_eq(read_wide_reducer(0), -1);
    for (uint32_t map = 0; map < MANY_MAPS; map++) put_wide_output(map, map % 50 == 0);
    cr_assert_eq(read_wide_reducer(0), MANY_MAPS);
}

static void *churn(void *argument) {
    static const rdd_level levels[] = {RDD_MEMORY_ONLY, RDD_MEMORY_AND_DISK, RDD_OFF_HEAP,
                                       RDD_MEMORY_AND_DISK_SER};
    uint64_t *seed = argument;
    for (int step = 0; step < 150; step++) {
        struct block_id id = {(uint32_t)random_below(seed, 4), (uint32_t)random_below(seed, 3)};
        uint64_t choice = random_below(seed, 20);
        if (choice == 0) drop(id.node);
        if (choice < 4) pages_free(pages_new(4 * MIB), 4 * MIB);
        if (choice >= 4 && !scan_while(id, NULL))
            put(cached(id.node, id.partition, levels[id.node]), 1 + id.partition * BATCHES / 2);
    }
    return NULL;
}

TestInSmallStore(threads_that_store_read_evict_and_drop_at_once_read_only_what_was_stored) {
    pthread_t threads[4];
    uint64_t seeds[] = {1, 2, 3, 4};
    for (size_t i = 0; i < 4; i++) pthread_create(&threads[i], NULL, churn, &seeds[i]);
    for (size_t i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    cr_assert_eq(warnings, 0);
}

Test(store, a_block_takes_little_more_memory_than_its_records) {
    open_store(GIB, test_mkdir("blocks"));
    for (uint32_t batches = 3; batches < 100; batches += 7) {
        put(cached(1, 0, RDD_MEMORY_ONLY), batches);
        cr_assert_leq((double)reports[1][0].memory_bytes, 1.02 * batches * ROWS * WIDTH);
    }
    put(cached(1, 0, RDD_MEMORY_ONLY), 0);
    cr_assert(reports[1][0].memory_bytes > 0 && reports[1][0].memory_bytes <= 128);
    close_store();
}

Test(store, a_failing_disk_costs_the_victim_and_frees_its_memory) {
    open_store(ROOM, test_path("no such folder"));
    pass(1, 7, RDD_MEMORY_AND_DISK);
    cr_assert_str_eq(places(1, 7), "MMMMM--");
    pass(2, 3, RDD_MEMORY_ONLY);
    cr_assert_str_eq(places(1, 7), "---MM--");
    cr_assert_str_eq(places(2, 3), "MMM");
    cr_assert_eq(warnings, 5);
    cr_assert_not(put(map_output(3, 0), BATCHES));
    close_store();
}
