/* Persisted data under real faults: killed executors, and damaged, full and stalled disks. */
#include "jobs/storage.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

static rdd_level level_named(const char *name) {
    rdd_level level;
    CHECK(rdd_parse_level(name, &level));
    return level;
}

static uint32_t first_holder(const struct data *data, uint32_t partition) {
    const rdd_block *block = &status_of(data->values)->blocks[partition];
    CHECK(block->copy_count > 0);
    return block->copies[0].executor;
}

/* Kills an executor and waits for its restart. Returns how many blocks it held. */
static uint32_t kill_executor(const struct data *data, uint32_t id) {
    const rdd_storage *status = status_of(data->values);
    uint32_t held = 0;
    for (uint32_t i = 0; i < status->partitions; i++) held += holds(&status->blocks[i], id);
    rdd_executor victim = executor_numbered(data->context, id);
    CHECK(victim.alive && kill(victim.pid, SIGKILL) == 0);
    AWAIT(executor_numbered(data->context, id).incarnation > victim.incarnation &&
          executor_numbered(data->context, id).alive);
    return held;
}

static void loses_only_what_it_held(rdd_context *context, char **arguments) {
    (void)arguments;
    const rdd_level levels[] = {RDD_MEMORY_ONLY, RDD_DISK_ONLY, RDD_OFF_HEAP};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        struct data data = data_new(context, (struct shape){12, 200 * KIB, 0}, levels[i]);
        check_sum(&data);
        uint32_t held = kill_executor(&data, first_holder(&data, 0));
        CHECK(held < 12);
        CHECK_EQUAL(check_sum(&data), held);
        CHECK_EQUAL(check_sum(&data), 0);
    }
}

/* Each executor is killed in turn, and repair keeps every block from being computed again.
 * Compare SPARK-15355. */
static void repairs(rdd_context *context, char **arguments) {
    struct data data = data_new(context, (struct shape){12, MIB, 0}, level_named(arguments[0]));
    check_sum(&data);
    for (uint32_t id = 1; id <= 4; id++) {
        check_copies(data.values, 2);
        kill_executor(&data, id);
        CHECK_EQUAL(check_sum(&data), 0);
        CHECK(rdd_await_copies(data.values, PATIENCE_SECONDS));
    }
    check_copies(data.values, 2);
}

static void reads_from_a_peer(rdd_context *context, char **arguments) {
    (void)arguments;
    const rdd_level levels[] = {RDD_MEMORY_ONLY, RDD_MEMORY_ONLY_SER, RDD_DISK_ONLY};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        struct data data = data_new(context, (struct shape){2, 3 * MIB, 0}, levels[i]);
        check_sum(&data);
        CHECK(first_holder(&data, 0) != first_holder(&data, 1));
        CHECK_EQUAL(check_sum_of(&data, rdd_coalesce(data.values, 1)), 0);
        const rdd_block *blocks = status_of(data.values)->blocks;
        CHECK((blocks[0].last_access == RDD_FROM_PEER) != (blocks[1].last_access == RDD_FROM_PEER));
        check_copies(data.values, 1);
    }
}

struct holders {
    uint32_t ids[2];
    pid_t pids[2];
};

/* Kills the holder of the partition that this task reads from a peer, partway through the read. */
RDD_PARTITION(kill_the_source, (u64), (u64)) {
    const struct holders *holders = rdd_env(task);
    uint32_t remote = holders->ids[0] == rdd_executor_id(task);
    uint64_t seen = 0;
    for (uint64_t value; rdd_next(&value); rdd_emit(value))
        if ((value & 255) == remote && ++seen == 100000 && rdd_attempt(task) == 0)
            kill(holders->pids[remote], SIGKILL);
}

static rdd *read_while_killing(const struct data *data) {
    struct holders holders = {0};
    for (uint32_t i = 0; i < 2; i++) {
        holders.ids[i] = first_holder(data, i);
        holders.pids[i] = executor_numbered(data->context, holders.ids[i]).pid;
    }
    CHECK(holders.ids[0] != holders.ids[1]);
    return rdd_map_partitions(rdd_coalesce(data->values, 1), RDD_WITH(kill_the_source, holders));
}

/* A read whose only holder dies goes on from the lineage. Compare SPARK-17485. */
static void source_dies(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){2, 8 * MIB, 0}, RDD_MEMORY_ONLY);
    check_sum(&data);
    CHECK_EQUAL(check_sum_of(&data, read_while_killing(&data)), 1);
}

RDD_MAP(stamp_with_process, (u64, value), (u64)) {
    static _Thread_local uint64_t process;
    if (!process) process = (uint64_t)getpid();
    rdd_emit(value ^ process << 8);
}

static void source_dies_and_differs(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){2, 8 * MIB, 0}, RDD_NONE);
    data.values = rdd_cache(rdd_map(data.values, stamp_with_process));
    CHECK_OK(context, rdd_fold(data.values, RDD_ONE(u64, &data.sum), RDD_SUM));
    CHECK_EQUAL(rdd_count(read_while_killing(&data)), -1);
    CHECK_ERROR(context, "different records");
}

static void damage(const char *path, size_t how) {
    int file = open(path, O_RDWR);
    off_t middle = lseek(file, 0, SEEK_END) / 2 + 1000;
    char byte;
    CHECK(pread(file, &byte, 1, middle) == 1);
    byte ^= 1;
    if (how % 3 == 0) CHECK(pwrite(file, &byte, 1, middle) == 1);
    if (how % 3 == 1) CHECK(ftruncate(file, middle) == 0);
    if (how % 3 == 2) CHECK(unlink(path) == 0);
    close(file);
}

/* Damages one copy of each of the first three partitions, each in another way. */
static void damage_blocks(void) {
    for (size_t partition = 0; partition < 3; partition++) {
        char name[32];
        snprintf(name, sizeof name, "block-*-%zu.*", partition);
        CHECK(scratch_files(name)->gl_pathc > 0);
        damage(scratch_files(name)->gl_pathv[0], partition);
    }
}

/* A block whose file is damaged is computed again. Compare SPARK-15736 and SPARK-39152. */
static void damaged_blocks(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){6, MIB, 0}, RDD_DISK_ONLY);
    check_sum(&data);
    damage_blocks();
    CHECK_EQUAL(check_sum(&data), 3);
    CHECK_EQUAL(check_sum(&data), 0);
    AWAIT(scratch_files("block-*")->gl_pathc == 6);
    damage_blocks();
    CHECK_EQUAL(check_sum_of(&data, rdd_coalesce(data.values, 1)), 3);
}

static void damaged_replicas(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){1, MIB, 0}, RDD_DISK_ONLY_2);
    check_sum(&data);
    /* Either copy may be the one that is read, so the same is done until both have been. */
    for (size_t round = 0, noticed = 0; noticed < 3; round++) {
        AWAIT(scratch_files("block-*")->gl_pathc == 2);
        char path[4096], saved[] = "saved";
        snprintf(path, sizeof path, "%s", scratch_files("block-*")->gl_pathv[round % 2]);
        CHECK(rename(path, saved) == 0);
        CHECK_EQUAL(check_sum(&data), 0);
        if (status_of(data.values)->blocks[0].last_access != RDD_FROM_PEER) {
            CHECK(rename(saved, path) == 0);
            continue;
        }
        noticed++;
        CHECK(rdd_await_copies(data.values, PATIENCE_SECONDS));
        check_copies(data.values, 2);
    }
}

RDD_MAP(as_key, (u64, value), (u64, u8)) { rdd_emit(value, 0); }

static rdd *shuffled(const struct data *data) {
    return rdd_keys(rdd_partition_by(rdd_map(data->values, as_key), 4));
}

/* The file of the shuffle under test. The action has a shuffle of its own, but that one is small.
 */
static const char *large_shuffle_file(void) {
    char **path = scratch_files("shuffle-*")->gl_pathv;
    for (struct stat file; stat(*path, &file) != 0 || (size_t)file.st_size < MIB;) CHECK(*++path);
    return *path;
}

/* Needs a memory budget so small that every map output goes to disk. */
static void damaged_shuffle(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){6, MIB, 0}, RDD_NONE);
    rdd *pairs = rdd_map(data.values, as_key);
    /* A new shuffle each time, because a file keeps the bytes of outputs that were made again. */
    for (size_t how = 0; how < 3; how++) {
        rdd *spread = rdd_partition_by(pairs, 4);
        rdd *keys = rdd_keys(spread);
        CHECK_EQUAL(check_sum_of(&data, keys), 6);
        damage(large_shuffle_file(), how);
        int64_t computed = check_sum_of(&data, keys);
        CHECK_THAT(how ? computed >= 1 : computed == 1, "%d maps ran again", (int)computed);
        rdd_release(keys);
        rdd_release(spread);
        AWAIT(scratch_files("shuffle-*")->gl_pathc == 0);
    }
}

/* Makes the executor's writes to any file fail past `bytes`. */
static void limit_disk(rdd_context *context, uint32_t id, rlim_t bytes) {
    struct rlimit limit = {bytes, RLIM_INFINITY};
    CHECK(prlimit(executor_numbered(context, id).pid, RLIMIT_FSIZE, &limit, NULL) == 0);
}

/* Eviction meets a full disk. Memory has room for three blocks. Compare SPARK-22083 and
 * dask/distributed 8863. */
static void full_disk(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data victim = data_new(context, (struct shape){3, 2 * MIB, 0}, RDD_MEMORY_AND_DISK);
    struct data newcomer = data_new(context, (struct shape){3, 2 * MIB, 0}, RDD_MEMORY_ONLY);
    check_sum(&victim);
    limit_disk(context, 1, 64 * KIB);
    check_sum(&newcomer);
    check_copies(newcomer.values, 1);
    check_copies(victim.values, 0);
    CHECK_EQUAL(check_sum(&victim), 3);

    struct data large = data_new(context, (struct shape){4, 4 * MIB, 0}, RDD_NONE);
    CHECK_EQUAL(rdd_count(shuffled(&large)), -1);
    const char *error = rdd_error(context);
    CHECK_CONTAINS(error, getenv("RDD_LOCAL_DIR"));
    CHECK_CONTAINS(error, "set RDD_LOCAL_DIR");
    limit_disk(context, 1, RLIM_INFINITY);
    check_sum_of(&large, shuffled(&large));
    CHECK_EQUAL(executor_numbered(context, 1).incarnation, 1);
}

static void one_full_disk(rdd_context *context, char **arguments) {
    (void)arguments;
    limit_disk(context, 1, 64 * KIB);
    struct data data = data_new(context, (struct shape){6, MIB, 0}, RDD_NONE);
    check_sum_of(&data, shuffled(&data));
}

/* Partitions from `first` on that a free executor computed must be on the two free ones. */
static void check_avoided(const struct data *data, uint32_t first, const bool *full) {
    const rdd_storage *status = status_of(data->values);
    uint32_t checked = 0;
    for (const rdd_block *block = status->blocks + first;
         block < status->blocks + status->partitions; block++) {
        for (uint32_t i = 0; i < block->copy_count; i++) CHECK(!full[block->copies[i].executor]);
        if (full[block->last_executor]) continue;
        CHECK_EQUAL(block->copy_count, 2);
        checked++;
    }
    CHECK(checked > 0);
}

/* A replica skips the peers that are full. There are four executors with room for 8 MiB each.
 * Compare SPARK-30786. */
static void full_peers(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data =
        data_new(context, (struct shape){5, 3 * MIB / 2, 7 * MIB}, RDD_MEMORY_ONLY_2);
    rdd_batch_free(rdd_take(data.values, 1));
    bool full[MOST_EXECUTORS] = {0};
    for (uint32_t id = 1; id <= 4; id++) full[id] = holds(status_of(data.values)->blocks, id);
    check_sum(&data);
    check_avoided(&data, 1, full);

    data = data_new(context, (struct shape){8, MIB, 0}, RDD_DISK_ONLY_2);
    for (uint32_t id = 1; id <= 4; id++)
        if (full[id]) limit_disk(context, id, 512 * KIB);
    check_sum(&data);
    check_avoided(&data, 0, full);
    CHECK(rdd_await_copies(data.values, PATIENCE_SECONDS));
}

/* An executor with no room sends both copies of what it computes to its peers. There are four with
 * room for 8 MiB each, and the first partition nearly fills two of them. */
static void full_computing_executor(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data =
        data_new(context, (struct shape){9, 3 * MIB / 4, 15 * MIB / 2}, RDD_MEMORY_ONLY_2);
    rdd_batch_free(rdd_take(data.values, 1));
    bool full[MOST_EXECUTORS] = {0};
    for (uint32_t id = 1; id <= 4; id++) full[id] = holds(status_of(data.values)->blocks, id);
    /* One task, which goes where the first partition is, computes all the others. */
    CHECK_EQUAL(check_sum_of(&data, rdd_coalesce(data.values, 1)), 8);
    const rdd_storage *status = status_of(data.values);
    for (uint32_t i = 1; i < status->partitions; i++) {
        CHECK(full[status->blocks[i].last_executor]);
        CHECK_EQUAL(status->blocks[i].copy_count, 2);
    }
    CHECK_EQUAL(status->disk_bytes, 0);
    CHECK_EQUAL(check_sum(&data), 0);
    AWAIT(scratch_files("block-*")->gl_pathc == 0);
}

/* Stalls the disk with file leases, since opening a leased file blocks. Once an executor tries to
 * open one, the lease is held for longer than the job's heartbeat timeout of a second. */
static void *stall(void *argument) {
    const int *file = argument;
    AWAIT(fcntl(*file, F_GETLEASE) != F_WRLCK);
    usleep(1600000);
    close(*file);
    return NULL;
}

/* An executor whose disk stalls is not taken for dead. One task reads a local block and a peer's.
 * Compare dask/distributed 1276. */
static void slow_disk(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){2, MIB, 0}, RDD_DISK_ONLY);
    check_sum(&data);
    CHECK(first_holder(&data, 0) != first_holder(&data, 1));
    signal(SIGIO, SIG_IGN);
    pthread_t threads[2];
    int files[2];
    for (size_t i = 0; i < 2; i++) {
        files[i] = open(scratch_files("block-*")->gl_pathv[i], O_RDONLY);
        CHECK(fcntl(files[i], F_SETLEASE, F_WRLCK) == 0);
        pthread_create(&threads[i], NULL, stall, &files[i]);
    }
    CHECK_EQUAL(check_sum_of(&data, rdd_coalesce(data.values, 1)), 0);
    for (size_t i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

/* A lease holds up the first repair, and with it the second, until the level has changed. */
static void late_repair(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){2, 64 * KIB, 0}, RDD_DISK_ONLY_2);
    CHECK_EQUAL(rdd_count(data.values), 16 * KIB);
    signal(SIGIO, SIG_IGN);
    int files[4];
    CHECK_EQUAL(scratch_files("block-*")->gl_pathc, COUNT_OF(files));
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        files[i] = open(scratch_files("block-*")->gl_pathv[i], O_RDONLY);
        CHECK(fcntl(files[i], F_SETLEASE, F_WRLCK) == 0);
    }
    kill_executor(&data, 2);
    for (size_t i = 0; fcntl(files[i], F_GETLEASE) == F_WRLCK; i = (i + 1) % COUNT_OF(files))
        usleep(500);
    CHECK_EQUAL(rdd_count(rdd_cache(rdd_unpersist(data.values))), 16 * KIB);
    for (size_t i = 0; i < COUNT_OF(files); i++) close(files[i]);
    CHECK(getchar() == '\n'); /* both repairs have ended */
    check_copies(data.values, 1);
}

/* The first run waits, and gives another record than later ones. */
RDD_MAP(slow_at_first, (bytes, line), (u64)) {
    bool first = access("started", F_OK) != 0;
    close(creat("started", 0600));
    AWAIT(!first || access("go", F_OK) == 0);
    rdd_add_i64(task, *(const rdd_accumulator *)rdd_env(task), 1);
    rdd_emit(first);
}

static void *count_one(void *source) {
    CHECK_EQUAL(rdd_count(source), 1);
    return NULL;
}

/* Another thread's task is under way while the level changes. It ends before or after the block of
 * the new level has been computed, or it is the first after a refresh. */
static void late_task(rdd_context *context, char **arguments) {
    rdd_level level = level_named(arguments[0]);
    bool overtaken = strcmp(arguments[1], "after") == 0;
    bool refreshed = strcmp(arguments[1], "refreshed") == 0;
    rdd_accumulator runs = rdd_accumulator_new(context);
    rdd *line = rdd_text_file(context, "line", 1);
    rdd *slow = rdd_persist(rdd_map(line, RDD_WITH(slow_at_first, runs)), RDD_MEMORY_ONLY_2);
    if (refreshed) {
        close(creat("started", 0600));
        count_one(slow);
        CHECK(unlink("started") == 0 && rdd_refresh(line));
    }
    pthread_t thread;
    pthread_create(&thread, NULL, count_one, slow);
    AWAIT(access("started", F_OK) == 0);
    rdd_persist(rdd_unpersist(slow), level);
    count_one(overtaken ? slow : rdd_range(context, 0, 1, 1, 1));
    close(creat("go", 0600));
    pthread_join(thread, NULL);
    CHECK_EQUAL(rdd_accumulator_i64(context, runs), 1 + refreshed);
    count_one(slow);
    check_copies(slow, rdd_level_copies(level));
    CHECK_EQUAL(status_of(slow)->times_computed, level != RDD_NONE);
    CHECK_EQUAL(status_of(slow)->disk_bytes > 0, level == RDD_DISK_ONLY);
    CHECK(unlink("started") == 0 && unlink("go") == 0);
}

/* A partition of more than 2 GiB is stored, replicated and read. Compare SPARK-3151. */
static void huge_partition(rdd_context *context, char **arguments) {
    (void)arguments;
    struct data data = data_new(context, (struct shape){1, 5 * GIB / 2, 0}, RDD_DISK_ONLY_2);
    check_sum(&data);
    CHECK(status_of(data.values)->disk_bytes > 5 * GIB);
    kill_executor(&data, status_of(data.values)->blocks[0].last_executor);
    CHECK_EQUAL(check_sum(&data), 0);
    CHECK(rdd_await_copies(data.values, 10 * PATIENCE_SECONDS));
    check_copies(data.values, 2);
}

int main(int argc, char **argv) {
    return RUN_SCENARIO(argc, argv, SCENARIO(loses_only_what_it_held), SCENARIO(repairs),
                        SCENARIO(reads_from_a_peer), SCENARIO(source_dies),
                        SCENARIO(source_dies_and_differs), SCENARIO(damaged_blocks),
                        SCENARIO(damaged_replicas), SCENARIO(damaged_shuffle), SCENARIO(full_disk),
                        SCENARIO(one_full_disk), SCENARIO(full_peers),
                        SCENARIO(full_computing_executor), SCENARIO(slow_disk),
                        SCENARIO(late_repair), SCENARIO(late_task), SCENARIO(huge_partition));
}
