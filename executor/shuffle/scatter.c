#include "executor/shuffle/scatter.h"

#include "runtime/base/assert.h"

struct bucket_builder {
    struct sink sink;
    struct scatter *scatter;
    uint32_t bucket;
    size_t bytes;      /* that it holds */
    size_t peak_bytes; /* the most it has held, which is what its buffers have grown to */
    struct builder builder;
};

static bool deliver_batch(struct sink *sink, const rdd_batch *batch) {
    struct bucket_builder *open = (struct bucket_builder *)sink;
    return open->scatter->deliver(open->scatter, open->bucket, batch);
}

static struct bucket_builder *open_bucket(struct scatter *scatter, uint32_t bucket) {
    struct bucket_builder *open = scatter->builders[bucket] = xmalloc(sizeof *open);
    *open = (struct bucket_builder){
        .sink = {.push = deliver_batch}, .scatter = scatter, .bucket = bucket};
    builder_init(&open->builder, scatter->schema, &open->sink);
    array_push(&scatter->open_buckets, bucket);
    /* With many buckets or many columns, this is more than the records themselves take. */
    scatter->memory_used += sizeof *open + builder_overhead(scatter->schema);
    return open;
}

/* Delivers every record, and keeps the buffers, which would otherwise grow again from nothing. */
static bool empty_buckets(struct scatter *scatter) {
    array_each (bucket, &scatter->open_buckets) {
        struct bucket_builder *open = scatter->builders[*bucket];
        if (!builder_flush(&open->builder)) return false;
        open->bytes = 0;
    }
    scatter->bytes_held = 0;
    return true;
}

static bool add_to_bucket(struct scatter *scatter, uint32_t bucket, const rdd_batch *batch,
                          const uint32_t *rows, uint32_t count) {
    struct bucket_builder *open = scatter->builders[bucket];
    if (!open) open = open_bucket(scatter, bucket);
    if (!builder_add_rows(&open->builder, batch, rows, count)) return false;
    size_t bytes = builder_bytes(&open->builder);
    if (bytes > open->peak_bytes) {
        scatter->memory_used += growing_bytes(bytes - open->peak_bytes);
        open->peak_bytes = bytes;
    }
    scatter->bytes_held = scatter->bytes_held - open->bytes + bytes;
    open->bytes = bytes;
    if (scatter->memory_used > scatter->memory_limit) return scatter_flush(scatter);
    /* Stopping short of the limit leaves room for buckets that get more records next time. */
    return growing_bytes(scatter->bytes_held) <= scatter->memory_limit / 4 * 3 ||
           empty_buckets(scatter);
}

/* Groups the rows by a counting sort. It visits only the buckets that occur in the batch, since
 * there may be far more buckets than rows. */
bool scatter_add(struct scatter *scatter, const rdd_batch *batch, const uint32_t *buckets) {
    ASSERT(batch->count <= BATCH_ROWS);
    if (!scatter->builders) {
        scatter->builders = xcalloc(scatter->bucket_count, sizeof(struct bucket_builder *));
        scatter->counts = xcalloc(scatter->bucket_count, sizeof *scatter->counts);
    }
    uint32_t *counts = scatter->counts;
    uint32_t used[BATCH_ROWS] = {0};
    uint32_t used_count = 0;
    for (uint32_t row = 0; row < batch->count; row++) {
        DEBUG_ASSERT(buckets[row] < scatter->bucket_count);
        used[used_count] = buckets[row];
        used_count += counts[buckets[row]]++ == 0;
    }
    for (uint32_t i = 0, start = 0; i < used_count; i++) {
        uint32_t count = counts[used[i]];
        counts[used[i]] = start;
        start += count;
    }
    uint32_t rows[BATCH_ROWS];
    for (uint32_t row = 0; row < batch->count; row++) rows[counts[buckets[row]]++] = row;
    bool added = true;
    for (uint32_t i = 0, start = 0; i < used_count; i++) {
        uint32_t end = counts[used[i]];
        added = added && add_to_bucket(scatter, used[i], batch, rows + start, end - start);
        counts[used[i]] = 0;
        start = end;
    }
    return added;
}

static bool close_buckets(struct scatter *scatter, bool delivering) {
    array_each (bucket, &scatter->open_buckets) {
        struct bucket_builder *open = scatter->builders[*bucket];
        delivering = delivering && builder_flush(&open->builder);
        builder_fini(&open->builder);
        free(open);
        scatter->builders[*bucket] = NULL;
    }
    scatter->open_buckets.count = 0;
    scatter->memory_used = scatter->bytes_held = 0;
    return delivering;
}

bool scatter_flush(struct scatter *scatter) { return close_buckets(scatter, true); }

void scatter_fini(struct scatter *scatter) {
    close_buckets(scatter, false);
    array_fini(&scatter->open_buckets);
    free(scatter->builders);
    free(scatter->counts);
}
