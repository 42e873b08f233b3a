#include "driver/sql/physical/lower.h"

#include "driver/api/transformations.h"
#include "driver/sql/physical/totals.h"
#include "driver/sql/sources/file_table.h"

#define MAX_BROADCAST_SIDE (10 * MIB)

struct lowering {
    struct catalog *catalog;
    struct arena arena;
    const struct plan *filling; /* its cache is being made */
    struct buffer *explanation; /* if set, the RDDs are only a by-product, and no job may run */
    uint32_t depth;
};

/* A plan as an RDD, which holds at least the needed columns, and always at least one. */
struct lowered {
    rdd *rdd;
    uint32_t *slots; /* where each needed column of the plan is */
};

static struct lowered lower(struct lowering *lowering, const struct plan *plan, const bool *needed);

/* Some columns of a plan, in some order. */
struct choice {
    uint32_t *columns;
    uint32_t count;
};

static bool *no_columns(struct lowering *lowering, const struct plan *plan) {
    return ARENA_ARRAY(&lowering->arena, bool, plan->column_count);
}

static struct choice chosen(struct lowering *lowering, const struct plan *plan,
                            const bool *needed) {
    struct choice choice = {ARENA_ARRAY(&lowering->arena, uint32_t, plan->column_count), 0};
    for (uint32_t i = 0; i < plan->column_count; i++)
        if (!needed || needed[i]) choice.columns[choice.count++] = i;
    return choice;
}

static struct lowered holding(struct lowering *lowering, const struct plan *plan,
                              struct choice choice, rdd *made) {
    uint32_t *slots = ARENA_ARRAY(&lowering->arena, uint32_t, plan->column_count);
    for (uint32_t i = 0; i < choice.count; i++) slots[choice.columns[i]] = i;
    return (struct lowered){made, slots};
}

/* Takes over `source`, as do the other functions that are given an RDD. */
static rdd *select_slots(rdd *source, const uint32_t *slots, uint32_t count) {
    bool unchanged = count == source->schema.count;
    for (uint32_t i = 0; i < count; i++) unchanged &= slots[i] == i;
    return unchanged ? source : release_and_return(source, make_select(source, slots, count));
}

/* Exactly these columns, of which there is at least one. */
static rdd *lower_exactly(struct lowering *lowering, const struct plan *plan,
                          struct choice choice) {
    bool *needed = no_columns(lowering, plan);
    for (uint32_t i = 0; i < choice.count; i++) needed[choice.columns[i]] = true;
    struct lowered lowered = lower(lowering, plan, needed);
    uint32_t *slots = ARENA_ARRAY(&lowering->arena, uint32_t, choice.count);
    for (uint32_t i = 0; i < choice.count; i++) slots[i] = lowered.slots[choice.columns[i]];
    return select_slots(lowered.rdd, slots, choice.count);
}

/* The needed columns, or else the narrowest, to count rows by. */
static struct choice at_least_one(struct lowering *lowering, const struct plan *plan,
                                  const bool *needed) {
    struct choice choice = chosen(lowering, plan, needed);
    if (choice.count) return choice;
    uint32_t least = UINT32_MAX;
    for (uint32_t i = 0; i < plan->column_count; i++) {
        const rdd_type *type = column_type(plan->columns[i].type);
        uint32_t width = type->depth ? 16 : type->size;
        if (width < least) least = width, choice.columns[0] = i;
    }
    return (struct choice){choice.columns, 1};
}

/* The rows in which `condition` is true, or all if there is none. */
struct filter {
    expression condition;
    uint32_t never_null; /* the first so many outputs, in those rows */
};

static rdd *evaluated(struct lowering *lowering, struct lowered input, struct filter filter,
                      const expression *outputs, uint32_t count) {
    expression condition = filter.condition;
    expression *all = ARENA_ARRAY(&lowering->arena, expression, count + 2);
    rdd_type *types = ARENA_ARRAY(&lowering->arena, rdd_type, count + 1);
    all[0] = condition;
    for (uint32_t i = 0; i < MAX(count, 1); i++) {
        all[i + 1] = count ? outputs[i] : expression_constant(&lowering->arena, rdd_bool(true));
        types[i] = *column_type(all[i + 1]->type);
        types[i].optional &= i >= filter.never_null;
    }
    count = MAX(count, 1);
    struct buffer program = {0};
    compile_program(all + !condition, count + (condition != NULL), input.slots, &program);
    rdd *made =
        make_map(input.rdd, condition ? "filter" : "select",
                 rdd_with(condition ? filter_step : project_step, program.data, program.size),
                 (struct schema){types, count}, (struct map_parameters){0});
    buffer_fini(&program);
    return release_and_return(input.rdd, made);
}

static expression *references(struct lowering *lowering, const struct plan *plan,
                              struct choice choice) {
    expression *columns = ARENA_ARRAY(&lowering->arena, expression, choice.count);
    for (uint32_t i = 0; i < choice.count; i++)
        columns[i] = plan_term(&lowering->arena, plan, choice.columns[i]).value;
    return columns;
}

/* ---- Sources ---- */

/* `whole` has every column of the plan. */
static struct lowered narrowed(struct lowering *lowering, const struct plan *plan,
                               const bool *needed, rdd *whole) {
    struct choice choice = at_least_one(lowering, plan, needed);
    return holding(lowering, plan, choice, select_slots(whole, choice.columns, choice.count));
}

static struct schema chosen_schema(struct lowering *lowering, const struct plan *plan,
                                   struct choice choice) {
    rdd_type *types = ARENA_ARRAY(&lowering->arena, rdd_type, choice.count);
    for (uint32_t i = 0; i < choice.count; i++)
        types[i] = *column_type(plan->columns[choice.columns[i]].type);
    return (struct schema){types, choice.count};
}

static struct lowered widened(struct lowering *lowering, const struct plan *plan,
                              const bool *needed, rdd *source) {
    struct lowered narrow = narrowed(lowering, plan, needed, source);
    if (narrow.rdd->error) return narrow;
    struct schema schema = chosen_schema(lowering, plan, at_least_one(lowering, plan, needed));
    rdd_kind *kinds = ARENA_ARRAY(&lowering->arena, rdd_kind, schema.count);
    for (uint32_t i = 0; i < schema.count; i++) kinds[i] = narrow.rdd->schema.types[i].kind;
    rdd *made =
        make_map(narrow.rdd, "to_table", rdd_with(widen_step, kinds, schema.count * sizeof *kinds),
                 schema, (struct map_parameters){0});
    return (struct lowered){release_and_return(narrow.rdd, made), narrow.slots};
}

static struct lowered lower_rows(struct lowering *lowering, const struct plan *plan,
                                 const bool *needed) {
    rdd_context *context = lowering->catalog->context;
    struct choice choice = at_least_one(lowering, plan, needed);
    rdd_column *columns = ARENA_ARRAY(&lowering->arena, rdd_column, choice.count);
    for (uint32_t i = 0; i < choice.count; i++) columns[i] = plan->rows->columns[choice.columns[i]];
    uint32_t partitions = MIN(1 + plan->rows->count / BATCH_ROWS, rdd_default_parallelism(context));
    return holding(lowering, plan, choice,
                   make_parallel(context,
                                 &(rdd_batch){plan->rows->count, choice.count, .columns = columns},
                                 chosen_schema(lowering, plan, choice), partitions));
}

static struct lowered lower_range(struct lowering *lowering, const struct plan *plan,
                                  const bool *needed) {
    struct range range = plan->range;
    return widened(lowering, plan, needed,
                   rdd_range(lowering->catalog->context, range.start, range.end, range.step,
                             (uint32_t)range.partitions));
}

static struct lowered lower_rdd(struct lowering *lowering, const struct plan *plan,
                                const bool *needed) {
    return widened(lowering, plan, needed, rdd_retain(plan->rdd));
}

static struct lowered lower_files(struct lowering *lowering, const struct plan *plan,
                                  const bool *needed) {
    struct choice choice = chosen(lowering, plan, needed);
    return holding(lowering, plan, choice,
                   file_table_scan(plan->files, choice.columns, choice.count, NULL, 0));
}

/* ---- Steps ---- */

static struct lowered lower_project(struct lowering *lowering, const struct plan *plan,
                                    const bool *needed) {
    struct choice choice = chosen(lowering, plan, needed);
    expression *outputs = ARENA_ARRAY(&lowering->arena, expression, choice.count);
    bool *used = no_columns(lowering, plan->input), computes = false;
    for (uint32_t i = 0; i < choice.count; i++) {
        outputs[i] = plan->outputs[choice.columns[i]];
        expression_mark_columns(outputs[i], used);
        computes |= outputs[i]->kind != EXPRESSION_COLUMN;
    }
    struct lowered input = lower(lowering, plan->input, used);
    if (computes)
        return holding(lowering, plan, choice,
                       evaluated(lowering, input, (struct filter){0}, outputs, choice.count));
    struct lowered result = holding(lowering, plan, choice, input.rdd);
    for (uint32_t i = 0; i < choice.count; i++)
        result.slots[choice.columns[i]] = input.slots[outputs[i]->first_column];
    return result;
}

static struct lowered lower_filter(struct lowering *lowering, const struct plan *plan,
                                   const bool *needed) {
    struct choice choice = chosen(lowering, plan, needed);
    bool *used = memcpy(no_columns(lowering, plan), needed, plan->column_count * sizeof *used);
    expression_mark_columns(plan->condition, used);
    struct lowered input = lower(lowering, plan->input, used);
    return holding(lowering, plan, choice,
                   evaluated(lowering, input, (struct filter){.condition = plan->condition},
                             references(lowering, plan, choice), choice.count));
}

static struct lowered lower_aggregate(struct lowering *lowering, const struct plan *plan,
                                      const bool *needed) {
    bool *kept = memcpy(no_columns(lowering, plan), needed, plan->column_count * sizeof *kept);
    memset(kept, true, plan->key_count);
    struct choice choice = at_least_one(lowering, plan, kept);
    struct total *totals = ARENA_ARRAY(&lowering->arena, struct total, choice.count);
    bool *used = no_columns(lowering, plan->input);
    for (uint32_t i = 0; i < choice.count; i++) {
        totals[i] = plan->totals[choice.columns[i]];
        if (totals[i].column != EVERY_ROW) used[totals[i].column] = true;
    }
    struct lowered input = lower(lowering, plan->input, used);
    for (uint32_t i = 0; i < choice.count; i++)
        if (totals[i].column != EVERY_ROW) totals[i].column = input.slots[totals[i].column];
    return holding(lowering, plan, choice,
                   release_and_return(input.rdd, make_totals(input.rdd, totals, choice.count)));
}

/* What becomes of rows with a NULL key. If both sides drop them, keys need no mark for it, and are
 * hashed as they are. */
enum null_keys { KEPT, DROPPED, DROPPED_BY_BOTH };

/* The keys, then the values. */
static rdd *join_side(struct lowering *lowering, const struct plan *side, const expression *keys,
                      uint32_t key_count, struct choice values, enum null_keys nulls) {
    struct arena *arena = &lowering->arena;
    uint32_t count = key_count + values.count;
    expression *outputs = ARENA_ARRAY(arena, expression, count),
               *absent = ARENA_ARRAY(arena, expression, key_count);
    memcpy(outputs, keys, key_count * sizeof(expression));
    memcpy(outputs + key_count, references(lowering, side, values),
           values.count * sizeof(expression));
    bool *used = no_columns(lowering, side);
    for (uint32_t i = 0; i < count; i++) expression_mark_columns(outputs[i], used);
    for (uint32_t i = 0; i < key_count; i++) absent[i] = CALL(arena, "isnull", keys[i]);
    struct filter present = {.never_null = nulls == DROPPED_BY_BOTH ? key_count : 0};
    if (nulls != KEPT)
        present.condition = CALL(arena, "not", expression_chain(arena, "or", absent, key_count));
    return evaluated(lowering, lower(lowering, side, used), present, outputs, count);
}

/* Whether the estimate of its size can be trusted: a join or a user's function may multiply rows.
 */
static bool may_grow(const struct plan *plan, RDD__UNUSED void *state) {
    return plan->kind == PLAN_JOIN || plan->kind == PLAN_RDD;
}

/* Whether to give all of `held` to each partition of `streamed`, which then need not be shuffled.
 */
static bool suits_broadcast(const rdd *streamed, const rdd *held, const struct plan *held_plan) {
    return !streamed->error && !held->error && held->estimated_bytes <= MAX_BROADCAST_SIDE &&
           held->estimated_bytes * streamed->partitions <= streamed->estimated_bytes / 2 &&
           !plan_any(held_plan, may_grow, NULL);
}

static struct lowered lower_join(struct lowering *lowering, const struct plan *plan,
                                 const bool *needed) {
    uint32_t keys = plan->key_count, boundary = plan->input->column_count;
    bool outer = plan->join.type == RDD_LEFT_JOIN;
    struct choice left_values = chosen(lowering, plan->input, needed),
                  right_values = chosen(lowering, plan->right, needed + boundary);
    rdd *left = join_side(lowering, plan->input, plan->join.left_keys, keys, left_values,
                          outer ? KEPT : DROPPED_BY_BOTH);
    rdd *right = join_side(lowering, plan->right, plan->join.right_keys, keys, right_values,
                           outer ? DROPPED : DROPPED_BY_BOTH);

    /* The second side is held in memory, so it should be the smaller. */
    bool swap = left->estimated_bytes < right->estimated_bytes;
    struct join_parameters parameters = {!outer ? JOIN_INNER : swap ? JOIN_RIGHT : JOIN_LEFT, keys};
    rdd *streamed = swap ? right : left, *held = swap ? left : right;
    rdd *whole = rdd_repartition(held, 1);
    rdd *joined = parameters.kind != JOIN_RIGHT &&
                          suits_broadcast(streamed, held, swap ? plan->input : plan->right)
                      ? make_broadcast_join(streamed, whole, parameters, (rdd_fn){0})
                      : make_join(streamed, held, "join", parameters, (rdd_fn){0}, 0);
    struct lowered result = holding(lowering, plan, (struct choice){0},
                                    release_and_return(left, release_and_return(right, joined)));
    for (uint32_t i = 0; i < left_values.count; i++)
        result.slots[left_values.columns[i]] = keys + i + (swap ? right_values.count : 0);
    for (uint32_t i = 0; i < right_values.count; i++)
        result.slots[boundary + right_values.columns[i]] =
            keys + i + (swap ? 0 : left_values.count);
    return result;
}

static struct lowered lower_union(struct lowering *lowering, const struct plan *plan,
                                  const bool *needed) {
    struct choice choice = at_least_one(lowering, plan, needed);
    rdd *first = lower_exactly(lowering, plan->input, choice),
        *second = lower_exactly(lowering, plan->right, choice);
    return holding(lowering, plan, choice,
                   release_and_return(first, release_and_return(second, rdd_union(first, second))));
}

static struct lowered sorted(struct lowering *lowering, const struct plan *sort, const bool *needed,
                             uint64_t limit) {
    struct choice choice = {ARENA_ARRAY(&lowering->arena, uint32_t, sort->column_count), 0};
    uint8_t *flags = ARENA_ARRAY(&lowering->arena, uint8_t, sort->key_count);
    bool *is_key = no_columns(lowering, sort);
    for (const struct sort_key *key = sort->sort_keys; key < sort->sort_keys + sort->key_count;
         key++) {
        if (is_key[key->column]) continue;
        is_key[key->column] = true;
        flags[choice.count] = (uint8_t)key->flags;
        choice.columns[choice.count++] = key->column;
    }
    struct ordering ordering = {choice.count, .flags = flags};
    for (uint32_t i = 0; i < sort->column_count; i++)
        if (needed[i] && !is_key[i]) choice.columns[choice.count++] = i;
    rdd *rows = lower_exactly(lowering, sort->input, choice);
    /* One partition needs no sampling job. Totals with no key, and limits, come in one. */
    if (!lowering->explanation)
        rows = release_and_return(rows, limit != UINT64_MAX || rows->partitions == 1
                                            ? make_top(rows, "order_by", &ordering, limit)
                                            : make_sorted(rows, "order_by", &ordering, 0));
    return holding(lowering, sort, choice, rows);
}

static struct lowered lower_sort(struct lowering *lowering, const struct plan *plan,
                                 const bool *needed) {
    if (!chosen(lowering, plan, needed).count) return lower(lowering, plan->input, needed);
    return sorted(lowering, plan, needed, UINT64_MAX);
}

static struct lowered lower_limit(struct lowering *lowering, const struct plan *plan,
                                  const bool *needed) {
    const struct plan *input = plan->input;
    if (input->kind == PLAN_SORT && !is_cached(lowering->catalog, input) && plan->limit) {
        if (lowering->explanation)
            explain_step(lowering->catalog, input, needed, false, lowering->depth,
                         lowering->explanation);
        lowering->depth++;
        struct lowered top = sorted(lowering, input, needed, plan->limit);
        lowering->depth--;
        return top;
    }
    /* One task reads the partitions in order, and stops when it has enough. */
    struct lowered result = lower(lowering, input, needed);
    result.rdd = release_and_return(result.rdd, rdd_coalesce(result.rdd, 1));
    result.rdd = release_and_return(result.rdd, make_limit(result.rdd, plan->limit));
    return result;
}

/* NULL if the plan is not cached. */
static rdd *cached_rows(struct lowering *lowering, const struct plan *plan) {
    if (lowering->filling && plan_equal(plan, lowering->filling)) return NULL;
    if (!lowering->explanation) return cache_rdd(lowering->catalog, plan);
    if (!is_cached(lowering->catalog, plan)) return NULL;
    /* Making the cache's RDD could run a job, so an empty one of its shape stands in. */
    rdd_batch none = {0, plan->column_count,
                      .columns = ARENA_ARRAY(&lowering->arena, rdd_column, plan->column_count)};
    return make_parallel(lowering->catalog->context, &none,
                         schema_of(&lowering->arena, plan->columns, plan->column_count), 1);
}

static struct lowered lower(struct lowering *lowering, const struct plan *plan,
                            const bool *needed) {
    static struct lowered (*const steps[])(struct lowering *, const struct plan *,
                                           const bool *) = {[PLAN_ROWS] = lower_rows,
                                                            [PLAN_RANGE] = lower_range,
                                                            [PLAN_RDD] = lower_rdd,
                                                            [PLAN_FILES] = lower_files,
                                                            [PLAN_PROJECT] = lower_project,
                                                            [PLAN_FILTER] = lower_filter,
                                                            [PLAN_AGGREGATE] = lower_aggregate,
                                                            [PLAN_JOIN] = lower_join,
                                                            [PLAN_UNION] = lower_union,
                                                            [PLAN_SORT] = lower_sort,
                                                            [PLAN_LIMIT] = lower_limit};
    rdd *cached = cached_rows(lowering, plan);
    const struct plan *better =
        cached ? plan : rewrite_top(lowering->catalog, &lowering->arena, plan);
    if (better != plan) return lower(lowering, better, needed);
    if (lowering->explanation)
        explain_step(lowering->catalog, plan, needed, cached, lowering->depth,
                     lowering->explanation);
    if (cached) return narrowed(lowering, plan, needed, cached);
    lowering->depth++;
    struct lowered result = steps[plan->kind](lowering, plan, needed);
    lowering->depth--;
    return result;
}

static rdd *lower_whole(struct lowering lowering, const struct plan *plan) {
    struct choice all = chosen(&lowering, plan, NULL);
    rdd *made = lower_exactly(&lowering, plan, all);
    if (lowering.filling)
        made = release_and_return(made, make_select(made, all.columns, all.count));
    arena_fini(&lowering.arena);
    return made;
}

rdd *lower_table(struct catalog *catalog, const struct plan *plan) {
    return lower_whole((struct lowering){.catalog = catalog}, plan);
}

rdd *lower_for_cache(struct catalog *catalog, const struct plan *plan) {
    return lower_whole((struct lowering){catalog, .filling = plan}, plan);
}

void explain_plan(struct catalog *catalog, const struct plan *plan, struct buffer *to) {
    rdd_release(lower_whole((struct lowering){catalog, .explanation = to}, plan));
}

rdd *lower_for_count(struct catalog *catalog, const struct plan *plan) {
    struct lowering lowering = {.catalog = catalog};
    rdd *made = lower(&lowering, plan, no_columns(&lowering, plan)).rdd;
    arena_fini(&lowering.arena);
    return made;
}
