/* The rules that move filters and limits towards the scans.
 *
 * A condition that can fail, such as a division, stays where it was written, so it meets only the
 * rows that the query would have shown it. The one exception is an equality between the two sides
 * of an inner join, which has to become the join's key. */
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/optimizer/optimizer.h"

/* A condition passes a compute step by repeating its work, so only if it stays this small. */
enum { LARGEST_REPEATED = 100 };

static bool can_move_to(expression condition, struct column_set columns) {
    return !condition->fallible && reads_only(condition, columns);
}

/* Moves the conditions that read only `columns` below a step with one input. */
static const struct logical *push_on_columns(struct planner *planner, const struct logical *step,
                                             struct expressions conditions,
                                             struct column_set columns) {
    struct expressions below = {0}, above = {0};
    array_each (condition, &conditions)
        expressions_add(planner,
                        columns.count && can_move_to(*condition, columns) ? &below : &above,
                        *condition);
    step = logical_over(planner, step, push_filters(planner, step->input, below), NULL);
    return logical_filter(planner, step, above);
}

static const struct logical *push_through_compute(struct planner *planner,
                                                  const struct logical *step,
                                                  struct expressions conditions) {
    struct expressions below = {0}, above = {0};
    array_each (condition, &conditions) {
        expression inlined = substituted(planner, *condition, step->defined, step->operands);
        if (!inlined->fallible && inlined->size <= MAX((*condition)->size, LARGEST_REPEATED))
            add_condition(planner, &below, inlined);
        else
            expressions_add(planner, &above, *condition);
    }
    step = logical_over(planner, step, push_filters(planner, step->input, below), NULL);
    return logical_filter(planner, step, above);
}

static const struct logical *push_through_union(struct planner *planner, const struct logical *step,
                                                struct expressions conditions) {
    const struct logical *sides[] = {step->input, step->right};
    struct expressions above = {0};
    for (uint32_t side = 0; side < 2; side++) {
        struct expressions columns = {0}, below = {0};
        for (uint32_t i = side; i < step->operands.count; i += 2)
            expressions_add(planner, &columns, step->operands.items[i]);
        array_each (condition, &conditions) {
            if (!(*condition)->fallible)
                expressions_add(planner, &below,
                                substituted(planner, *condition, step->defined, columns));
            else if (side == 0)
                expressions_add(planner, &above, *condition);
        }
        sides[side] = push_filters(planner, sides[side], below);
    }
    return logical_filter(planner, logical_over(planner, step, sides[0], sides[1]), above);
}

/* ---- Joins ---- */

static bool any_rejects_nulls(struct expressions conditions, const struct logical *side) {
    array_each (condition, &conditions)
        if (rejects_nulls(*condition, side->outputs)) return true;
    return false;
}

/* An outer join need not make the rows that a filter above it is sure to drop. */
static void strengthen_join(struct logical *join, struct expressions above) {
    if (join->join == JOIN_FULL && any_rejects_nulls(above, join->right)) {
        const struct logical *right = join->right;
        join->right = join->input;
        join->input = right;
        join->join = JOIN_LEFT;
    }
    if (join->join == JOIN_FULL && any_rejects_nulls(above, join->input)) join->join = JOIN_LEFT;
    if (join->join == JOIN_LEFT && any_rejects_nulls(above, join->right)) join->join = JOIN_INNER;
}

/* From a = b and a test of a alone, adds the same test of b, for a that belongs to `from`. */
static void copy_across_keys(struct planner *planner, const struct logical *join,
                             const struct logical *from, struct expressions tests,
                             struct expressions *copies) {
    const struct logical *to = from == join->input ? join->right : join->input;
    array_each (condition, &join->operands) {
        struct equality key;
        /* Doubles that are equal may still differ, as 0.0 and -0.0 do. */
        if (!as_join_key(planner, *condition, from->outputs, to->outputs, &key) ||
            !is_column(key.left) || !is_column(key.right) || key.left->type == RDD_DOUBLE)
            continue;
        array_each (test, &tests)
            if ((*test)->first_column == key.left->first_column &&
                (*test)->end_column == key.left->end_column)
                add_condition(planner, copies,
                              substituted(planner, *test, (struct expressions){&key.left, 1, 0},
                                          (struct expressions){&key.right, 1, 0}));
    }
}

static void add_implied(struct planner *planner, struct expressions *tests, expression condition,
                        const struct logical *side) {
    expression implied = implied_on(planner, condition, side->outputs);
    if (implied) add_condition(planner, tests, implied);
}

/* Adds the condition to `tests` and returns true if it can move to that side. Otherwise adds
 * whatever it implies about that side. */
static bool offer(struct planner *planner, struct expressions *tests, expression condition,
                  const struct logical *side) {
    add_implied(planner, tests, condition, side);
    return can_move_to(condition, side->outputs);
}

static const struct logical *push_through_join(struct planner *planner, const struct logical *step,
                                               struct expressions conditions) {
    struct logical join = *step;
    strengthen_join(&join, conditions);
    bool inner = join.join == JOIN_INNER, full = join.join == JOIN_FULL;
    struct expressions on = join.operands, left = {0}, right = {0}, above = {0};
    if (inner)
        array_each (condition, &conditions) add_condition(planner, &on, *condition);
    join.operands = (struct expressions){0};
    array_each (condition, &on) {
        if (!join_keeps_unmatched_left(join.join) && offer(planner, &left, *condition, join.input))
            continue;
        if (!full && offer(planner, &right, *condition, join.right)) continue;
        struct equality key;
        bool stays =
            !inner || !(*condition)->fallible ||
            as_join_key(planner, *condition, join.input->outputs, join.right->outputs, &key);
        expressions_add(planner, stays ? &join.operands : &above, *condition);
    }
    if (!inner)
        array_each (condition, &conditions)
            if (full || !offer(planner, &left, *condition, join.input))
                expressions_add(planner, &above, *condition);
    struct expressions own_right = {right.items, right.count, 0};
    copy_across_keys(planner, &join, join.input, left, &right);
    if (!join_keeps_unmatched_left(join.join))
        copy_across_keys(planner, &join, join.right, own_right, &left);
    join.input = push_filters(planner, join.input, left);
    join.right = push_filters(planner, join.right, right);
    return logical_filter(planner, logical_new(planner, join), above);
}

const struct logical *push_filters(struct planner *planner, const struct logical *step,
                                   struct expressions added) {
    struct expressions conditions = {0};
    switch (step->kind) {
    case LOGICAL_SCAN: return logical_filter(planner, step, added);
    case LOGICAL_FILTER:
        conditions = step->operands;
        array_each (condition, &added) add_condition(planner, &conditions, *condition);
        return push_filters(planner, step->input, conditions);
    case LOGICAL_COMPUTE: return push_through_compute(planner, step, added);
    case LOGICAL_JOIN: return push_through_join(planner, step, added);
    case LOGICAL_UNION: return push_through_union(planner, step, added);
    case LOGICAL_SORT: return push_on_columns(planner, step, added, step->outputs);
    case LOGICAL_AGGREGATE: conditions = logical_keys(step); break;
    case LOGICAL_WINDOW:
        conditions = (struct expressions){step->operands.items, step->window.partition_keys, 0};
        break;
    case LOGICAL_LIMIT: break;
    }
    return push_on_columns(planner, step, added, columns_read(planner, conditions));
}

/* ---- Limits ---- */

static const struct logical *limited(struct planner *planner, const struct logical *step,
                                     uint64_t limit) {
    if (step->kind == LOGICAL_LIMIT) return limited(planner, step->input, MIN(limit, step->limit));
    if (step->kind == LOGICAL_COMPUTE)
        return logical_over(planner, step, limited(planner, step->input, limit), NULL);
    return logical_new(planner,
                       (struct logical){LOGICAL_LIMIT, push_limits(planner, step), .limit = limit});
}

const struct logical *push_limits(struct planner *planner, const struct logical *step) {
    if (!step) return NULL;
    if (step->kind == LOGICAL_LIMIT) return limited(planner, step->input, step->limit);
    return logical_over(planner, step, push_limits(planner, step->input),
                        push_limits(planner, step->right));
}
