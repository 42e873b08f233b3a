/* The optimizer: turns a bound plan into a logical one, and rewrites that by rules. It runs no job.
 * Any thread that does not hold the catalog's lock. */
#ifndef DRIVER_SQL_OPTIMIZER_OPTIMIZER_H
#define DRIVER_SQL_OPTIMIZER_OPTIMIZER_H

#include "driver/sql/optimizer/logical.h"

/* A logical plan, with the column that stands for each of a bound plan's. */
struct translation {
    const struct logical *step;
    struct expressions columns;
};

/* ---- translate.c ---- */

/* Reads each cached part of the plan from its cache, and turns subqueries into joins. False if
 * that makes it too large. */
bool translate(struct planner *planner, const struct plan *plan, struct translation *result,
               struct error *error);

/* ---- decorrelate.c. The subquery may read columns of `outer` ---- */

/* A JOIN_SEMI, JOIN_ANTI or JOIN_MARK of the two. The last defines `mark`. */
const struct logical *join_exists(struct planner *planner, const struct logical *outer,
                                  const struct logical *subquery, enum join_kind kind,
                                  expression mark);
/* Each row of `outer`, with the columns of the subquery's one row, or NULLs if it has none. */
const struct logical *join_scalar(struct planner *planner, const struct logical *outer,
                                  const struct logical *subquery);

/* ---- The rules. Each gives a plan with the same rows ---- */

/* pushdown.c. Moves each condition as far down as it can go. `added` are further conditions on the
 * step's rows. */
const struct logical *push_filters(struct planner *planner, const struct logical *step,
                                   struct expressions added);
/* pushdown.c. Moves each limit down towards its sort. */
const struct logical *push_limits(struct planner *planner, const struct logical *step);
/* join_order.c. Reorders each group of inner joins, so that the rows between them are few. */
const struct logical *order_joins(struct planner *planner, const struct logical *step);
/* prune.c. Drops the columns and steps that `needed` does not depend on. Afterwards each step's
 * outputs are just those that the step above it reads. */
const struct logical *prune_columns(struct planner *planner, const struct logical *step,
                                    struct column_set needed);

/* optimizer.c. Applies them all. `added` is as for push_filters. */
const struct logical *optimize(struct planner *planner, const struct logical *step,
                               struct expressions added, struct column_set needed);

#endif
