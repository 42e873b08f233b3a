/* Scenarios for saving, loading and checkpoints. They run in an empty folder. */
#include "files.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

RDD_STRUCT(reading, (boolean, good), (f32, level), (char, unit, 4));

/* One column of each shape. The stored version 1 dataset holds the first 900 of these. */
RDD_MAP(make_record, (i64, i), (i64, bytes, f64_array, reading, u8_opt)) {
    double numbers[] = {(double)i / 4, -1e20};
    rdd_emit(i, (rdd_bytes){"abc", (size_t)i % 4}, (rdd_f64_array){numbers, (size_t)i % 3},
             (reading){i % 2 == 1, 0.1F, "kg"}, (rdd_u8_opt){i % 2 == 0, 200});
}

static rdd *make_records(rdd_context *context, int64_t count, uint32_t partitions) {
    return rdd_map(rdd_range(context, 0, count, 1, partitions), make_record);
}

static rdd *load_records(rdd_context *context, const char *folder) {
    const rdd_type *types[] = {RDD_TYPE(i64), RDD_TYPE(bytes), RDD_TYPE(f64_array),
                               RDD_TYPE(reading), RDD_TYPE(u8_opt)};
    return rdd_load(context, folder, types, COUNT_OF(types));
}

static void check_records(rdd_context *context, rdd *records, int64_t count) {
    CHECK_OK(context, rdd_count(records) == count);
    CHECK_EQUAL(rdd_count(rdd_intersection(records, make_records(context, count, 2), 2)), count);
}

static void text(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK_OK(context, rdd_save_text(make_records(context, 3, 4), "new/out/"));
    CHECK(!rdd_save_text(make_records(context, 1, 1), "new/out"));
    CHECK_ERROR(context, "already exists");
    rdd *words = rdd_select(make_records(context, 3, 1), (uint32_t[]){3, 1}, 2);
    CHECK_OK(context, rdd_save_text_gzip(rdd_group_by_key(words, 1), "lists"));
    CHECK(strstr(joined(context, rdd_text_file(context, "lists", 0)).data, "false 0.1 kg\t,ab|"));
    CHECK_OK(context, rdd_save_text_gzip(rdd_range(context, 0, 100000, 1, 2), "packed"));
    CHECK_EQUAL(rdd_count(rdd_distinct(rdd_text_file(context, "packed/*.gz", 0), 0)), 100000);
}

static void save(rdd_context *context, char **arguments) {
    CHECK_OK(context,
             rdd_save(make_records(context, strtoll(arguments[1], NULL, 10), 3), arguments[0]));
}

static void load(rdd_context *context, char **arguments) {
    check_records(context, load_records(context, arguments[0]), strtoll(arguments[1], NULL, 10));
}

static void flip_byte(const char *path, off_t offset) {
    int file = open(path, O_RDWR);
    char byte;
    CHECK(pread(file, &byte, 1, offset) == 1);
    byte ^= 1;
    CHECK(pwrite(file, &byte, 1, offset) == 1 && close(file) == 0);
}

static void check_refused(rdd_context *context, const char *folder, const char *reason) {
    CHECK(rdd_count(load_records(context, folder)) < 0);
    CHECK_ERROR(context, reason);
}

static void damage(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK_OK(context, rdd_save(make_records(context, 24, 2), "data"));
    CHECK(rdd_count(rdd_load(context, "data", &(const rdd_type *){RDD_TYPE(i64)}, 1)) < 0);
    CHECK_ERROR(context, "it holds (i64, bytes, f64_array, reading, u8_opt), not");
    CHECK(rdd_count(rdd_text_file(context, "data", 0)) < 0);
    CHECK_ERROR(context, "rdd_load");
    for (off_t offset = 0; offset < 200; offset += 7) {
        flip_byte("data/part-00001.rdd", offset);
        check_refused(context, "data", "part-00001.rdd: it is corrupt");
        flip_byte("data/part-00001.rdd", offset);
    }
    check_records(context, load_records(context, "data"), 24);
    CHECK(unlink("data/part-00001.rdd") == 0);
    check_refused(context, "data", "part-00001.rdd: No such file");
    CHECK(link("data/part-00000.rdd", "data/part-00001.rdd") == 0);
    check_refused(context, "data", "corrupt");
    CHECK(truncate("data/part-00000.rdd", 16) == 0);
    check_refused(context, "data", "it has 16 bytes");
    check_refused(context, ".", "no _dataset file");
}

RDD_FILTER(fail_late, (i64, number)) {
    if (number == 99999) rdd_fail(task, "the last number");
    return true;
}

RDD_FILTER(limit_files, (i64, number)) {
    if (number == 0) setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000});
    return true;
}

static void failures(rdd_context *context, char **arguments) {
    (void)arguments;
    CHECK(!rdd_save_text(rdd_filter(rdd_range(context, 0, 100000, 1, 4), fail_late), "out/failed"));
    CHECK_ERROR(context, "the last number");
    CHECK(!rdd_save_text(rdd_filter(rdd_range(context, 0, 100000, 1, 1), limit_files), "out/full"));
    CHECK_ERROR(context, "out/full: File too large");
}

/* Once, in the tear-down of partition 1, when its rows have been written, the executor dies. */
static void die_once(void *state, rdd_task *task) {
    (void)state;
    if (rdd_partition_index(task) == 1 && mkdir("died", 0777) == 0) kill(getpid(), SIGKILL);
}

RDD_FILTER(keep, (i64, number)) { return true; }

static void a_writer_dies(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd_fn dying = rdd_with_hooks(keep, (rdd_hooks){.partition_teardown = die_once});
    CHECK_OK(context,
             rdd_save_text(rdd_filter(rdd_range(context, 0, 200000, 1, 3), dying), "out/saved"));
    CHECK(access("died", F_OK) == 0);
    rdd *lines = rdd_text_file(context, "out/saved", 0);
    CHECK(rdd_count(lines) == 200000 && rdd_count(rdd_distinct(lines, 0)) == 200000);
}

RDD_FILTER(stall, (i64, number)) {
    puts("stalled");
    fflush(stdout);
    while (pause() < 0) continue;
    return true;
}

static void never_finish(rdd_context *context, char **arguments) {
    rdd_save(rdd_filter(rdd_range(context, 0, 1, 1, 1), stall), arguments[0]);
}

RDD_FILTER(announce, (i64, number)) {
    if (number % 1000 == 0) printf("computed %lld\n", (long long)number);
    return true;
}

static void checkpoint(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *spread = rdd_repartition(rdd_range(context, 0, 5000, 1, 2), 3);
    rdd *records = rdd_map(rdd_filter(spread, announce), make_record);
    CHECK(rdd_checkpoint(records, "points") == records);
    rdd_print_lineage(records, stdout);
    check_records(context, records, 5000);
    rdd_executor executor;
    rdd_executors(context, &executor, 1);
    CHECK(kill(executor.pid, SIGKILL) == 0);
    check_records(context, records, 5000);
    write_file("file", rdd_text(""));
    CHECK(rdd_count(rdd_checkpoint(spread, "file")) < 0);
    CHECK_ERROR(context, "Not a directory");
}

static size_t count_checkpoints(void) {
    glob_t found = {0};
    glob("rounds/*", 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void checkpoint_rounds(rdd_context *context, char **arguments) {
    (void)arguments;
    rdd *records = make_records(context, 100, 2);
    for (int round = 0; round < 3; round++) {
        rdd *next = rdd_repartition(records, 2);
        rdd_release(records);
        CHECK_EQUAL(count_checkpoints(), round > 0); /* `next` still needs it */
        records = rdd_checkpoint(next, "rounds");
        CHECK_EQUAL(count_checkpoints(), 1);
    }
    check_records(context, records, 100);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(text), SCENARIO(save), SCENARIO(load),
                        SCENARIO(damage), SCENARIO(failures), SCENARIO(a_writer_dies),
                        SCENARIO(never_finish), SCENARIO(checkpoint), SCENARIO(checkpoint_rounds));
}
