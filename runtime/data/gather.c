/* Copying rows of existing columns into a builder, a column at a time. */
#include "runtime/base/assert.h"
#include "runtime/base/cpu.h"
#include "runtime/base/wire.h"
#include "runtime/data/builder_column.h"

enum { PREFETCH_DISTANCE = 12, SHORT_VALUE = 16 };

/* The picked rows of one column. Without `rows`, the column has been moved to start at the first
 * of them. */
struct source {
    rdd_column column;
    const uint32_t *rows;
    bool absent;
};

static struct source source_of(const struct pick *pick, uint32_t column, uint32_t done) {
    if (!pick->columns) return (struct source){.column = {.data = ""}, .absent = true};
    if (pick->rows) return (struct source){pick->columns[column], pick->rows + done, false};
    return (struct source){.column = column_from(&pick->columns[column], pick->first + done)};
}

static inline rdd_bytes cell_of(const struct source *source, uint32_t index) {
    uint32_t row = source->rows ? source->rows[index] : index;
    return row == RDD__SKIP ? (rdd_bytes){source->column.data, 0} : rdd_cell(&source->column, row);
}

/* Writes the offsets of the values, stopping after the one that passes `limit`. Returns how many
 * it placed, and sets *total to where they end. */
static uint32_t place_values(struct source source, uint32_t *restrict offsets, uint32_t count,
                             size_t limit, size_t *total) {
    size_t end = offsets[0];
    uint32_t placed = 0;
    while (placed < count && end <= limit) {
        end += cell_of(&source, placed).size;
        offsets[++placed] = (uint32_t)end;
    }
    *total = end;
    return placed;
}

/* For values that are mostly short, of which only the start is worth prefetching. Inlined with and
 * without `starts`. */
static inline __attribute__((always_inline)) void copy_short(struct source source,
                                                             const uint32_t *starts, char *to,
                                                             const uint32_t *offsets,
                                                             size_t count) {
    const char *data = source.column.data;
    const size_t width = source.column.width;
    for (size_t i = 0; i < count; i++) {
        size_t row = source.rows[i], ahead = source.rows[MIN(i + PREFETCH_DISTANCE, count - 1)];
        size_t offset = offsets[i], size = offsets[i + 1] - offset;
        if (ahead != RDD__SKIP) __builtin_prefetch(data + (starts ? starts[ahead] : ahead * width));
        if (row == RDD__SKIP) continue;
        const char *from = data + (starts ? starts[row] : row * width);
        if (size <= SHORT_VALUE)
            memcpy(to + offset, from, SHORT_VALUE);
        else
            copy_padded(to + offset, from, size);
    }
}

static void copy_variable(struct source source, char *to, const uint32_t *offsets, uint32_t count) {
    if (offsets[count] == offsets[0]) return;
    if (!source.rows && column_is_dense(&source.column)) {
        memcpy(to + offsets[0], cell_of(&source, 0).data, offsets[count] - offsets[0]);
        return;
    }
    if (source.rows && offsets[count] - offsets[0] <= (size_t)count * (SHORT_VALUE - 4)) {
        if (source.column.starts)
            copy_short(source, source.column.starts, to, offsets, count);
        else
            copy_short(source, NULL, to, offsets, count);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count) {
            rdd_bytes ahead = cell_of(&source, i + PREFETCH_DISTANCE);
            __builtin_prefetch(ahead.data);
            __builtin_prefetch(ahead.data + ahead.size / 2);
            __builtin_prefetch(ahead.data + ahead.size);
        }
        rdd_bytes cell = cell_of(&source, i);
        copy_padded(to + offsets[i], cell.data, cell.size);
    }
}

/* Inlined with constant widths, so that each copy is one move. */
static inline __attribute__((always_inline)) void gather_width(char *to, const char *from,
                                                               const uint32_t *rows, uint32_t count,
                                                               size_t width, bool has_skips) {
    if (!has_skips) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) memcpy(to + i * width, from + rows[i] * width, width);
        return;
    }
    /* Skips come at random, so the choice must need no branch. */
    static const char ZEROS[16];
    for (size_t i = 0; i < count; i++) {
        if (width > sizeof ZEROS && rows[i] == RDD__SKIP) {
            memset(to + i * width, 0, width);
            continue;
        }
        uintptr_t skipped = -(uintptr_t)(rows[i] == RDD__SKIP);
        uintptr_t source =
            (((uintptr_t)from + rows[i] * width) & ~skipped) | ((uintptr_t)ZEROS & skipped);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        memcpy(to + i * width, (const char *)source, width);
    }
}

WIDER_VECTORS static void gather_any_width(char *to, const char *from, const uint32_t *rows,
                                           uint32_t count, size_t width) {
    uint32_t row_bits = 0;
    for (size_t i = 0; i < count; i++) row_bits |= rows[i];
    const bool has_skips = row_bits == RDD__SKIP;
    switch (width) {
    case 1: gather_width(to, from, rows, count, 1, has_skips); break;
    case 4: gather_width(to, from, rows, count, 4, has_skips); break;
    case 8: gather_width(to, from, rows, count, 8, has_skips); break;
    case 16: gather_width(to, from, rows, count, 16, has_skips); break;
    default: gather_width(to, from, rows, count, width, has_skips);
    }
}

void gather_fixed(char *to, const char *from, const uint32_t *rows, uint32_t count, size_t width) {
    gather_any_width(to, from, rows, count, width);
}

static void copy_fixed(struct source source, char *to, uint32_t count, size_t width) {
    if (source.absent)
        memset(to, 0, count * width);
    else if (source.rows)
        gather_fixed(to, source.column.data, source.rows, count, width);
    else
        memcpy(to, source.column.data, count * width);
}

static void copy_nulls(struct source source, uint8_t *restrict to, uint32_t count) {
    if (source.rows && !source.column.nulls) {
        for (size_t i = 0; i < count; i++) to[i] = source.rows[i] == RDD__SKIP;
    } else if (source.rows) {
        for (size_t i = 0; i < count; i++)
            to[i] = source.rows[i] == RDD__SKIP ? 1 : source.column.nulls[source.rows[i]];
    } else if (source.column.nulls) {
        memcpy(to, source.column.nulls, count);
    } else {
        memset(to, source.absent, count);
    }
}

/* Reserves each variable-length column's bytes. Returns how many records fit; 0 once stopped. */
static uint32_t place_all(struct builder *builder, const struct pick *picks, uint32_t pick_count,
                          uint32_t done, uint32_t count) {
    size_t limit = builder->sink ? BATCH_BYTES : SIZE_MAX;
    uint32_t column = 0;
    for (const struct pick *pick = picks; pick < picks + pick_count; pick++) {
        for (uint32_t i = 0; i < pick->column_count; i++, column++) {
            if (type_is_fixed(&builder->schema.types[column])) continue;
            rdd_out_column *out = &builder->out.columns[column];
            size_t total;
            count = place_values(source_of(pick, i, done), out->offsets + builder->out.count, count,
                                 limit, &total);
            if (total > out->room && !builder_reserve_bytes(builder, column, total)) return 0;
            if (total > limit) builder->out.capacity = builder->out.count + count;
        }
    }
    return MIN(count, builder->out.capacity - builder->out.count);
}

static void copy_all(struct builder *builder, const struct pick *picks, uint32_t pick_count,
                     uint32_t done, uint32_t count) {
    size_t held = builder->out.count;
    const rdd_type *type = builder->schema.types;
    rdd_out_column *out = builder->out.columns;
    for (const struct pick *pick = picks; pick < picks + pick_count; pick++) {
        for (uint32_t i = 0; i < pick->column_count; i++, type++, out++) {
            struct source source = source_of(pick, i, done);
            if (type->optional) copy_nulls(source, out->nulls + held, count);
            if (type_is_fixed(type))
                copy_fixed(source, out->data + held * type->size, count, type->size);
            else
                copy_variable(source, out->data, out->offsets + held, count);
        }
    }
    ASSERT(type == builder->schema.types + builder->schema.count); /* every column was picked */
    builder->out.count += count;
}

bool builder_add_picks(struct builder *builder, const struct pick *picks, uint32_t pick_count,
                       uint32_t count) {
    rdd_out *out = &builder->out;
    for (uint32_t done = 0; done < count;) {
        uint32_t left = count - done;
        if (out->capacity - out->count < left && !builder_reserve_rows(builder, left)) return false;
        uint32_t now =
            place_all(builder, picks, pick_count, done, MIN(left, out->capacity - out->count));
        if (now == 0) return false;
        copy_all(builder, picks, pick_count, done, now);
        done += now;
    }
    return true;
}

bool builder_add_rows(struct builder *builder, const rdd_batch *batch, const uint32_t *rows,
                      uint32_t count) {
    struct pick pick = {batch->columns, builder->schema.count, rows, 0};
    return builder_add_picks(builder, &pick, 1, count);
}

bool builder_add_batch(struct builder *builder, const rdd_batch *batch) {
    return builder_add_rows(builder, batch, NULL, batch->count);
}

bool builder_add_range(struct builder *builder, const rdd_column *columns, uint32_t first,
                       uint32_t count) {
    /* A merge adds a record or two at a time, which is quicker cell by cell. */
    rdd_bytes cells[8];
    uint32_t column_count = builder->schema.count;
    if (count > 2 || column_count > COUNT_OF(cells))
        return builder_add_picks(builder, &(struct pick){columns, column_count, NULL, first}, 1,
                                 count);
    for (uint32_t row = first; row < first + count; row++) {
        for (uint32_t i = 0; i < column_count; i++)
            cells[i] = column_cell_or_null(&columns[i], row);
        if (!builder_add_cells(builder, cells)) return false;
    }
    return true;
}

void builder_reserve_for_packed(struct builder *builder, const struct buffer *buffers,
                                size_t count) {
    struct batch_view view = {0};
    size_t rows = 0;
    size_t *bytes = xcalloc(builder->schema.count, sizeof *bytes);
    for (const struct buffer *buffer = buffers; buffer < buffers + count; buffer++) {
        for (rdd_bytes rest = buffer_bytes(buffer); batch_unpack(&rest, &view);) {
            rows += view.batch.count;
            for (uint32_t i = 0; i < builder->schema.count; i++)
                bytes[i] += column_bytes(&view.batch.columns[i], view.batch.count);
        }
    }
    if (rows) builder_reserve_rows(builder, (uint32_t)MIN(rows, UINT32_MAX));
    for (uint32_t i = 0; rows && i < builder->schema.count; i++)
        if (!type_is_fixed(&builder->schema.types[i])) builder_reserve_bytes(builder, i, bytes[i]);
    free(bytes);
    batch_view_fini(&view);
}
