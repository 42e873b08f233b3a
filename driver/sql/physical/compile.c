/* Compiles expressions to a program. Equal parts are computed once.
 *
 * The machine computes every branch of CASE, AND and OR for every row. So that `b <> 0 AND a / b >
 * 1` still cannot fail, a branch that can fail gets a guard: the rows in which it counts. */
#include "driver/sql/expression.h"
#include "runtime/base/map.h"

struct compiler {
    const uint32_t *slots;
    ARRAY(struct instruction) instructions;
    ARRAY(digest) identities;
    struct map known; /* half an identity, to a digest's index + 1 */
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

/* The first of its name serves: guards use no operation whose work depends on the type. */
static uint32_t emit_logic(struct compiler *compiler, const char *name, uint32_t a, uint32_t b) {
    const struct operation *operation = logic_operations;
    while (strcmp(operation->name, name) != 0) operation++;
    return emit_call(
        compiler, (struct instruction){
                      CALL_KERNEL, RDD_BOOLEAN, false, operation_id(operation), {a, b}, NO_GUARD});
}

static uint32_t emit_not_true(struct compiler *compiler, uint32_t condition) {
    return emit_logic(compiler, "not", emit_logic(compiler, "is true", condition, 0), 0);
}

/* The guard for a later argument of `call`, whose first argument is in `first`. */
static uint32_t branch_guard(struct compiler *compiler, expression call, uint32_t index,
                             uint32_t first, uint32_t guard) {
    uint32_t taken;
    if (is_call_of(call, "and"))
        taken = emit_not_true(compiler, emit_logic(compiler, "not", first, 0));
    else if (is_call_of(call, "or"))
        taken = emit_not_true(compiler, first);
    else if (is_call_of(call, "if"))
        taken = index == 1 ? first : emit_not_true(compiler, first);
    else if (is_call_of(call, "coalesce"))
        taken = emit_logic(compiler, "isnull", first, 0);
    else
        return guard;
    return guard == NO_GUARD ? taken : emit_logic(compiler, "and", guard, taken);
}

static uint32_t compile_leaf(struct compiler *compiler, expression leaf) {
    struct instruction load = {.kind = LOAD_NULL, .type = (uint8_t)leaf->type};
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

static uint32_t compile(struct compiler *compiler, expression value, uint32_t guard) {
    if (value->kind != EXPRESSION_CALL) return compile_leaf(compiler, value);
    bool guarded = value->operation->flags & FALLIBLE && !value->lenient;
    struct instruction call = {CALL_KERNEL, (uint8_t)value->type, value->lenient,
                               operation_id(value->operation), .guard = guarded ? guard : NO_GUARD};
    for (uint32_t i = 0; i < value->argument_count; i++) {
        expression argument = value->arguments[i];
        bool branches = i > 0 && argument->fallible;
        call.in[i] =
            compile(compiler, argument,
                    branches ? branch_guard(compiler, value, i, call.in[0], guard) : guard);
    }
    return emit_call(compiler, call);
}

void compile_program(const expression *outputs, uint32_t count, const uint32_t *slots,
                     struct buffer *to) {
    struct compiler compiler = {.slots = slots};
    uint32_t *results = xcalloc(count, sizeof *results);
    for (uint32_t i = 0; i < count; i++) results[i] = compile(&compiler, outputs[i], NO_GUARD);

    struct program program = {(uint32_t)compiler.instructions.count, count};
    buffer_append(to, &program, sizeof program);
    buffer_append(to, compiler.instructions.items,
                  compiler.instructions.count * sizeof(struct instruction));
    buffer_append(to, results, count * sizeof *results);
    buffer_append(to, compiler.constants.data, compiler.constants.size);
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
    struct buffer program = {0};
    struct machine machine;
    const uint32_t no_slots[1] = {0};
    compile_program(&value, 1, no_slots, &program);
    machine_init(&machine, (const void *)program.data, 1, text_limit);
    bool done = machine_run(&machine, &(rdd_batch){.count = 1}, error);
    if (done) *result = value_at(machine.outputs, 0, value->type);
    if (result->type == RDD_STRING)
        result->string.data = arena_copy(arena, result->string.data, result->string.size);
    machine_fini(&machine);
    buffer_fini(&program);
    return done;
}
