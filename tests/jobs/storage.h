/* What the storage job programs share: data with a known checksum, and a view of where it is. */
#ifndef JOBS_STORAGE_H
#define JOBS_STORAGE_H

#include "runtime/base/alloc.h"
#include "runtime/base/random.h"
#include "support/check.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_EXECUTORS = 8, PATIENCE_SECONDS = 50 };

struct shape {
    uint32_t partitions;
    uint64_t bytes;       /* of each partition */
    uint64_t first_bytes; /* of the first, if it differs */
};

static inline uint64_t rows_in(const struct shape *shape, uint32_t partition) {
    return (partition == 0 && shape->first_bytes ? shape->first_bytes : shape->bytes) / 8;
}

/* A pseudo-random value, so that no level can compress it, with the partition in its low byte. */
static inline uint64_t value_at(uint32_t partition, uint64_t row) {
    return mix64((uint64_t)partition << 40 | row) << 8 | (partition & 255);
}

/* Each call appends a byte to a file, so that tests can count computed partitions without trusting
 * the library's own count. */
RDD_GENERATE(make_values, (u64)) {
    int log = open("computed", O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (write(log, "x", 1) < 0) CHECK(log >= 0); /* some tests fill the disk */
    close(log);
    uint32_t partition = rdd_partition_index(task);
    uint64_t rows = rows_in(rdd_env(task), partition);
    for (uint64_t row = 0; row < rows && rdd_emit(value_at(partition, row));) row++;
}

/* Partitions computed since the last call. */
static inline int64_t newly_computed(void) {
    static off_t before;
    struct stat log;
    off_t since = stat("computed", &log) == 0 ? log.st_size - before : 0;
    before += since;
    return since;
}

struct data {
    rdd_context *context;
    rdd *values;
    uint64_t sum;
};

static inline struct data data_new(rdd_context *context, struct shape shape, rdd_level level) {
    rdd *values = rdd_generate(context, RDD_WITH(make_values, shape), shape.partitions);
    struct data data = {context, rdd_persist(values, level), 0};
    for (uint32_t partition = 0; partition < shape.partitions; partition++)
        for (uint64_t row = rows_in(&shape, partition); row-- > 0;)
            data.sum += value_at(partition, row);
    return data;
}

/* `view` has the same records as the data. Returns how many partitions that computed. */
static inline int64_t check_sum_of(const struct data *data, rdd *view) {
    uint64_t sum = 0;
    newly_computed();
    CHECK_OK(data->context, rdd_fold(view, RDD_ONE(u64, &sum), RDD_SUM));
    CHECK_EQUAL(sum, data->sum);
    return newly_computed();
}

static inline int64_t check_sum(const struct data *data) {
    return check_sum_of(data, data->values);
}

/* Valid until the next call. */
static inline const rdd_storage *status_of(rdd *source) {
    static rdd_storage *status;
    free(status);
    return status = rdd_storage_status(source);
}

static inline bool holds(const rdd_block *block, uint32_t executor) {
    for (uint32_t i = 0; i < block->copy_count; i++)
        if (block->copies[i].executor == executor) return true;
    return false;
}

static inline void check_copies(rdd *source, uint32_t copies) {
    const rdd_storage *status = status_of(source);
    for (uint32_t i = 0; i < status->partitions; i++)
        CHECK_EQUAL(status->blocks[i].copy_count, copies);
}

static inline rdd_executor executor_numbered(rdd_context *context, uint32_t id) {
    rdd_executor executors[MOST_EXECUTORS];
    CHECK(id <= rdd_executors(context, executors, MOST_EXECUTORS));
    return executors[id - 1];
}

/* The scratch files whose names match, valid until the next call. */
static inline const glob_t *scratch_files(const char *name) {
    static glob_t found;
    globfree(&found);
    found = (glob_t){0};
    for (int depth = 1; depth <= 3; depth++) {
        char pattern[4096];
        snprintf(pattern, sizeof pattern, "%s/%.*s%s", getenv("RDD_LOCAL_DIR"), 2 * depth, "*/*/*/",
                 name);
        glob(pattern, depth > 1 ? GLOB_APPEND : 0, NULL, &found);
    }
    return &found;
}

/* Polls for a change that has no event. If it never comes, the test's time limit fails the test. */
#define AWAIT(condition) \
    while (!(condition)) usleep(2000)

#endif
