/* The logical plan: the form of a query that the optimizer's rules rewrite.
 *
 * A bound plan (plan.h) numbers its columns by position, so that equal queries have equal digests.
 * Here each column has an id instead, which it keeps from the step that defines it to the last one
 * that reads it. So a rule can move a filter or swap a join's sides without renumbering anything.
 * In the expressions of a logical plan, a column's number is its id.
 *
 * Steps are immutable, and live in their planner's arena. A planner belongs to one thread. */
#ifndef DRIVER_SQL_OPTIMIZER_LOGICAL_H
#define DRIVER_SQL_OPTIMIZER_LOGICAL_H

#include "driver/sql/plan.h"

/* A step that is shared counts each time it is used, so that every walk is bounded. */
enum { MAX_LOGICAL_SIZE = 5 * MAX_PLAN_SIZE };

struct column_facts {
    const char *name;
    rdd_sql_type type;
    double distinct; /* an estimate if `measured`, and otherwise an upper bound */
    bool measured;
    double low, high; /* the range of value_position; unknown unless low < high */
};

struct planner {
    struct arena arena;
    struct catalog *catalog;
    const struct plan *filling;         /* the plan whose cache is being made, if any */
    ARRAY(struct column_facts) columns; /* by id */
};

void planner_fini(struct planner *planner);

/* ---- Lists of expressions, and sets of columns ---- */

/* A list that grows in the arena. A zeroed one is empty. */
struct expressions {
    expression *items;
    uint32_t count, capacity;
};

void expressions_add(struct planner *planner, struct expressions *list, expression value);
void expressions_add_all(struct planner *planner, struct expressions *list,
                         struct expressions more);
bool expressions_contain(struct expressions list, expression value);

/* Column ids, in ascending order. */
struct column_set {
    const uint32_t *items;
    uint32_t count;
};

/* `ids` may be in any order, and may repeat. */
struct column_set columns_of(struct planner *planner, const uint32_t *ids, uint32_t count);
struct column_set columns_read(struct planner *planner, struct expressions list);
struct column_set columns_union(struct planner *planner, struct column_set a, struct column_set b);
struct column_set columns_common(struct planner *planner, struct column_set a, struct column_set b);
struct column_set columns_without(struct planner *planner, struct column_set a,
                                  struct column_set b);
/* The position of `id` in the set, or the set's size if it is not there. */
uint32_t columns_find(struct column_set set, uint32_t id);

static inline bool columns_contain(struct column_set set, uint32_t id) {
    return columns_find(set, id) < set.count;
}

bool reads_only(expression value, struct column_set columns);
bool reads_any(expression value, struct column_set columns);

/* Makes a column about which nothing is known yet, and returns a reference to it. */
expression column_new(struct planner *planner, const char *name, rdd_sql_type type);
expression column_reference(struct planner *planner, uint32_t id);
struct expressions column_references(struct planner *planner, struct column_set columns);

static inline bool is_column(expression value) { return value->kind == EXPRESSION_COLUMN; }

static inline struct column_facts *facts_of(const struct planner *planner, expression column) {
    return &planner->columns.items[column->first_column];
}

/* Puts each of `values` in place of the column at the same position of `columns`. */
expression substituted(struct planner *planner, expression value, struct expressions columns,
                       struct expressions values);

/* ---- Steps ---- */

/* What each kind of step has as its operands. Only those of a compute step, a filter or a join may
 * be other than plain columns of its inputs. */
enum logical_kind {
    LOGICAL_SCAN,
    LOGICAL_COMPUTE,   /* one for each column that it adds to its input's */
    LOGICAL_FILTER,    /* conditions, which are tested in order */
    LOGICAL_JOIN,      /* conditions. A JOIN_MARK defines one column; no join is a JOIN_RIGHT */
    LOGICAL_AGGREGATE, /* the keys, which keep their ids; then the totals' arguments */
    LOGICAL_UNION,     /* two for each column that it defines: the left input's, and the right's */
    LOGICAL_WINDOW,    /* the keys; then the functions' arguments */
    LOGICAL_SORT,      /* the keys */
    LOGICAL_LIMIT
};

struct logical {
    enum logical_kind kind;
    const struct logical *input, *right;
    struct expressions operands;
    struct expressions defined; /* its new columns */
    uint32_t key_count;
    const uint8_t *key_flags; /* of a sort or window: KEY_DESCENDING and KEY_NULLS_LAST */
    union {
        struct {
            const struct plan *plan;   /* a source, unless `cached` */
            const uint32_t *positions; /* of each defined column in that plan */
            bool cached;
            double rows;
        } scan;
        enum join_kind join;
        /* One for each defined column. Their columns count the operands that follow the keys. */
        const struct total *totals;
        struct {
            const struct window_function *functions;
            uint32_t partition_keys; /* how many of the keys are of PARTITION BY */
        } window;
        uint64_t limit;
    };

    /* logical_new works these out. */
    struct column_set outputs;
    struct column_set outer; /* columns that are read here or below, but belong to an outer query */
    double rows;             /* an estimate */
    uint32_t size;           /* in steps, up to one more than MAX_LOGICAL_SIZE */
};

const struct logical *logical_new(struct planner *planner, struct logical sketch);
/* A copy of `step` with other inputs. */
const struct logical *logical_over(struct planner *planner, const struct logical *step,
                                   const struct logical *input, const struct logical *right);
/* These two return `input` if their list is empty. */
const struct logical *logical_filter(struct planner *planner, const struct logical *input,
                                     struct expressions conditions);
const struct logical *logical_compute(struct planner *planner, const struct logical *input,
                                      struct expressions columns, struct expressions values);
const struct logical *logical_join(struct planner *planner, enum join_kind kind,
                                   const struct logical *left, const struct logical *right,
                                   struct expressions conditions);

static inline struct expressions logical_keys(const struct logical *step) {
    return (struct expressions){step->operands.items, step->key_count, 0};
}

/* The operands that follow the keys. */
static inline struct expressions logical_arguments(const struct logical *step) {
    if (!step->key_count) return step->operands;
    return (struct expressions){step->operands.items + step->key_count,
                                step->operands.count - step->key_count, 0};
}

#endif
