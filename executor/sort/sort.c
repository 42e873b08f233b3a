/* Sorts one partition, or finds its first `limit` records. Records are held until the working
 * memory is full, then sorted and written to a spill file as a run; the runs are merged at the
 * end.
 *
 * With a limit, the held records are cut back to the best `limit` whenever there are twice as
 * many. The last of those is a cutoff, and later records that do not precede it are dropped at
 * once. */
#include "executor/blocks/blocks.h"
#include "executor/sort/merge.h"
#include "executor/sort/quick.h"
#include "executor/sort/radix.h"
#include "executor/task/bucket.h"
#include "executor/task/memo.h"
#include "runtime/base/assert.h"

/* An order depends on nothing but the encoded keys. This keeps its memo apart from other kinds. */
enum { SORT_SEED = 1 };

struct sort {
    struct sink sink;
    const struct step *step;
    uint64_t limit;
    struct order order;
    struct builder held;
    struct buffer memory;
    struct memo memo; /* of the order of each run */
    struct bucket_sink runs;
    bool has_cutoff; /* the first `limit` held records are in order */
};

static const rdd_column *held_keys(struct sort *sort) {
    return &builder_batch(&sort->held)->columns[sort->order.encoder.stored_at];
}

static const uint32_t *sorted_rows(struct sort *sort) {
    uint32_t count = sort->held.out.count;
    if (sort->order.custom) return quick_sort(&sort->order, held_keys(sort), count, &sort->memory);
    if (count < MEMO_LEAST_KEYS) return radix_sort(held_keys(sort), count, &sort->memory);
    const uint32_t *rows = memo_recall(&sort->memo, held_keys(sort), count);
    if (rows) return rows;
    rows = radix_sort(held_keys(sort), count, &sort->memory);
    uint32_t *copy = memo_add(&sort->memo, count * sizeof *rows);
    if (copy) memcpy(copy, rows, count * sizeof *rows);
    return rows;
}

static bool empty_into(struct sort *sort, struct builder *output) {
    const uint32_t *rows = sorted_rows(sort);
    uint32_t count = (uint32_t)MIN(sort->held.out.count, sort->limit);
    bool wanted = !task_stopped(sort->step->task) &&
                  builder_add_rows(output, builder_batch(&sort->held), rows, count);
    builder_clear(&sort->held);
    sort->memory.size = 0;
    sort->has_cutoff = false;
    return wanted;
}

static bool write_run(struct sort *sort) {
    if (!sort->runs.bucket.spill_file)
        sort->runs.bucket.spill_file = spill_file_new(sort->step->task);
    struct builder run;
    builder_init(&run, sort->held.schema, &sort->runs.sink);
    bool written = step_finish(sort->step, &run, empty_into(sort, &run));
    sort->runs.bucket.index++;
    return written;
}

static bool keep_best(struct sort *sort) {
    struct builder best;
    builder_init(&best, sort->held.schema, NULL);
    bool kept = empty_into(sort, &best) && builder_add_batch(&sort->held, builder_batch(&best));
    sort->has_cutoff = true;
    return step_finish(sort->step, &best, kept);
}

/* The last in order of the batch's last `limit` rows. No row that comes after it can be wanted. */
static uint32_t bounding_row(struct sort *sort, const rdd_column *keys, uint32_t count) {
    uint32_t bound = count - 1;
    for (uint32_t row = count - (uint32_t)sort->limit; row < count - 1; row++)
        if (order_compare(&sort->order, keys, row, keys, bound) > 0) bound = row;
    return bound;
}

/* Input that comes in the reverse order, as for the latest rows of a log, always beats the cutoff.
 * Then the batch's own end is the better one. */
static bool hold_below_cutoff(struct sort *sort, const rdd_batch *batch) {
    const rdd_column *keys = &batch->columns[sort->order.encoder.stored_at];
    ASSERT(sort->held.out.count >= sort->limit);
    const rdd_column *bounds = held_keys(sort);
    uint32_t bound = (uint32_t)sort->limit - 1;
    int ties_pass = 0;
    if (sort->limit < batch->count / 2 &&
        order_compare(&sort->order, keys, batch->count - 1, bounds, bound) < 0) {
        uint32_t own = bounding_row(sort, keys, batch->count);
        if (order_compare(&sort->order, keys, own, bounds, bound) < 0)
            bounds = keys, bound = own, ties_pass = 1;
    }
    uint32_t rows[BATCH_ROWS];
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->count; row++)
        if (order_compare(&sort->order, keys, row, bounds, bound) < ties_pass) rows[count++] = row;
    return builder_add_rows(&sort->held, batch, rows, count);
}

static bool sort_push(struct sink *sink, const rdd_batch *batch) {
    struct sort *sort = (struct sort *)sink;
    if (sort->has_cutoff && !sort->order.custom &&
        !key_may_precede(&sort->order.encoder, batch, rdd_cell(held_keys(sort), sort->limit - 1)))
        return true;
    batch = key_attach(&sort->order.encoder, batch);
    if (!(sort->has_cutoff ? hold_below_cutoff(sort, batch)
                           : builder_add_batch(&sort->held, batch)))
        return false;
    size_t count = sort->held.out.count;
    if (!sort->order.custom && !sort->order.encoder.width)
        radix_add_keys(held_keys(sort), (uint32_t)count, &sort->memory);
    if (count / 2 > sort->limit && !keep_best(sort)) return false;
    /* Entries that are made as keys arrive lie in a buffer that doubles. */
    size_t entries = count * RADIX_BYTES_PER_KEY, bytes = growing_bytes(builder_bytes(&sort->held));
    bytes += sort->memory.size ? growing_bytes(entries) : entries;
    return bytes <= sort->step->task->executor->working_memory || write_run(sort);
}

bool run_sort(const struct step *step, struct sink *sink) {
    const struct sort_parameters *parameters = PARAMETERS(step->node, struct sort_parameters);
    if (parameters->limit == 0) return true;
    struct sort sort = {.sink = {.push = sort_push},
                        .step = step,
                        .limit = parameters->limit,
                        .memo = {parameters->may_recur ? MEMO_UNOPENED : MEMO_OFF, SORT_SEED},
                        .runs = bucket_sink((struct bucket){.step = step})};
    struct builder output;
    builder_init(&output, step->node->schema, sink);
    bool complete = order_init(&sort.order, step, step->node->schema, &parameters->order);
    builder_init(&sort.held, sort.order.encoder.stored, NULL);
    complete = complete && step_read(step, 0, &sort.sink) &&
               (sort.runs.bucket.spill_file ? write_run(&sort) : empty_into(&sort, &output));
    complete = step_finish(step, &sort.held, complete);
    memo_close(&sort.memo, complete);
    buffer_fini(&sort.memory);
    struct bucket runs = sort.runs.bucket;
    if (runs.spill_file && complete)
        complete = merge_runs(step, &sort.order, runs.spill_file, runs.index, sort.limit, &output);
    else if (runs.spill_file)
        spill_file_free(runs.spill_file);
    order_fini(&sort.order);
    return step_finish(step, &output, complete);
}
