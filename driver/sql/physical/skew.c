/* Keeps a hot key, NULL included, from bringing most of a shuffled join's rows to one task. A job
 * samples the start of each partition of a large side, and the keys that are frequent there are
 * salted (executor/join/salt.h). The result is right whichever keys those are. */
#include "driver/sql/physical/join_plan.h"
#include "executor/aggregate/table.h"
#include "executor/join/salt.h"

/* One task joins this much in a few hundredths of a second. */
#define LEAST_WORTH_SAMPLING (16 * MIB)
enum { SAMPLES = 4096, FEWEST_SAMPLES_PER_PARTITION = 4 };
/* A key is hot if it has more than one thread's share of the rows, within these limits. */
enum { FEWEST_SHARES = 4, MOST_SHARES = 128 };
/* Salts go to reducers by hash, so it takes several for each to even out. */
enum { SALTS_PER_SHARE = 8 };

static uint32_t share_count(const struct join_plan *plan) {
    return MIN(MAX(plan->lowering->context->capacity.threads, FEWEST_SHARES), MOST_SHARES);
}

/* Whether the side has one row for each key, because it was grouped by no other columns. */
static bool is_grouped_by_keys(const struct side *side) {
    const struct logical *step = side->step;
    while (step->kind == LOGICAL_FILTER || step->kind == LOGICAL_COMPUTE) step = step->input;
    if (step->kind != LOGICAL_AGGREGATE) return false;
    for (uint32_t i = 0; i < step->key_count; i++)
        if (!expressions_contain(side->keys, step->operands.items[i])) return false;
    return true;
}

/* Gives keys, each followed by the number of rows that it stands for. */
static void sample_keys(struct lowering *lowering, const struct side *side,
                        struct builder *samples) {
    uint32_t keys = side->keys.count;
    rdd_type *types = ARENA_ARRAY(&lowering->planner.arena, rdd_type, keys + 1);
    memcpy(types, side->rdd->schema.types, keys * sizeof *types);
    types[keys] = *RDD_TYPE(f64);
    uint64_t each = MAX(SAMPLES / side->unshuffled->partitions, FEWEST_SAMPLES_PER_PARTITION);
    struct node sketch = {.op = OP_SKETCH,
                          .label = "sample keys",
                          .schema = {types, keys + 1},
                          .parameters = AS_PARAMETERS(each)};
    rdd *starts = make_limit(side->unshuffled, BATCH_ROWS);
    rdd *sampled = handle_new_child(starts, (struct rdd_spec){.node = sketch});
    run_for_planner(lowering, release_and_return(starts, sampled), true, samples);
}

static bool matches_nothing(const struct join_plan *plan, const rdd_batch *keys, uint32_t row) {
    for (uint32_t i = 0; i < plan->strict_keys; i++)
        if (column_is_null(&keys->columns[i], row)) return true;
    return false;
}

static void find_hot_keys(const struct join_plan *plan, const rdd_batch *samples, bool only_null,
                          struct builder *hot) {
    struct key_table table;
    key_table_init(&table, hot->schema, 0);
    double *weights = xcalloc(samples->count + 1, sizeof *weights), total = 0;
    struct batch_view view = {0};
    for (uint32_t from = 0; from < samples->count; from += BATCH_ROWS) {
        uint32_t count = MIN(samples->count - from, BATCH_ROWS), ids[BATCH_ROWS], fresh[BATCH_ROWS];
        key_table_insert(&table, batch_view_slice(&view, samples, from, count), ids, fresh);
        for (uint32_t i = 0; i < count; i++) {
            double weight = RDD_AT(samples, f64, hot->schema.count, from + i);
            weights[ids[i]] += weight;
            total += weight;
        }
    }
    rdd_batch keys = key_table_keys(&table);
    for (uint32_t id = 0; id < keys.count; id++)
        if (weights[id] > total / share_count(plan) &&
            (!only_null || matches_nothing(plan, &keys, id)))
            builder_add_rows(hot, &keys, &id, 1);
    batch_view_fini(&view);
    free(weights);
    key_table_fini(&table);
}

/* Returns the column of the salt as a value, if `salting` asks for one. */
static expression add_salt(struct planner *planner, struct side *side, struct salting salting,
                           const rdd_batch *hot) {
    struct schema before = side->rdd->schema;
    uint32_t keys = side->keys.count;
    rdd_type *types = ARENA_ARRAY(&planner->arena, rdd_type, before.count + 2);
    for (uint32_t i = 0; i < before.count; i++) types[i + (i >= keys)] = before.types[i];
    types[keys] = *RDD_TYPE(i64);
    types[before.count + 1] = *column_type(RDD_BIGINT);
    salting.key_columns = keys;
    struct buffer env = {0};
    buffer_append(&env, &salting, sizeof salting);
    batch_pack_onto(hot, &env);
    memset(buffer_extend(&env, PADDING), 0, PADDING);
    rdd *salted = make_map(side->rdd, "salt", rdd_with(salt_step, env.data, env.size),
                           (struct schema){types, before.count + 1 + salting.marks},
                           (struct map_parameters){0});
    buffer_fini(&env);
    side->rdd = release_and_return(side->rdd, salted);
    expressions_add(planner, &side->keys, column_new(planner, "salt", RDD_BIGINT));
    if (!salting.marks) return NULL;
    expression mark = column_new(planner, "salt", RDD_BIGINT);
    expressions_add(planner, &side->values, mark);
    return mark;
}

/* Whether the join asks only if a key is on its right side. */
static bool tests_existence(const struct join_plan *plan) {
    return !join_gives_pairs(plan->join->join) && !plan->residual.count;
}

static expression salt_both_sides(struct join_plan *plan, int hot, const rdd_batch *keys) {
    struct planner *planner = &plan->lowering->planner;
    struct arena *arena = &planner->arena;
    /* A right side that is cut down to a row for each hot key needs no spreading. */
    bool spreads = !tests_existence(plan) || hot == 0;
    expression marks[2];
    for (int i = 0; i < 2; i++) {
        struct salting salting = {.salts = spreads ? SALTS_PER_SHARE * share_count(plan) : 1,
                                  .copies = i != hot,
                                  .only_first = i == 1 && tests_existence(plan),
                                  .marks = spreads && plan->sides[!hot].keeps_unmatched};
        marks[i] = add_salt(planner, &plan->sides[i], salting, keys);
    }
    if (!marks[0]) return NULL;
    /* Of the copies of a row, only the one with salt 0 can tell that the row has no match. */
    return CALL(arena, "or", CALL(arena, "not", CALL(arena, "isnull", marks[hot])),
                CALL(arena, "=", marks[!hot], expression_constant(arena, rdd_bigint(0))));
}

static bool has_room_for_salt(const struct join_plan *plan) {
    const struct side *sides = plan->sides;
    return sides[0].keys.count < MAX_KEY_COLUMNS &&
           sides[0].keys.count + sides[0].values.count + sides[1].values.count + 4 <= MAX_COLUMNS;
}

/* Salts both sides if side `hot` has a hot key. Then `test` is as for spread_hot_keys. */
static bool spread_side(struct join_plan *plan, int hot, expression *test) {
    struct lowering *lowering = plan->lowering;
    enum join_kind kind = plan->join->join;
    const struct side *side = &plan->sides[hot];
    uint64_t least = MIN(LEAST_WORTH_SAMPLING, lowering->context->capacity.working_memory / 4);
    /* With further conditions, no one copy of a row can tell whether the row has a match. Nor can
     * it tell whether there are two. Then only a full join has anything to spread: its NULL keys.
     */
    bool decides_by_copy = kind == JOIN_FULL || (hot == 1 && kind != JOIN_INNER);
    bool only_null = decides_by_copy && (plan->residual.count || kind == JOIN_SINGLE);
    if (side->bytes < (double)least || (only_null && kind != JOIN_FULL) || is_grouped_by_keys(side))
        return false;
    struct builder samples, keys;
    sample_keys(lowering, side, &samples);
    builder_init(&keys, schema_slice(samples.schema, 0, side->keys.count), NULL);
    if (!lowering->failed) find_hot_keys(plan, builder_batch(&samples), only_null, &keys);
    bool found = keys.out.count;
    if (found) *test = salt_both_sides(plan, hot, builder_batch(&keys));
    builder_fini(&keys);
    builder_fini(&samples);
    return found;
}

expression spread_hot_keys(struct join_plan *plan) {
    const struct side *sides = plan->sides;
    if (plan->lowering->failed || sides[0].rdd->error || sides[1].rdd->error ||
        !has_room_for_salt(plan))
        return NULL;
    int larger = sides[1].step->rows > sides[0].step->rows;
    expression test = NULL;
    if (!spread_side(plan, larger, &test)) spread_side(plan, !larger, &test);
    return test;
}
