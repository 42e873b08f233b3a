#include "executor/operators/subset.h"

#include <rdd/functions.h>

static size_t values_size(const rdd_column *column, size_t count) {
    return round_up(count * (column->starts ? 2 * sizeof(uint32_t) : column->width), 16);
}

static rdd_column gather_column(const rdd_column *column, const uint32_t *rows, uint32_t count,
                                char *memory) {
    rdd_column picked = {.data = memory, .width = column->width};
    if (column->starts) {
        uint32_t *bounds = (uint32_t *)(void *)memory;
        for (uint32_t i = 0; i < count; i++) {
            bounds[i] = rows[i] == RDD__SKIP ? 0 : column->starts[rows[i]];
            bounds[count + i] = rows[i] == RDD__SKIP ? 0 : column->ends[rows[i]];
        }
        picked.data = column->data;
        picked.starts = bounds;
        picked.ends = bounds + count;
    } else {
        gather_fixed(memory, column->data, rows, count, column->width);
    }
    if (column->nulls) {
        char *nulls = memory + values_size(column, count);
        gather_fixed(nulls, (const char *)column->nulls, rows, count, 1);
        picked.nulls = (const uint8_t *)nulls;
    }
    return picked;
}

static size_t column_size(const rdd_column *column, size_t count) {
    return values_size(column, count) + (column->nulls ? round_up(count, 16) : 0);
}

const rdd_batch *subset_of(struct subset *subset, const rdd_batch *batch, const uint32_t *rows,
                           uint32_t count, const bool *wanted) {
    size_t size = 0;
    for (uint32_t i = 0; i < batch->column_count; i++)
        size += column_size(&batch->columns[i], count);
    char *memory = buffer_reset(&subset->memory, size);
    rdd_column *columns = batch_view_reset(&subset->view, count, batch->column_count);
    for (uint32_t i = 0; i < batch->column_count; i++) {
        columns[i] = wanted && !wanted[i] ? (rdd_column){.data = memory}
                                          : gather_column(&batch->columns[i], rows, count, memory);
        memory += column_size(&batch->columns[i], count);
    }
    subset->view.batch.origin = batch->origin;
    return &subset->view.batch;
}

void subset_fini(struct subset *subset) {
    batch_view_fini(&subset->view);
    buffer_fini(&subset->memory);
}
