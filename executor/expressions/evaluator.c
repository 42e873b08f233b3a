#include "executor/expressions/evaluator.h"

#include "runtime/data/dictionary.h"

#define VECTOR_MEMORY (4 * MIB)
enum { LEAST_ROWS = 16 };

/* The room for one row of a vector's values. A STRING needs a start and an end. */
static size_t value_bytes(rdd_sql_type type) { return MAX(column_type(type)->size, 8); }

static const struct instruction *instructions_of(const struct program *program) {
    return (const struct instruction *)(program + 1);
}

static const uint32_t *outputs_of(const struct program *program) {
    return (const uint32_t *)(instructions_of(program) + program->instruction_count);
}

static const char *constants_of(const struct program *program) {
    return (const char *)(outputs_of(program) + program->output_count);
}

/* Points the vector's column at its own values, with no NULLs. A kernel may then change that. */
static void vector_reset(struct vector *vector, rdd_sql_type type, uint32_t count) {
    const uint32_t *offsets = vector->values;
    vector->text.size = 0;
    if (type == RDD_STRING)
        vector->column =
            (rdd_column){.data = vector->values, .starts = offsets, .ends = offsets + count};
    else
        vector->column = (rdd_column){.data = vector->values, .width = column_type(type)->size};
}

/* A constant is copied to every row at the start, so that kernels need no scalar variants. */
static void load_constant(const struct evaluator *evaluator, const struct instruction *instruction,
                          struct vector *vector) {
    rdd_bytes cell = {constants_of(evaluator->program) + instruction->in[0], instruction->in[1]};
    uint32_t rows = evaluator->rows;
    vector_reset(vector, instruction->type, rows);
    memset(vector->values, 0, rows * value_bytes(instruction->type));
    if (instruction->kind == LOAD_NULL) {
        vector->column.nulls = memset(vector->nulls, 1, rows);
    } else if (instruction->type == RDD_STRING) {
        vector->column.data = cell.data; /* a program ends with PADDING */
        for (uint32_t row = 0; row < rows; row++)
            ((uint32_t *)vector->values)[rows + row] = (uint32_t)cell.size;
    } else {
        char *values = memcpy(vector->values, cell.data, cell.size);
        for (size_t filled = cell.size, size = rows * cell.size; filled < size; filled *= 2)
            memcpy(values + filled, values, MIN(filled, size - filled));
    }
}

void evaluator_init(struct evaluator *evaluator, const struct program *program, uint32_t rows,
                    size_t text_limit) {
    const struct instruction *instructions = instructions_of(program);
    size_t row_bytes = 0;
    for (uint32_t i = 0; i < program->instruction_count; i++)
        if (instructions[i].kind != LOAD_COLUMN) row_bytes += value_bytes(instructions[i].type) + 1;
    size_t affordable = VECTOR_MEMORY / MAX(row_bytes, 1);
    *evaluator =
        (struct evaluator){.program = program,
                           .vectors = xcalloc(program->instruction_count, sizeof(struct vector)),
                           .outputs = xcalloc(program->output_count, sizeof(rdd_column)),
                           .rows = (uint32_t)MIN(rows, MAX(affordable, LEAST_ROWS)),
                           .text_limit = text_limit};
    size_t stride = round_up(evaluator->rows, 64);
    char *memory = buffer_reset(&evaluator->memory, stride * row_bytes);
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        if (instructions[i].kind == LOAD_COLUMN) continue;
        struct vector *vector = &evaluator->vectors[i];
        vector->values = memory;
        vector->nulls = (uint8_t *)memory + stride * value_bytes(instructions[i].type);
        memory = (char *)vector->nulls + stride;
        if (instructions[i].kind != CALL_KERNEL) load_constant(evaluator, &instructions[i], vector);
    }
}

void evaluator_fini(struct evaluator *evaluator) {
    for (uint32_t i = 0; i < evaluator->program->instruction_count; i++) {
        struct vector *vector = &evaluator->vectors[i];
        if (vector->compiled.result) vector->compiled.release(vector->compiled.result);
        buffer_fini(&vector->compiled.source);
        buffer_fini(&vector->text);
    }
    buffer_fini(&evaluator->memory);
    free(evaluator->vectors);
    free(evaluator->outputs);
}

/* A row is NULL if any argument is. */
static void inherit_nulls(const struct call *call, uint32_t arity) {
    struct vector *out = call->out;
    for (uint32_t i = 0; i < arity; i++) {
        const uint8_t *nulls = call->in[i]->nulls, *held = out->column.nulls;
        if (!nulls || nulls == held) continue;
        uint8_t *merged = out->nulls;
        for (uint32_t row = 0, count = held ? call->count : 0; row < count; row++)
            merged[row] = held[row] | nulls[row];
        out->column.nulls = held ? merged : nulls;
    }
}

/* The batch format wants zeros under a NULL, and later kernels rely on them. */
static void blank_nulls(struct vector *vector, uint32_t count) {
    const uint8_t *nulls = vector->column.nulls;
    uint8_t *bytes = vector->values;
    uint32_t *words = vector->values;
    uint64_t *longs = vector->values;
    switch (vector->column.width) {
    case 0: /* a STRING, whose ends follow its starts */
        for (uint32_t row = 0; row < count; row++)
            if (nulls[row]) words[count + row] = words[row];
        break;
    case 1:
        for (uint32_t row = 0; row < count; row++) bytes[row] &= (uint8_t)(nulls[row] - 1);
        break;
    case 4:
        for (uint32_t row = 0; row < count; row++) words[row] &= nulls[row] - 1U;
        break;
    case 8:
        for (uint32_t row = 0; row < count; row++) longs[row] &= (uint64_t)nulls[row] - 1;
        break;
    default:
        for (uint32_t at = 0; at < 2 * count; at++) longs[at] &= (uint64_t)nulls[at / 2] - 1;
    }
}

static bool call_kernel(struct call *call, uint32_t arity) {
    bool strict = !(call->operation->flags & SEES_NULLS);
    vector_reset(call->out, call->result, call->count);
    if (strict) inherit_nulls(call, arity);
    if (!call->operation->kernel(call)) return false;
    if (!call->out->column.data) call->out->column.data = call->out->values; /* it made no text */
    if (strict && call->out->column.nulls) blank_nulls(call->out, call->count);
    call->text_room -= call->out->text.size;
    return true;
}

/* Whether the call tests a string against constants, so that equal strings have equal results. A
 * guard can make a failure matter in one row and not in another. */
static bool tests_one_string(const struct evaluator *evaluator,
                             const struct instruction *instruction, const struct call *call) {
    if (call->result != RDD_BOOLEAN || call->types[0] != RDD_STRING ||
        call->operation->flags & SEES_NULLS ||
        (call->guard && operation_can_fail(call->operation, call->lenient)))
        return false;
    for (uint32_t i = 1; i < operation_arity(call->operation); i++)
        if (instructions_of(evaluator->program)[instruction->in[i]].kind != LOAD_CONSTANT)
            return false;
    return true;
}

/* Runs such a test once for each different string. */
static bool test_distinct_values(const struct call *call, uint32_t arity,
                                 const struct distinct_values *distinct) {
    enum { MOST = COUNT_OF(distinct->first_rows) + PADDING };
    const rdd_column *strings = call->in[0];
    uint32_t starts[MOST], ends[MOST], by_value[MOST], by_row[BATCH_ROWS];
    uint8_t absent[MOST];
    for (uint32_t i = 0; i < distinct->count; i++) {
        rdd_bytes cell = rdd_cell(strings, distinct->first_rows[i]);
        starts[i] = (uint32_t)(cell.data - strings->data);
        ends[i] = starts[i] + (uint32_t)cell.size;
        absent[i] = column_is_null(strings, distinct->first_rows[i]);
    }
    rdd_column values = {strings->data, starts, ends, .nulls = strings->nulls ? absent : NULL};
    struct call narrowed = *call;
    narrowed.in[0] = &values;
    narrowed.count = distinct->count;
    narrowed.guard = NULL;
    if (!call_kernel(&narrowed, arity)) return false;

    rdd_column *result = &call->out->column;
    for (uint32_t i = 0; i < distinct->count; i++)
        by_value[i] = (uint8_t)result->data[i] | (uint32_t)column_is_null(result, i) << 8;
    distinct_values_spread(distinct, by_value, by_row);
    uint8_t *restrict truths = call->out->values, *restrict nulls = call->out->nulls;
    const size_t count = call->count;
    for (size_t row = 0; row < count; row++) truths[row] = (uint8_t)by_row[row];
    result->data = call->out->values;
    if (!result->nulls) return true;
    for (size_t row = 0; row < count; row++) nulls[row] = (uint8_t)(by_row[row] >> 8);
    result->nulls = nulls;
    return true;
}

static bool run_kernel(const struct evaluator *evaluator, const struct instruction *instruction,
                       struct call *call) {
    const struct operation *operation = operation_of(instruction->operation);
    uint32_t arity = operation_arity(operation);
    call->operation = operation;
    call->lenient = instruction->lenient;
    call->guard =
        instruction->guard == NO_GUARD ? NULL : &evaluator->vectors[instruction->guard].column;
    call->result = instruction->type;
    call->column_name = instruction->column_name
                            ? constants_of(evaluator->program) + instruction->column_name - 1
                            : NULL;
    for (uint32_t i = 0; i < arity; i++) {
        call->in[i] = &evaluator->vectors[instruction->in[i]].column;
        call->types[i] = instructions_of(evaluator->program)[instruction->in[i]].type;
    }
    struct distinct_values distinct;
    if (arity && tests_one_string(evaluator, instruction, call) &&
        distinct_values_find(&distinct, call->in[0], call->count))
        return test_distinct_values(call, arity, &distinct);
    return call_kernel(call, arity);
}

bool evaluator_run(struct evaluator *evaluator, const rdd_batch *batch, struct error *error) {
    const struct program *program = evaluator->program;
    struct call call = {.count = batch->count, .text_room = evaluator->text_limit, .error = error};
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const struct instruction *instruction = &instructions_of(program)[i];
        call.out = &evaluator->vectors[i];
        if (instruction->kind == CALL_KERNEL && !run_kernel(evaluator, instruction, &call))
            return false;
        if (instruction->kind != LOAD_COLUMN) continue;
        rdd_column *column = &call.out->column;
        *column = batch->columns[instruction->in[0]];
        if (column->nulls && !memchr(column->nulls, 1, batch->count)) column->nulls = NULL;
    }
    for (uint32_t i = 0; i < program->output_count; i++)
        evaluator->outputs[i] = evaluator->vectors[outputs_of(program)[i]].column;
    return true;
}
