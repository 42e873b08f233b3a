/* One SELECT while it is analysed: what query.c and groups.c share. */
#ifndef DRIVER_SQL_BINDER_SELECT_H
#define DRIVER_SQL_BINDER_SELECT_H

#include "driver/sql/binder/analysis.h"

/* Until the rows are grouped, the results of grouping() and the totals are columns with numbers
 * from these, which are above every column of the input. */
enum { FIRST_GROUPING = 1 << 19, FIRST_TOTAL = 1 << 20 };

/* Each set has a bit for every key that it groups by. */
typedef ARRAY(uint64_t) grouping_sets;

struct select {
    struct analysis *analysis;
    const struct query *query;
    const struct relation *input;
    struct aggregation aggregation;
    ARRAY(struct named_expression) keys;
    grouping_sets sets; /* none without ROLLUP, CUBE or GROUPING SETS */
    ARRAY(struct named_expression)
    outputs;                  /* the select list, then the sort keys that are not in it */
    ARRAY(struct span) spans; /* of each output */
    uint32_t visible;         /* how many outputs are in the select list */
    expression having;
    ARRAY(struct sort_key) sort_keys;
};

/* ---- query.c ---- */

struct scope scope_of(struct select *select, const char *clause);
/* A key of GROUP BY or ORDER BY, where a whole number is a place in the select list. It has no
 * value after an error. */
struct named_expression bind_key(const struct select *select, const struct scope *scope,
                                 const struct syntax *key);

/* ---- groups.c ---- */

/* Binds GROUP BY and HAVING, after the select list. */
bool bind_groups(struct select *select);
/* Groups and filters `plan`, if the query does, and makes the outputs read the result. */
const struct plan *apply_groups(struct select *select, const struct plan *plan);

#endif
