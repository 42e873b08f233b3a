/* The parts of a bound expression that need more than their own row: subqueries, their references
 * to the outer query, and window functions. Each is an EXPRESSION_NESTED. */
#ifndef DRIVER_SQL_NESTED_H
#define DRIVER_SQL_NESTED_H

#include "driver/sql/expression.h"
#include "executor/window/window.h"

enum nested_kind {
    /* The operands of these two are the values of their subquery's parameters. */
    NESTED_SCALAR,
    NESTED_EXISTS,
    NESTED_PARAMETER, /* of the innermost subquery */
    NESTED_WINDOW     /* its operands are the window's keys, then the function's arguments */
};

struct window {
    uint32_t partition_keys, key_count; /* the keys of PARTITION BY come before those of ORDER BY */
    const uint8_t *key_flags;           /* KEY_DESCENDING and KEY_NULLS_LAST */
    struct window_function function;
    digest order; /* of the keys alone; expression_window fills it in */
};

struct nested {
    enum nested_kind kind;
    union {
        const struct plan *query;
        uint32_t parameter;
        struct window window;
    };
};

expression expression_subquery(struct arena *arena, enum nested_kind kind, const struct plan *query,
                               const expression *operands, uint32_t count);
expression expression_parameter(struct arena *arena, uint32_t number, rdd_sql_type type);
expression expression_window(struct arena *arena, struct window window, const expression *operands);
/* Numbers the rows that have equal keys, in the order they come. */
expression expression_row_number(struct arena *arena, const expression *keys, uint32_t count);

bool has_window(expression value);
/* Calls `visit` for the plan of each subquery in `value` until it returns true, and returns that.
 */
bool any_subquery(expression value, bool (*visit)(const struct plan *, void *), void *state);

#endif
