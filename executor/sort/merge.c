#include "executor/sort/merge.h"

#include "executor/blocks/blocks.h"
#include "executor/task/bucket.h"
#include "runtime/base/assert.h"

enum { MIN_FAN_IN = 4, MAX_FAN_IN = 128 };
/* What one open run may hold: a batch as stored, and unpacked. */
#define BYTES_PER_RUN (3 * BATCH_BYTES)

struct open_run {
    struct spill_file_reader *reader;
    const rdd_batch *batch;
    const rdd_column *keys;
    uint32_t row;
    uint64_t prefix; /* of the key at `row`; 0 under a comparator */
};

struct merger {
    struct order *order;
    struct open_run open_runs[MAX_FAN_IN];
    struct open_run *heap[MAX_FAN_IN];
    size_t live;
};

static inline bool precedes(struct merger *merger, const struct open_run *a,
                            const struct open_run *b) {
    if (a->prefix != b->prefix) return a->prefix < b->prefix;
    int order = order_compare(merger->order, a->keys, a->row, b->keys, b->row);
    return order ? order < 0 : a < b;
}

static void sift_down(struct merger *merger, size_t at) {
    struct open_run **heap = merger->heap;
    struct open_run *run = heap[at];
    for (size_t child; (child = 2 * at + 1) < merger->live; at = child) {
        child += child + 1 < merger->live && precedes(merger, heap[child + 1], heap[child]);
        if (!precedes(merger, heap[child], run)) break;
        heap[at] = heap[child];
    }
    heap[at] = run;
}

static inline void load_key(const struct merger *merger, struct open_run *run) {
    rdd_bytes key = rdd_cell(run->keys, run->row);
    run->prefix = merger->order->custom ? 0 : load_prefix(key.data, key.size);
}

static bool load_batch(const struct merger *merger, struct open_run *run) {
    run->batch = spill_file_reader_next(run->reader);
    if (!run->batch) return false;
    run->keys = &run->batch->columns[merger->order->encoder.stored_at];
    run->row = 0;
    load_key(merger, run);
    return true;
}

/* Advances the run at the top of the heap for as long as it stays there, up to row `end`. */
static void advance(struct merger *merger, struct open_run *run, uint32_t end) {
    while (++run->row < end) {
        load_key(merger, run);
        sift_down(merger, 0);
        if (merger->heap[0] != run) return;
    }
}

static bool merge_into(struct merger *merger, struct task *task, uint64_t limit,
                       struct builder *output) {
    while (merger->live && limit) {
        struct open_run *run = merger->heap[0];
        uint32_t first = run->row;
        advance(merger, run, first + (uint32_t)MIN(run->batch->count - first, limit));
        limit -= run->row - first;
        if (!builder_add_range(output, run->batch->columns, first, run->row - first)) return false;
        if (run->row < run->batch->count) continue;
        if (!load_batch(merger, run)) merger->heap[0] = merger->heap[--merger->live];
        if (task_stopped(task)) return false;
        sift_down(merger, 0);
    }
    return !task_stopped(task);
}

/* Merges `count` runs, from the bucket `first` on. */
static bool merge_some(struct order *order, struct bucket first, uint32_t count, uint64_t limit,
                       struct builder *output) {
    ASSERT(count <= MAX_FAN_IN);
    struct merger merger = {.order = order};
    for (uint32_t i = 0; i < count; i++) {
        merger.open_runs[i].reader = spill_file_reader_new(first.spill_file, first.index + i);
        if (load_batch(&merger, &merger.open_runs[i]))
            merger.heap[merger.live++] = &merger.open_runs[i];
    }
    for (size_t at = merger.live / 2; at-- > 0;) sift_down(&merger, at);
    bool complete = merge_into(&merger, first.step->task, limit, output);
    for (uint32_t i = 0; i < count; i++) spill_file_reader_free(merger.open_runs[i].reader);
    return complete;
}

bool merge_runs(const struct step *step, struct order *order, struct spill_file *runs,
                uint32_t count, uint64_t limit, struct builder *output) {
    uint32_t fan_in = (uint32_t)MIN(
        MAX(step->task->executor->working_memory / BYTES_PER_RUN, MIN_FAN_IN), MAX_FAN_IN);
    bool complete = true;
    while (complete && count > fan_in) {
        struct bucket_sink longer =
            bucket_sink((struct bucket){step, spill_file_new(step->task), 0});
        for (uint32_t first = 0; complete && first < count;
             first += fan_in, longer.bucket.index++) {
            struct builder run;
            builder_init(&run, order->encoder.stored, &longer.sink);
            struct bucket bucket = {step, runs, first};
            complete = step_finish(
                step, &run, merge_some(order, bucket, MIN(fan_in, count - first), limit, &run));
        }
        spill_file_free(runs);
        runs = longer.bucket.spill_file;
        count = longer.bucket.index;
    }
    complete = complete && merge_some(order, (struct bucket){step, runs, 0}, count, limit, output);
    spill_file_free(runs);
    return complete;
}
