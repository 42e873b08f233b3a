#include "executor/shuffle/scatter.h"

struct outlet {
    struct sink sink;
    struct scatter *scatter;
    uint32_t bucket;
    size_t peak; /* the most it has held, which is what its buffers have grown to */
    struct builder builder;
};

static bool outlet_push(struct sink *sink, const rdd_batch *batch) {
    struct outlet *outlet = (struct outlet *)sink;
    return outlet->scatter->deliver(outlet->scatter, outlet->bucket, batch);
}

static bool add_to_bucket(struct scatter *scatter, uint32_t bucket, const rdd_batch *batch,
                          const uint32_t *rows, uint32_t count) {
    struct outlet *outlet = scatter->outlets[bucket];
    if (!outlet) {
        outlet = scatter->outlets[bucket] = xmalloc(sizeof *outlet);
        *outlet =
            (struct outlet){.sink = {.push = outlet_push}, .scatter = scatter, .bucket = bucket};
        builder_init(&outlet->builder, scatter->schema, &outlet->sink);
    }
    bool added = builder_add_rows(&outlet->builder, batch, rows, count);
    size_t bytes = builder_bytes(&outlet->builder);
    if (bytes > outlet->peak) {
        scatter->held += bytes - outlet->peak;
        outlet->peak = bytes;
    }
    return added;
}

/* A counting sort that visits only the buckets in use, since there may be far more buckets than
 * rows.
 */
static bool deal(struct scatter *scatter, const rdd_batch *batch, const uint32_t *buckets) {
    uint32_t *counts = scatter->counts;
    uint32_t used[BATCH_ROWS] = {0};
    uint32_t used_count = 0;
    for (uint32_t row = 0; row < batch->count; row++) {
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

bool scatter_add(struct scatter *scatter, const rdd_batch *batch, const uint32_t *buckets) {
    if (!scatter->outlets) {
        scatter->outlets = xcalloc(scatter->bucket_count, sizeof(struct outlet *));
        scatter->counts = xcalloc(scatter->bucket_count, sizeof *scatter->counts);
    }
    if (!deal(scatter, batch, buckets)) return false;
    return growing_bytes(scatter->held) <= scatter->limit || scatter_flush(scatter);
}

static bool close_outlets(struct scatter *scatter, bool delivering) {
    for (uint32_t bucket = 0; scatter->outlets && bucket < scatter->bucket_count; bucket++) {
        struct outlet *outlet = scatter->outlets[bucket];
        if (!outlet) continue;
        delivering = delivering && builder_flush(&outlet->builder);
        builder_fini(&outlet->builder);
        free(outlet);
        scatter->outlets[bucket] = NULL;
    }
    scatter->held = 0;
    return delivering;
}

bool scatter_flush(struct scatter *scatter) { return close_outlets(scatter, true); }

void scatter_fini(struct scatter *scatter) {
    close_outlets(scatter, false);
    free(scatter->outlets);
    free(scatter->counts);
}
