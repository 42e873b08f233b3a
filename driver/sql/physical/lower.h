/* Lowering: from a plan to RDDs that read only the columns it needs, from a cache wherever a part
 * of it has one. Any thread that does not hold the catalog's lock, for a sort runs a job to sample.
 */
#ifndef DRIVER_SQL_PHYSICAL_LOWER_H
#define DRIVER_SQL_PHYSICAL_LOWER_H

#include "driver/sql/catalog.h"

/* Each gives a new handle, which may carry an error. */

rdd *lower_table(struct catalog *catalog, const struct plan *plan);
/* As many records, with as few columns as can be. */
rdd *lower_for_count(struct catalog *catalog, const struct plan *plan);
/* Passes over the plan's own cache, and gives an RDD that nothing else holds. */
rdd *lower_for_cache(struct catalog *catalog, const struct plan *plan);

/* Appends the steps that lower_table would make, a line each. It runs nothing. */
void explain_plan(struct catalog *catalog, const struct plan *plan, struct buffer *to);

/* ---- rewrite.c ---- */

/* An equal plan whose top step is cheaper where it stands; or `plan`. It never reaches inside a
 * step that is cached. */
const struct plan *rewrite_top(struct catalog *catalog, struct arena *arena,
                               const struct plan *plan);
bool is_cached(struct catalog *catalog, const struct plan *plan);

/* ---- explain.c ---- */

/* Appends a line for the plan's top step, or for reading its cache if `cached`. */
void explain_step(struct catalog *catalog, const struct plan *plan, const bool *needed, bool cached,
                  uint32_t depth, struct buffer *to);

#endif
