/* Window functions: what the driver tells OP_WINDOW.
 *
 * The operator's input is sorted by its keys, and has these columns: the keys of PARTITION BY, the
 * keys of ORDER BY, the functions' arguments, and any others. Its output has the same without the
 * arguments, followed by a column for each function. */
#ifndef EXECUTOR_WINDOW_WINDOW_H
#define EXECUTOR_WINDOW_WINDOW_H

#include "executor/expressions/totals.h"

enum window_kind {
    WINDOW_ROW_NUMBER,
    WINDOW_RANK,
    WINDOW_DENSE_RANK,
    /* These work on a frame. */
    WINDOW_TOTAL,
    WINDOW_NTH /* the value of its argument in one row of the frame */
};

enum edge_kind {
    EDGE_UNBOUNDED,
    EDGE_ROWS,  /* `offset` rows after the current one; before it, if that is negative */
    EDGE_PEERS, /* the rows whose ORDER BY keys equal the current one's */
    /* The rows whose key equals a limit. It takes two arguments of one type: the key, and the
     * limit, which is the key with an offset. */
    EDGE_VALUE
};

/* Where a frame starts or ends. */
struct frame_edge {
    int64_t offset;
    enum edge_kind kind;
    uint32_t argument; /* the first of its two, among its function's */
};

/* It has no padding, since it is hashed and sent as it is. */
struct window_function {
    struct frame_edge start, end;
    int64_t place; /* of WINDOW_NTH's row: 1 is the first in the frame, and -1 the last */
    enum window_kind kind;
    enum total_kind total;
    uint32_t first_argument, argument_count;
    uint32_t has_value;   /* its first argument is what it totals or picks; not so for count(*) */
    uint32_t skips_nulls; /* rows in which that is NULL do not count */
};

struct window_parameters {
    uint32_t partition_keys, key_count;
    uint32_t argument_count, function_count;
    uint64_t last_key_flags; /* KEY_DESCENDING and KEY_NULLS_LAST, for EDGE_VALUE */
    struct window_function functions[];
};

static inline const char *window_name(const struct window_function *function) {
    static const char *const names[] = {"row_number", "rank", "dense_rank", NULL, "nth_value"};
    return function->kind == WINDOW_TOTAL ? total_name(function->total) : names[function->kind];
}

#endif
