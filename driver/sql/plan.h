/* Bound plans: what a query means, as it was written. They are immutable trees that live in an
 * arena. Columns go by position, and names are only for display, so two plans that compute the same
 * have the same digest. That is how caches are found. The optimizer works on another form: see
 * logical.h. */
#ifndef DRIVER_SQL_PLAN_H
#define DRIVER_SQL_PLAN_H

#include "driver/sql/nested.h"
#include "driver/sql/workspace.h"
#include "executor/expressions/steps.h"
#include "runtime/plan/parameters.h"

/* In steps. A view counts each time it is used, so that every walk over a plan is bounded. */
enum { MAX_PLAN_DEPTH = 1000, MAX_PLAN_SIZE = 10000 };
/* So many levels of an expression around a subquery count as one step of depth. */
enum { LEVELS_PER_STEP = 8 };

enum plan_kind {
    PLAN_ROWS,
    PLAN_RANGE,
    PLAN_RDD,
    PLAN_FILES,
    PLAN_PROJECT,
    PLAN_FILTER,
    PLAN_AGGREGATE, /* the keys, then the totals */
    PLAN_JOIN,      /* the left columns; then the right ones, unless it is a semi or anti join */
    PLAN_UNION,
    PLAN_SORT,
    PLAN_LIMIT
};

struct range {
    int64_t start, end, step, partitions;
};

struct sort_key {
    uint32_t column;
    uint32_t flags; /* KEY_DESCENDING and KEY_NULLS_LAST */
};

struct plan {
    enum plan_kind kind;
    digest digest;
    const rdd_table_column *columns;
    uint32_t column_count;
    const struct plan *input, *right;
    uint32_t depth, size;
    uint32_t key_count; /* of an aggregate or sort */
    union {
        const rdd_batch *rows;
        struct range range;
        rdd *rdd; /* its columns are of any type that widen_step takes */
        struct file_table *files;
        const expression *outputs;
        expression condition;
        const struct total *totals; /* one for each column */
        struct {
            enum join_kind kind;
            expression condition; /* over the left columns, then the right */
        } join;
        const struct sort_key *sort_keys;
        uint64_t limit;
    };
};

/* An expression with the name of its column. */
struct named_expression {
    expression value;
    const char *name;
    const char *qualifier; /* NULL, or the view or alias that it came from */
};

/* These borrow what they are given, unless they say otherwise. */

/* `sketch` has the kind, columns and contents, and a digest of the contents. */
const struct plan *plan_source(struct arena *arena, struct plan sketch);
/* Copies the values, which are NULL or of their columns' types. NULL if they are too large. */
const struct plan *plan_rows(struct workspace *workspace, const rdd_table_column *columns,
                             uint32_t count, const rdd_value *values, size_t rows,
                             struct error *error);
const struct plan *plan_range(struct arena *arena, struct range range);
/* The input of a SELECT without FROM. */
const struct plan *plan_one_row(struct arena *arena);
bool plan_is_one_row(const struct plan *plan);
/* Copies the outputs. A projection that changes only names adds no step, and keeps the digest. */
const struct plan *plan_project(struct arena *arena, const struct plan *input,
                                const struct named_expression *outputs, uint32_t count);
const struct plan *plan_filter(struct arena *arena, const struct plan *input, expression condition);
/* The keys come first among the totals. */
const struct plan *plan_aggregate(struct arena *arena, const struct plan *input,
                                  const struct total *totals, uint32_t count);
const struct plan *plan_distinct(struct arena *arena, const struct plan *input);
const struct plan *plan_join(struct arena *arena, enum join_kind kind, const struct plan *left,
                             const struct plan *right, expression condition);
const struct plan *plan_union(struct arena *arena, const struct plan *first,
                              const struct plan *second);
const struct plan *plan_sort(struct arena *arena, const struct plan *input,
                             const struct sort_key *keys, uint32_t count);
const struct plan *plan_limit(struct arena *arena, const struct plan *input, uint64_t limit);

/* An output that passes on one of the plan's columns unchanged. */
struct named_expression plan_output(struct arena *arena, const struct plan *plan, uint32_t column);
/* Calls `visit` for `plan`, its inputs and its subqueries, until it returns true, and returns that.
 */
bool plan_any(const struct plan *plan, bool (*visit)(const struct plan *, void *), void *state);

static inline bool plan_equal(const struct plan *a, const struct plan *b) {
    return XXH128_isEqual(a->digest, b->digest);
}

#endif
