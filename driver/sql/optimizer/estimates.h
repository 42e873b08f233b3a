/* Estimates of the rows that each step yields. They choose the order of joins and the side that a
 * join holds, so a poor one costs time but never changes the rows. */
#ifndef DRIVER_SQL_OPTIMIZER_ESTIMATES_H
#define DRIVER_SQL_OPTIMIZER_ESTIMATES_H

#include "driver/sql/optimizer/logical.h"

/* From its inputs' estimates. At least 1. */
double estimate_rows(struct planner *planner, const struct logical *step);
double estimate_inner_join(struct planner *planner, const struct logical *left,
                           const struct logical *right, struct expressions conditions);
/* Of the step's rows, with all of its outputs. */
double estimate_bytes(const struct planner *planner, const struct logical *step);
/* How many different values an expression has, before any filter; infinite if nothing is known. */
double estimate_distinct(const struct planner *planner, expression value);
/* Of a source. It runs no job. */
double estimate_source_rows(const struct plan *source);

#endif
