/* A minimum cannot be taken back when a row leaves the frame, and a sum of doubles would gather
 * rounding errors. So the frame is a queue made of two stacks. New rows join a running total, the
 * back. For the older rows, the front, it keeps the total from each row to the front's end. When
 * the start of the frame passes the front, the back becomes the new front. Only the batch in which
 * the frame starts has a total for each row; every later batch has one in all. */
#include "executor/window/sliding.h"

static bool cell_less(rdd_sql_type type, rdd_bytes a, rdd_bytes b) {
    if (type == RDD_STRING) return compare_text(a, b) < 0;
    const rdd_column x = {.data = a.data, .width = (uint32_t)a.size},
                     y = {.data = b.data, .width = (uint32_t)b.size};
    switch (rdd_sql_kind(type)) {
    case RDD_DOUBLE: return real_less(rdd__get_f64(&x, 0), rdd__get_f64(&y, 0));
    case RDD_DATE: return rdd__get_i32(&x, 0) < rdd__get_i32(&y, 0);
    case RDD_BOOLEAN: return *a.data < *b.data;
    default: return decimal_in(&x, 0, type) < decimal_in(&y, 0, type);
    }
}

/* The functions here are inlined for each kind of total, so that they copy only what it uses. */
enum form { REAL_SUM, EXACT_SUM, MOMENTS, CHOICE };

static enum form form_of(const struct sliding_total *total) {
    if (total->kind == TOTAL_SUM) return total->type == RDD_DOUBLE ? REAL_SUM : EXACT_SUM;
    return total->kind == TOTAL_MOMENTS ? MOMENTS : CHOICE;
}

ALWAYS_INLINE void copy_partial(enum form form, struct partial *to, const struct partial *from) {
    to->present = from->present;
    switch (form) {
    case REAL_SUM: to->real = from->real; break;
    case EXACT_SUM: to->sum = from->sum; break;
    case MOMENTS: to->moments = from->moments; break;
    case CHOICE: to->best = from->best; break;
    }
}

ALWAYS_INLINE void load_partial(enum form form, rdd_sql_type type, struct partial *to,
                                const rdd_column *column, uint32_t row) {
    to->present = !column_is_null(column, row);
    switch (form) {
    case REAL_SUM: to->real = rdd__get_f64(column, row); break;
    case EXACT_SUM: to->sum = sum192_of(decimal_in(column, row, type)); break;
    case MOMENTS: to->moments = moments_in(rdd_cell(column, row)); break;
    case CHOICE: to->best = rdd_cell(column, row); break;
    }
}

static bool prefers_later(const struct sliding_total *total, rdd_bytes earlier, rdd_bytes later) {
    if (total->kind == TOTAL_MIN) return cell_less(total->type, later, earlier);
    if (total->kind == TOTAL_MAX) return cell_less(total->type, earlier, later);
    return total->kind == TOTAL_LAST;
}

/* Adds `b` to `a`, which is of rows that come before. */
ALWAYS_INLINE void merge(enum form form, const struct sliding_total *total, struct partial *a,
                         const struct partial *b) {
    if (!b->present) return;
    if (!a->present || (form == CHOICE && prefers_later(total, a->best, b->best)))
        copy_partial(form, a, b);
    else if (form == REAL_SUM)
        a->real += b->real;
    else if (form == EXACT_SUM)
        a->sum = sum192_add(a->sum, b->sum);
    else if (form == MOMENTS)
        moments_merge(&a->moments, b->moments);
}

#define FOR_EACH_FORM(function, total, ...)                         \
    switch (form_of(total)) {                                       \
    case REAL_SUM: function(REAL_SUM, total, __VA_ARGS__); break;   \
    case EXACT_SUM: function(EXACT_SUM, total, __VA_ARGS__); break; \
    case MOMENTS: function(MOMENTS, total, __VA_ARGS__); break;     \
    case CHOICE: function(CHOICE, total, __VA_ARGS__); break;       \
    }

static void close_piece(struct sliding_total *total) {
    struct piece piece = {total->end, total->open, NULL};
    if (piece.total.present && form_of(total) == CHOICE) {
        piece.copy = memcpy(xmalloc(piece.total.best.size + 1), piece.total.best.data,
                            piece.total.best.size);
        piece.total.best.data = piece.copy;
    }
    array_push(&total->pieces, piece);
    merge(form_of(total), total, &total->back, &piece.total);
    total->open.present = false;
}

ALWAYS_INLINE void add_row(enum form form, struct sliding_total *total, const rdd_column *column,
                           uint32_t row) {
    struct partial added;
    load_partial(form, total->type, &added, column, row);
    merge(form, total, &total->open, &added);
}

void sliding_add(struct sliding_total *total, const rdd_column *column, uint32_t row,
                 bool ends_batch) {
    FOR_EACH_FORM(add_row, total, column, row)
    total->end++;
    if (ends_batch) close_piece(total);
}

static void drop_pieces_up_to(struct sliding_total *total, size_t limit, uint64_t end) {
    for (; total->first_piece < limit && total->pieces.items[total->first_piece].end <= end;
         total->first_piece++)
        free(total->pieces.items[total->first_piece].copy);
}

static void turn_back_into_front(struct sliding_total *total, uint64_t batch_end) {
    if (total->end > batch_end) close_piece(total);
    drop_pieces_up_to(total, total->pieces.count, batch_end);
    struct piece *pieces = total->pieces.items;
    total->pieces.count -= total->first_piece;
    if (total->pieces.count)
        memmove(pieces, pieces + total->first_piece, total->pieces.count * sizeof *pieces);
    for (size_t i = total->pieces.count; i-- > 1;)
        merge(form_of(total), total, &pieces[i - 1].total, &pieces[i].total);
    total->first_piece = 0;
    total->first_back_piece = total->pieces.count;
    total->split = total->end;
    total->back.present = total->open.present = false;
    total->suffixes_end = 0;
}

ALWAYS_INLINE void total_from(enum form form, struct sliding_total *total,
                              const struct frame_start *start, struct partial *result) {
    uint64_t batch_start = start->number - start->row, batch_end = batch_start + start->count;
    if (start->number >= total->split) turn_back_into_front(total, batch_end);
    if (start->number >= total->suffixes_end) {
        if (!total->suffixes) total->suffixes = xcalloc(BATCH_ROWS, sizeof *total->suffixes);
        drop_pieces_up_to(total, total->first_back_piece, batch_end);
        static const struct partial NONE;
        const struct partial *later = total->first_piece < total->first_back_piece
                                          ? &total->pieces.items[total->first_piece].total
                                          : &NONE;
        total->suffixes_end = MIN(batch_end, total->split);
        for (uint32_t row = (uint32_t)(total->suffixes_end - batch_start); row-- > start->row;) {
            load_partial(form, total->type, &total->suffixes[row], start->column, row);
            merge(form, total, &total->suffixes[row], later);
            later = &total->suffixes[row];
        }
    }
    copy_partial(form, result, &total->suffixes[start->row]);
    merge(form, total, result, &total->back);
    merge(form, total, result, &total->open);
}

void sliding_from(struct sliding_total *total, const struct frame_start *start,
                  struct partial *result) {
    result->present = false;
    if (start->number < total->end) FOR_EACH_FORM(total_from, total, start, result)
}

void sliding_fini(struct sliding_total *total) {
    drop_pieces_up_to(total, total->pieces.count, UINT64_MAX);
    array_fini(&total->pieces);
    free(total->suffixes);
}
