/* A stable three-way quicksort. A single call of the user's loop compares a whole range with its
 * pivot. That lets the comparator be inlined and its loads overlap, and no branch depends on its
 * answer. Partitioning keeps the order within each part, which makes the sort stable. */
#include "executor/sort/quick.h"

#include "runtime/base/random.h"

/* In a range of at least this size, one comparison is also made in reverse, as a check. */
enum { CHECKED_FROM = 16 };

struct range {
    uint32_t start;
    uint32_t count;
};

struct sorter {
    struct order *order;
    const rdd_column *keys;
    uint32_t *rows, *equal, *greater;
    int *signs;
    uint64_t random;
    ARRAY(struct range) pending;
};

static int sign_of(int order) { return (order > 0) - (order < 0); }

static int reversed_sign(struct sorter *sorter, uint32_t row, uint32_t pivot) {
    return sign_of(order_compare(sorter->order, sorter->keys, pivot, sorter->keys, row));
}

static void compare_with_pivot(struct sorter *sorter, const uint32_t *rows, uint32_t count) {
    uint32_t at = (uint32_t)((random_next(&sorter->random) >> 32) * count >> 32);
    uint32_t pivot = rows[at];
    int *signs = sorter->signs;
    order_compare_rows(sorter->order, sorter->keys, rows, count, sorter->keys, pivot, signs);
    /* A comparator such as `a < b ? -1 : 1` shows a tie by giving the same sign both ways. */
    int tie = sign_of(signs[at]);
    for (uint32_t i = 0; tie && i < count; i++)
        if (sign_of(signs[i]) == tie && reversed_sign(sorter, rows[i], pivot) == tie) signs[i] = 0;
    signs[at] = 0;
    uint32_t other = at ? 0 : 1;
    if (!tie && count >= CHECKED_FROM &&
        reversed_sign(sorter, rows[other], pivot) != -sign_of(signs[other]))
        rdd_fail(&sorter->order->comparator.handle,
                 "the comparator must give opposite signs for (a, b) and (b, a)");
}

static void split(struct sorter *sorter, struct range range) {
    uint32_t *rows = sorter->rows + range.start;
    compare_with_pivot(sorter, rows, range.count);
    const int *restrict signs = sorter->signs;
    uint32_t *restrict equal = sorter->equal;
    uint32_t *restrict greater = sorter->greater;
    uint32_t below = 0;
    uint32_t above = 0;
    for (uint32_t i = 0; i < range.count; i++) {
        uint32_t row = rows[i];
        rows[below] = equal[i - below - above] = greater[above] = row;
        below += signs[i] < 0;
        above += signs[i] > 0;
    }
    uint32_t top = range.count - above;
    memcpy(rows + below, equal, (top - below) * sizeof *rows);
    memcpy(rows + top, greater, above * sizeof *rows);
    if (above > 1) array_push(&sorter->pending, (struct range){range.start + top, above});
    if (below > 1) array_push(&sorter->pending, (struct range){range.start, below});
}

uint32_t *quick_sort(struct order *order, const rdd_column *keys, uint32_t count,
                     struct buffer *memory) {
    struct sorter sorter = {.order = order, .keys = keys};
    sorter.rows = buffer_reset(memory, count * (3 * sizeof(uint32_t) + sizeof(int)));
    sorter.equal = sorter.rows + count;
    sorter.greater = sorter.equal + count;
    sorter.signs = (int *)(sorter.greater + count);
    for (uint32_t row = 0; row < count; row++) sorter.rows[row] = row;
    if (count > 1) array_push(&sorter.pending, (struct range){.count = count});
    while (sorter.pending.count && !order->comparator.handle.stopped) {
        struct range range = array_pop(&sorter.pending);
        split(&sorter, range);
    }
    array_fini(&sorter.pending);
    return sorter.rows;
}
