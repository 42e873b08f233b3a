/* Lowers the conditions of a filter. Those that come before any that can fail may be tested in any
 * order, so they become the tests of one conjunction. */
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/physical/lowering.h"
#include "executor/expressions/conjunction.h"

/* Rough costs for each row, where a comparison of two numbers costs 1. */
enum { BITMAP_COST = 2, TEXT_COST = 6, SEARCH_COST = 20 };

static uint32_t cost_of(expression value) {
    if (value->kind != EXPRESSION_CALL) return 0;
    if (is_call_of(value, "in bitmap")) return BITMAP_COST;
    uint32_t cost = is_call_of(value, "in set") ? SEARCH_COST : 1;
    if (value->argument_count && value->arguments[0]->type == RDD_STRING)
        cost = is_infix(value->operation) ? TEXT_COST : SEARCH_COST;
    for (uint32_t i = 0; i < value->argument_count; i++) cost += cost_of(value->arguments[i]);
    return cost;
}

static int cheapest_first(const void *a, const void *b) {
    expression first = *(const expression *)a, second = *(const expression *)b;
    uint32_t own = cost_of(first), other = cost_of(second);
    return own != other ? (own > other) - (own < other)
                        : XXH128_cmp(&first->digest, &second->digest);
}

/* The conditions past the most that a conjunction takes share its last test. */
static struct expressions tests_of(struct planner *planner, struct expressions conditions) {
    struct expressions tests = {0};
    expressions_add_all(planner, &tests, conditions);
    qsort(tests.items, tests.count, sizeof(expression), cheapest_first);
    if (tests.count <= MOST_TESTS) return tests;
    expression *last = &tests.items[MOST_TESTS - 1];
    *last = all_of(planner, (struct expressions){last, tests.count - (MOST_TESTS - 1), 0});
    tests.count = MOST_TESTS;
    return tests;
}

static struct lowered conjunction_of(struct lowering *lowering, struct lowered input,
                                     struct expressions conditions, struct expressions columns) {
    struct expressions tests = tests_of(&lowering->planner, conditions);
    struct conjunction head = {.test_count = tests.count};
    struct buffer env = {0};
    buffer_extend(&env, sizeof head);
    buffer_append(&env, slots_of(lowering, input, columns), columns.count * sizeof(uint32_t));
    for (uint32_t i = 0; i < tests.count; i++) {
        head.tests[i] = (struct conjunct){(uint32_t)env.size, MAX(cost_of(tests.items[i]), 1)};
        compile_over(lowering, input, (struct expressions){&tests.items[i], 1, 0}, &env);
    }
    memcpy(env.data, &head, sizeof head);
    rdd *made = make_map(input.rdd, "filter", rdd_with(conjunction_step, env.data, env.size),
                         (struct schema){types_of(lowering, columns), columns.count},
                         (struct map_parameters){0});
    buffer_fini(&env);
    return holding(lowering, release_and_return(input.rdd, made), columns);
}

struct lowered filtered(struct lowering *lowering, struct lowered input,
                        struct expressions conditions, struct column_set outputs) {
    struct planner *planner = &lowering->planner;
    struct expressions safe = {0}, rest = {0};
    array_each (condition, &conditions)
        expressions_add(planner, rest.count || (*condition)->fallible ? &rest : &safe, *condition);
    if (safe.count > 1 && input.count) {
        struct column_set needed = columns_union(planner, outputs, columns_read(planner, rest));
        /* An RDD needs a column, if only to count its rows by. */
        if (!needed.count) needed = columns_of(planner, &input.items->id, 1);
        input = conjunction_of(lowering, input, safe, column_references(planner, needed));
        if (!rest.count) return input;
        conditions = rest;
    }
    struct expressions columns = column_references(planner, outputs);
    struct row_filter filter = {.condition = all_of(planner, conditions)};
    return holding(lowering, evaluated(lowering, input, filter, columns), columns);
}
