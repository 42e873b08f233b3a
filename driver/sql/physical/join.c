/* Chooses how a join runs.
 *
 * Its equalities become the keys of a hash join, and its other conditions a test of each pair with
 * equal keys. The side that is estimated to be smaller is lowered first. If it may be small, it is
 * shuffled, as a hash join needs anyway, and a job measures it. If it is small indeed, a second job
 * brings it to the driver. Then its keys become a filter, which the optimizer pushes down the other
 * side; and where the kind of join allows, it is broadcast, so that the other side is not shuffled.
 * Both use the one copy at the driver, so they agree even if the side is not deterministic. */
#include "driver/api/results.h"
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/optimizer/estimates.h"
#include "driver/sql/physical/lowering.h"

#define LARGEST_BROADCAST (16 * MIB)
/* Below this, shuffling the larger side costs less than the jobs that measure the smaller. */
#define LEAST_WORTH_MEASURING (32 * KIB)
enum {
    BROADCAST_ADVANTAGE = 4, /* how many times larger than a broadcast the other side must be */
    MOST_FILTER_KEYS = 200000
};

struct side {
    const struct logical *step;
    struct expressions keys;
    struct expressions values; /* its columns that are needed, and that no key holds */
    bool keeps_unmatched;
    rdd *rdd; /* the keys, then the values */
};

struct join_plan {
    struct lowering *lowering;
    const struct logical *join;
    struct side sides[2];
    uint32_t strict_keys;        /* the leading keys, in which NULL matches nothing */
    struct expressions residual; /* the other conditions */
    struct builder collected;    /* the smaller side, if `is_collected` */
    bool is_collected;
};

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
}

/* ---- Measuring the smaller side ---- */

static uint64_t broadcast_limit(const rdd_context *context) {
    return MIN(MIN(LARGEST_BROADCAST, context->capacity.working_memory / 4),
               context->launch->settings.max_result_size / 2);
}

static bool run_for_planner(rdd *source, struct builder *rows, struct error *error) {
    struct job_request request = {"measure join", .partition_count = source->partitions,
                                  .internal = true};
    return action_run(source, request, rows, error);
}

static bool measure(rdd *rows, uint64_t *bytes, struct error *error) {
    struct schema one_number = {RDD_TYPE(i64), 1};
    rdd *sizes = make_map(rows, "measure", measure_step, one_number, (struct map_parameters){0});
    struct builder results;
    builder_init(&results, one_number, NULL);
    bool measured = run_for_planner(sizes, &results, error);
    const rdd_batch *batch = builder_batch(&results);
    for (uint32_t row = 0; row < batch->count; row++)
        *bytes += (uint64_t)RDD_AT(batch, i64, 0, row);
    builder_fini(&results);
    handle_release(sizes);
    return measured;
}

/* How many times too large the estimate of a step's size may be. Of a whole table, only the width
 * of the rows is in doubt. */
static double estimate_slack(const struct logical *step) {
    while (step->kind == LOGICAL_COMPUTE) step = step->input;
    return step->kind == LOGICAL_SCAN && step->scan.plan->kind != PLAN_RDD ? 2 : 16;
}

static void collect_if_small(struct join_plan *plan, struct side *side, double other_bytes) {
    struct lowering *lowering = plan->lowering;
    rdd_context *context = lowering->context;
    double limit = MIN((double)broadcast_limit(context), other_bytes / BROADCAST_ADVANTAGE);
    if (side->rdd->error || other_bytes < LEAST_WORTH_MEASURING ||
        estimate_bytes(&lowering->planner, side->step) > limit * estimate_slack(side->step))
        return;
    uint32_t reducers = reducers_for(context, 0, (uint64_t)MIN(2 * other_bytes, 0x1p60));
    rdd *rows =
        release_and_return(side->rdd, make_keyed(side->rdd, "join", side->keys.count, reducers));
    struct error error;
    uint64_t bytes = 0;
    bool succeeded = measure(rows, &bytes, &error);
    if (succeeded && (double)bytes <= limit) {
        /* The builder borrows its schema, which must outlast these RDDs. */
        struct schema schema = {
            memcpy(ARENA_ARRAY(&lowering->planner.arena, rdd_type, rows->schema.count),
                   rows->schema.types, rows->schema.count * sizeof(rdd_type)),
            rows->schema.count};
        builder_init(&plan->collected, schema, NULL);
        plan->is_collected = true;
        succeeded = run_for_planner(rows, &plan->collected, &error);
        rows = release_and_return(
            rows, make_parallel(context, builder_batch(&plan->collected), schema, 1));
    }
    side->rdd =
        succeeded ? rows : release_and_return(rows, handle_error(context, "%s", error.message));
    if (!succeeded && !lowering->failed) lowering->failed = handle_retain(side->rdd);
}

/* ---- Filtering the other side by its keys ---- */

/* Whether a filter on the step's rows would come straight before the join, with no work between. */
static bool is_plain_scan(const struct logical *step) {
    while (step->kind == LOGICAL_FILTER || step->kind == LOGICAL_COMPUTE) step = step->input;
    return step->kind == LOGICAL_SCAN;
}

static void add_key_range(struct planner *planner, expression key, const rdd_column *column,
                          uint32_t count, struct expressions *conditions) {
    struct arena *arena = &planner->arena;
    if (key->type != RDD_BIGINT && key->type != RDD_DATE) return;
    int64_t low = INT64_MAX, high = INT64_MIN;
    rdd_value ends[2] = {{0}};
    for (uint32_t row = 0; row < count; row++) {
        rdd_value value = value_at(column, row, key->type);
        int64_t number = value.type == RDD_DATE ? value.date : value.bigint;
        if (value.type && number <= low) low = number, ends[0] = value;
        if (value.type && number >= high) high = number, ends[1] = value;
    }
    add_condition(planner, conditions, CALL(arena, ">=", key, expression_constant(arena, ends[0])));
    add_condition(planner, conditions, CALL(arena, "<=", key, expression_constant(arena, ends[1])));
}

static void add_key_set(struct planner *planner, expression key, const rdd_column *column,
                        uint32_t count, struct expressions *conditions) {
    rdd_bytes *cells = xcalloc(count + 1, sizeof *cells);
    uint32_t present = 0;
    for (uint32_t row = 0; row < count; row++)
        if (!column_is_null(column, row)) cells[present++] = rdd_cell(column, row);
    expression test = expression_in_set(&planner->arena, key, cells, present);
    if (test) add_condition(planner, conditions, test);
    free(cells);
}

/* A range is cheap to test, and lets a source skip whole parts. A set costs about as much as the
 * join's own probe, so it is used only where it spares a shuffle or other work many rows. */
static void filter_by_keys(struct join_plan *plan, struct side *other, bool is_broadcast) {
    struct planner *planner = &plan->lowering->planner;
    const rdd_batch *rows = builder_batch(&plan->collected);
    bool spares_work = !is_broadcast || !is_plain_scan(other->step);
    struct expressions conditions = {0};
    for (uint32_t i = 0; i < plan->strict_keys; i++) {
        expression key = other->keys.items[i];
        if (!is_column(key) || key->type == RDD_DOUBLE) continue;
        add_key_range(planner, key, &rows->columns[i], rows->count, &conditions);
        if (spares_work && rows->count <= MOST_FILTER_KEYS &&
            rows->count < estimate_distinct(planner, key) / 2)
            add_key_set(planner, key, &rows->columns[i], rows->count, &conditions);
    }
    if (conditions.count)
        other->step = optimize(planner, other->step, conditions, other->step->outputs);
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
    if (is_broadcast && !plan->is_collected)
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
    struct expressions columns = column_references(&lowering->planner, plan->join->outputs);
    struct row_filter filter = {.condition = all_of(&lowering->planner, plan->residual)};
    return holding(lowering, evaluated(lowering, pairs, filter, columns), columns);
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
    }

    double bytes[] = {estimate_bytes(planner, join->input), estimate_bytes(planner, join->right)};
    int smaller = bytes[1] <= bytes[0];
    /* Without keys, only a broadcast spreads the work. That needs a held side that keeps no row. */
    bool may_swap = join->join == JOIN_INNER || join->join == JOIN_FULL ||
                    (join->join == JOIN_LEFT && has_keys);
    int held = may_swap ? smaller : 1;
    lower_side(&plan, smaller);
    if (has_keys && join->join != JOIN_FULL && planner->catalog->optimizes)
        collect_if_small(&plan, &plan.sides[smaller], bytes[!smaller]);
    bool is_broadcast =
        !plan.sides[held].keeps_unmatched && (!has_keys || (plan.is_collected && held == smaller));
    if (plan.is_collected && !plan.sides[!smaller].keeps_unmatched)
        filter_by_keys(&plan, &plan.sides[!smaller], is_broadcast);
    lower_side(&plan, !smaller);
    struct lowered result = joined(&plan, held, is_broadcast);
    if (plan.is_collected) builder_fini(&plan.collected);
    return first_user_function(plan.residual) ? tested_afterwards(&plan, result) : result;
}
