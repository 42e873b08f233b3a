/* Orders a group of inner joins greedily. Of all the pairs of inputs that a key connects, it joins
 * the pair whose result is estimated to be smallest, and repeats. A cross product is made only when
 * no key connects any two. The tree may be bushy. */
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/optimizer/estimates.h"
#include "driver/sql/optimizer/optimizer.h"

#include <math.h>

struct join_group {
    struct planner *planner;
    ARRAY(const struct logical *) inputs;
    struct expressions conditions; /* those that no join has taken yet */
};

static bool is_inner_join(const struct logical *step) {
    return step->kind == LOGICAL_JOIN && step->join == JOIN_INNER;
}

static void gather(struct join_group *group, const struct logical *step) {
    if (!is_inner_join(step)) {
        const struct logical *input = order_joins(group->planner, step);
        array_push(&group->inputs, input);
        return;
    }
    gather(group, step->input);
    gather(group, step->right);
    expressions_add_all(group->planner, &group->conditions, step->operands);
}

/* Columns that a chain of equalities connects draw on one set of values, so the tightest bound on
 * any of them holds for all. Without this, two large tables that share a key of a small one would
 * seem to have a small join. */
static void share_bounds(const struct join_group *group) {
    for (bool changed = true; changed;) {
        changed = false;
        array_each (condition, &group->conditions) {
            struct equality key;
            if (!as_equality(group->planner, *condition, &key) || !is_column(key.left) ||
                !is_column(key.right))
                continue;
            struct column_facts *a = facts_of(group->planner, key.left);
            struct column_facts *b = facts_of(group->planner, key.right);
            changed |= a->distinct < b->distinct || b->distinct < a->distinct;
            a->distinct = b->distinct = MIN(a->distinct, b->distinct);
        }
    }
}

/* The input that has all the columns of `value`; or the number of inputs, if none has. */
static size_t input_of(const struct join_group *group, expression value) {
    size_t index = 0;
    while (index < group->inputs.count && !reads_only(value, group->inputs.items[index]->outputs))
        index++;
    return index;
}

static bool reads_only_pair(expression value, const struct logical *a, const struct logical *b) {
    if (is_column(value))
        return columns_contain(a->outputs, value->first_column) ||
               columns_contain(b->outputs, value->first_column);
    for (uint32_t i = 0; i < value->argument_count; i++)
        if (!reads_only_pair(value->arguments[i], a, b)) return false;
    return true;
}

struct pair {
    size_t first, second;
    double rows;
};

/* The conditions that a join of the pair could test. Adds the others to `rest`, if that is given.
 */
static struct expressions conditions_of(const struct join_group *group, struct pair pair,
                                        struct expressions *rest) {
    struct expressions own = {0};
    array_each (condition, &group->conditions) {
        if (reads_only_pair(*condition, group->inputs.items[pair.first],
                            group->inputs.items[pair.second]))
            expressions_add(group->planner, &own, *condition);
        else if (rest)
            expressions_add(group->planner, rest, *condition);
    }
    return own;
}

static struct pair smallest_two(const struct join_group *group) {
    const struct logical *const *inputs = group->inputs.items;
    struct pair pair = {0, 1, INFINITY};
    for (size_t i = 2; i < group->inputs.count; i++) {
        size_t *larger =
            inputs[pair.first]->rows > inputs[pair.second]->rows ? &pair.first : &pair.second;
        if (inputs[i]->rows < inputs[*larger]->rows) *larger = i;
    }
    return (struct pair){MIN(pair.first, pair.second), MAX(pair.first, pair.second), INFINITY};
}

static struct pair best_pair(const struct join_group *group) {
    struct pair best = smallest_two(group);
    array_each (condition, &group->conditions) {
        struct equality key;
        if (!as_equality(group->planner, *condition, &key) || !key.left->end_column ||
            !key.right->end_column)
            continue;
        size_t a = input_of(group, key.left), b = input_of(group, key.right);
        struct pair pair = {MIN(a, b), MAX(a, b), 0};
        if (a == b || pair.second == group->inputs.count) continue;
        pair.rows =
            estimate_inner_join(group->planner, group->inputs.items[pair.first],
                                group->inputs.items[pair.second], conditions_of(group, pair, NULL));
        if (pair.rows < best.rows) best = pair;
    }
    return best;
}

const struct logical *order_joins(struct planner *planner, const struct logical *step) {
    if (!step) return NULL;
    if (!is_inner_join(step))
        return logical_over(planner, step, order_joins(planner, step->input),
                            order_joins(planner, step->right));
    struct join_group group = {.planner = planner};
    gather(&group, step);
    share_bounds(&group);
    while (group.inputs.count > 1) {
        struct pair pair = best_pair(&group);
        struct expressions rest = {0}, own = conditions_of(&group, pair, &rest);
        group.conditions = rest;
        group.inputs.items[pair.first] =
            logical_join(planner, JOIN_INNER, group.inputs.items[pair.first],
                         group.inputs.items[pair.second], own);
        array_swap_remove(&group.inputs, pair.second);
    }
    step = group.inputs.items[0];
    array_fini(&group.inputs);
    return step;
}
