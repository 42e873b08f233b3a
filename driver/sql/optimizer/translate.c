/* From a bound plan to a logical one. Each use of a view gets column ids of its own, a projection
 * that only renames or reorders vanishes, and subqueries and window functions leave their
 * expressions to become steps. */
#include "driver/sql/catalog.h"
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/optimizer/estimates.h"
#include "driver/sql/optimizer/optimizer.h"
#include "runtime/base/assert.h"

struct translator {
    struct planner *planner;
    struct expressions parameters; /* the outer query's columns that a subquery's plan may read */
};

static struct translation translate_plan(struct translator translator, const struct plan *plan);

/* ---- Expressions ---- */

/* One step's expressions at work. `step` grows as they need columns that it does not have yet. */
struct extraction {
    struct translator translator;
    const struct logical *step;
    struct expressions inputs;  /* by position */
    struct expressions nested;  /* subqueries and windows that have become columns */
    struct expressions columns; /* those columns */
};

static expression renumber_part(expression part, void *state) {
    const struct extraction *extraction = state;
    if (is_column(part))
        return expression_named(&extraction->translator.planner->arena,
                                extraction->inputs.items[part->first_column], part->column_name);
    if (part->nested && part->nested->kind == NESTED_PARAMETER)
        return extraction->translator.parameters.items[part->nested->parameter];
    return part;
}

/* With ids in place of positions and parameters. */
static expression renumbered(struct extraction *extraction, expression value) {
    struct planner *planner = extraction->translator.planner;
    return expression_rewrite(&planner->arena, value, renumber_part, extraction);
}

static expression extracted(struct extraction *extraction, expression value);

/* Gives each value as a column of the step, by adding a step that computes those that are not. */
static struct expressions as_columns(struct extraction *extraction, struct expressions values,
                                     const rdd_table_column *names) {
    struct planner *planner = extraction->translator.planner;
    struct expressions columns = {0}, defined = {0}, computed = {0};
    for (uint32_t i = 0; i < values.count; i++) {
        expression value = extracted(extraction, values.items[i]), column = value;
        if (!is_column(value) || !columns_contain(extraction->step->outputs, value->first_column)) {
            column = column_new(planner, names ? names[i].name : NULL, value->type);
            facts_of(planner, column)->distinct = estimate_distinct(planner, value);
            expressions_add(planner, &defined, column);
            expressions_add(planner, &computed, value);
        }
        expressions_add(planner, &columns, column);
    }
    extraction->step = logical_compute(planner, extraction->step, defined, computed);
    return columns;
}

static struct expressions operands_of(struct planner *planner, expression nested) {
    expression_list list = {0};
    struct expressions operands = {0};
    expression_operands(nested, &list);
    array_each (operand, &list) expressions_add(planner, &operands, *operand);
    array_fini(&list);
    return operands;
}

static struct translation translate_subquery(struct extraction *extraction, expression subquery) {
    struct planner *planner = extraction->translator.planner;
    struct translator inner = {planner,
                               as_columns(extraction, operands_of(planner, subquery), NULL)};
    return translate_plan(inner, subquery->nested->query);
}

static expression extract_subquery(struct extraction *extraction, expression value) {
    struct planner *planner = extraction->translator.planner;
    struct translation subquery = translate_subquery(extraction, value);
    if (value->nested->kind == NESTED_SCALAR) {
        extraction->step = join_scalar(planner, extraction->step, subquery.step);
        return subquery.columns.items[0];
    }
    expression mark = column_new(planner, "exists", RDD_BOOLEAN);
    extraction->step = join_exists(planner, extraction->step, subquery.step, JOIN_MARK, mark);
    return mark;
}

static bool same_window(expression a, expression b) {
    return a->nested && a->nested->kind == NESTED_WINDOW &&
           XXH128_isEqual(a->nested->window.order, b->nested->window.order);
}

static void find_windows(struct extraction *extraction, expression value,
                         struct expressions *found) {
    if (!value->nests || expressions_contain(extraction->nested, value)) return;
    if (!value->nested || value->nested->kind != NESTED_WINDOW) {
        for (uint32_t i = 0; i < value->argument_count; i++)
            find_windows(extraction, value->arguments[i], found);
    } else if (!expressions_contain(*found, value)) {
        expressions_add(extraction->translator.planner, found, value);
    }
}

static void extract_windows(struct extraction *extraction, struct expressions values);

/* One step computes all the functions that share the first one's PARTITION BY and ORDER BY. */
static void extract_window(struct extraction *extraction, struct expressions windows) {
    struct planner *planner = extraction->translator.planner;
    const struct window *first = &windows.items[0]->nested->window;
    struct window_function *functions =
        ARENA_ARRAY(&planner->arena, struct window_function, windows.count);
    struct logical step = {LOGICAL_WINDOW, .key_count = first->key_count,
                           .key_flags = first->key_flags,
                           .window = {functions, first->partition_keys}};
    struct expressions values = operands_of(planner, windows.items[0]), taken = {0};
    values = (struct expressions){values.items, first->key_count, 0};
    array_each (window, &windows) {
        if (!same_window(*window, windows.items[0])) continue;
        struct expressions operands = operands_of(planner, *window);
        functions[taken.count] = (*window)->nested->window.function;
        functions[taken.count].first_argument = values.count - first->key_count;
        for (uint32_t i = first->key_count; i < operands.count; i++)
            expressions_add(planner, &values, operands.items[i]);
        expressions_add(planner, &taken, *window);
        expressions_add(
            planner, &step.defined,
            column_new(planner, window_name(&functions[taken.count - 1]), (*window)->type));
    }
    extract_windows(extraction, values);
    step.operands = as_columns(extraction, values, NULL);
    step.input = extraction->step;
    extraction->step = logical_new(planner, step);
    expressions_add_all(planner, &extraction->nested, taken);
    expressions_add_all(planner, &extraction->columns, step.defined);
}

static void extract_windows(struct extraction *extraction, struct expressions values) {
    for (;;) {
        struct expressions windows = {0};
        array_each (value, &values) find_windows(extraction, *value, &windows);
        if (!windows.count) return;
        extract_window(extraction, windows);
    }
}

static expression extract_part(expression part, void *state) {
    struct extraction *extraction = state;
    if (!part->nested) return part;
    for (uint32_t i = 0; i < extraction->nested.count; i++)
        if (expression_equal(extraction->nested.items[i], part))
            return extraction->columns.items[i];
    ASSERT(part->nested->kind == NESTED_SCALAR || part->nested->kind == NESTED_EXISTS);
    expression column = extract_subquery(extraction, part);
    expressions_add(extraction->translator.planner, &extraction->nested, part);
    expressions_add(extraction->translator.planner, &extraction->columns, column);
    return column;
}

/* With a column in place of each subquery and window function. */
static expression extracted(struct extraction *extraction, expression value) {
    if (!value->nests) return value;
    return expression_rewrite(&extraction->translator.planner->arena, value, extract_part,
                              extraction);
}

/* ---- Steps ---- */

static struct extraction extraction_over(struct translator translator, const struct plan *input) {
    struct translation below = translate_plan(translator, input);
    return (struct extraction){translator, below.step, .inputs = below.columns};
}

static struct translation translate_project(struct translator translator, const struct plan *plan) {
    struct extraction extraction = extraction_over(translator, plan->input);
    struct expressions values = {0};
    for (uint32_t i = 0; i < plan->column_count; i++)
        expressions_add(translator.planner, &values, renumbered(&extraction, plan->outputs[i]));
    extract_windows(&extraction, values);
    struct expressions columns = as_columns(&extraction, values, plan->columns);
    return (struct translation){extraction.step, columns};
}

/* Conditions without a subquery go first, so that subqueries meet fewer rows, and never a cross
 * product. One that can fail keeps its place, unless it may be the key of a join. */
static void add_filter(struct extraction *extraction, expression condition) {
    struct planner *planner = extraction->translator.planner;
    struct expressions all = {0}, first = {0}, later = {0};
    add_condition(planner, &all, renumbered(extraction, condition));
    array_each (part, &all) {
        bool waits =
            (*part)->nests || (later.count && (*part)->fallible && !is_call_of(*part, "="));
        expressions_add(planner, waits ? &later : &first, *part);
    }
    extraction->step = logical_filter(planner, extraction->step, first);
    array_each (part, &later) {
        bool negated = is_call_of(*part, "not");
        expression test = negated ? (*part)->arguments[0] : *part;
        if (test->nested && test->nested->kind == NESTED_EXISTS) {
            const struct logical *subquery = translate_subquery(extraction, test).step;
            extraction->step = join_exists(planner, extraction->step, subquery,
                                           negated ? JOIN_ANTI : JOIN_SEMI, NULL);
            continue;
        }
        struct expressions one = {0};
        expressions_add(planner, &one, extracted(extraction, *part));
        extraction->step = logical_filter(planner, extraction->step, one);
    }
}

static struct translation translate_filter(struct translator translator, const struct plan *plan) {
    struct extraction extraction = extraction_over(translator, plan->input);
    add_filter(&extraction, plan->condition);
    return (struct translation){extraction.step, extraction.inputs};
}

/* A subquery in an outer join's condition is joined to the one side whose columns it reads. */
static expression extract_on_its_side(expression part, void *state) {
    struct extraction *sides = state;
    if (!part->nested) return part;
    return extracted(&sides[!reads_any(part, sides[0].step->outputs)], part);
}

static struct translation translate_join(struct translator translator, const struct plan *plan) {
    struct planner *planner = translator.planner;
    struct extraction sides[] = {extraction_over(translator, plan->input),
                                 extraction_over(translator, plan->right)};
    struct extraction both = {.translator = translator};
    expressions_add_all(planner, &both.inputs, sides[0].inputs);
    expressions_add_all(planner, &both.inputs, sides[1].inputs);
    struct expressions written = {0}, conditions = {0};
    expression on = renumbered(&both, plan->join.condition);
    if (plan->join.kind == JOIN_INNER && on->nests) {
        both.step = logical_join(planner, JOIN_INNER, sides[0].step, sides[1].step, conditions);
        add_filter(&both, plan->join.condition);
        return (struct translation){both.step, both.inputs};
    }
    add_condition(planner, &written, on);
    array_each (part, &written)
        expressions_add(planner, &conditions,
                        expression_rewrite(&planner->arena, *part, extract_on_its_side, sides));
    bool swapped = plan->join.kind == JOIN_RIGHT;
    return (struct translation){logical_join(planner, swapped ? JOIN_LEFT : plan->join.kind,
                                             sides[swapped].step, sides[!swapped].step, conditions),
                                (struct expressions){both.inputs.items, plan->column_count, 0}};
}

static struct translation translate_aggregate(struct translator translator,
                                              const struct plan *plan) {
    struct planner *planner = translator.planner;
    struct translation input = translate_plan(translator, plan->input);
    struct total *totals = ARENA_ARRAY(&planner->arena, struct total, plan->column_count);
    struct logical step = {LOGICAL_AGGREGATE, input.step, .totals = totals};
    struct expressions columns = {0};
    for (uint32_t i = 0; i < plan->column_count; i++) {
        struct total total = plan->totals[i];
        expression column = total.column == EVERY_ROW ? NULL : input.columns.items[total.column];
        if (total.kind != TOTAL_KEY) {
            if (column) total.column = step.operands.count - step.key_count;
            if (column) expressions_add(planner, &step.operands, column);
            totals[step.defined.count] = total;
            column = column_new(planner, plan->columns[i].name, plan->columns[i].type);
            expressions_add(planner, &step.defined, column);
        } else if (!expressions_contain(step.operands, column)) {
            expressions_add(planner, &step.operands, column);
            step.key_count++;
        }
        expressions_add(planner, &columns, column);
    }
    return (struct translation){logical_new(planner, step), columns};
}

static struct translation translate_union(struct translator translator, const struct plan *plan) {
    struct planner *planner = translator.planner;
    struct translation left = translate_plan(translator, plan->input);
    struct translation right = translate_plan(translator, plan->right);
    struct logical step = {LOGICAL_UNION, left.step, .right = right.step};
    for (uint32_t i = 0; i < plan->column_count; i++) {
        expressions_add(planner, &step.operands, left.columns.items[i]);
        expressions_add(planner, &step.operands, right.columns.items[i]);
        expressions_add(planner, &step.defined,
                        column_new(planner, plan->columns[i].name, plan->columns[i].type));
    }
    const struct logical *made = logical_new(planner, step);
    return (struct translation){made, made->defined};
}

static struct translation translate_sort(struct translator translator, const struct plan *plan) {
    struct planner *planner = translator.planner;
    struct translation input = translate_plan(translator, plan->input);
    uint8_t *flags = ARENA_ARRAY(&planner->arena, uint8_t, plan->key_count);
    struct logical step = {LOGICAL_SORT, input.step, .key_flags = flags};
    for (uint32_t i = 0; i < plan->key_count; i++) {
        expression key = input.columns.items[plan->sort_keys[i].column];
        if (expressions_contain(step.operands, key)) continue;
        flags[step.key_count++] = (uint8_t)plan->sort_keys[i].flags;
        expressions_add(planner, &step.operands, key);
    }
    return (struct translation){logical_new(planner, step), input.columns};
}

static struct translation translate_limit(struct translator translator, const struct plan *plan) {
    struct translation input = translate_plan(translator, plan->input);
    struct logical step = {LOGICAL_LIMIT, input.step, .limit = plan->limit};
    return (struct translation){logical_new(translator.planner, step), input.columns};
}

static struct translation scan_of(struct planner *planner, const struct plan *plan, bool cached,
                                  double rows) {
    uint32_t *positions = ARENA_ARRAY(&planner->arena, uint32_t, plan->column_count);
    struct logical step = {LOGICAL_SCAN, .scan = {plan, positions, cached, rows}};
    for (uint32_t i = 0; i < plan->column_count; i++) {
        expression column = column_new(planner, plan->columns[i].name, plan->columns[i].type);
        facts_of(planner, column)->distinct = MAX(rows, 1);
        expressions_add(planner, &step.defined, column);
        positions[i] = i;
    }
    const struct logical *made = logical_new(planner, step);
    return (struct translation){made, made->defined};
}

static struct translation translate_step(struct translator translator, const struct plan *plan) {
    switch (plan->kind) {
    case PLAN_PROJECT: return translate_project(translator, plan);
    case PLAN_FILTER: return translate_filter(translator, plan);
    case PLAN_AGGREGATE: return translate_aggregate(translator, plan);
    case PLAN_JOIN: return translate_join(translator, plan);
    case PLAN_UNION: return translate_union(translator, plan);
    case PLAN_SORT: return translate_sort(translator, plan);
    case PLAN_LIMIT: return translate_limit(translator, plan);
    default: return scan_of(translator.planner, plan, false, estimate_source_rows(plan));
    }
}

/* The caller holds the catalog's lock. `rows` is an estimate, for a table that is not measured. */
static struct translation scan_of_cache(struct planner *planner, const struct plan *plan,
                                        const struct table_statistics *statistics, double rows) {
    struct translation scan =
        scan_of(planner, plan, true, statistics->columns.count ? statistics->rows : rows);
    for (size_t i = 0; i < statistics->columns.count; i++) {
        const struct column_statistics *column = &statistics->columns.items[i];
        struct column_facts *facts = facts_of(planner, scan.columns.items[i]);
        if (column->is_measured)
            *facts = (struct column_facts){
                facts->name, facts->type,       MAX(MIN(column->distinct, statistics->rows), 1),
                true,        column->range.low, column->range.high};
    }
    return scan;
}

/* A plan that has a cache is still translated, for its estimate. */
static struct translation translate_plan(struct translator translator, const struct plan *plan) {
    struct planner *planner = translator.planner;
    struct translation made = translate_step(translator, plan);
    if (planner->filling && plan_equal(plan, planner->filling)) return made;
    pthread_mutex_lock(&planner->catalog->lock);
    const struct cache *cache = cache_find(planner->catalog, plan);
    if (cache) made = scan_of_cache(planner, plan, &cache->statistics, made.step->rows);
    pthread_mutex_unlock(&planner->catalog->lock);
    return made;
}

bool translate(struct planner *planner, const struct plan *plan, struct translation *result,
               struct error *error) {
    *result = translate_plan((struct translator){.planner = planner}, plan);
    return result->step->size <= MAX_LOGICAL_SIZE ||
           fail(error,
                "the plan has more than %d steps once its subqueries are joins; write some of the "
                "deepest as joins",
                MAX_LOGICAL_SIZE);
}
