/* The sum, minimum, maximum or moments of a frame that slides over a sequence of batches. Each row
 * costs constant time on average, and memory grows by one total for each batch in the frame. One
 * task thread. */
#ifndef EXECUTOR_WINDOW_SLIDING_H
#define EXECUTOR_WINDOW_SLIDING_H

#include "executor/expressions/totals.h"

/* The total of some consecutive rows. */
struct partial {
    bool present; /* some row had a value */
    union {
        sum192 sum;
        double real;
        moments moments;
        rdd_bytes best; /* borrowed */
    };
};

/* The rows of one batch that are in the frame, up to the row numbered `end`. */
struct piece {
    uint64_t end;
    struct partial total;
    char *copy; /* of its own best value, since the batch goes away */
};

/* Start with `kind` and `type` set, and the rest zeroed. */
struct sliding_total {
    enum total_kind kind;
    rdd_sql_type type; /* of the argument */
    uint64_t end;      /* rows added so far */
    uint64_t split;    /* rows before this one are the front, and the others the back */

    ARRAY(struct piece) pieces; /* those of the front hold their total with all that follow there */
    size_t first_piece, first_back_piece;
    struct partial back, open; /* of the back's pieces; and of its rows in the latest batch */
    struct partial *suffixes;  /* of the front, from each row of the batch where the frame starts */
    uint64_t suffixes_end;
};

/* Adds the next row. The column must stay valid until a row is added that ends its batch. */
void sliding_add(struct sliding_total *total, const rdd_column *column, uint32_t row,
                 bool ends_batch);

/* Where a frame starts: at the row numbered `number`, which is row `row` of a batch of `count`. */
struct frame_start {
    uint64_t number;
    const rdd_column *column;
    uint32_t row, count;
};

/* The total from `start` to the last row added. Starts never move back. */
void sliding_from(struct sliding_total *total, const struct frame_start *start,
                  struct partial *result);
void sliding_fini(struct sliding_total *total);

#endif
