/* What the rules know about the conditions of filters and joins. In those, only TRUE keeps a row,
 * so FALSE and NULL are alike. */
#ifndef DRIVER_SQL_OPTIMIZER_CONDITIONS_H
#define DRIVER_SQL_OPTIMIZER_CONDITIONS_H

#include "driver/sql/optimizer/logical.h"

/* Adds conditions that are all true just when `condition` is, as many and as simple as it can. It
 * leaves out those that the list already has. */
void add_condition(struct planner *planner, struct expressions *conditions, expression condition);
/* Their AND. The list is not empty. */
expression all_of(struct planner *planner, struct expressions conditions);

struct equality {
    expression left, right;
    bool null_safe; /* NULL equals NULL */
};

/* Whether the condition is an = or a <=>. If so, gives its two sides. */
bool as_equality(struct planner *planner, expression condition, struct equality *equality);
/* The same, if one side reads columns of `left` alone and the other of `right` alone, so that a
 * join of the two can hash them. Gives them in that order. */
bool as_join_key(struct planner *planner, expression condition, struct column_set left,
                 struct column_set right, struct equality *key);

/* Whether the condition cannot be true when all of `columns` are NULL. */
bool rejects_nulls(expression condition, struct column_set columns);
/* A condition on `columns` alone that `condition` implies and that cannot fail, or NULL. From
 * (a = 1 AND b = 2) OR (a = 3 AND b = 4) it gets a = 1 OR a = 3. */
expression implied_on(struct planner *planner, expression condition, struct column_set columns);

/* A comparison of a column with a constant, as the bounds that it puts on the column. */
struct bounds {
    expression column;
    rdd_value low, high; /* inclusive, so a strict comparison is loosened; RDD_VOID for none */
};

bool as_bounds(expression condition, struct bounds *bounds);

#endif
