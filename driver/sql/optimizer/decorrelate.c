/* Turns a subquery that reads columns of its outer query, its parameters, into a join, so that it
 * runs once and not once for each outer row.
 *
 * Conditions at the top of the subquery simply become the join's. For parameters that are read
 * deeper down, this follows Neumann and Kemper's "Unnesting Arbitrary Queries". The subquery is
 * evaluated for the whole domain at once, which is the set of different values that the parameters
 * take. Each step gains columns that hold those values, and each aggregate, window and limit works
 * within them. The join then matches those columns with the parameters. Where a filter sets every
 * parameter equal to a column, those columns serve, and the domain is never computed. */
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/optimizer/optimizer.h"
#include "runtime/base/assert.h"

struct unnesting {
    struct planner *planner;
    const struct logical *outer;
    struct column_set parameter_set;
    struct expressions parameters;
};

/* A part of the subquery for all values of the parameters. */
struct unnested {
    const struct logical *step;
    struct expressions values; /* the column that holds each parameter */
    bool never_null;           /* none of those is NULL in any row */
};

static struct unnested unnest(const struct unnesting *unnesting, const struct logical *step);

static struct unnesting unnesting_of(struct planner *planner, const struct logical *outer,
                                     const struct logical *subquery) {
    struct column_set parameters = columns_common(planner, subquery->outer, outer->outputs);
    /* Such a plan will be refused, so no time is spent on it. */
    if (subquery->size > MAX_LOGICAL_SIZE) parameters.count = 0;
    return (struct unnesting){planner, outer, parameters, column_references(planner, parameters)};
}

static bool is_correlated(const struct unnesting *unnesting, const struct logical *step) {
    return columns_common(unnesting->planner, step->outer, unnesting->parameter_set).count;
}

static struct expressions fresh_columns(const struct unnesting *unnesting) {
    struct planner *planner = unnesting->planner;
    struct expressions columns = {0};
    array_each (parameter, &unnesting->parameters) {
        expression column = column_new(planner, NULL, (*parameter)->type);
        *facts_of(planner, column) = *facts_of(planner, *parameter);
        expressions_add(planner, &columns, column);
    }
    return columns;
}

/* Extra values in the domain do no harm, so it is taken from below the outer query's other
 * subqueries. Otherwise each of them would double the plan. */
static const struct logical *domain_source(const struct unnesting *unnesting) {
    const struct logical *source = unnesting->outer;
    for (const struct logical *step = source; step->input; step = step->input) {
        bool is_join = step->kind == LOGICAL_JOIN;
        bool keeps_values = is_join ? step->join != JOIN_FULL && step->join != JOIN_INNER
                                    : step->kind == LOGICAL_FILTER || step->kind == LOGICAL_COMPUTE;
        if (!keeps_values ||
            columns_without(unnesting->planner, unnesting->parameter_set, step->input->outputs)
                .count)
            break;
        if (is_join) source = step->input;
    }
    return source;
}

static struct unnested domain_of(const struct unnesting *unnesting) {
    struct planner *planner = unnesting->planner;
    struct expressions values = fresh_columns(unnesting);
    const struct logical *rows =
        logical_compute(planner, domain_source(unnesting), values, unnesting->parameters);
    struct logical distinct = {LOGICAL_AGGREGATE, rows, .operands = values,
                               .key_count = values.count};
    return (struct unnested){logical_new(planner, distinct), values, false};
}

static struct expressions with_values(const struct unnesting *unnesting, struct expressions list,
                                      struct expressions values) {
    struct expressions result = {0};
    array_each (each, &list)
        expressions_add(unnesting->planner, &result,
                        substituted(unnesting->planner, *each, unnesting->parameters, values));
    return result;
}

static void add_matches(struct planner *planner, struct expressions *conditions,
                        struct expressions values, struct unnested other) {
    for (uint32_t i = 0; i < values.count; i++) {
        expression a = values.items[i], b = other.values.items[i];
        expressions_add(planner, conditions,
                        other.never_null ? CALL(&planner->arena, "=", a, b)
                                         : expression_null_safe_equal(&planner->arena, a, b));
    }
}

/* An expression of the filter's input that the filter sets equal to `parameter`, or NULL. Equal
 * doubles may still differ, as 0.0 and -0.0 do, but a domain does not tell those apart either. */
static expression equated_with(struct planner *planner, const struct logical *filter,
                               expression parameter) {
    struct column_set alone = columns_of(planner, &parameter->first_column, 1);
    array_each (condition, &filter->operands) {
        struct equality key;
        if (as_join_key(planner, *condition, alone, filter->input->outputs, &key) &&
            is_column(key.left) && !key.null_safe && !key.right->fallible)
            return key.right;
    }
    return NULL;
}

static struct unnested unnest_filter(const struct unnesting *unnesting,
                                     const struct logical *filter) {
    struct planner *planner = unnesting->planner;
    struct expressions equals = {0};
    array_each (parameter, &unnesting->parameters) {
        expression equal = equated_with(planner, filter, *parameter);
        if (equal) expressions_add(planner, &equals, equal);
    }
    struct unnested made;
    if (equals.count == unnesting->parameters.count && !is_correlated(unnesting, filter->input)) {
        made = (struct unnested){NULL, fresh_columns(unnesting), true};
        made.step = logical_compute(planner, filter->input, made.values, equals);
    } else {
        made = unnest(unnesting, filter->input);
    }
    made.step =
        logical_filter(planner, made.step, with_values(unnesting, filter->operands, made.values));
    return made;
}

static struct unnested unnest_join(const struct unnesting *unnesting, const struct logical *join) {
    struct planner *planner = unnesting->planner;
    bool full = join->join == JOIN_FULL, in_right = is_correlated(unnesting, join->right) || full;
    bool in_left = is_correlated(unnesting, join->input) || join->join != JOIN_INNER || !in_right;
    struct unnested left =
        in_left ? unnest(unnesting, join->input) : (struct unnested){.step = join->input};
    struct unnested right =
        in_right ? unnest(unnesting, join->right) : (struct unnested){.step = join->right};
    struct unnested made = in_left ? left : right;
    struct logical sketch = *join;
    sketch.input = left.step;
    sketch.right = right.step;
    sketch.operands = with_values(unnesting, join->operands, made.values);
    if (in_left && in_right) add_matches(planner, &sketch.operands, left.values, right);
    made.step = logical_new(planner, sketch);
    if (!full) return made;
    struct expressions either = {0};
    for (uint32_t i = 0; i < left.values.count; i++)
        expressions_add(
            planner, &either,
            CALL(&planner->arena, "coalesce", left.values.items[i], right.values.items[i]));
    made.values = fresh_columns(unnesting);
    return (struct unnested){logical_compute(planner, made.step, made.values, either), made.values,
                             false};
}

static struct unnested unnest_union(const struct unnesting *unnesting, const struct logical *step) {
    struct planner *planner = unnesting->planner;
    struct unnested left = unnest(unnesting, step->input), right = unnest(unnesting, step->right);
    struct expressions values = fresh_columns(unnesting);
    struct logical sketch = *step;
    sketch.input = left.step;
    sketch.right = right.step;
    for (uint32_t i = 0; i < values.count; i++) {
        expressions_add(planner, &sketch.operands, left.values.items[i]);
        expressions_add(planner, &sketch.operands, right.values.items[i]);
    }
    expressions_add_all(planner, &sketch.defined, values);
    return (struct unnested){logical_new(planner, sketch), values,
                             left.never_null && right.never_null};
}

/* An aggregate or window, with the parameters' values as its first keys. */
static struct unnested within_values(const struct unnesting *unnesting, struct logical sketch) {
    struct planner *planner = unnesting->planner;
    struct unnested made = unnest(unnesting, sketch.input);
    struct expressions operands = {0};
    expressions_add_all(planner, &operands, made.values);
    expressions_add_all(planner, &operands, sketch.operands);
    if (sketch.kind == LOGICAL_WINDOW) {
        uint8_t *flags = ARENA_ARRAY(&planner->arena, uint8_t, operands.count);
        if (sketch.key_count) memcpy(flags + made.values.count, sketch.key_flags, sketch.key_count);
        sketch.key_flags = flags;
        sketch.window.partition_keys += made.values.count;
    }
    sketch.input = made.step;
    sketch.operands = operands;
    sketch.key_count += made.values.count;
    made.step = logical_new(planner, sketch);
    return made;
}

/* A limit becomes a filter on each row's number among those with the same values. */
static struct unnested unnest_limit(const struct unnesting *unnesting,
                                    const struct logical *limit) {
    static const struct window_function row_number = {.kind = WINDOW_ROW_NUMBER};
    struct planner *planner = unnesting->planner;
    struct logical window = {LOGICAL_WINDOW, limit->input, .window = {&row_number, 0}};
    const struct logical *sort = limit->input;
    while (sort->kind == LOGICAL_COMPUTE || sort->kind == LOGICAL_FILTER) sort = sort->input;
    if (sort->kind == LOGICAL_SORT) {
        window.operands = sort->operands;
        window.key_count = sort->key_count;
        window.key_flags = sort->key_flags;
    }
    expression number = column_new(planner, "row_number", RDD_BIGINT);
    expressions_add(planner, &window.defined, number);
    struct unnested made = within_values(unnesting, window);
    expression most =
        expression_constant(&planner->arena, rdd_bigint((int64_t)MIN(limit->limit, INT64_MAX)));
    struct expressions conditions = {0};
    expressions_add(planner, &conditions, CALL(&planner->arena, "<=", number, most));
    made.step = logical_filter(planner, made.step, conditions);
    return made;
}

/* An aggregate without keys has a row even for values that match nothing, in which a count is 0.
 * `rows` holds the parameters in `values`. */
static const struct logical *join_totals(const struct unnesting *unnesting,
                                         const struct logical *rows, struct expressions values,
                                         const struct logical *aggregate) {
    struct planner *planner = unnesting->planner;
    struct logical grouped = *aggregate;
    struct expressions counts = {0}, zeroed = {0}, conditions = {0};
    grouped.defined = (struct expressions){0};
    for (uint32_t i = 0; i < aggregate->defined.count; i++) {
        expression column = aggregate->defined.items[i];
        if (aggregate->totals[i].kind == TOTAL_COUNT) {
            expressions_add(planner, &counts, column);
            column = column_new(planner, facts_of(planner, column)->name, column->type);
            expressions_add(planner, &zeroed,
                            CALL(&planner->arena, "coalesce", column,
                                 expression_constant(&planner->arena, rdd_bigint(0))));
        }
        expressions_add(planner, &grouped.defined, column);
    }
    struct unnested totals = within_values(unnesting, grouped);
    add_matches(planner, &conditions, values, totals);
    return logical_compute(planner, logical_join(planner, JOIN_LEFT, rows, totals.step, conditions),
                           counts, zeroed);
}

static struct unnested unnest(const struct unnesting *unnesting, const struct logical *step) {
    struct planner *planner = unnesting->planner;
    struct unnested made;
    if (!is_correlated(unnesting, step)) {
        made = domain_of(unnesting);
        made.step = logical_join(planner, JOIN_INNER, step, made.step, (struct expressions){0});
        return made;
    }
    switch (step->kind) {
    case LOGICAL_FILTER: return unnest_filter(unnesting, step);
    case LOGICAL_JOIN: return unnest_join(unnesting, step);
    case LOGICAL_UNION: return unnest_union(unnesting, step);
    case LOGICAL_WINDOW: return within_values(unnesting, *step);
    case LOGICAL_LIMIT: return unnest_limit(unnesting, step);
    case LOGICAL_SORT:
        made = unnest(unnesting, step->input);
        made.step = logical_over(planner, step, made.step, NULL);
        return made;
    case LOGICAL_AGGREGATE:
        if (step->key_count) return within_values(unnesting, *step);
        made = domain_of(unnesting);
        made.step = join_totals(unnesting, made.step, made.values, step);
        return made;
    default:
        ASSERT(step->kind == LOGICAL_COMPUTE);
        made = unnest(unnesting, step->input);
        made.step = logical_compute(planner, made.step, step->defined,
                                    with_values(unnesting, step->operands, made.values));
        return made;
    }
}

/* Takes the conditions that read parameters out of the filters at the top of a subquery, and adds
 * them to `lifted`. With `only_existence`, steps that cannot change whether there is a row go too.
 */
static const struct logical *lift_conditions(const struct unnesting *unnesting,
                                             const struct logical *step, bool only_existence,
                                             struct expressions *lifted) {
    struct planner *planner = unnesting->planner;
    if (!is_correlated(unnesting, step)) return step;
    bool is_join = step->kind == LOGICAL_JOIN;
    if (only_existence &&
        (step->kind == LOGICAL_SORT || (step->kind == LOGICAL_LIMIT && step->limit)))
        return lift_conditions(unnesting, step->input, true, lifted);
    if (step->kind == LOGICAL_COMPUTE || (is_join && step->join != JOIN_FULL)) {
        /* What a compute step makes could fail for rows that a lifted condition would have kept
         * from it. */
        array_each (operand, &step->operands)
            if (!is_join && (*operand)->fallible && !only_existence) return step;
        return logical_over(planner, step, lift_conditions(unnesting, step->input, false, lifted),
                            step->right);
    }
    if (step->kind != LOGICAL_FILTER) return step;
    const struct logical *input = lift_conditions(unnesting, step->input, false, lifted);
    struct expressions kept = {0};
    array_each (condition, &step->operands) {
        bool lifts = reads_any(*condition, unnesting->parameter_set) ||
                     ((*condition)->fallible && lifted->count);
        expressions_add(planner, lifts ? lifted : &kept, *condition);
    }
    return logical_filter(planner, input, kept);
}

/* `join` has its kind and its inputs, of which the right one is the subquery. */
static const struct logical *join_subquery(struct planner *planner, struct logical join) {
    struct unnesting unnesting = unnesting_of(planner, join.input, join.right);
    join.right =
        lift_conditions(&unnesting, join.right, !join_gives_pairs(join.join), &join.operands);
    unnesting = unnesting_of(planner, join.input, join.right);
    if (unnesting.parameters.count) {
        struct unnested subquery = unnest(&unnesting, join.right);
        add_matches(planner, &join.operands, unnesting.parameters, subquery);
        join.right = subquery.step;
    }
    if (!join.operands.count && !join_gives_pairs(join.join))
        join.right = logical_new(planner, (struct logical){LOGICAL_LIMIT, join.right, .limit = 1});
    return logical_new(planner, join);
}

const struct logical *join_exists(struct planner *planner, const struct logical *outer,
                                  const struct logical *subquery, enum join_kind kind,
                                  expression mark) {
    struct logical join = {LOGICAL_JOIN, outer, subquery, .join = kind};
    if (mark) expressions_add(planner, &join.defined, mark);
    return join_subquery(planner, join);
}

static bool has_exactly_one_row(const struct logical *step) {
    while (step->kind == LOGICAL_COMPUTE) step = step->input;
    if (step->kind == LOGICAL_AGGREGATE) return !step->key_count;
    return step->kind == LOGICAL_SCAN && plan_is_one_row(step->scan.plan);
}

const struct logical *join_scalar(struct planner *planner, const struct logical *outer,
                                  const struct logical *subquery) {
    struct unnesting unnesting = unnesting_of(planner, outer, subquery);
    if (!has_exactly_one_row(subquery) || !unnesting.parameters.count)
        return join_subquery(planner,
                             (struct logical){LOGICAL_JOIN, outer, subquery, .join = JOIN_SINGLE});
    if (subquery->kind == LOGICAL_AGGREGATE)
        return join_totals(&unnesting, outer, unnesting.parameters, subquery);
    return logical_over(planner, subquery, join_scalar(planner, outer, subquery->input), NULL);
}
