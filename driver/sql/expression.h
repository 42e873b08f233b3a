/* Typed expressions over numbered columns: building them with SQL's implicit casts, folding their
 * constants, and compiling them for the evaluator. They are immutable and live in an arena. */
#ifndef DRIVER_SQL_EXPRESSION_H
#define DRIVER_SQL_EXPRESSION_H

#include "executor/expressions/evaluator.h"
#include "runtime/base/arena.h"

#include <xxhash.h>

/* Equal digests mean equal expressions or plans, whatever their columns are named. */
typedef XXH128_hash_t digest;
digest digest_with(digest before, const void *data, size_t size);
#define DIGEST_WITH(before, value) digest_with(before, &(value), sizeof(value))

/* The most operations in an expression. A part that it shares counts once for each use, so this
 * also bounds the time that any walk over it takes. */
enum { MAX_EXPRESSION_SIZE = 100000 };

enum expression_kind {
    EXPRESSION_COLUMN,
    EXPRESSION_CONSTANT,
    EXPRESSION_CALL,
    /* A subquery, a reference to an outer query, or a window function: see plan.h. The optimizer
     * replaces each with a column, so none is ever compiled. */
    EXPRESSION_NESTED
};

typedef const struct expression *expression;

struct expression {
    enum expression_kind kind;
    rdd_sql_type type;
    digest digest;
    rdd_value value;
    const struct operation *operation;
    const char *column_name; /* of a column, or NULL. It is for messages, and not in the digest */
    const struct nested *nested;
    digest nested_identity;
    expression arguments[MAX_ARGUMENTS];
    uint32_t argument_count;
    bool lenient;                      /* a value that it cannot compute gives NULL */
    bool fallible;                     /* it, or a part of it, can fail */
    bool nests;                        /* it, or a part of it, is an EXPRESSION_NESTED */
    uint32_t first_column, end_column; /* it reads none outside; a column's number is the first */
    uint32_t depth, size;
};

/* Each of these gives NULL if it is given NULL, or if the types do not suit. */

expression expression_column(struct arena *arena, uint32_t column, rdd_sql_type type);
/* If `value` is a column, the same with a name for messages, which it borrows. */
expression expression_named(struct arena *arena, expression value, const char *name);
/* The bytes of a STRING are borrowed. */
expression expression_constant(struct arena *arena, rdd_value value);
expression expression_null(struct arena *arena, rdd_sql_type type);
/* Takes the arguments as they are, and gives a result of `type`. */
expression expression_apply(struct arena *arena, const struct operation *operation,
                            rdd_sql_type type, const expression *arguments, bool lenient);
expression expression_cast(struct arena *arena, expression value, rdd_sql_type type, bool lenient);
/* Calls the operation of that name which suits the arguments best, and casts them as it needs. */
expression expression_call(struct arena *arena, const char *name, const expression *arguments,
                           uint32_t count, bool lenient);
#define CALL(arena, name, ...)                                \
    expression_call(arena, name, (expression[]){__VA_ARGS__}, \
                    sizeof((expression[]){__VA_ARGS__}) / sizeof(expression), false)
/* For a value that comes from the program: the same, but an error outside its type's range. */
expression expression_checked(struct arena *arena, expression value);
/* The value of `type` that a column would hold as this whole number: so many days, microseconds or
 * units of the last digit. NULL if `type` is not held as a whole number. */
expression expression_from_stored(struct arena *arena, expression number, rdd_sql_type type);
/* Joins one or more parts with an associative operation, in a tree that stays shallow. */
expression expression_chain(struct arena *arena, const char *name, const expression *parts,
                            uint32_t count);

/* `identity` is the digest of `nested`. There may be any number of operands. The result counts as
 * reading a column, so that it is never taken for a constant. */
expression expression_nested(struct arena *arena, const struct nested *nested, digest identity,
                             rdd_sql_type type, const expression *operands, uint32_t count);

/* SQL's <=>, which is true if both are NULL. */
expression expression_null_safe_equal(struct arena *arena, expression a, expression b);
/* Whether `value` is among these cells of its type, by one look-up in a hash table. */
expression expression_in_set(struct arena *arena, expression value, const rdd_bytes *cells,
                             uint32_t count);

/* Widens `type` to hold `other` as well. False if no type does. */
bool widen_type(rdd_sql_type *type, rdd_sql_type other);
/* The type for `value` to count as beside decimals, where a small constant needs fewer digits than
 * BIGINT does. */
rdd_sql_type type_beside_decimals(expression value);

static inline bool expression_equal(expression a, expression b) {
    return XXH128_isEqual(a->digest, b->digest);
}

static inline bool is_call_of(expression value, const char *name) {
    return value->kind == EXPRESSION_CALL && strcmp(value->operation->name, name) == 0;
}

typedef ARRAY(expression) expression_list;

/* Adds the operands that expression_nested was given, in order. */
void expression_operands(expression nested, expression_list *operands);

/* Returns what to put in place of `part`: itself to look inside it, or NULL to give up. */
typedef expression rewriter(expression part, void *state);
expression expression_rewrite(struct arena *arena, expression value, rewriter *rewrite,
                              void *state);

void expression_describe(expression value, const rdd_table_column *columns, struct buffer *to);

/* For an argument that AND, OR, if or coalesce uses only in some rows: the operations, up to a
 * NULL, that turn the first argument into the test for those rows. NULL for any other argument. */
const char *const *branch_test(expression call, uint32_t index);

/* Appends a struct program with these outputs. It reads column c from `slots[c]`, and gives `now`
 * for current_timestamp. */
void compile_program(const expression *outputs, uint32_t count, const uint32_t *slots, int64_t now,
                     struct buffer *to);
int64_t current_timestamp(void);
/* Computes an expression that reads no column. A STRING result lies in the arena. */
bool expression_evaluate(struct arena *arena, expression value, size_t text_limit,
                         rdd_value *result, struct error *error);

#endif
