/* Analysis: from syntax to a plan, by resolving names and checking types. It runs no job. An
 * analysis belongs to one thread, which holds the catalog's lock if the text may name views. */
#ifndef DRIVER_SQL_BINDER_ANALYSIS_H
#define DRIVER_SQL_BINDER_ANALYSIS_H

#include "driver/sql/parser/syntax.h"
#include "driver/sql/plan.h"
#include "driver/sql/user_functions.h"

/* Of subqueries, joins and views together. */
enum { MAX_QUERY_NESTING = 200 };
/* Each level of correlation may double the steps that run. */
enum { MAX_CORRELATED_NESTING = 10 };

struct field {
    const char *name;
    const char *qualifier;
    bool hidden; /* only its qualified name finds it, as with the right key of JOIN ... USING */
};

/* A plan, with the names that a query knows its columns by. */
struct relation {
    const struct plan *plan;
    const struct field *fields;
};

/* A name that WITH defines. */
struct common_table {
    const char *name;
    const struct relation *relation;
    const struct correlation *owner; /* the subquery whose parameters it reads, if any */
    const struct common_table *earlier;
};

/* A subquery in an expression, while it is analysed. */
struct correlation {
    const struct scope *scope; /* of that expression */
    expression_list operands;  /* the value of each parameter, in that scope */
    size_t uses;               /* how many times a parameter has been read */
    struct correlation *enclosing;
    uint32_t levels_inside; /* of correlated subqueries within this one */
};

struct analysis {
    struct sql_text text; /* its arena is the workspace's */
    struct workspace *workspace;
    rdd_session *session;
    struct function_registry *functions;
    const struct view *defining;              /* about to be replaced, so it may not be used */
    const struct common_table *common_tables; /* the latest that is in scope */
    struct correlation *outer;                /* the innermost subquery, if any */
    uint32_t depth;
    uint32_t expression_depth; /* of the expression that is being bound, in the innermost query */
    uint32_t set_depth; /* of set operations, whose chains may be longer than other nesting */
};

static inline struct analysis analysis_of(struct workspace *workspace, rdd_session *session,
                                          rdd_bytes text, struct error *error) {
    return (struct analysis){{text, &workspace->arena, error}, workspace, .session = session};
}

/* Functions here return NULL after an error. */

/* ---- query.c ---- */

/* Counts one more level of nesting, which the caller takes back. False past the limit. */
bool analysis_enter(struct analysis *analysis, struct span span);
/* `fields` may be NULL for the plan's own names. Refuses a plan past the limits. */
const struct relation *relation_new(struct analysis *analysis, const struct plan *plan,
                                    const struct field *fields);
const struct relation *relation_project(struct analysis *analysis, const struct plan *input,
                                        const struct named_expression *outputs, uint32_t count);
/* Each column as it is, with room for `spare` more outputs. */
struct named_expression *relation_outputs(struct arena *arena, const struct relation *relation,
                                          uint32_t spare);
/* KEY_DESCENDING and KEY_NULLS_LAST, for the flags of a sort key's syntax. */
uint8_t sort_flags(unsigned syntax_flags);
const struct relation *analyse_query(struct analysis *analysis, const struct query *query);
/* The query's clauses but FROM, applied to `input`. */
const struct relation *analyse_select(struct analysis *analysis, const struct query *query,
                                      const struct relation *input);

/* ---- from.c ---- */

/* `from` is NULL for a SELECT without one. */
const struct relation *analyse_from(struct analysis *analysis, const struct from *from);
/* Under a new qualifier, which may be NULL. If there are `columns`, it takes their names and types.
 */
const struct relation *relation_renamed(struct analysis *analysis, const struct relation *relation,
                                        const char *qualifier, struct syntax_list columns);

/* ---- join.c ---- */

const struct relation *analyse_join(struct analysis *analysis, const struct from *join,
                                    const struct relation *left, const struct relation *right);

/* ---- sets.c ---- */

const struct relation *analyse_set(struct analysis *analysis, const struct from *set,
                                   const struct relation *left, const struct relation *right);

/* ---- bind.c ---- */

/* What the names in an expression may mean. */
struct scope {
    struct analysis *analysis;
    const struct relation *input;           /* NULL if there are no columns */
    struct aggregation *aggregation;        /* NULL where aggregates are not allowed */
    const char *clause;                     /* for the message that says so */
    const struct named_expression *aliases; /* the select list */
    uint32_t alias_count;
    enum { COLUMNS_FIRST, GROUP_KEYS_FIRST, ALIASES_FIRST } priority;
    const struct syntax_list *windows; /* of the WINDOW clause; NULL where OVER is not allowed */
};

expression bind_expression(const struct scope *scope, const struct syntax *syntax);
/* An array of the meaning of each. */
expression *bind_children(const struct scope *scope, const struct syntax *parent);
expression bind_condition(const struct scope *scope, const struct syntax *syntax);
/* These compute an expression that names no column. */
bool compute_constant(struct analysis *analysis, expression value, struct span span,
                      rdd_value *result);
bool bind_integer(struct analysis *analysis, const struct syntax *syntax, const char *clause,
                  int64_t *integer);

/* ---- names.c ---- */

/* Whether the scope itself has a column or alias of that name. */
bool scope_has_name(const struct scope *scope, const struct syntax *name);
expression bind_name(const struct scope *scope, const struct syntax *name);

/* ---- subquery.c ---- */

expression bind_subquery(const struct scope *scope, const struct syntax *syntax);
/* True for a column of an outer query, and for an aggregate of nothing but those. */
bool belongs_to_outer_query(const struct scope *scope, const struct syntax *syntax);
expression bind_in_outer_query(const struct scope *scope, const struct syntax *syntax);

/* ---- groups.c ---- */

/* A call of grouping() or grouping_id(). */
struct grouping {
    const struct syntax *call;
    const expression *keys;
};

bool is_grouping_call(const struct syntax *call);
expression bind_grouping(const struct scope *scope, const struct syntax *call);

/* ---- window.c ---- */

/* Whether the call has OVER, or is of a function that needs it. */
bool is_window_call(const struct syntax *call);
expression bind_window(const struct scope *scope, const struct syntax *call);

/* ---- functions.c ---- */

/* An operator or a function that is no aggregate. */
expression bind_function(struct analysis *analysis, const struct syntax *call,
                         const expression *arguments);
/* Casts the values to one type. False if there is none. */
bool unify(struct arena *arena, expression *values, uint32_t count);
/* Says that the call does not take these arguments, and returns NULL. */
expression refuse_arguments(struct analysis *analysis, const struct syntax *call,
                            const expression *arguments);

/* ---- time_functions.c ---- */

/* Whether the operator adds an interval to something, or takes one from it. */
bool is_shift(const struct syntax *syntax);
expression bind_shift(const struct scope *scope, const struct syntax *syntax);

/* ---- aggregates.c ---- */

struct wanted_total {
    enum total_kind kind;
    expression argument; /* NULL for count(*) */
    const char *name;    /* of the argument */
    bool distinct;
    struct percentile percentile; /* if it has a kind, the total sees only that of its argument */
};

/* The keys and totals of one SELECT. Until `regroup`, an expression names total number i as column
 * `input_count` + i. */
struct aggregation {
    uint32_t input_count;
    const struct named_expression *keys;
    uint32_t key_count;
    ARRAY(struct wanted_total) totals;
    ARRAY(struct grouping) groupings;
    struct aggregation *enclosing; /* over a window's frame: the query's, for the arguments */
};

/* The column that will hold this total. Equal totals share one. */
expression total_column_for(const struct scope *scope, struct wanted_total wanted);
/* The plan that computes the keys, then the totals. */
const struct plan *aggregation_plan(struct arena *arena, const struct aggregation *aggregation,
                                    const struct plan *input);
/* `value` over that plan's columns. NULL, with the column in `stray`, if it reads one that is no
 * key.
 */
expression regroup(struct arena *arena, const struct aggregation *aggregation, expression value,
                   uint32_t *stray);

/* ---- percentiles.c ---- */

/* What `total` is to see, among rows that `keys` group: its percentile in one row of each group,
 * and NULL in the others. */
expression percentile_in_one_row(struct arena *arena, const struct wanted_total *total,
                                 const expression *keys, uint32_t key_count);

/* ---- aggregate_functions.c ---- */

bool is_aggregate(const char *name);
expression bind_aggregate(const struct scope *scope, const struct syntax *syntax);

#endif
