/* The totals that one SELECT wants, and the plan that computes them. */
#include "driver/sql/binder/analysis.h"

static bool same_argument(const struct wanted_total *a, const struct wanted_total *b) {
    const struct percentile *p = &a->percentile, *q = &b->percentile;
    if (a->distinct != b->distinct || p->kind != q->kind || p->descending != q->descending ||
        p->fraction != q->fraction)
        return false;
    return a->argument && b->argument ? expression_equal(a->argument, b->argument)
                                      : a->argument == b->argument;
}

expression total_column_for(const struct scope *scope, struct wanted_total wanted) {
    struct aggregation *aggregation = scope->aggregation;
    enum total_kind kind = wanted.kind;
    uint32_t index = 0;
    for (; index < aggregation->totals.count; index++) {
        const struct wanted_total *known = &aggregation->totals.items[index];
        if (known->kind == kind && same_argument(known, &wanted)) break;
    }
    if (index == aggregation->totals.count) array_push(&aggregation->totals, wanted);
    return expression_column(scope->analysis->text.arena, aggregation->input_count + index,
                             total_type(kind, wanted.argument ? wanted.argument->type : RDD_VOID));
}

/* ---- The plan ---- */

/* The columns that the totals read: the keys, then each different argument. */
struct total_inputs {
    struct named_expression *outputs;
    bool *distinct;
    uint32_t key_count, count;
};

/* One row for each different (keys, argument number `column`), with NULL for the other arguments.
 */
static const struct plan *distinct_branch(struct arena *arena, const struct total_inputs *inputs,
                                          const struct plan *input, uint32_t column) {
    struct named_expression *outputs = ARENA_ARRAY(arena, struct named_expression, inputs->count);
    memcpy(outputs, inputs->outputs, inputs->key_count * sizeof *outputs);
    outputs[inputs->key_count] = inputs->outputs[column];
    const struct plan *pairs =
        plan_distinct(arena, plan_project(arena, input, outputs, inputs->key_count + 1));
    for (uint32_t i = 0; i < inputs->count; i++) {
        outputs[i] = inputs->outputs[i];
        outputs[i].value = i < inputs->key_count || i == column
                               ? plan_output(arena, pairs, MIN(i, inputs->key_count)).value
                               : expression_null(arena, outputs[i].value->type);
    }
    return plan_project(arena, pairs, outputs, inputs->count);
}

/* The rows that the totals read. Each DISTINCT argument gets rows of its own, one for each of its
 * values in a group, in which every other argument is NULL. They join the input's rows, in which
 * the DISTINCT arguments are NULL. Totals pass over NULLs, so each sees only the rows meant for it.
 */
static const struct plan *inputs_plan(struct arena *arena, const struct total_inputs *inputs,
                                      const struct plan *input) {
    struct named_expression *plain = ARENA_ARRAY(arena, struct named_expression, inputs->count);
    const struct plan *all = NULL;
    bool any_plain = false;
    for (uint32_t i = 0; i < inputs->count; i++) {
        plain[i] = inputs->outputs[i];
        any_plain |= i >= inputs->key_count && !inputs->distinct[i];
        if (!inputs->distinct[i]) continue;
        plain[i].value = expression_null(arena, plain[i].value->type);
        const struct plan *branch = distinct_branch(arena, inputs, input, i);
        all = all ? plan_union(arena, all, branch) : branch;
        if (all->size > MAX_PLAN_SIZE) return all; /* which the caller refuses */
    }
    if (all && !any_plain) return all;
    const struct plan *rows =
        inputs->count ? plan_project(arena, input, plain, inputs->count) : input;
    return all ? plan_union(arena, rows, all) : rows;
}

const struct plan *aggregation_plan(struct arena *arena, const struct aggregation *aggregation,
                                    const struct plan *input) {
    uint32_t keys = aggregation->key_count, count = keys + (uint32_t)aggregation->totals.count;
    struct total_inputs inputs = {ARENA_ARRAY(arena, struct named_expression, count),
                                  ARENA_ARRAY(arena, bool, count), keys, keys};
    struct total *totals = ARENA_ARRAY(arena, struct total, count + 1);
    expression *key_values = ARENA_ARRAY(arena, expression, keys);
    bool any_distinct = false;
    array_each (wanted, &aggregation->totals) any_distinct |= wanted->distinct;
    for (uint32_t i = 0; i < keys; i++) {
        inputs.outputs[i] = aggregation->keys[i];
        key_values[i] = aggregation->keys[i].value;
        totals[i] = (struct total){TOTAL_KEY, .column = i};
    }
    for (uint32_t i = keys; i < count; i++) {
        struct wanted_total wanted = aggregation->totals.items[i - keys];
        if (wanted.percentile.kind && column_type(wanted.argument->type)->size == sizeof(uint64_t))
            wanted.kind = TOTAL_PERCENTILE;
        else if (wanted.percentile.kind)
            wanted.argument = percentile_in_one_row(arena, &wanted, key_values, keys);
        if (!wanted.argument && any_distinct)
            wanted.argument = expression_constant(arena, rdd_bool(true));
        uint32_t column = wanted.argument ? keys : EVERY_ROW;
        while (column < inputs.count &&
               (inputs.distinct[column] != wanted.distinct ||
                !expression_equal(inputs.outputs[column].value, wanted.argument)))
            column++;
        if (column == inputs.count) {
            inputs.outputs[column] = (struct named_expression){wanted.argument, wanted.name, NULL};
            inputs.distinct[inputs.count++] = wanted.distinct;
        }
        totals[i] = (struct total){wanted.kind, column, wanted.percentile};
    }
    if (!count) totals[count++] = (struct total){TOTAL_COUNT, .column = EVERY_ROW};
    return plan_aggregate(arena, inputs_plan(arena, &inputs, input), totals, count);
}

struct regrouping {
    struct arena *arena;
    const struct aggregation *aggregation;
    uint32_t stray;
};

static expression regroup_part(expression part, void *state) {
    struct regrouping *regrouping = state;
    const struct aggregation *aggregation = regrouping->aggregation;
    for (uint32_t i = 0; i < aggregation->key_count; i++)
        if (expression_equal(aggregation->keys[i].value, part))
            return expression_column(regrouping->arena, i, part->type);
    if (part->kind != EXPRESSION_COLUMN) return part;
    regrouping->stray = MIN(regrouping->stray, part->first_column);
    if (part->first_column < aggregation->input_count) return NULL;
    return expression_column(regrouping->arena,
                             part->first_column - aggregation->input_count + aggregation->key_count,
                             part->type);
}

expression regroup(struct arena *arena, const struct aggregation *aggregation, expression value,
                   uint32_t *stray) {
    struct regrouping regrouping = {arena, aggregation, UINT32_MAX};
    value = expression_rewrite(arena, value, regroup_part, &regrouping);
    *stray = regrouping.stray;
    return value;
}
