/* Takes the calls of registered functions out of expressions, innermost first. Each becomes two
 * steps: one computes its arguments and which rows need it, and a MAP_CALL then adds its result as
 * a column. As with a kernel's guard, a row needs no call in a branch that it does not take. */
#include "driver/sql/physical/lowering.h"
#include "driver/sql/user_functions.h"

struct extraction {
    struct lowering *lowering;
    struct arena *arena;
    struct lowered rows;
    struct expressions kept; /* every column that is still needed, with the results so far */
    struct expressions calls, guards, results; /* side by side, so that equal calls are made once */
};

/* Adds the argument to `values`, and narrows `wanted` to the rows in which it can be passed. */
static void add_argument(struct extraction *extraction, expression argument, bool takes_null,
                         expression guard, expression *wanted, struct expressions *values) {
    struct arena *arena = extraction->arena;
    if (argument->fallible)
        argument = CALL(arena, "if", guard, argument, expression_null(arena, argument->type));
    if (!takes_null)
        *wanted = CALL(arena, "and", *wanted, CALL(arena, "not", CALL(arena, "isnull", argument)));
    expressions_add(&extraction->lowering->planner, values, argument);
}

static expression add_call_step(struct extraction *extraction, expression call, expression guard) {
    struct lowering *lowering = extraction->lowering;
    struct planner *planner = &lowering->planner;
    const struct user_function *function = user_function_of(call);
    expression_list arguments = {0};
    user_call_arguments(call, &arguments);
    struct expressions values = {0}, columns = {0};
    expression wanted = guard;
    expressions_add(planner, &values, wanted);
    for (size_t i = 0; i < arguments.count; i++)
        add_argument(extraction, arguments.items[i], function->fn.code->in[i]->optional, guard,
                     &wanted, &values);
    array_fini(&arguments);
    values.items[0] = wanted;
    expressions_add_all(planner, &values, extraction->kept);
    rdd *input = evaluated(lowering, extraction->rows, (struct row_filter){0}, values);

    expressions_add(planner, &columns, column_new(planner, function->name, call->type));
    expressions_add_all(planner, &columns, extraction->kept);
    rdd *made = make_map(input, function->name, function->fn,
                         (struct schema){types_of(lowering, columns), columns.count},
                         (struct map_parameters){.shape = MAP_CALL});
    extraction->rows = holding(lowering, release_and_return(input, made), columns);
    extraction->kept = columns;
    return columns.items[0];
}

static expression result_of(struct extraction *extraction, expression call, expression guard) {
    for (uint32_t i = 0; i < extraction->calls.count; i++) {
        expression earlier = extraction->guards.items[i];
        if (expression_equal(extraction->calls.items[i], call) &&
            (earlier->value.boolean || expression_equal(earlier, guard)))
            return extraction->results.items[i];
    }
    struct planner *planner = &extraction->lowering->planner;
    expression result = add_call_step(extraction, call, guard);
    expressions_add(planner, &extraction->calls, call);
    expressions_add(planner, &extraction->guards, guard);
    expressions_add(planner, &extraction->results, result);
    return result;
}

/* `guard` is true in the rows that use `value`. */
static expression extracted(struct extraction *extraction, expression value, expression guard) {
    if (!user_function_within(value)) return value;
    struct arena *arena = extraction->arena;
    expression arguments[MAX_ARGUMENTS] = {0};
    for (uint32_t i = 0; i < value->argument_count; i++) {
        const char *const *test = branch_test(value, i);
        expression taken = arguments[0];
        for (size_t at = 0; test && test[at]; at++) taken = CALL(arena, test[at], taken);
        arguments[i] = extracted(extraction, value->arguments[i],
                                 test ? CALL(arena, "and", guard, taken) : guard);
    }
    value = expression_apply(arena, value->operation, value->type, arguments, value->lenient);
    return user_function_of(value) ? result_of(extraction, value, guard) : value;
}

const struct user_function *first_user_function(struct expressions values) {
    const struct user_function *found = NULL;
    for (uint32_t i = 0; !found && i < values.count; i++)
        found = user_function_within(values.items[i]);
    return found;
}

struct lowered with_user_calls(struct lowering *lowering, struct lowered input,
                               struct expressions *values) {
    struct planner *planner = &lowering->planner;
    if (!first_user_function(*values)) return input;
    struct extraction extraction = {lowering, &planner->arena, input,
                                    .kept =
                                        column_references(planner, columns_read(planner, *values))};
    expression always = expression_constant(&planner->arena, rdd_bool(true));
    struct expressions replaced = {0};
    array_each (value, values)
        expressions_add(planner, &replaced, extracted(&extraction, *value, always));
    *values = replaced;
    return extraction.rows;
}
