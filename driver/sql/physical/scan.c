/* The RDDs that read a plan's sources and caches. */
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/physical/lower.h"
#include "driver/sql/physical/lowering.h"
#include "driver/sql/sources/file_table.h"

#include <math.h>

/* The columns of a scan's plan that it reads. */
struct selection {
    const uint32_t *positions;
    struct schema schema;
};

/* The needed columns or, if there are none, the narrowest one to count rows by. */
static struct selection selection_of(struct lowering *lowering, const struct logical *scan) {
    if (scan->defined.count)
        return (struct selection){scan->scan.positions,
                                  {types_of(lowering, scan->defined), scan->defined.count}};
    const struct plan *plan = scan->scan.plan;
    uint32_t *narrowest = ARENA_ARRAY(&lowering->planner.arena, uint32_t, 1), least = UINT32_MAX;
    for (uint32_t i = 0; i < plan->column_count; i++) {
        const rdd_type *type = column_type(plan->columns[i].type);
        uint32_t width = type_is_fixed(type) ? type->size : UINT32_MAX - 1;
        if (width < least) least = width, *narrowest = i;
    }
    return (struct selection){narrowest, {column_type(plan->columns[*narrowest].type), 1}};
}

static rdd *scan_rows(struct lowering *lowering, const rdd_batch *rows,
                      struct selection selection) {
    uint32_t count = selection.schema.count;
    rdd_column *columns = ARENA_ARRAY(&lowering->planner.arena, rdd_column, count);
    for (uint32_t i = 0; i < count; i++) columns[i] = rows->columns[selection.positions[i]];
    uint32_t partitions =
        MIN(1 + rows->count / BATCH_ROWS, rdd_default_parallelism(lowering->context));
    return make_parallel(lowering->context, &(rdd_batch){rows->count, count, .columns = columns},
                         selection.schema, partitions);
}

/* Releases `source`, whose numbers may be narrower than SQL's. */
static rdd *scan_rdd(struct lowering *lowering, rdd *source, struct selection selection) {
    struct schema schema = selection.schema;
    source = select_slots(source, selection.positions, schema.count);
    if (source->error) return source;
    rdd_kind *kinds = ARENA_ARRAY(&lowering->planner.arena, rdd_kind, schema.count);
    for (uint32_t i = 0; i < schema.count; i++) kinds[i] = source->schema.types[i].kind;
    rdd_fn widen = rdd_with(widen_step, kinds, schema.count * sizeof *kinds);
    return release_and_return(
        source, make_map(source, "to_table", widen, schema, (struct map_parameters){0}));
}

struct bounds_list {
    struct column_bounds *items;
    uint32_t count;
};

/* The values of `column IN (...)`, which is a tree of ORs, if it lists only a few constants. */
static bool add_listed(expression condition, struct bounds *listed, rdd_value *values,
                       uint32_t *count) {
    if (is_call_of(condition, "or"))
        return add_listed(condition->arguments[0], listed, values, count) &&
               add_listed(condition->arguments[1], listed, values, count);
    struct bounds one;
    if (!is_call_of(condition, "=") || !as_bounds(condition, &one) ||
        (*count && !expression_equal(one.column, listed->column)))
        return false;
    *listed = (struct bounds){.column = one.column};
    values[(*count)++] = one.low;
    return true;
}

static struct bounds_list bounds_of(struct arena *arena, const struct logical *scan,
                                    struct expressions conditions) {
    struct bounds_list list = {ARENA_ARRAY(arena, struct column_bounds, conditions.count), 0};
    array_each (condition, &conditions) {
        struct bounds bounds;
        rdd_value *among = NULL;
        uint32_t count = 0, at = 0;
        if (!as_bounds(*condition, &bounds) &&
            !(is_call_of(*condition, "or") &&
              add_listed(*condition, &bounds,
                         among = ARENA_ARRAY(arena, rdd_value, (*condition)->size), &count)))
            continue;
        while (!expression_equal(scan->defined.items[at], bounds.column)) at++;
        list.items[list.count++] =
            (struct column_bounds){scan->scan.positions[at], bounds.low, bounds.high, among, count};
    }
    return list;
}

/* Its rows may differ when they are computed again, perhaps long after the zones were chosen. */
static bool is_users_rdd(const struct plan *plan, RDD__UNUSED void *state) {
    return plan->kind == PLAN_RDD;
}

static rdd *scan_cache(struct lowering *lowering, const struct logical *scan,
                       struct selection selection, struct bounds_list bounds) {
    struct catalog *catalog = lowering->planner.catalog;
    const struct plan *plan = scan->scan.plan;
    rdd *rows = cache_rdd(catalog, plan);
    /* Another thread may have dropped the cache since the plan was made. */
    if (!rows) rows = lower_table(catalog, plan);
    uint32_t count = 0;
    array_each (each, &bounds)
        if (!isnan(value_position(each->low)) || !isnan(value_position(each->high)))
            bounds.items[count++] = *each;
    struct buffer zones = {0};
    if (count && !rows->error && catalog->optimizes && scan->rows > ZONE_ROWS &&
        !plan_any(plan, is_users_rdd, NULL))
        plan_skipping(lowering, plan, rows, bounds.items, count, &zones);
    if (lowering->failed) rows = release_and_return(rows, handle_retain(lowering->failed));
    rows = select_slots(rows, selection.positions, selection.schema.count);
    if (zones.size)
        rows = release_and_return(rows, make_map(rows, "skip zones",
                                                 rdd_with(skip_zones_step, zones.data, zones.size),
                                                 selection.schema, (struct map_parameters){0}));
    buffer_fini(&zones);
    return rows;
}

struct lowered lower_scan(struct lowering *lowering, const struct logical *scan,
                          struct expressions conditions) {
    const struct plan *plan = scan->scan.plan;
    const struct range *range = &plan->range;
    struct selection selection = selection_of(lowering, scan);
    struct bounds_list bounds = bounds_of(&lowering->planner.arena, scan, conditions);
    rdd *made;
    if (scan->scan.cached)
        made = scan_cache(lowering, scan, selection, bounds);
    else if (plan->kind == PLAN_ROWS)
        made = scan_rows(lowering, plan->rows, selection);
    else if (plan->kind == PLAN_RDD)
        made = scan_rdd(lowering, handle_retain(plan->rdd), selection);
    else if (plan->kind == PLAN_RANGE)
        made = scan_rdd(lowering,
                        rdd_range(lowering->context, range->start, range->end, range->step,
                                  (uint32_t)range->partitions),
                        selection);
    else
        made = file_table_scan(plan->files, scan->scan.positions, scan->defined.count, bounds.items,
                               bounds.count);
    return holding(lowering, made, scan->defined);
}
