/* Brings the smaller side of a join to the driver, if it is small enough to be worth it.
 *
 * A side that seems tiny is simply collected. Any other that may be small is shuffled, as a hash
 * join needs anyway, and a job measures it. A second job then brings its rows or, if those are too
 * large, perhaps just its keys. */
#include "driver/api/results.h"
#include "driver/sql/optimizer/estimates.h"
#include "driver/sql/physical/join_plan.h"

#define LARGEST_BROADCAST (16 * MIB)
/* Below this, shuffling the larger side costs less than the jobs that measure the smaller. */
#define LEAST_WORTH_MEASURING (32 * KIB)
/* One task in each executor builds a broadcast table while the others wait. Up to this size, that
 * is too quick to matter. */
#define QUICK_BROADCAST MIB
/* How many times the bytes of a broadcast the other side must have, and how many times the rows of
 * a side whose keys alone are collected. */
enum { BROADCAST_ADVANTAGE = 4, MOST_BROADCAST_ADVANTAGE = 32, FILTER_ADVANTAGE = 2 };

uint64_t broadcast_limit(const rdd_context *context) {
    return MIN(MIN(LARGEST_BROADCAST, context->capacity.working_memory / 4),
               context->launch->settings.max_result_size / 2);
}

struct size {
    double rows, bytes;
};

void run_for_planner(struct lowering *lowering, rdd *source, bool internal, struct builder *rows) {
    struct job_request request = {"measure join", .partition_count = source->partitions,
                                  .internal = internal, .skips_accumulators = true};
    /* The builder borrows its schema, which must outlast the RDD. */
    rdd_type *types = ARENA_ARRAY(&lowering->planner.arena, rdd_type, source->schema.count);
    for (uint32_t i = 0; i < source->schema.count; i++) types[i] = source->schema.types[i];
    builder_init(rows, (struct schema){types, source->schema.count}, NULL);
    struct error error;
    if (!lowering->failed && !action_run(source, request, rows, &error))
        lowering->failed = handle_error(lowering->context, "%s", error.message);
    handle_release(source);
}

static struct size measure(struct lowering *lowering, rdd *rows) {
    rdd_type numbers[] = {*RDD_TYPE(i64), *RDD_TYPE(i64)};
    rdd *sizes = make_map(rows, "measure", measure_step, (struct schema){numbers, 2},
                          (struct map_parameters){0});
    struct builder results;
    run_for_planner(lowering, sizes, true, &results);
    const rdd_batch *batch = builder_batch(&results);
    struct size size = {0};
    for (uint32_t row = 0; row < batch->count; row++) {
        size.rows += (double)RDD_AT(batch, i64, 0, row);
        size.bytes += (double)RDD_AT(batch, i64, 1, row);
    }
    builder_fini(&results);
    return size;
}

/* How many times too large the estimate of a step's size may be. Of a whole table, only the width
 * of the rows is in doubt. */
static double estimate_slack(const struct logical *step) {
    while (step->kind == LOGICAL_COMPUTE) step = step->input;
    return step->kind == LOGICAL_SCAN && step->scan.plan->kind != PLAN_RDD ? 2 : 16;
}

/* The most rows for which it pays to collect just the keys; 0 if they would make no bitmap. */
static double most_key_rows(const struct join_plan *plan, const struct side *other) {
    if (other->keeps_unmatched || !plan->strict_keys) return 0;
    for (uint32_t i = 0; i < plan->strict_keys; i++)
        if (!takes_bitmap(other->keys.items[i])) return 0;
    uint64_t fitting =
        broadcast_limit(plan->lowering->context) / (plan->strict_keys * (sizeof(int64_t) + 1));
    return MIN((double)fitting, other->step->rows / FILTER_ADVANTAGE);
}

static double most_broadcast_bytes(const struct join_plan *plan, const struct side *other) {
    return MIN((double)broadcast_limit(plan->lowering->context),
               other->bytes / BROADCAST_ADVANTAGE);
}

/* The size of a broadcast table that one thread builds sooner than all threads would shuffle the
 * other side, once that has been filtered by the table's keys. */
static double most_built_bytes(const struct join_plan *plan, const struct side *other,
                               double keys) {
    struct lowering *lowering = plan->lowering;
    double shuffled = other->bytes, threads = lowering->context->capacity.threads;
    if (keys <= most_key_rows(plan, other))
        shuffled *= MIN(keys / estimate_distinct(&lowering->planner, other->keys.items[0]), 1);
    double advantage = MIN(MAX(threads / 2, BROADCAST_ADVANTAGE), MOST_BROADCAST_ADVANTAGE);
    return MAX(shuffled / advantage, QUICK_BROADCAST);
}

int first_side(const struct join_plan *plan) {
    int smaller = plan->sides[1].bytes <= plan->sides[0].bytes;
    const struct side *side = &plan->sides[smaller], *other = &plan->sides[!smaller];
    bool is_filtered = side->bytes > most_broadcast_bytes(plan, other) &&
                       other->step->rows < FILTER_ADVANTAGE * most_key_rows(plan, side);
    return is_filtered ? !smaller : smaller;
}

/* Whether computing the step a second time would neither read files nor run the user's code. */
static bool is_cheap_to_repeat(const struct logical *step) {
    if (!step) return true;
    if (step->kind == LOGICAL_SCAN)
        return step->scan.cached || step->scan.plan->kind == PLAN_ROWS ||
               step->scan.plan->kind == PLAN_RANGE;
    return !first_user_function(step->operands) && is_cheap_to_repeat(step->input) &&
           is_cheap_to_repeat(step->right);
}

/* Collects a side that seems tiny in one stage, with no shuffle to measure. Each task gives up once
 * it passes its share of what the driver may take. False if the side is not that small after all.
 */
static bool collect_at_once(struct join_plan *plan, struct side *side, double most_bytes) {
    struct lowering *lowering = plan->lowering;
    struct schema schema = side->rdd->schema;
    if (side->bytes > MIN(most_bytes, QUICK_BROADCAST) || schema.count == MAX_COLUMNS ||
        !is_cheap_to_repeat(side->step))
        return false;
    uint64_t share = broadcast_limit(lowering->context) / side->rdd->partitions;
    struct cap cap = {.bytes = MIN(share, (uint64_t)most_bytes)};
    cap.rows = cap.bytes / sizeof(int32_t);
    rdd_type *types = ARENA_ARRAY(&lowering->planner.arena, rdd_type, schema.count + 1);
    memcpy(types, schema.types, schema.count * sizeof *types);
    types[schema.count] = *RDD_TYPE(boolean);
    rdd *limited = make_limit(side->rdd, cap.rows + 1);
    rdd *capped = make_map(limited, "measure", rdd_with(capped_step, &cap, sizeof cap),
                           (struct schema){types, schema.count + 1}, (struct map_parameters){0});
    run_for_planner(lowering, release_and_return(limited, capped), true, &plan->collected);
    const rdd_batch *rows = builder_batch(&plan->collected);
    rdd_batch own = batch_columns(rows, 0, schema.count);
    double bytes = (double)batch_packed_size(&own);
    bool is_whole = !rows->count || !memchr(rows->columns[schema.count].data, true, rows->count);
    if (is_whole && bytes <= most_bytes) {
        side->bytes = bytes;
        plan->has = COLLECTED_ROWS;
    } else {
        builder_fini(&plan->collected);
    }
    return plan->has;
}

/* Shuffles the side and measures it. Then collects its rows or its keys, if they are few enough. */
static void shuffle_and_collect(struct join_plan *plan, int index, bool may_broadcast) {
    struct lowering *lowering = plan->lowering;
    struct side *side = &plan->sides[index], *other = &plan->sides[!index];
    double most_bytes = most_broadcast_bytes(plan, other), most_rows = most_key_rows(plan, other);
    uint32_t reducers = reducers_for(lowering->context, 0, (uint64_t)MIN(2 * other->bytes, 0x1p60));
    rdd *rows = side->rdd =
        release_and_return(side->rdd, make_keyed(side->rdd, "join", side->keys.count, reducers));
    struct size size = measure(lowering, rows);
    side->bytes = size.bytes;
    if (may_broadcast)
        most_bytes = MIN(most_bytes, most_built_bytes(plan, other, size.rows));
    else if (size.rows <= most_rows)
        most_bytes = MIN(most_bytes, QUICK_BROADCAST);
    if (size.bytes <= most_bytes) {
        plan->has = COLLECTED_ROWS;
        run_for_planner(lowering, handle_retain(rows), true, &plan->collected);
    } else if (size.rows <= most_rows) {
        plan->has = COLLECTED_KEYS;
        rdd *keys = make_slice(rows, "keys", 0, schema_slice(rows->schema, 0, plan->strict_keys));
        run_for_planner(lowering, keys, false, &plan->collected);
    }
}

void collect_if_small(struct join_plan *plan, int index, bool may_broadcast) {
    struct lowering *lowering = plan->lowering;
    struct side *side = &plan->sides[index], *other = &plan->sides[!index];
    double most_bytes = most_broadcast_bytes(plan, other), slack = estimate_slack(side->step);
    if (side->rdd->error || other->bytes < LEAST_WORTH_MEASURING ||
        (side->bytes > most_bytes * slack && side->step->rows > most_key_rows(plan, other) * slack))
        return;
    if (!collect_at_once(plan, side, most_bytes)) shuffle_and_collect(plan, index, may_broadcast);
    if (lowering->failed) {
        side->rdd = release_and_return(side->rdd, handle_retain(lowering->failed));
    } else if (plan->has == COLLECTED_ROWS) {
        const rdd_batch *rows = builder_batch(&plan->collected);
        uint32_t partitions =
            MIN(1 + rows->count / BATCH_ROWS, rdd_default_parallelism(lowering->context));
        rdd *copy = make_parallel(lowering->context, rows, side->rdd->schema,
                                  may_broadcast ? 1 : partitions);
        side->rdd = release_and_return(side->rdd, copy);
    }
}
