/* What the files here share while they choose how one join runs. */
#ifndef DRIVER_SQL_PHYSICAL_JOIN_PLAN_H
#define DRIVER_SQL_PHYSICAL_JOIN_PLAN_H

#include "driver/sql/physical/lowering.h"

struct side {
    const struct logical *step;
    struct expressions keys;
    struct expressions values; /* its columns that are needed, and that no key holds */
    bool keeps_unmatched;
    double bytes;    /* an estimate, until it is measured */
    rdd *rdd;        /* the keys, then the values */
    rdd *unshuffled; /* the same rows, as they were first lowered */
};

struct join_plan {
    struct lowering *lowering;
    const struct logical *join;
    struct side sides[2];
    uint32_t strict_keys;        /* the leading keys, in which NULL matches nothing */
    struct expressions residual; /* the other conditions */
    enum { COLLECTED_NOTHING, COLLECTED_KEYS, COLLECTED_ROWS } has;
    struct builder collected; /* from the smaller side */
};

/* ---- small_side.c ---- */

uint64_t broadcast_limit(const rdd_context *context);
/* The side to lower and measure first. That is the one with fewer bytes, unless it seems too large
 * to broadcast, and the other has fewer keys to filter it by. */
int first_side(const struct join_plan *plan);
/* For side `index`, which has been lowered. Sets `has` and `collected`, and may replace the side's
 * RDD with one of the same rows. */
void collect_if_small(struct join_plan *plan, int index, bool may_broadcast);
/* Releases `source`, and initialises `rows` with its records. Without `internal`, those count as
 * having reached the program, so the query fails if they are computed again and differ. A failure
 * becomes the lowering's. */
void run_for_planner(struct lowering *lowering, rdd *source, bool internal, struct builder *rows);

/* ---- skew.c ---- */

/* For a join that will shuffle both sides, which have been lowered. If a key is hot, both gain a
 * key and perhaps a value. Returns a condition that the join's result must then pass, or NULL. */
expression spread_hot_keys(struct join_plan *plan);

#endif
