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

static struct partial partial_of(const struct sliding_total *total, const rdd_column *column,
                                 uint32_t row) {
    struct partial made = {.present = !column_is_null(column, row)};
    if (total->kind == TOTAL_MOMENTS)
        made.moments = moments_in(rdd_cell(column, row));
    else if (total->kind != TOTAL_SUM)
        made.best = rdd_cell(column, row);
    else if (total->type == RDD_DOUBLE)
        made.real = rdd__get_f64(column, row);
    else
        made.sum = sum192_of(decimal_in(column, row, total->type));
    return made;
}

/* `a` is of rows that come before `b`'s. */
static struct partial merged(const struct sliding_total *total, struct partial a,
                             struct partial b) {
    if (!a.present || !b.present) return a.present ? a : b;
    switch (total->kind) {
    case TOTAL_MIN: return cell_less(total->type, b.best, a.best) ? b : a;
    case TOTAL_MAX: return cell_less(total->type, a.best, b.best) ? b : a;
    case TOTAL_FIRST: return a;
    case TOTAL_LAST: return b;
    case TOTAL_MOMENTS: moments_merge(&a.moments, b.moments); return a;
    default:
        if (total->type == RDD_DOUBLE)
            a.real += b.real;
        else
            a.sum = sum192_add(a.sum, b.sum);
        return a;
    }
}

static void close_piece(struct sliding_total *total) {
    struct piece piece = {total->end, total->open, NULL};
    if (piece.total.present && total->kind != TOTAL_SUM && total->kind != TOTAL_MOMENTS) {
        piece.copy = memcpy(xmalloc(piece.total.best.size + 1), piece.total.best.data,
                            piece.total.best.size);
        piece.total.best.data = piece.copy;
    }
    array_push(&total->pieces, piece);
    total->back = merged(total, total->back, piece.total);
    total->open.present = false;
}

void sliding_add(struct sliding_total *total, const rdd_column *column, uint32_t row,
                 bool ends_batch) {
    total->open = merged(total, total->open, partial_of(total, column, row));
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
        pieces[i - 1].total = merged(total, pieces[i - 1].total, pieces[i].total);
    total->first_piece = 0;
    total->first_back_piece = total->pieces.count;
    total->split = total->end;
    total->back.present = total->open.present = false;
    total->suffixes_end = 0;
}

struct partial sliding_from(struct sliding_total *total, struct frame_start start) {
    if (start.number >= total->end) return (struct partial){0};
    uint64_t batch_start = start.number - start.row, batch_end = batch_start + start.count;
    if (start.number >= total->split) turn_back_into_front(total, batch_end);
    if (start.number >= total->suffixes_end) {
        if (!total->suffixes) total->suffixes = xcalloc(BATCH_ROWS, sizeof *total->suffixes);
        drop_pieces_up_to(total, total->first_back_piece, batch_end);
        struct partial later = {0};
        if (total->first_piece < total->first_back_piece)
            later = total->pieces.items[total->first_piece].total;
        total->suffixes_end = MIN(batch_end, total->split);
        for (uint32_t row = (uint32_t)(total->suffixes_end - batch_start); row-- > start.row;)
            total->suffixes[row] = later =
                merged(total, partial_of(total, start.column, row), later);
    }
    return merged(total, merged(total, total->suffixes[start.row], total->back), total->open);
}

void sliding_fini(struct sliding_total *total) {
    drop_pieces_up_to(total, total->pieces.count, UINT64_MAX);
    array_fini(&total->pieces);
    free(total->suffixes);
}
