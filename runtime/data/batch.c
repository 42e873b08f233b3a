#include "runtime/data/batch.h"

#include "runtime/base/cpu.h"

WIDER_VECTORS static size_t total_size(const uint32_t *starts, const uint32_t *ends, size_t count) {
    size_t total = 0;
    for (size_t row = 0; row < count; row++) total += ends[row] - starts[row];
    return total;
}

size_t column_bytes(const rdd_column *column, uint32_t count) {
    if (!column->starts) return (size_t)count * column->width;
    if (column_is_dense(column)) return column->starts[count] - column->starts[0];
    return total_size(column->starts, column->ends, count);
}

size_t batch_bytes(const rdd_batch *batch) {
    size_t total = 0;
    for (uint32_t i = 0; i < batch->column_count; i++)
        total += column_bytes(&batch->columns[i], batch->count);
    return total;
}

rdd_column *batch_view_reset(struct batch_view *view, uint32_t count, uint32_t column_count) {
    array_reserve(&view->columns, column_count);
    view->columns.count = column_count;
    view->batch =
        (rdd_batch){.count = count, .column_count = column_count, .columns = view->columns.items};
    return view->columns.items;
}

const rdd_batch *batch_view_slice(struct batch_view *view, const rdd_batch *batch, uint32_t from,
                                  uint32_t count) {
    rdd_column *columns = batch_view_reset(view, count, batch->column_count);
    for (uint32_t i = 0; i < batch->column_count; i++)
        columns[i] = column_from(&batch->columns[i], from);
    view->batch.origin = batch->origin;
    return &view->batch;
}

const rdd_batch *batch_view_join(struct batch_view *view, const rdd_batch *left,
                                 const rdd_batch *right) {
    rdd_column *to = batch_view_reset(view, left->count, left->column_count + right->column_count);
    for (uint32_t i = 0; i < left->column_count; i++) *to++ = left->columns[i];
    for (uint32_t i = 0; i < right->column_count; i++) *to++ = right->columns[i];
    view->batch.origin = left->origin;
    return &view->batch;
}

void batch_view_fini(struct batch_view *view) { array_fini(&view->columns); }
