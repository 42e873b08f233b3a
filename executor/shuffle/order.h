/* The order by which a node sorts or range-partitions: that of the encoded keys, or that of the
 * user's comparator. */
#ifndef EXECUTOR_SHUFFLE_ORDER_H
#define EXECUTOR_SHUFFLE_ORDER_H

#include "executor/shuffle/keys.h"
#include "executor/task/invocation.h"
#include "runtime/plan/parameters.h"

struct order {
    struct key_encoder encoder;
    struct invocation comparator;
    bool custom;
};

/* False if the task stopped. Call order_fini in either case. */
static inline bool order_init(struct order *order, const struct step *step, struct schema record,
                              const struct sort_order *parameters) {
    order->custom = step->node->functions[0].code != NULL;
    if (order->custom)
        order->encoder = (struct key_encoder){.direct = true, .stored = record};
    else
        key_encoder_init(&order->encoder, record, parameters->key_columns, parameters->flags);
    return invocation_init(&order->comparator, step, 0);
}

static inline void order_fini(struct order *order) {
    invocation_fini(&order->comparator);
    key_encoder_fini(&order->encoder);
}

/* Compares the listed rows of `a` with one row of `b`. Only for an order with a comparator. */
static inline void order_compare_rows(struct order *order, const rdd_column *a,
                                      const uint32_t *a_rows, uint32_t count, const rdd_column *b,
                                      uint32_t b_row, int *signs) {
    rdd_compare_code *compare = CODE_OF(&order->comparator, rdd_compare_code);
    compare(a, a_rows, count, b, b_row, signs, &order->comparator.handle);
}

/* The columns are keys as the encoder gives them. */
static inline int order_compare(struct order *order, const rdd_column *a, uint32_t a_row,
                                const rdd_column *b, uint32_t b_row) {
    if (!order->custom) return key_compare(rdd_cell(a, a_row), rdd_cell(b, b_row));
    int sign;
    order_compare_rows(order, a, &a_row, 1, b, b_row, &sign);
    return sign;
}

#endif
