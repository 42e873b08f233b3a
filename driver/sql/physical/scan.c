/* The RDDs that read a plan's sources and caches. */
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/physical/lower.h"
#include "driver/sql/physical/lowering.h"
#include "driver/sql/sources/file_table.h"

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

static rdd *scan_files(struct lowering *lowering, const struct logical *scan,
                       struct expressions conditions) {
    struct column_bounds *all =
        ARENA_ARRAY(&lowering->planner.arena, struct column_bounds, conditions.count);
    uint32_t count = 0;
    array_each (condition, &conditions) {
        struct bounds bounds;
        if (!as_bounds(*condition, &bounds)) continue;
        uint32_t at = 0;
        while (!expression_equal(scan->defined.items[at], bounds.column)) at++;
        all[count++] =
            (struct column_bounds){scan->scan.positions[at], bounds.low, .high = bounds.high};
    }
    return file_table_scan(scan->scan.plan->files, scan->scan.positions, scan->defined.count, all,
                           count);
}

static rdd *scan_cache(struct lowering *lowering, const struct plan *plan,
                       struct selection selection) {
    rdd *whole = cache_rdd(lowering->planner.catalog, plan);
    /* Another thread may have dropped the cache since the plan was made. */
    if (!whole) whole = lower_table(lowering->planner.catalog, plan);
    return select_slots(whole, selection.positions, selection.schema.count);
}

struct lowered lower_scan(struct lowering *lowering, const struct logical *scan,
                          struct expressions conditions) {
    const struct plan *plan = scan->scan.plan;
    const struct range *range = &plan->range;
    struct selection selection = selection_of(lowering, scan);
    rdd *made;
    if (scan->scan.cached)
        made = scan_cache(lowering, plan, selection);
    else if (plan->kind == PLAN_ROWS)
        made = scan_rows(lowering, plan->rows, selection);
    else if (plan->kind == PLAN_RDD)
        made = scan_rdd(lowering, rdd_retain(plan->rdd), selection);
    else if (plan->kind == PLAN_RANGE)
        made = scan_rdd(lowering,
                        rdd_range(lowering->context, range->start, range->end, range->step,
                                  (uint32_t)range->partitions),
                        selection);
    else
        made = scan_files(lowering, scan, conditions);
    return holding(lowering, made, scan->defined);
}
