#include "executor/expressions/statistics.h"

#include "executor/expressions/steps.h"

#include <math.h>
#include <xxhash.h>

static bool has_positions(rdd_sql_type type) {
    return type != RDD_VOID && type != RDD_BOOLEAN && type != RDD_STRING;
}

/* A decimal goes by its digits alone. NaN is SQL's greatest number. */
static inline double position_in(const rdd_column *column, uint32_t row, rdd_sql_type type) {
    if (type == RDD_DATE) return rdd__get_i32(column, row);
    if (type == RDD_DOUBLE) return fmin(rdd__get_f64(column, row), INFINITY);
    return is_wide(type) ? (double)wide_in(column, row) : (double)rdd__get_i64(column, row);
}

double value_position(rdd_value value) {
    if (!has_positions(value.type)) return NAN;
    rdd_bytes cell = value_cell(&value);
    return position_in(&(rdd_column){.data = cell.data, .width = (uint32_t)cell.size}, 0,
                       value.type);
}

/* ---- Distinct values ---- */

static void sketch_add(struct distinct_sketch *sketch, const rdd_column *column, uint32_t count) {
    for (uint32_t row = 0; row < count; row++) {
        if (column_is_null(column, row)) continue;
        rdd_bytes cell = rdd_cell(column, row);
        uint64_t hash = XXH3_64bits(cell.data, cell.size);
        uint8_t rank = (uint8_t)(__builtin_clzll(hash << SKETCH_BITS | 1) + 1);
        uint8_t *kept = &sketch->ranks[hash >> (64 - SKETCH_BITS)];
        if (rank > *kept) *kept = rank;
    }
}

void sketch_merge(struct distinct_sketch *total, const struct distinct_sketch *added) {
    for (size_t i = 0; i < COUNT_OF(total->ranks); i++)
        total->ranks[i] = MAX(total->ranks[i], added->ranks[i]);
}

/* Small counts go by the number of empty registers, which is more exact there. */
double sketch_estimate(const struct distinct_sketch *sketch) {
    double registers = 1 << SKETCH_BITS, sum = 0, empty = 0;
    for (size_t i = 0; i < COUNT_OF(sketch->ranks); i++) {
        sum += ldexp(1, -sketch->ranks[i]);
        empty += !sketch->ranks[i];
    }
    double estimate = 0.72 * registers * registers / sum;
    return estimate < 2.5 * registers && empty > 0 ? registers * log(registers / empty) : estimate;
}

/* ---- Measuring ---- */

static void widen_range(struct value_range *range, const rdd_column *column, uint32_t from,
                        uint32_t end, rdd_sql_type type) {
    struct value_range found =
        has_positions(type) ? *range : (struct value_range){-INFINITY, INFINITY};
    for (uint32_t row = has_positions(type) ? from : end; row < end; row++) {
        if (column_is_null(column, row)) continue;
        double position = position_in(column, row, type);
        found = (struct value_range){MIN(found.low, position), MAX(found.high, position)};
    }
    *range = found;
}

static void run_statistics(rdd_input *const *inputs, rdd_out *out, rdd_task *task) {
    const rdd_sql_type *types = rdd_env(task);
    size_t width = rdd_env_size(task) / sizeof *types;
    uint64_t rows = 0;
    struct buffer report = {0};
    size_t head = sizeof rows + width * sizeof(struct distinct_sketch);
    memset(buffer_extend(&report, head), 0, head);
    while (rdd__refill(inputs[0])) {
        const rdd_batch *batch = inputs[0]->batch;
        for (size_t i = 0; i < width; i++)
            sketch_add((struct distinct_sketch *)(report.data + sizeof rows) + i,
                       &batch->columns[i], batch->count);
        for (uint32_t from = 0, end; from < batch->count; rows += end - from, from = end) {
            end = (uint32_t)MIN(batch->count, from + ZONE_ROWS - rows % ZONE_ROWS);
            for (size_t i = 0; rows % ZONE_ROWS == 0 && i < width; i++)
                buffer_append(&report, &(struct value_range){INFINITY, -INFINITY},
                              sizeof(struct value_range));
            struct value_range *zone =
                (struct value_range *)(void *)(report.data + report.size) - width;
            for (size_t i = 0; i < width; i++)
                widen_range(&zone[i], &batch->columns[i], from, end, types[i]);
        }
    }
    memcpy(report.data, &rows, sizeof rows);
    builder_add_cells(builder_of(out), &(rdd_bytes){report.data, report.size});
    buffer_fini(&report);
}

/* ---- Skipping ---- */

static void *row_count_new(RDD__UNUSED rdd_task *task) { return xcalloc(1, sizeof(uint64_t)); }
static void row_count_free(void *state, RDD__UNUSED rdd_task *task) { free(state); }

static void run_skip(const rdd_batch *batch, rdd_out *out, rdd_task *task) {
    const uint64_t *offsets = rdd_env(task);
    uint64_t *seen = rdd_partition_state(task), partition = rdd_partition_index(task);
    uint64_t first = offsets[partition] + *seen / ZONE_ROWS;
    *seen += batch->count;
    uint64_t last = offsets[partition] + (*seen - 1) / ZONE_ROWS;
    const bool *wanted = rdd_env(task);
    /* A partition that has grown was computed again with other rows, which the driver will see. */
    if (last >= rdd_env_size(task) || wanted[first] || wanted[last])
        emit_batch(builder_of(out), batch);
}

static const rdd_code statistics_code = {"statistics", RDD_ROLE_STREAM,
                                         .run = (void (*)(void))run_statistics};
static const rdd_code skip_code = {"skip zones", RDD_ROLE_MAP, .run = (void (*)(void))run_skip};

const rdd_fn statistics_step = {.code = &statistics_code};
const rdd_fn skip_zones_step = {
    &skip_code, .hooks = {.partition_setup = row_count_new, .partition_teardown = row_count_free}};
