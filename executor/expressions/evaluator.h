/* Compiled expressions, and the evaluator that runs them a batch at a time. A program is flat, so
 * it travels as a function's environment. An evaluator belongs to one thread. */
#ifndef EXECUTOR_EXPRESSIONS_EVALUATOR_H
#define EXECUTOR_EXPRESSIONS_EVALUATOR_H

#include "executor/expressions/operation.h"

enum instruction_kind { LOAD_COLUMN, LOAD_CONSTANT, LOAD_NULL, CALL_KERNEL };

#define NO_GUARD UINT32_MAX

/* Other instructions refer to this one's result by its index. It uses only earlier results. */
struct instruction {
    uint16_t kind;
    uint16_t lenient;
    rdd_sql_type type;
    uint32_t operation;
    /* A call's arguments; a column's index; or a constant's offset and size among the constants. */
    uint32_t in[MAX_ARGUMENTS];
    uint32_t guard;
    uint32_t column_name; /* 0, or 1 + the offset of a C string among the constants */
};

/* This is followed by the instructions, then by a uint32_t instruction index for each output, and
 * then by the bytes of the constants. */
struct program {
    uint32_t instruction_count;
    uint32_t output_count;
};

struct evaluator {
    const struct program *program;
    struct vector *vectors; /* by instruction */
    rdd_column *outputs;
    struct buffer memory;
    uint32_t rows; /* the most it takes at once; a long program takes fewer, to bound its memory */
    size_t text_limit;
};

/* Borrows the program. One run takes at most `rows` rows and makes at most `text_limit` of text. */
void evaluator_init(struct evaluator *evaluator, const struct program *program, uint32_t rows,
                    size_t text_limit);
void evaluator_fini(struct evaluator *evaluator);
/* Fills `outputs`, which borrow from `batch` and last until the next run. */
bool evaluator_run(struct evaluator *evaluator, const rdd_batch *batch, struct error *error);

#endif
