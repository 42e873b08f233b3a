/* What the files that choose physical steps share. A function here that is given an RDD or a
 * `struct lowered` releases it. */
#ifndef DRIVER_SQL_PHYSICAL_LOWERING_H
#define DRIVER_SQL_PHYSICAL_LOWERING_H

#include "driver/api/transformations.h"
#include "driver/sql/catalog.h"
#include "driver/sql/optimizer/optimizer.h"
#include "storage/formats/bounds.h"

struct lowering {
    struct planner planner;
    rdd_context *context;
    int64_t now;           /* current_timestamp, for the whole query */
    rdd *failed;           /* the first RDD that carried an error, after which no job is started */
    ARRAY(uint32_t) slots; /* by column id, for the program that is being compiled */
};

/* Where an RDD holds a column. Two columns that are equal may share a slot. */
struct placed_column {
    uint32_t id, slot;
};

/* A step as an RDD, which has at least the step's outputs, and never no column. */
struct lowered {
    rdd *rdd;
    const struct placed_column *items;
    uint32_t count;
};

/* ---- lower.c ---- */

struct lowered lower(struct lowering *lowering, const struct logical *step);
/* `made`, whose first slots hold `columns`. */
struct lowered holding(struct lowering *lowering, rdd *made, struct expressions columns);
/* The types of the RDD columns that hold these values. */
rdd_type *types_of(struct lowering *lowering, struct expressions values);
/* Appends a program that computes `values` from the columns of `input`, which it only borrows. */
void compile_over(struct lowering *lowering, struct lowered input, struct expressions values,
                  struct buffer *program);

/* Where `input`, which it only borrows, holds each of `columns`. */
const uint32_t *slots_of(struct lowering *lowering, struct lowered input,
                         struct expressions columns);

/* The rows in which `condition` is true, or all if there is none. */
struct row_filter {
    expression condition;
    uint32_t never_null; /* how many leading outputs it keeps from being NULL */
};

rdd *evaluated(struct lowering *lowering, struct lowered input, struct row_filter filter,
               struct expressions outputs);
/* Just these columns of `source`, in this order. */
rdd *select_slots(rdd *source, const uint32_t *slots, uint32_t count);

/* ---- filter.c ---- */

/* The rows in which all the conditions are true, with at least the columns `outputs`. */
struct lowered filtered(struct lowering *lowering, struct lowered input,
                        struct expressions conditions, struct column_set outputs);

/* ---- user_calls.c ---- */

/* NULL if none of the values calls a registered function. */
const struct user_function *first_user_function(struct expressions values);
/* `input` with a column for each such call, which then takes the call's place in `values`. */
struct lowered with_user_calls(struct lowering *lowering, struct lowered input,
                               struct expressions *values);

/* ---- scan.c ---- */

/* `conditions` are those of a filter directly above, by which a source may skip rows. */
struct lowered lower_scan(struct lowering *lowering, const struct logical *scan,
                          struct expressions conditions);

/* ---- statistics.c ---- */

/* If the plan has a join, measures the cached columns that its estimates rest on. True if that
 * found anything new, so that the plan should be made again. */
bool measure_for_joins(struct lowering *lowering, const struct logical *step);
/* Fills `env` for skip_zones_step, if some zones of `rows`, which is the plan's cache and is only
 * borrowed, lie outside the bounds. There is at least one bound. */
void plan_skipping(struct lowering *lowering, const struct plan *plan, rdd *rows,
                   const struct column_bounds *bounds, uint32_t count, struct buffer *env);

/* ---- key_filters.c ---- */

/* The values that one side of a join has for a key. */
struct key_values {
    expression key; /* of the other side */
    const rdd_column *column;
    uint32_t count;
    bool spares_work;  /* a row of the other side costs more than the join's probe for it */
    size_t most_bytes; /* of a bitmap */
};

bool takes_bitmap(expression key);
/* Adds conditions that pass every row whose key has one of the values, and perhaps others. */
void add_key_filters(struct planner *planner, const struct key_values *keys,
                     struct expressions *conditions);

/* ---- join.c ---- */

struct lowered lower_join(struct lowering *lowering, const struct logical *join);

#endif
