/* Compiles expressions to a program for the evaluator. Equal parts are computed once.
 *
 * The evaluator computes every branch of CASE, AND and OR for every row. Yet a test such as
 * `b <> 0 AND a / b > 1` must not fail. So a branch that can fail gets a guard, which is true in
 * the rows that take that branch, and problems in other rows are ignored. */
#include "driver/sql/user_functions.h"
#include "runtime/base/assert.h"
#include "runtime/base/map.h"

#include <time.h>

struct compiler {
    const uint32_t *slots;
    int64_t now;
    ARRAY(struct instruction) instructions;
    ARRAY(digest) identities;
    struct map known; /* from the low half of an identity to its instruction's index + 1 */
    struct buffer constants;
};

enum { UNKNOWN = -1 };

static int64_t lookup(const struct compiler *compiler, digest identity) {
    int64_t index = (intptr_t)map_get(&compiler->known, identity.low64) - 1;
    if (index < 0 || !compiler->identities.items) return UNKNOWN;
    return XXH128_isEqual(compiler->identities.items[index], identity) ? index : UNKNOWN;
}

static uint32_t emit(struct compiler *compiler, struct instruction instruction, digest identity) {
    int64_t known = lookup(compiler, identity);
    if (known != UNKNOWN) return (uint32_t)known;
    array_push(&compiler->instructions, instruction);
    array_push(&compiler->identities, identity);
    map_put(&compiler->known, identity.low64, (void *)(uintptr_t)compiler->instructions.count);
    return (uint32_t)compiler->instructions.count - 1;
}

static uint32_t emit_call(struct compiler *compiler, struct instruction call) {
    struct instruction unguarded = call;
    unguarded.guard = NO_GUARD;
    int64_t known = lookup(compiler, XXH3_128bits(&unguarded, sizeof unguarded));
    return known != UNKNOWN ? (uint32_t)known
                            : emit(compiler, call, XXH3_128bits(&call, sizeof call));
}

/* Any operation of that name serves, since guards use none whose work depends on the type. */
static uint32_t emit_logic(struct compiler *compiler, const char *name, uint32_t a, uint32_t b) {
    return emit_call(compiler, (struct instruction){CALL_KERNEL,
                                                    false,
                                                    RDD_BOOLEAN,
                                                    operation_id(operation_named(name)),
                                                    {a, b},
                                                    .guard = NO_GUARD});
}

const char *const *branch_test(expression call, uint32_t index) {
    static const char *const is_true[] = {"is true", NULL}, *const is_null[] = {"isnull", NULL};
    static const char *const is_not_false[] = {"not", "is true", "not", NULL};
    const char *const *is_not_true = is_not_false + 1;
    if (index == 0) return NULL;
    if (is_call_of(call, "and")) return is_not_false;
    if (is_call_of(call, "or")) return is_not_true;
    if (is_call_of(call, "if")) return index == 1 ? is_true : is_not_true;
    return is_call_of(call, "coalesce") ? is_null : NULL;
}

/* The guard for argument `index` of `call`, whose first argument is in `first`. */
static uint32_t branch_guard(struct compiler *compiler, expression call, uint32_t index,
                             uint32_t first, uint32_t guard) {
    const char *const *test = branch_test(call, index);
    if (!test) return guard;
    for (; *test; test++) first = emit_logic(compiler, *test, first, 0);
    return guard == NO_GUARD ? first : emit_logic(compiler, "and", guard, first);
}

static uint32_t compile_leaf(struct compiler *compiler, expression leaf) {
    struct instruction load = {.kind = LOAD_NULL, .type = leaf->type};
    if (leaf->kind == EXPRESSION_COLUMN) {
        load.kind = LOAD_COLUMN;
        load.in[0] = compiler->slots[leaf->first_column];
    } else if (leaf->value.type != RDD_VOID && lookup(compiler, leaf->digest) == UNKNOWN) {
        rdd_bytes cell = value_cell(&leaf->value);
        load.kind = LOAD_CONSTANT;
        load.in[0] = (uint32_t)compiler->constants.size;
        load.in[1] = (uint32_t)cell.size;
        buffer_append(&compiler->constants, cell.data, cell.size);
    }
    return emit(compiler, load, leaf->digest);
}

int64_t current_timestamp(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND_MICROS + now.tv_nsec / 1000;
}

/* The time is a constant of the program, so a task that runs again sees the same one. */
static uint32_t compile_clock(struct compiler *compiler, expression call) {
    struct expression constant = {EXPRESSION_CONSTANT, call->type, call->digest,
                                  .value = rdd_timestamp(compiler->now)};
    return compile_leaf(compiler, &constant);
}

/* Lets a cast or other reading of a column's values name that column if one is bad. */
static void name_column(struct compiler *compiler, expression call, uint32_t index) {
    expression first = call->arguments[0];
    if (!call->fallible || !first->column_name || is_infix(call->operation)) return;
    if (!(call->operation->flags & FALLIBLE)) return;
    ASSERT(compiler->instructions.items);
    compiler->instructions.items[index].column_name = (uint32_t)compiler->constants.size + 1;
    buffer_append(&compiler->constants, first->column_name, strlen(first->column_name) + 1);
}

static uint32_t compile(struct compiler *compiler, expression value, uint32_t guard) {
    if (value->kind != EXPRESSION_CALL) return compile_leaf(compiler, value);
    if (is_call_of(value, "current_timestamp")) return compile_clock(compiler, value);
    ASSERT(value->operation->kernel);
    bool guarded = operation_can_fail(value->operation, value->lenient);
    struct instruction call = {CALL_KERNEL, value->lenient, value->type,
                               operation_id(value->operation), .guard = guarded ? guard : NO_GUARD};
    for (uint32_t i = 0; i < value->argument_count; i++) {
        expression argument = value->arguments[i];
        bool branches = i > 0 && argument->fallible;
        call.in[i] =
            compile(compiler, argument,
                    branches ? branch_guard(compiler, value, i, call.in[0], guard) : guard);
    }
    uint32_t index = emit_call(compiler, call);
    name_column(compiler, value, index);
    return index;
}

void compile_program(const expression *outputs, uint32_t count, const uint32_t *slots, int64_t now,
                     struct buffer *to) {
    struct compiler compiler = {.slots = slots, .now = now};
    uint32_t *results = xcalloc(count, sizeof *results);
    for (uint32_t i = 0; i < count; i++) results[i] = compile(&compiler, outputs[i], NO_GUARD);

    struct program program = {(uint32_t)compiler.instructions.count, count};
    buffer_append(to, &program, sizeof program);
    buffer_append(to, compiler.instructions.items,
                  compiler.instructions.count * sizeof(struct instruction));
    buffer_append(to, results, count * sizeof *results);
    buffer_append(to, compiler.constants.data, compiler.constants.size);
    /* A constant may be read in place, and another program may follow. */
    size_t padding = round_up(to->size, sizeof(uint64_t)) - to->size + PADDING;
    memset(buffer_extend(to, padding), 0, padding);
    free(results);
    array_fini(&compiler.instructions);
    array_fini(&compiler.identities);
    map_fini(&compiler.known);
    buffer_fini(&compiler.constants);
}

bool expression_evaluate(struct arena *arena, expression value, size_t text_limit,
                         rdd_value *result, struct error *error) {
    *result = value->value;
    if (value->kind == EXPRESSION_CONSTANT) return true;
    const struct user_function *function = user_function_within(value);
    if (function)
        return fail(error, "%s runs on executors, so it cannot be used where a constant is needed",
                    function->name);
    struct buffer program = {0};
    struct evaluator evaluator;
    const uint32_t no_slots[1] = {0};
    compile_program(&value, 1, no_slots, current_timestamp(), &program);
    evaluator_init(&evaluator, (const void *)program.data, 1, text_limit);
    bool done = evaluator_run(&evaluator, &(rdd_batch){.count = 1}, error);
    if (done) *result = value_at(evaluator.outputs, 0, value->type);
    if (result->type == RDD_STRING)
        result->string.data = arena_copy(arena, result->string.data, result->string.size);
    evaluator_fini(&evaluator);
    buffer_fini(&program);
    return done;
}
