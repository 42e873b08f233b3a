#include "executor/sort/merge.h"

#include "executor/blocks/blocks.h"
#include "executor/task/bucket.h"

enum { FEWEST_WAYS = 4, MOST_WAYS = 128 };
/* What one open run may hold: a batch as stored, and unpacked. */
#define BYTES_PER_WAY (3 * BATCH_BYTES)

struct way {
    struct spill_file_reader *reader;
    const rdd_batch *batch;
    const rdd_column *keys;
    uint32_t row;
    uint64_t prefix; /* of the key at `row`; 0 under a comparator */
};

struct merger {
    struct order *order;
    struct way ways[MOST_WAYS];
    struct way *heap[MOST_WAYS];
    size_t live;
};

static inline bool precedes(struct merger *merger, const struct way *a, const struct way *b) {
    if (a->prefix != b->prefix) return a->prefix < b->prefix;
    int order = order_compare(merger->order, a->keys, a->row, b->keys, b->row);
    return order ? order < 0 : a < b;
}

static void sift_down(struct merger *merger, size_t at) {
    struct way **heap = merger->heap;
    struct way *way = heap[at];
    for (size_t child; (child = 2 * at + 1) < merger->live; at = child) {
        child += child + 1 < merger->live && precedes(merger, heap[child + 1], heap[child]);
        if (!precedes(merger, heap[child], way)) break;
        heap[at] = heap[child];
    }
    heap[at] = way;
}

static inline void load_key(const struct merger *merger, struct way *way) {
    rdd_bytes key = rdd_cell(way->keys, way->row);
    way->prefix = merger->order->custom ? 0 : load_prefix(key.data, key.size);
}

static bool load_batch(const struct merger *merger, struct way *way) {
    way->batch = spill_file_reader_next(way->reader);
    if (!way->batch) return false;
    way->keys = &way->batch->columns[merger->order->encoder.stored_at];
    way->row = 0;
    load_key(merger, way);
    return true;
}

/* Moves the leading run on for as long as it leads within its batch. */
static void advance(struct merger *merger, struct way *way, uint32_t end) {
    while (++way->row < end) {
        load_key(merger, way);
        sift_down(merger, 0);
        if (merger->heap[0] != way) return;
    }
}

static bool drain(struct merger *merger, struct task *task, uint64_t limit,
                  struct builder *output) {
    while (merger->live && limit) {
        struct way *way = merger->heap[0];
        uint32_t first = way->row;
        advance(merger, way, first + (uint32_t)MIN(way->batch->count - first, limit));
        limit -= way->row - first;
        if (!builder_add_range(output, way->batch->columns, first, way->row - first)) return false;
        if (way->row < way->batch->count) continue;
        if (!load_batch(merger, way)) merger->heap[0] = merger->heap[--merger->live];
        if (task_stopped(task)) return false;
        sift_down(merger, 0);
    }
    return !task_stopped(task);
}

/* Merges `count` runs, from the bucket `first` on. */
static bool merge_ways(struct order *order, struct bucket first, uint32_t count, uint64_t limit,
                       struct builder *output) {
    struct merger merger = {.order = order};
    for (uint32_t i = 0; i < count; i++) {
        merger.ways[i].reader = spill_file_reader_new(first.spill_file, first.index + i);
        if (load_batch(&merger, &merger.ways[i])) merger.heap[merger.live++] = &merger.ways[i];
    }
    for (size_t at = merger.live / 2; at-- > 0;) sift_down(&merger, at);
    bool complete = drain(&merger, first.step->task, limit, output);
    for (uint32_t i = 0; i < count; i++) spill_file_reader_free(merger.ways[i].reader);
    return complete;
}

bool merge_runs(const struct step *step, struct order *order, struct spill_file *runs,
                uint32_t count, uint64_t limit, struct builder *output) {
    uint32_t ways = (uint32_t)MIN(
        MAX(step->task->executor->working_memory / BYTES_PER_WAY, FEWEST_WAYS), MOST_WAYS);
    bool complete = true;
    while (complete && count > ways) {
        struct bucket_sink longer =
            bucket_sink((struct bucket){step, spill_file_new(step->task), 0});
        for (uint32_t first = 0; complete && first < count; first += ways, longer.bucket.index++) {
            struct builder run;
            builder_init(&run, order->encoder.stored, &longer.sink);
            struct bucket bucket = {step, runs, first};
            complete = step_finish(
                step, &run, merge_ways(order, bucket, MIN(ways, count - first), limit, &run));
        }
        spill_file_free(runs);
        runs = longer.bucket.spill_file;
        count = longer.bucket.index;
    }
    complete = complete && merge_ways(order, (struct bucket){step, runs, 0}, count, limit, output);
    spill_file_free(runs);
    return complete;
}
