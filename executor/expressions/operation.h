/* The operators and functions of SQL. One table entry gives the driver an operation's signature,
 * and gives executors its kernel, which computes a whole column at a time. Any thread. */
#ifndef EXECUTOR_EXPRESSIONS_OPERATION_H
#define EXECUTOR_EXPRESSIONS_OPERATION_H

#include "runtime/base/error.h"
#include "runtime/data/value.h"

enum { MAX_ARGUMENTS = 3 };

/* What a kernel compiled from an argument, such as a regular expression, kept for later rows. */
struct compiled {
    struct buffer source;
    void *result; /* NULL if there is none */
    void (*release)(void *result);
};

/* The result of one instruction, with room for the most rows that its evaluator takes at once. */
struct vector {
    rdd_column column;
    void *values; /* fixed-width values; for a STRING, every start and then every end */
    uint8_t *nulls;
    struct buffer text;
    struct compiled compiled;
};

/* One run of a kernel. It computes every row, even those that are NULL or that CASE did not choose,
 * so that its loop has no branches. A problem in such a row is ignored. */
struct call {
    const struct operation *operation;
    const rdd_column *in[MAX_ARGUMENTS];
    rdd_sql_type types[MAX_ARGUMENTS]; /* these and `result` have a decimal's precision and scale */
    rdd_sql_type result;
    const rdd_column *guard; /* NULL, or true in the rows whose result is used */
    struct vector *out;
    uint32_t count;
    bool lenient;            /* a problem gives NULL, as in try_cast */
    const char *column_name; /* of the first argument, for messages; or NULL */
    size_t text_room;        /* how large out->text may grow */
    struct error *error;
};

enum {
    FALLIBLE = 1,          /* some values are an error */
    FITS_BELOW_38 = 2,     /* but none is, if its decimal result has fewer than 38 digits */
    SEES_NULLS = 4,        /* without this, a NULL argument gives NULL */
    IS_CAST = 8,           /* to any type of the result's kind */
    READS_PATTERN = 16,    /* a bad pattern is an error even in a lenient call */
    TEXT_OF_ANYTHING = 32, /* any argument is cast to STRING where that is wanted */
};

struct operation {
    const char *name; /* one with a space in it is internal, and SQL text cannot call it */
    bool (*kernel)(struct call *call);
    rdd_sql_type result;                   /* RDD_DECIMAL stands for any decimal here */
    rdd_sql_type arguments[MAX_ARGUMENTS]; /* RDD_VOID after the last */
    unsigned flags;
    /* The type of a decimal result, from the arguments' types and the values of any BIGINT ones,
     * which must then be constants. Without this function, the decimal arguments are all cast to
     * one type, which is also that of a decimal result. */
    rdd_sql_type (*result_for)(const rdd_sql_type *types, const rdd_value *constants);
};

/* Each ends with a zeroed entry. Of two that suit a call equally well, the first is taken. */
extern const struct operation logic_operations[], number_operations[], decimal_operations[],
    string_operations[], regexp_operations[], date_operations[], timestamp_operations[],
    total_operations[], json_operations[], cast_operations[];

/* For a loop over every operation: NULL gives the first, and the last gives NULL. */
const struct operation *operation_next(const struct operation *operation);
/* The first operation with this name, or NULL. */
const struct operation *operation_named(const char *name);
/* A number that means the same in every process of a job. */
uint32_t operation_id(const struct operation *operation);
const struct operation *operation_of(uint32_t id);
uint32_t operation_arity(const struct operation *operation);

static inline bool operation_can_fail(const struct operation *operation, bool lenient) {
    return operation->flags & (lenient ? READS_PATTERN : FALLIBLE);
}

static inline bool is_infix(const struct operation *operation) {
    return operation->name[0] < 'a' || operation->name[0] > 'z';
}

/* Encodes the second argument of the operation "in set" into an empty buffer. */
void encode_set(const rdd_bytes *cells, uint32_t count, struct buffer *set);

#endif
