/* Compiled expressions, and the machine that runs them a batch at a time. A program is flat, so it
 * travels as a function's environment. A machine belongs to one thread. */
#ifndef EXECUTOR_EXPRESSIONS_EVALUATOR_H
#define EXECUTOR_EXPRESSIONS_EVALUATOR_H

#include "executor/expressions/operation.h"

enum instruction_kind { LOAD_COLUMN, LOAD_CONSTANT, LOAD_NULL, CALL_KERNEL };

#define NO_GUARD UINT32_MAX

/* Its result is named by its index, and it uses only earlier ones. */
struct instruction {
    uint16_t kind;
    uint8_t type;
    uint8_t lenient;
    uint32_t operation;
    /* A call's arguments; a column's index; or a constant's offset and size among the constants. */
    uint32_t in[MAX_ARGUMENTS];
    uint32_t guard;
};

/* Followed by the instructions, a uint32_t instruction index per output, and the constants' bytes.
 */
struct program {
    uint32_t instruction_count;
    uint32_t output_count;
};

struct machine {
    const struct program *program;
    struct vector *vectors;
    rdd_column *outputs;
    struct buffer memory;
    uint32_t rows; /* the most it takes at once, which is less for a long program */
    size_t text_limit;
};

/* Borrows the program. One run takes at most `rows` rows and makes at most `text_limit` of text. */
void machine_init(struct machine *machine, const struct program *program, uint32_t rows,
                  size_t text_limit);
void machine_fini(struct machine *machine);
/* Fills `outputs`, which borrow from `batch` and last until the next run. */
bool machine_run(struct machine *machine, const rdd_batch *batch, struct error *error);

#endif
