#include "driver/sql/physical/lower.h"

#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/physical/lowering.h"
#include "driver/sql/physical/totals.h"
#include "executor/window/rank_limit.h"

struct lowered holding(struct lowering *lowering, rdd *made, struct expressions columns) {
    struct placed_column *placed =
        ARENA_ARRAY(&lowering->planner.arena, struct placed_column, columns.count);
    for (uint32_t i = 0; i < columns.count; i++)
        placed[i] = (struct placed_column){columns.items[i]->first_column, i};
    return (struct lowered){made, placed, columns.count};
}

rdd_type *types_of(struct lowering *lowering, struct expressions values) {
    rdd_type *types = ARENA_ARRAY(&lowering->planner.arena, rdd_type, values.count);
    for (uint32_t i = 0; i < values.count; i++) types[i] = *column_type(values.items[i]->type);
    return types;
}

/* The slot of each of the input's columns, by id. It is valid until the next call. */
static const uint32_t *slots_by_id(struct lowering *lowering, struct lowered input) {
    array_reserve(&lowering->slots, lowering->planner.columns.count);
    array_each (column, &input) lowering->slots.items[column->id] = column->slot;
    return lowering->slots.items;
}

const uint32_t *slots_of(struct lowering *lowering, struct lowered input,
                         struct expressions columns) {
    const uint32_t *by_id = slots_by_id(lowering, input);
    uint32_t *slots = ARENA_ARRAY(&lowering->planner.arena, uint32_t, columns.count);
    for (uint32_t i = 0; i < columns.count; i++) slots[i] = by_id[columns.items[i]->first_column];
    return slots;
}

void compile_over(struct lowering *lowering, struct lowered input, struct expressions values,
                  struct buffer *program) {
    compile_program(values.items, values.count, slots_by_id(lowering, input), lowering->now,
                    program);
}

rdd *select_slots(rdd *source, const uint32_t *slots, uint32_t count) {
    bool unchanged = count == source->schema.count;
    for (uint32_t i = 0; i < count; i++) unchanged &= slots[i] == i;
    return unchanged ? source : release_and_return(source, make_select(source, slots, count));
}

rdd *evaluated(struct lowering *lowering, struct lowered input, struct row_filter filter,
               struct expressions outputs) {
    struct planner *planner = &lowering->planner;
    if (!outputs.count)
        expressions_add(planner, &outputs, expression_constant(&planner->arena, rdd_bool(true)));
    rdd_type *types = types_of(lowering, outputs);
    for (uint32_t i = 0; i < filter.never_null; i++) types[i].optional = false;
    struct expressions all = {0};
    if (filter.condition) expressions_add(planner, &all, filter.condition);
    expressions_add_all(planner, &all, outputs);
    input = with_user_calls(lowering, input, &all);
    struct buffer program = {0};
    compile_over(lowering, input, all, &program);
    rdd *made = make_map(
        input.rdd, filter.condition ? "filter" : "select",
        rdd_with(filter.condition ? filter_step : project_step, program.data, program.size),
        (struct schema){types, outputs.count}, (struct map_parameters){0});
    buffer_fini(&program);
    return release_and_return(input.rdd, made);
}

/* Just these columns, in this order; or a constant, if there are none. */
static rdd *lower_exactly(struct lowering *lowering, const struct logical *step,
                          struct expressions columns) {
    struct lowered input = lower(lowering, step);
    if (!columns.count) return evaluated(lowering, input, (struct row_filter){0}, columns);
    return select_slots(input.rdd, slots_of(lowering, input, columns), columns.count);
}

/* ---- Steps ---- */

/* The step's outputs that come from its input, other than those in `except`. */
static struct expressions passed_columns(struct planner *planner, const struct logical *step,
                                         struct expressions except) {
    struct column_set passed = columns_common(planner, step->outputs, step->input->outputs);
    return column_references(planner,
                             columns_without(planner, passed, columns_read(planner, except)));
}

static struct lowered lower_compute(struct lowering *lowering, const struct logical *step) {
    struct planner *planner = &lowering->planner;
    struct expressions columns = passed_columns(planner, step, step->defined), values = {0};
    expressions_add_all(planner, &values, columns);
    expressions_add_all(planner, &values, step->operands);
    expressions_add_all(planner, &columns, step->defined);
    return holding(
        lowering, evaluated(lowering, lower(lowering, step->input), (struct row_filter){0}, values),
        columns);
}

static struct lowered lower_aggregate(struct lowering *lowering, const struct logical *step) {
    struct planner *planner = &lowering->planner;
    struct lowered input = lower(lowering, step->input);
    const uint32_t *slots = slots_by_id(lowering, input);
    struct expressions columns = logical_keys(step), arguments = logical_arguments(step);
    expressions_add_all(planner, &columns, step->defined);
    /* With no column at all, a count stands in, so that there is still one row. */
    struct total *totals = ARENA_ARRAY(&planner->arena, struct total, columns.count + 1);
    totals[0] = (struct total){TOTAL_COUNT, .column = EVERY_ROW};
    for (uint32_t i = 0; i < step->key_count; i++)
        totals[i] = (struct total){TOTAL_KEY, .column = slots[columns.items[i]->first_column]};
    for (uint32_t i = 0; i < step->defined.count; i++) {
        struct total total = step->totals[i];
        if (total.column != EVERY_ROW)
            total.column = slots[arguments.items[total.column]->first_column];
        totals[step->key_count + i] = total;
    }
    rdd *made = make_totals(input.rdd, totals, MAX(columns.count, 1));
    return holding(lowering, release_and_return(input.rdd, made), columns);
}

typedef ARRAY(rdd *) rdd_list;

/* Adds an RDD of `columns` for each branch of a tree of unions. */
static void lower_branches(struct lowering *lowering, const struct logical *step,
                           struct expressions columns, rdd_list *branches) {
    if (step->kind != LOGICAL_UNION) {
        rdd *branch = lower_exactly(lowering, step, columns);
        array_push(branches, branch);
        return;
    }
    for (uint32_t side = 0; side < 2; side++) {
        struct expressions own = {0};
        array_each (column, &columns) {
            /* A union's columns are made one after another, so they are in the order of their ids.
             */
            size_t at = array_partition_point(each, &step->defined,
                                              (*each)->first_column < (*column)->first_column);
            expressions_add(&lowering->planner, &own, step->operands.items[2 * at + side]);
        }
        lower_branches(lowering, side ? step->right : step->input, own, branches);
    }
}

static struct lowered lower_union(struct lowering *lowering, const struct logical *step) {
    rdd_list branches = {0};
    lower_branches(lowering, step, step->defined, &branches);
    rdd *all = rdd_union_all(lowering->context, branches.items, (uint32_t)branches.count);
    array_each (branch, &branches) handle_release(*branch);
    array_fini(&branches);
    return holding(lowering, all, step->defined);
}

/* The last rank that the conditions let through, or 0 if there is none to gain by. Only ranks are
 * sure to stay the same when later rows are dropped. */
static struct rank_limit rank_limit_of(const struct logical *step, struct expressions conditions) {
    const uint32_t keys = step->window.partition_keys;
    struct rank_limit limit = {0};
    for (uint32_t i = 0; i < step->defined.count && keys < step->key_count; i++) {
        enum window_kind kind = step->window.functions[i].kind;
        if (kind > WINDOW_DENSE_RANK) return (struct rank_limit){0};
        array_each (condition, &conditions) {
            struct bounds bounds;
            if (as_bounds(*condition, &bounds) && bounds.high.type == RDD_BIGINT &&
                bounds.high.bigint <= MAX_RANK_LIMIT &&
                expression_equal(bounds.column, step->defined.items[i]))
                limit = (struct rank_limit){(uint32_t)MAX(bounds.high.bigint, 1),
                                            kind == WINDOW_DENSE_RANK, keys, step->key_flags[keys]};
        }
    }
    return limit;
}

static rdd *within_rank_limit(rdd *rows, struct rank_limit limit) {
    if (!limit.last_rank || rows->error) return rows;
    rdd_fn step = rdd_with(rank_limit_step, &limit, sizeof limit);
    return release_and_return(
        rows, make_stream(rows->context, &rows, 1, "rank limit", step, rows->schema, 0));
}

/* Brings the rows of each window partition together, and sorts them. */
static rdd *arranged_for_window(rdd *rows, const struct logical *step, struct rank_limit limit) {
    if (!step->key_count) return release_and_return(rows, rdd_coalesce(rows, 1));
    uint32_t partition_keys = step->window.partition_keys;
    if (rows->partitions > 1) {
        rows = within_rank_limit(rows, limit);
        rows =
            release_and_return(rows, make_keyed(rows, "window", partition_keys, !partition_keys));
    }
    rows = within_rank_limit(rows, limit);
    struct ordering ordering = {step->key_count, .flags = step->key_flags};
    return release_and_return(rows, make_locally_sorted(rows, "window", &ordering, UINT64_MAX));
}

/* `conditions` are those of a filter directly above. */
static struct lowered lower_window(struct lowering *lowering, const struct logical *step,
                                   struct expressions conditions) {
    struct planner *planner = &lowering->planner;
    struct expressions inputs = step->operands, outputs = logical_keys(step);
    struct expressions passed = passed_columns(planner, step, outputs);
    expressions_add_all(planner, &inputs, passed);
    /* A stand-in for no columns would pass through as well. */
    if (!inputs.count) expressions_add(planner, &outputs, column_new(planner, NULL, RDD_BOOLEAN));
    expressions_add_all(planner, &outputs, passed);
    expressions_add_all(planner, &outputs, step->defined);
    rdd *rows = arranged_for_window(lower_exactly(lowering, step->input, inputs), step,
                                    rank_limit_of(step, conditions));

    struct window_parameters head = {step->window.partition_keys, step->key_count,
                                     logical_arguments(step).count, step->defined.count,
                                     step->key_count ? step->key_flags[step->key_count - 1] : 0};
    struct buffer parameters = {0};
    buffer_append(&parameters, &head, sizeof head);
    buffer_append(&parameters, step->window.functions,
                  head.function_count * sizeof *head.functions);
    struct node node = {.op = OP_WINDOW,
                        .label = "window",
                        .schema = {types_of(lowering, outputs), outputs.count},
                        .parameters = buffer_bytes(&parameters)};
    rows = release_and_return(rows, handle_new_child(rows, (struct rdd_spec){.node = node}));
    buffer_fini(&parameters);
    return holding(lowering, rows, outputs);
}

/* A scan or a window below the filter may drop some of the rows for it. */
static struct lowered lower_filter(struct lowering *lowering, const struct logical *step) {
    struct lowered input;
    if (step->input->kind == LOGICAL_SCAN)
        input = lower_scan(lowering, step->input, step->operands);
    else if (step->input->kind == LOGICAL_WINDOW && lowering->planner.catalog->optimizes)
        input = lower_window(lowering, step->input, step->operands);
    else
        input = lower(lowering, step->input);
    return filtered(lowering, input, step->operands, step->outputs);
}

static struct lowered lower_sort(struct lowering *lowering, const struct logical *step,
                                 uint64_t limit) {
    struct expressions columns = step->operands;
    expressions_add_all(&lowering->planner, &columns,
                        passed_columns(&lowering->planner, step, columns));
    rdd *rows = lower_exactly(lowering, step->input, columns);
    struct ordering ordering = {step->key_count, .flags = step->key_flags};
    /* A limit, or a single partition, needs no job to sample the keys. */
    rdd *sorted = limit != UINT64_MAX || rows->partitions == 1
                      ? make_top(rows, "order_by", &ordering, limit)
                      : make_sorted(rows, "order_by", &ordering, 0);
    return holding(lowering, release_and_return(rows, sorted), columns);
}

static struct lowered lower_limit(struct lowering *lowering, const struct logical *step) {
    if (step->input->kind == LOGICAL_SORT && step->limit)
        return lower_sort(lowering, step->input, step->limit);
    /* One task reads the partitions in order, and stops when it has enough. */
    struct lowered result = lower(lowering, step->input);
    result.rdd = release_and_return(result.rdd, rdd_coalesce(result.rdd, 1));
    result.rdd = release_and_return(result.rdd, make_limit(result.rdd, step->limit));
    return result;
}

static struct lowered lower_step(struct lowering *lowering, const struct logical *step) {
    switch (step->kind) {
    case LOGICAL_SCAN: return lower_scan(lowering, step, (struct expressions){0});
    case LOGICAL_COMPUTE: return lower_compute(lowering, step);
    case LOGICAL_FILTER: return lower_filter(lowering, step);
    case LOGICAL_JOIN: return lower_join(lowering, step);
    case LOGICAL_AGGREGATE: return lower_aggregate(lowering, step);
    case LOGICAL_UNION: return lower_union(lowering, step);
    case LOGICAL_WINDOW: return lower_window(lowering, step, (struct expressions){0});
    case LOGICAL_SORT: return lower_sort(lowering, step, UINT64_MAX);
    default: return lower_limit(lowering, step);
    }
}

struct lowered lower(struct lowering *lowering, const struct logical *step) {
    if (lowering->failed)
        return holding(lowering, handle_retain(lowering->failed),
                       column_references(&lowering->planner, step->outputs));
    struct lowered result = lower_step(lowering, step);
    if (result.rdd->error && !lowering->failed) lowering->failed = handle_retain(result.rdd);
    return result;
}

/* ---- Whole plans ---- */

/* A join's keys lose their mark for NULL, which a table's columns always have. */
static rdd *with_table_types(struct lowering *lowering, rdd *rows, struct expressions columns) {
    struct schema schema = {types_of(lowering, columns), columns.count};
    if (rows->error || (schema_equal(rows->schema, schema) && !lowering->planner.filling))
        return rows;
    return release_and_return(rows, make_slice(rows, "select", 0, schema));
}

static rdd *plan_and_lower(struct lowering *lowering, const struct plan *plan, bool with_columns) {
    struct planner *planner = &lowering->planner;
    struct translation whole;
    struct error error;
    for (int round = 0; round == 0 || (round == 1 && measure_for_joins(lowering, whole.step));
         round++) {
        if (!translate(planner, plan, &whole, &error))
            return handle_error(lowering->context, "%s", error.message);
        if (!with_columns) whole.columns.count = 0;
        whole.step = optimize(planner, whole.step, (struct expressions){0},
                              columns_read(planner, whole.columns));
    }
    if (!with_columns) return lower(lowering, whole.step).rdd;
    return with_table_types(lowering, lower_exactly(lowering, whole.step, whole.columns),
                            whole.columns);
}

static rdd *lower_plan(struct planner planner, const struct plan *plan, bool with_columns) {
    struct lowering lowering = {planner, .context = planner.catalog->context,
                                .now = current_timestamp()};
    rdd *made = plan_and_lower(&lowering, plan, with_columns);
    handle_release(lowering.failed);
    array_fini(&lowering.slots);
    planner_fini(&lowering.planner);
    return made;
}

rdd *lower_table(struct catalog *catalog, const struct plan *plan) {
    return lower_plan((struct planner){.catalog = catalog}, plan, true);
}

rdd *lower_for_cache(struct catalog *catalog, const struct plan *plan) {
    return lower_plan((struct planner){.catalog = catalog, .filling = plan}, plan, true);
}

rdd *lower_for_count(struct catalog *catalog, const struct plan *plan) {
    return lower_plan((struct planner){.catalog = catalog}, plan, false);
}
