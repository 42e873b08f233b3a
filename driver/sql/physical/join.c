/* Chooses how a join runs.
 *
 * Its equalities become the keys of a hash join, and its other conditions a test of each pair with
 * equal keys. The side that is estimated to be smaller is lowered first, and comes to the driver if
 * it is small indeed (small_side.c). Then its keys become a filter, which the optimizer pushes down
 * the other side; and where the kind of join allows, it is broadcast, so that the other side is not
 * shuffled. Both use the one copy at the driver, so they agree even if the side is not
 * deterministic. A join that shuffles both sides is checked for hot keys (skew.c). */
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/optimizer/estimates.h"
#include "driver/sql/physical/join_plan.h"

static expression any_is_null(struct planner *planner, struct expressions values, uint32_t count) {
    struct expressions tests = {0};
    for (uint32_t i = 0; i < count; i++)
        expressions_add(planner, &tests, CALL(&planner->arena, "isnull", values.items[i]));
    return expression_chain(&planner->arena, "or", tests.items, count);
}

/* In `d <> 0 AND n / d = other.x`, the key is computed only for rows that pass the test before it.
 * The other rows cannot match in any case, so NULL serves as their key. */
static expression guarded(const struct join_plan *plan, const struct side *side, expression key) {
    struct planner *planner = &plan->lowering->planner;
    struct expressions guards = {0};
    array_each (test, &plan->residual)
        if (key->fallible && reads_only(*test, side->step->outputs))
            expressions_add(planner, &guards, *test);
    if (!guards.count) return key;
    return CALL(&planner->arena, "if", all_of(planner, guards), key,
                expression_null(&planner->arena, key->type));
}

static void find_keys(struct join_plan *plan) {
    struct planner *planner = &plan->lowering->planner;
    const struct logical *join = plan->join;
    struct side *left = &plan->sides[0], *right = &plan->sides[1];
    struct expressions null_safe[2] = {{0}};
    for (uint32_t i = 0; i < join->operands.count; i++) {
        struct equality key;
        if (left->keys.count + null_safe[0].count + 1 >= MAX_KEY_COLUMNS ||
            !as_join_key(planner, join->operands.items[i], left->step->outputs,
                         right->step->outputs, &key)) {
            expressions_add(planner, &plan->residual, join->operands.items[i]);
            continue;
        }
        expressions_add(planner, key.null_safe ? &null_safe[0] : &left->keys,
                        guarded(plan, left, key.left));
        expressions_add(planner, key.null_safe ? &null_safe[1] : &right->keys,
                        guarded(plan, right, key.right));
    }
    plan->strict_keys = left->keys.count;
    expressions_add_all(planner, &left->keys, null_safe[0]);
    expressions_add_all(planner, &right->keys, null_safe[1]);
}

/* The operator takes NULL keys as equal, so a side normally drops its rows that have one. A full
 * join can drop none. It gains a key that differs between the sides in just those rows. */
static void part_null_keys(struct join_plan *plan) {
    struct planner *planner = &plan->lowering->planner;
    struct arena *arena = &planner->arena;
    for (int i = 0; i < 2; i++) {
        struct expressions *keys = &plan->sides[i].keys;
        expressions_add(planner, keys,
                        CALL(arena, "if", any_is_null(planner, *keys, plan->strict_keys),
                             expression_constant(arena, rdd_bool(i)),
                             expression_null(arena, RDD_BOOLEAN)));
    }
}

/* Whether the result's key holds this side's column as it was. Not so if the other side's rows may
 * go unmatched, nor for doubles, which may be equal and yet differ, as 0.0 and -0.0 do. */
static bool key_serves_as_value(const struct join_plan *plan, int side, expression key) {
    return is_column(key) && key->type != RDD_DOUBLE && !plan->sides[!side].keeps_unmatched;
}

static void find_values(struct join_plan *plan, int index) {
    struct planner *planner = &plan->lowering->planner;
    struct side *side = &plan->sides[index];
    struct expressions in_keys = {0};
    array_each (key, &side->keys)
        if (key_serves_as_value(plan, index, *key)) expressions_add(planner, &in_keys, *key);
    struct column_set needed =
        columns_union(planner, plan->join->outputs, columns_read(planner, plan->residual));
    needed = columns_common(planner, needed, side->step->outputs);
    side->values = column_references(
        planner, columns_without(planner, needed, columns_read(planner, in_keys)));
}

/* If both sides drop their NULL keys, those need no mark for NULL, and are hashed as they are. */
static void lower_side(struct join_plan *plan, int index) {
    struct lowering *lowering = plan->lowering;
    struct planner *planner = &lowering->planner;
    struct side *side = &plan->sides[index];
    struct row_filter filter = {0};
    if (plan->strict_keys && !side->keeps_unmatched) {
        filter.condition =
            CALL(&planner->arena, "not", any_is_null(planner, side->keys, plan->strict_keys));
        filter.never_null = plan->sides[!index].keeps_unmatched ? 0 : plan->strict_keys;
    }
    struct expressions outputs = {0};
    expressions_add_all(planner, &outputs, side->keys);
    expressions_add_all(planner, &outputs, side->values);
    side->rdd = evaluated(lowering, lower(lowering, side->step), filter, outputs);
    side->unshuffled = handle_retain(side->rdd);
}

/* ---- Filtering the other side by its keys ---- */

/* Whether a filter on the step's rows would come straight before the join, with no work between. */
static bool is_plain_scan(const struct logical *step) {
    while (step->kind == LOGICAL_FILTER || step->kind == LOGICAL_COMPUTE) step = step->input;
    return step->kind == LOGICAL_SCAN;
}

static void filter_by_keys(struct join_plan *plan, struct side *other, bool is_broadcast) {
    struct planner *planner = &plan->lowering->planner;
    const rdd_batch *rows = builder_batch(&plan->collected);
    struct expressions conditions = {0};
    for (uint32_t i = 0; i < plan->strict_keys; i++) {
        struct key_values values = {other->keys.items[i], &rows->columns[i], rows->count,
                                    .spares_work = !is_broadcast || !is_plain_scan(other->step),
                                    .most_bytes = broadcast_limit(plan->lowering->context) / 2};
        add_key_filters(planner, &values, &conditions);
    }
    if (!conditions.count) return;
    other->step = optimize(planner, other->step, conditions, other->step->outputs);
    other->bytes = estimate_bytes(planner, other->step);
}

/* ---- The join ---- */

/* Where the columns are in a pair of rows, and so in the result, if side `held` is held. */
static struct lowered pair_layout(const struct join_plan *plan, int held) {
    const struct side *sides = plan->sides;
    uint32_t keys = sides[0].keys.count, slot = keys, count = 0;
    struct placed_column *placed =
        ARENA_ARRAY(&plan->lowering->planner.arena, struct placed_column,
                    2 * keys + sides[0].values.count + sides[1].values.count + 1);
    for (int turn = 0, index = !held; turn < 2; turn++, index = held) {
        for (uint32_t i = 0; i < keys; i++)
            if (key_serves_as_value(plan, index, sides[index].keys.items[i]))
                placed[count++] =
                    (struct placed_column){sides[index].keys.items[i]->first_column, i};
        for (uint32_t i = 0; i < sides[index].values.count; i++)
            placed[count++] =
                (struct placed_column){sides[index].values.items[i]->first_column, slot++};
    }
    if (plan->join->defined.count)
        placed[count++] = (struct placed_column){plan->join->defined.items[0]->first_column,
                                                 keys + sides[0].values.count};
    return (struct lowered){NULL, placed, count};
}

static struct lowered joined(struct join_plan *plan, int held, bool is_broadcast) {
    enum join_kind kind = plan->join->join;
    struct join_parameters parameters = {kind == JOIN_LEFT && held == 0 ? JOIN_RIGHT : kind,
                                         plan->sides[0].keys.count};
    struct lowered result = pair_layout(plan, held);
    struct buffer program = {0};
    rdd_fn condition = {0};
    if (plan->residual.count && !first_user_function(plan->residual)) {
        expression test = all_of(&plan->lowering->planner, plan->residual);
        compile_over(plan->lowering, result, (struct expressions){&test, 1, 0}, &program);
        condition = rdd_with(condition_test, program.data, program.size);
    }
    rdd *streamed = plan->sides[!held].rdd, *table = plan->sides[held].rdd;
    if (is_broadcast && plan->has != COLLECTED_ROWS)
        table = release_and_return(table, rdd_repartition(table, 1));
    result.rdd = is_broadcast ? make_broadcast_join(streamed, table, parameters, condition)
                              : make_join(streamed, table, "join", parameters, condition, 0);
    buffer_fini(&program);
    handle_release(streamed);
    handle_release(table);
    return result;
}

/* A registered function is a step of its own, so it cannot test pairs inside the join. */
static struct lowered tested_afterwards(const struct join_plan *plan, struct lowered pairs) {
    struct lowering *lowering = plan->lowering;
    if (plan->join->join != JOIN_INNER) {
        rdd *refusal = handle_error(
            lowering->context,
            "%s cannot be used in this condition of an outer, semi or anti join or of a correlated "
            "subquery; compute it in a subquery of one side",
            first_user_function(plan->residual)->name);
        pairs.rdd = release_and_return(pairs.rdd, refusal);
        return pairs;
    }
    return filtered(lowering, pairs, plan->residual, plan->join->outputs);
}

struct lowered lower_join(struct lowering *lowering, const struct logical *join) {
    struct planner *planner = &lowering->planner;
    struct join_plan plan = {
        lowering, join,
        .sides = {{join->input, .keeps_unmatched = join_keeps_unmatched_left(join->join)},
                  {join->right, .keeps_unmatched = join_keeps_unmatched_right(join->join)}}};
    find_keys(&plan);
    bool has_keys = plan.sides[0].keys.count;
    if (join->join == JOIN_FULL && plan.strict_keys) part_null_keys(&plan);
    for (int i = 0; i < 2; i++) {
        if (!has_keys)
            expressions_add(planner, &plan.sides[i].keys,
                            expression_constant(&planner->arena, rdd_bool(true)));
        find_values(&plan, i);
        plan.sides[i].bytes = estimate_bytes(planner, plan.sides[i].step);
    }

    /* Without keys, only a broadcast spreads the work. That needs a held side that keeps no row. */
    bool may_swap = join->join == JOIN_INNER || join->join == JOIN_FULL ||
                    (join->join == JOIN_LEFT && has_keys);
    int first = first_side(&plan), held = may_swap ? first : 1;
    lower_side(&plan, first);
    bool may_broadcast = !plan.sides[held].keeps_unmatched && (!has_keys || held == first);
    if (has_keys && join->join != JOIN_FULL && planner->catalog->optimizes)
        collect_if_small(&plan, first, may_broadcast);
    bool is_broadcast = may_broadcast && (!has_keys || plan.has == COLLECTED_ROWS);
    if (plan.has && !plan.sides[!first].keeps_unmatched)
        filter_by_keys(&plan, &plan.sides[!first], is_broadcast);
    lower_side(&plan, !first);
    if (may_swap && !is_broadcast) held = plan.sides[1].bytes <= plan.sides[0].bytes;
    bool may_be_skewed = !is_broadcast && planner->catalog->optimizes;
    expression test = may_be_skewed ? spread_hot_keys(&plan) : NULL;
    struct lowered result = joined(&plan, held, is_broadcast);
    for (int i = 0; i < 2; i++) handle_release(plan.sides[i].unshuffled);
    if (plan.has) builder_fini(&plan.collected);
    if (first_user_function(plan.residual)) return tested_afterwards(&plan, result);
    return test ? filtered(lowering, result, (struct expressions){&test, 1, 0}, join->outputs)
                : result;
}
