#include "driver/sql/optimizer/estimates.h"

#include "driver/api/handle.h"
#include "driver/sql/optimizer/conditions.h"
#include "driver/sql/sources/file_table.h"
#include "executor/expressions/bitmap.h"
#include "executor/expressions/statistics.h"

#include <math.h>

/* The shares of rows that conditions are taken to keep when nothing has been measured. */
#define EQUAL_SHARE 0.1
#define OTHER_SHARE 0.4
#define MOST_ROWS 1e30
enum { TEXT_BYTES = 24, ROWS_PER_UNMEASURED_GROUP = 4 };

static double type_bytes(rdd_sql_type type) {
    return type == RDD_STRING ? TEXT_BYTES : column_type(type)->size;
}

double estimate_bytes(const struct planner *planner, const struct logical *step) {
    double width = 1;
    array_each (id, &step->outputs) width += type_bytes(planner->columns.items[*id].type);
    return step->rows * width;
}

double estimate_source_rows(const struct plan *source) {
    const struct range *range = &source->range;
    double width = 0;
    for (uint32_t i = 0; i < source->column_count; i++)
        width += type_bytes(source->columns[i].type);
    switch (source->kind) {
    case PLAN_ROWS: return source->rows->count;
    case PLAN_RANGE:
        return range->step ? ((double)range->end - (double)range->start) / (double)range->step : 0;
    case PLAN_RDD: return (double)source->rdd->estimated_bytes / width;
    default: return (double)file_table_size(source->files).rows;
    }
}

double estimate_distinct(const struct planner *planner, expression value) {
    if (is_column(value)) return facts_of(planner, value)->distinct;
    double product = 1;
    for (uint32_t i = 0; i < value->argument_count; i++)
        product *= estimate_distinct(planner, value->arguments[i]);
    return product;
}

/* Values are taken to be spread evenly over their column's range. */
static double share_within(const struct planner *planner, const struct bounds *bounds) {
    const struct column_facts *facts = facts_of(planner, bounds->column);
    if (bounds->low.type && bounds->high.type)
        return facts->measured ? 1 / facts->distinct : MAX(1 / facts->distinct, EQUAL_SHARE);
    double limit = value_position(bounds->low.type ? bounds->low : bounds->high);
    double below = (limit - facts->low) / (facts->high - facts->low);
    if (!(facts->low < facts->high) || isnan(below)) return OTHER_SHARE;
    below = MIN(MAX(below, 0), 1);
    return bounds->low.type ? 1 - below : below;
}

static double share_kept(const struct planner *planner, expression condition) {
    const expression *parts = condition->arguments;
    struct bounds bounds;
    if (as_bounds(condition, &bounds)) return share_within(planner, &bounds);
    if (condition->kind == EXPRESSION_CONSTANT) return condition->value.boolean;
    if (is_call_of(condition, "not")) return 1 - share_kept(planner, parts[0]);
    if (is_call_of(condition, "and") || is_call_of(condition, "or")) {
        double a = share_kept(planner, parts[0]), b = share_kept(planner, parts[1]);
        return is_call_of(condition, "and") ? a * b : a + b - a * b;
    }
    if (is_call_of(condition, "in bitmap")) {
        struct bitmap_head head;
        memcpy(&head, parts[1]->value.string.data, sizeof head);
        return head.share;
    }
    /* Decorrelation leaves `x = x`, which drops only NULLs. */
    if (is_call_of(condition, "=") && expression_equal(parts[0], parts[1])) return 1;
    bool picks_few = is_call_of(condition, "=") || is_call_of(condition, "like") ||
                     is_call_of(condition, "isnull") || is_call_of(condition, "in set");
    return picks_few ? EQUAL_SHARE : OTHER_SHARE;
}

/* Two bounds on one column are not independent: what each leaves out adds up. */
static double share_kept_by_all(const struct planner *planner, struct expressions conditions) {
    double share = 1;
    for (uint32_t i = 0; i < conditions.count; i++) {
        double own = share_kept(planner, conditions.items[i]);
        struct bounds low, high;
        if (i + 1 < conditions.count && as_bounds(conditions.items[i], &low) &&
            as_bounds(conditions.items[i + 1], &high) && !low.high.type && !high.low.type &&
            expression_equal(low.column, high.column) && facts_of(planner, low.column)->measured)
            own = fmax(own + share_kept(planner, conditions.items[++i]) - 1, 0);
        share *= own;
    }
    return share;
}

/* Most joins match a foreign key with the key that it refers to. That one has the fewer values, and
 * the bound on it is the tighter, so the lesser count is taken for both. Several keys together are
 * taken to be no more selective than a key of the smaller side. */
double estimate_inner_join(struct planner *planner, const struct logical *left,
                           const struct logical *right, struct expressions conditions) {
    double smaller = MIN(left->rows, right->rows), product = 1, largest = 1, share = 1;
    array_each (condition, &conditions) {
        struct equality key;
        if (!as_join_key(planner, *condition, left->outputs, right->outputs, &key)) {
            share *= share_kept(planner, *condition);
            continue;
        }
        double values =
            MIN(estimate_distinct(planner, key.left), estimate_distinct(planner, key.right));
        if (isinf(values)) values = smaller;
        product *= values;
        largest = MAX(largest, values);
    }
    return left->rows * right->rows * share / MAX(MIN(product, smaller), largest);
}

static double estimate_join(struct planner *planner, const struct logical *join) {
    double pairs = estimate_inner_join(planner, join->input, join->right, join->operands);
    double left = join->input->rows;
    switch (join->join) {
    case JOIN_INNER: return pairs;
    case JOIN_LEFT: return MAX(pairs, left);
    case JOIN_FULL: return MAX(pairs, MAX(left, join->right->rows));
    case JOIN_SEMI: return MIN(pairs, left);
    case JOIN_ANTI: return MAX(left - pairs, left * OTHER_SHARE);
    default: return left;
    }
}

static double estimate_groups(const struct planner *planner, const struct logical *aggregate) {
    double groups = 1, most = aggregate->input->rows;
    for (uint32_t i = 0; i < aggregate->key_count; i++) {
        const struct column_facts *facts = facts_of(planner, aggregate->operands.items[i]);
        groups *= facts->distinct;
        if (!facts->measured) most = aggregate->input->rows / ROWS_PER_UNMEASURED_GROUP;
    }
    return MIN(groups, most);
}

static double unbounded_estimate(struct planner *planner, const struct logical *step) {
    switch (step->kind) {
    case LOGICAL_SCAN: return step->scan.rows;
    case LOGICAL_FILTER: return step->input->rows * share_kept_by_all(planner, step->operands);
    case LOGICAL_JOIN: return estimate_join(planner, step);
    case LOGICAL_AGGREGATE: return estimate_groups(planner, step);
    case LOGICAL_UNION: return step->input->rows + step->right->rows;
    case LOGICAL_LIMIT: return MIN(step->input->rows, (double)step->limit);
    default: return step->input->rows;
    }
}

double estimate_rows(struct planner *planner, const struct logical *step) {
    return fmin(fmax(unbounded_estimate(planner, step), 1), MOST_ROWS);
}
