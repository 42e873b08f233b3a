/* The operators and functions of SQL. One table entry gives the driver an operation's signature and
 * executors its kernel, which computes a whole column at a time. Any thread. */
#ifndef EXECUTOR_EXPRESSIONS_OPERATION_H
#define EXECUTOR_EXPRESSIONS_OPERATION_H

#include "runtime/base/error.h"
#include "runtime/data/value.h"

enum { MAX_ARGUMENTS = 3 };

/* The result of one instruction, with room for a slice of rows. */
struct vector {
    rdd_column column;
    void *values; /* 8 bytes a row: fixed-width values, or starts and then ends */
    uint8_t *nulls;
    struct buffer text;
};

/* One run of a kernel. It computes every row, those that are NULL or that CASE did not choose
 * included, so that its loop has no branches; a problem counts only in a row that matters. */
struct call {
    const struct operation *operation;
    const rdd_column *in[MAX_ARGUMENTS];
    const rdd_column *guard; /* NULL, or true in the rows that matter */
    struct vector *out;
    uint32_t count;
    bool lenient;     /* a problem gives NULL, as in try_cast */
    size_t text_room; /* how large out->text may grow */
    struct error *error;
};

enum {
    FALLIBLE = 1,   /* some values are an error */
    SEES_NULLS = 2, /* otherwise a NULL argument gives NULL */
    IS_CAST = 4
};

struct operation {
    const char *name;
    bool (*kernel)(struct call *call);
    rdd_sql_type result;
    rdd_sql_type arguments[MAX_ARGUMENTS]; /* RDD_VOID after the last */
    unsigned flags;
};

/* Each ends with a zeroed entry. Of two that suit a call equally well, the first is taken. */
extern const struct operation logic_operations[], number_operations[], string_operations[],
    date_operations[], cast_operations[];

/* For a loop over every operation: NULL gives the first, and the last gives NULL. */
const struct operation *operation_next(const struct operation *operation);
/* A number that means the same in every process of a job. */
uint32_t operation_id(const struct operation *operation);
const struct operation *operation_of(uint32_t id);
uint32_t operation_arity(const struct operation *operation);

/* Encodes the second argument of the operation "in set" into an empty buffer. */
void encode_set(const rdd_bytes *cells, uint32_t count, struct buffer *set);

#endif
