/* Measures cached tables, and uses their zones to skip batches.
 *
 * A column is measured by one job, the first time that a query with a join needs it, or that a
 * filter bounds it while the table is wholly in the cache. So filling a cache costs nothing extra.
 * The job counts as having shown its rows to the program. If a block is then computed again with
 * other rows, the query that was counting on the old ones fails. */
#include "driver/api/results.h"
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/physical/lowering.h"

#include <math.h>

/* Columns of a cached plan, by their positions in it. */
struct wanted_columns {
    ARRAY(uint32_t) positions;
    ARRAY(rdd_sql_type) types;
};

static void want(struct wanted_columns *wanted, const struct plan *plan, uint32_t position) {
    array_each (known, &wanted->positions)
        if (*known == position) return;
    array_push(&wanted->positions, position);
    array_push(&wanted->types, plan->columns[position].type);
}

/* NULL if `rows` is no longer the plan's cache. The caller holds the catalog's lock. */
static struct table_statistics *statistics_of(struct catalog *catalog, const struct plan *plan,
                                              const rdd *rows) {
    struct cache *cache = cache_find(catalog, plan);
    return cache && cache->rdd == rows ? &cache->statistics : NULL;
}

/* UINT64_MAX unless every partition is in the cache. */
static uint64_t times_computed(rdd *rows) {
    rdd_storage *status = rdd_storage_status(rows);
    uint64_t times = status && status->cached_partitions == status->partitions
                         ? status->times_computed
                         : UINT64_MAX;
    free(status);
    return times;
}

static void add_reports(struct table_statistics *statistics, const rdd_batch *reports,
                        const struct wanted_columns *wanted) {
    size_t width = wanted->positions.count;
    statistics->rows = 0;
    statistics->first_zones.count = 0;
    for (uint64_t partition = 0, zones = 0, rows; partition < reports->count; partition++) {
        memcpy(&rows, rdd_cell(reports->columns, partition).data, sizeof rows);
        statistics->rows += (double)rows;
        array_push(&statistics->first_zones, zones);
        zones += divide_up(rows, ZONE_ROWS);
    }
    for (size_t i = 0; i < width; i++) {
        struct column_statistics *column = &statistics->columns.items[wanted->positions.items[i]];
        struct distinct_sketch sketch = {{0}};
        struct value_range all = {INFINITY, -INFINITY}, zone;
        column->zones.count = 0;
        for (uint32_t partition = 0; partition < reports->count; partition++) {
            rdd_bytes report = rdd_cell(reports->columns, partition);
            sketch_merge(&sketch,
                         (const struct distinct_sketch *)(report.data + sizeof(uint64_t)) + i);
            size_t at = sizeof(uint64_t) + width * sizeof sketch + i * sizeof zone;
            for (; at < report.size; at += width * sizeof zone) {
                memcpy(&zone, report.data + at, sizeof zone);
                array_push(&column->zones, zone);
                all = (struct value_range){MIN(all.low, zone.low), MAX(all.high, zone.high)};
            }
        }
        column->is_measured = true;
        column->distinct = sketch_estimate(&sketch);
        column->range = all;
    }
}

/* `before` is the count of computed blocks before the job. */
static void record(struct catalog *catalog, const struct plan *plan, rdd *rows, uint64_t before,
                   const rdd_batch *reports, const struct wanted_columns *wanted) {
    pthread_mutex_lock(&catalog->lock);
    struct table_statistics *statistics = statistics_of(catalog, plan, rows);
    if (statistics) {
        while (statistics->columns.count < plan->column_count)
            array_push(&statistics->columns, (struct column_statistics){0});
        array_each (column, &statistics->columns)
            if (statistics->times_computed != before) array_fini(&column->zones);
        statistics->times_computed = before;
        add_reports(statistics, reports, wanted);
    }
    pthread_mutex_unlock(&catalog->lock);
}

/* Finishes `wanted`. A failure becomes the lowering's. */
static void measure(struct lowering *lowering, const struct plan *plan, rdd *rows,
                    struct wanted_columns *wanted) {
    uint32_t count = (uint32_t)wanted->positions.count;
    if (count && !lowering->failed) {
        uint64_t before = times_computed(rows);
        struct schema report = {RDD_TYPE(bytes), 1};
        rdd *columns = make_select(rows, wanted->positions.items, count);
        rdd *measuring = make_stream(
            lowering->context, &columns, 1, "statistics",
            rdd_with(statistics_step, wanted->types.items, count * sizeof(rdd_sql_type)), report,
            0);
        struct builder reports;
        builder_init(&reports, report, NULL);
        struct error error;
        struct job_request request = {"table statistics", .partition_count = rows->partitions,
                                      .skips_accumulators = true};
        if (action_run(measuring, request, &reports, &error))
            record(lowering->planner.catalog, plan, rows, before, builder_batch(&reports), wanted);
        else
            lowering->failed = handle_error(lowering->context, "%s", error.message);
        builder_fini(&reports);
        handle_release(release_and_return(columns, measuring));
    }
    array_fini(&wanted->positions);
    array_fini(&wanted->types);
}

/* ---- For the order of joins ---- */

static bool measure_scan(struct lowering *lowering, const struct logical *scan,
                         struct column_set compared) {
    struct catalog *catalog = lowering->planner.catalog;
    const struct plan *plan = scan->scan.plan;
    rdd *rows = lowering->failed ? NULL : cache_rdd(catalog, plan);
    if (rows && rows->error) lowering->failed = handle_retain(rows);
    struct wanted_columns wanted = {0};
    pthread_mutex_lock(&catalog->lock);
    const struct table_statistics *known = rows ? statistics_of(catalog, plan, rows) : NULL;
    for (uint32_t i = 0; known && i < scan->defined.count; i++) {
        uint32_t position = scan->scan.positions[i];
        if (columns_contain(compared, scan->defined.items[i]->first_column) &&
            !(known->columns.count && known->columns.items[position].is_measured))
            want(&wanted, plan, position);
    }
    pthread_mutex_unlock(&catalog->lock);
    bool learns = wanted.positions.count;
    measure(lowering, plan, rows, &wanted);
    handle_release(rows);
    return learns;
}

/* `compared` are the columns that the steps above filter, join or group by. */
static bool measure_below(struct lowering *lowering, const struct logical *step,
                          struct column_set compared) {
    struct planner *planner = &lowering->planner;
    if (!step) return false;
    if (step->kind == LOGICAL_SCAN)
        return step->scan.cached && measure_scan(lowering, step, compared);
    bool compares = step->kind == LOGICAL_FILTER || step->kind == LOGICAL_JOIN;
    if (compares || step->kind == LOGICAL_AGGREGATE)
        compared =
            columns_union(planner, compared,
                          columns_read(planner, compares ? step->operands : logical_keys(step)));
    bool learns = measure_below(lowering, step->input, compared);
    return measure_below(lowering, step->right, compared) || learns;
}

static bool has_join(const struct logical *step) {
    return step && (step->kind == LOGICAL_JOIN || has_join(step->input) || has_join(step->right));
}

bool measure_for_joins(struct lowering *lowering, const struct logical *step) {
    return lowering->planner.catalog->optimizes && has_join(step) &&
           measure_below(lowering, step, (struct column_set){0});
}

/* ---- For skipping ---- */

/* The environment of skip_zones_step; or nothing, if no zone can be skipped. */
static void choose_zones(const struct table_statistics *statistics, const struct column_bounds *all,
                         uint32_t count, struct buffer *env) {
    size_t zones = statistics->columns.items[all->column].zones.count,
           head = statistics->first_zones.count * sizeof(uint64_t);
    array_each (first, &statistics->first_zones)
        buffer_append(env, &(uint64_t){head + *first}, sizeof(uint64_t));
    bool *wanted = memset(buffer_extend(env, zones), true, zones);
    for (const struct column_bounds *bounds = all; bounds < all + count; bounds++) {
        const struct column_statistics *column = &statistics->columns.items[bounds->column];
        double low = value_position(bounds->low), high = value_position(bounds->high);
        /* An open end is NaN, with which every comparison is false. */
        for (size_t i = 0; i < MIN(zones, column->zones.count); i++)
            wanted[i] &= !(column->zones.items[i].high < low || column->zones.items[i].low > high);
    }
    if (!memchr(wanted, false, zones)) env->size = 0;
}

void plan_skipping(struct lowering *lowering, const struct plan *plan, rdd *rows,
                   const struct column_bounds *bounds, uint32_t count, struct buffer *env) {
    struct catalog *catalog = lowering->planner.catalog;
    uint64_t now = times_computed(rows);
    if (now == UINT64_MAX) return;
    struct wanted_columns wanted = {0};
    pthread_mutex_lock(&catalog->lock);
    const struct table_statistics *known = statistics_of(catalog, plan, rows);
    for (uint32_t i = 0; known && i < count; i++)
        if (!known->columns.count || known->times_computed != now ||
            !known->columns.items[bounds[i].column].zones.count)
            want(&wanted, plan, bounds[i].column);
    pthread_mutex_unlock(&catalog->lock);
    measure(lowering, plan, rows, &wanted);

    pthread_mutex_lock(&catalog->lock);
    known = statistics_of(catalog, plan, rows);
    if (known && known->columns.count && known->times_computed == now &&
        known->columns.items[bounds->column].zones.count)
        choose_zones(known, bounds, count, env);
    pthread_mutex_unlock(&catalog->lock);
}
