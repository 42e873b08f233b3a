/* Exact percentiles. Before the shuffle, a TOTAL_VALUES collects each group's values, in pieces of
 * a bounded size. After it, the pieces are sorted by their keys, so that the step here sees one
 * group at a time. It selects the wanted ranks by quickselect, without sorting the values. A group
 * that outgrows the working memory goes to a spill file, and is read once for each digit of the
 * answer. */
#include "executor/aggregate/sql_totals.h"
#include "executor/blocks/blocks.h"
#include "executor/expressions/steps.h"
#include "executor/shuffle/keys.h"
#include "executor/task/invocation.h"
#include "runtime/base/random.h"

#include <math.h>

#define SIGN_BIT ((uint64_t)1 << 63)

/* One argument's values in the current group, each mapped to a number that orders as it does. */
struct values {
    bool are_reals;
    uint64_t count;
    struct buffer held;
    struct spill_file *spilled; /* NULL if all are held */
};

static inline uint64_t to_ordered(uint64_t bits, bool is_real) {
    const uint64_t infinity = 0x7ff0000000000000U;
    if (is_real && (bits & ~SIGN_BIT) > infinity) bits &= ~SIGN_BIT; /* NaN is the greatest */
    return is_real && bits & SIGN_BIT ? ~bits : bits ^ SIGN_BIT;
}

static uint64_t from_ordered(uint64_t ordered, bool is_real) {
    return is_real && !(ordered & SIGN_BIT) ? ~ordered : ordered ^ SIGN_BIT;
}

static void spill_values(struct values *values, struct task *task) {
    if (!values->spilled) values->spilled = spill_file_new(task);
    const rdd_column all = {.data = values->held.data, .width = sizeof(uint64_t)};
    const uint32_t count = (uint32_t)(values->held.size / sizeof(uint64_t));
    for (uint32_t first = 0; first < count; first += BATCH_ROWS) {
        rdd_column some = column_from(&all, first);
        rdd_batch batch = {MIN(count - first, BATCH_ROWS), 1, .columns = &some};
        if (!spill_file_add(values->spilled, 0, &batch)) break;
    }
    values->held.size = 0;
}

static void add_values(struct values *values, rdd_bytes piece) {
    uint64_t *restrict to = buffer_extend(&values->held, piece.size);
    const size_t count = piece.size / sizeof *to;
    const bool are_reals = values->are_reals;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, piece.data + i * sizeof bits, sizeof bits);
        to[i] = to_ordered(bits, are_reals);
    }
    values->count += count;
}

static void clear_values(struct values *values) {
    if (values->spilled) spill_file_free(values->spilled);
    values->spilled = NULL;
    values->held.size = values->count = 0;
}

/* ---- Selection. Ranks count from 0. ---- */

/* Moves the items that are at most `most` to the front, with no branch, and returns how many. */
static size_t partition(uint64_t *items, size_t count, uint64_t most) {
    size_t front = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t item = items[i];
        items[i] = items[front];
        items[front] = item;
        front += item <= most;
    }
    return front;
}

/* Also leaves the items of lower ranks before `rank`, and those of higher ranks after it. */
static uint64_t quickselect(uint64_t *items, size_t count, size_t rank) {
    for (uint64_t random = count; count > 1;) {
        uint64_t pivot = items[random_below(&random, count)];
        size_t front = partition(items, count, pivot);
        /* With nothing after the pivot, only parting it from its equals makes progress. */
        if (front == count) {
            front = pivot ? partition(items, count, pivot - 1) : 0;
            if (rank >= front) return pivot;
        }
        if (rank < front) {
            count = front;
        } else {
            items += front;
            count -= front;
            rank -= front;
        }
    }
    return items[0];
}

/* Each pass counts the next digit of the values that start as the answer does. */
static uint64_t select_spilled(struct spill_file *file, uint64_t rank) {
    enum { DIGIT_BITS = 13, DIGITS = 1 << DIGIT_BITS, PASSES = 5 };
    uint64_t *counts = xmalloc(DIGITS * sizeof *counts), answer = 0;
    for (int shift = (PASSES - 1) * DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        memset(counts, 0, DIGITS * sizeof *counts);
        struct spill_file_reader *reader = spill_file_reader_new(file, 0);
        for (const rdd_batch *batch; (batch = spill_file_reader_next(reader));) {
            for (uint32_t row = 0; row < batch->count; row++) {
                uint64_t digit = (rdd__get_u64(batch->columns, row) ^ answer) >> shift;
                if (digit < DIGITS) counts[digit]++;
            }
        }
        spill_file_reader_free(reader);
        uint64_t digit = 0;
        for (; digit + 1 < DIGITS && rank >= counts[digit]; digit++) rank -= counts[digit];
        answer |= digit << shift;
    }
    free(counts);
    return answer;
}

/* The bits of the values at `rank` and, if `both`, at the next rank. */
static void select_pair(struct values *values, uint64_t rank, bool both, uint64_t pair[2]) {
    uint64_t *items = (uint64_t *)(void *)values->held.data, low, high = UINT64_MAX;
    if (values->spilled) {
        low = select_spilled(values->spilled, rank);
        if (both) high = select_spilled(values->spilled, rank + 1);
    } else {
        low = quickselect(items, values->count, rank);
        for (size_t i = rank + 1; both && i < values->count; i++) high = MIN(high, items[i]);
    }
    pair[0] = from_ordered(low, values->are_reals);
    pair[1] = from_ordered(both ? high : low, values->are_reals);
}

/* The bits of the result. There is at least one value. */
static uint64_t percentile_of(struct values *values, struct percentile percentile) {
    const double count = (double)values->count;
    /* A discrete one is the first value with at least that fraction of them all at or before it. */
    double position = percentile.kind == PERCENTILE_CONTINUOUS
                          ? (count - 1) * percentile.fraction
                          : fmax(ceil(count * percentile.fraction), 1) - 1;
    double below = floor(position), above = ceil(position), reals[2];
    uint64_t pair[2];
    select_pair(values, (uint64_t)(percentile.descending ? count - 1 - above : below),
                below < above, pair);
    memcpy(reals, pair, sizeof reals);
    double value = reals[percentile.descending], next = reals[!percentile.descending];
    if (pair[0] == pair[1] || value == next) return pair[0];
    double between = (above - position) * value + (position - below) * next;
    memcpy(pair, &between, sizeof between);
    return pair[0];
}

/* ---- The step ---- */

struct selecting {
    struct task *task;
    struct builder *output;
    const struct running_total *totals;
    uint32_t total_count; /* without those of TOTAL_VALUES, which follow */
    uint32_t argument_count;
    struct values *values; /* for each of those */
    struct key_encoder encoder;
    struct builder key; /* of the current group */
    struct buffer encoded_key;
    bool in_group;
    rdd_bytes *cells;
    uint64_t *results;
};

static void end_group(struct selecting *selecting) {
    const struct running_total *totals = selecting->totals;
    const rdd_batch *key = builder_batch(&selecting->key);
    for (uint32_t i = 0; i < key->column_count; i++)
        selecting->cells[i] = column_cell_or_null(&key->columns[i], 0);
    for (uint32_t argument = 0; argument < selecting->argument_count; argument++) {
        struct values *values = &selecting->values[argument];
        if (values->spilled) spill_values(values, selecting->task);
        for (uint32_t i = 0; i < selecting->total_count; i++) {
            if (totals[i].kind != TOTAL_PERCENTILE ||
                totals[i].column != totals[selecting->total_count + argument].column)
                continue;
            bool any = values->count && !task_stopped(selecting->task);
            selecting->results[i] = any ? percentile_of(values, totals[i].percentile) : 0;
            selecting->cells[key->column_count + i] =
                (rdd_bytes){(const char *)&selecting->results[i], sizeof(uint64_t)};
        }
        clear_values(values);
    }
    if (!task_stopped(selecting->task)) builder_add_cells(selecting->output, selecting->cells);
}

static void add_pieces(struct selecting *selecting, const rdd_batch *batch) {
    const rdd_column *pieces = batch->columns + selecting->output->schema.count;
    const rdd_column *keys =
        selecting->key.schema.count ? key_encode(&selecting->encoder, batch) : NULL;
    const size_t most_held =
        selecting->task->executor->working_memory / growing_bytes(selecting->argument_count);
    for (uint32_t row = 0; row < batch->count; row++) {
        if (keys && !(selecting->in_group &&
                      rdd_equal(rdd_cell(keys, row), buffer_bytes(&selecting->encoded_key)))) {
            if (selecting->in_group) end_group(selecting);
            builder_clear(&selecting->key);
            builder_add_range(&selecting->key, batch->columns, row, 1);
            selecting->encoded_key.size = 0;
            buffer_append(&selecting->encoded_key, rdd_cell(keys, row).data,
                          rdd_cell(keys, row).size);
        }
        selecting->in_group = true;
        for (uint32_t i = 0; i < selecting->argument_count; i++) {
            add_values(&selecting->values[i], rdd_cell(&pieces[i], row));
            if (selecting->values[i].held.size > most_held)
                spill_values(&selecting->values[i], selecting->task);
        }
    }
}

static void run_percentiles(rdd_input *const *inputs, rdd_out *out, rdd_task *task) {
    struct selecting selecting = {invocation_of(task)->step->task, builder_of(out),
                                  .totals = rdd_env(task)};
    const struct schema schema = selecting.output->schema;
    while (selecting.totals[selecting.total_count].kind != TOTAL_VALUES) selecting.total_count++;
    selecting.argument_count =
        (uint32_t)(rdd_env_size(task) / sizeof *selecting.totals) - selecting.total_count;
    selecting.values = xcalloc(selecting.argument_count, sizeof *selecting.values);
    for (uint32_t i = 0; i < selecting.argument_count; i++)
        selecting.values[i].are_reals =
            selecting.totals[selecting.total_count + i].type == RDD_DOUBLE;
    selecting.cells = xcalloc(schema.count, sizeof *selecting.cells);
    selecting.results = xcalloc(selecting.total_count, sizeof *selecting.results);
    struct schema key = schema_slice(schema, 0, schema.count - selecting.total_count);
    key_encoder_init(&selecting.encoder, key, key.count, NULL);
    builder_init(&selecting.key, key, NULL);

    while (rdd__refill(inputs[0])) {
        rdd_batch totals = batch_columns(inputs[0]->batch, 0, schema.count);
        if (emit_batch(selecting.output, &totals)) add_pieces(&selecting, inputs[0]->batch);
    }
    if (selecting.in_group && !task->stopped) end_group(&selecting);

    for (uint32_t i = 0; i < selecting.argument_count; i++) {
        clear_values(&selecting.values[i]);
        buffer_fini(&selecting.values[i].held);
    }
    builder_fini(&selecting.key);
    key_encoder_fini(&selecting.encoder);
    buffer_fini(&selecting.encoded_key);
    free(selecting.values);
    free(selecting.cells);
    free(selecting.results);
}

static const rdd_code percentiles_code = {"percentiles", RDD_ROLE_STREAM,
                                          .run = (void (*)(void))run_percentiles};
const rdd_fn select_percentiles = {.code = &percentiles_code};
