/* The aggregate functions. Each is an expression over the few kinds of total that executors keep,
 * so GROUP BY, DISTINCT, FILTER and window frames serve them all alike. */
#include "driver/sql/binder/composite.h"

/* One call of an aggregate function, with its arguments bound. */
struct aggregate_call {
    const struct scope *scope;
    struct arena *arena;
    const struct syntax *syntax;
    expression *in;
    uint32_t count;
    expression filter; /* NULL, or the condition for a row to count */
};

/* Returns NULL if the types do not suit. `variant` tells the functions of one family apart. */
typedef expression aggregator(const struct aggregate_call *call, int variant);
#define AGGREGATOR(name) \
    static expression name(const struct aggregate_call *call, RDD__UNUSED int variant)

static expression null_unless(struct arena *arena, expression condition, expression value) {
    return value ? CALL(arena, "if", condition, value, expression_null(arena, value->type)) : NULL;
}

/* Totals pass over NULLs, so FILTER makes the argument NULL in the rows that it leaves out. */
static expression total(const struct aggregate_call *call, enum total_kind kind,
                        expression argument) {
    if (call->filter) argument = null_unless(call->arena, call->filter, argument);
    if (!argument) return NULL;
    bool duplicates_count = kind == TOTAL_COUNT || kind == TOTAL_SUM || kind == TOTAL_MOMENTS;
    bool distinct = duplicates_count && call->syntax->flags & SYNTAX_DISTINCT;
    bool every_row = kind == TOTAL_COUNT && argument->value.type && !distinct;
    const char *name = syntax_title(call->arena, call->syntax->children.first);
    return total_column_for(
        call->scope, (struct wanted_total){kind, every_row ? NULL : argument, name, distinct});
}

static expression as_real(const struct aggregate_call *call, uint32_t index) {
    return expression_cast(call->arena, CALL(call->arena, "positive", call->in[index]), RDD_DOUBLE,
                           false);
}

/* One STRING that sorts by `key`, and holds `value` too. It is NULL where the key is. */
static expression keyed(struct arena *arena, expression key, expression value) {
    return expression_apply(arena, operation_named("keyed value"), RDD_STRING,
                            (expression[]){key, value}, false);
}

/* With several arguments, it counts the rows in which none is NULL. */
AGGREGATOR(count) {
    expression *in = call->in;
    if (call->count == 1) return total(call, TOTAL_COUNT, in[0]);
    for (uint32_t i = 0; i < call->count; i++)
        in[i] = keyed(call->arena, in[i], expression_null(call->arena, RDD_VOID));
    return total(call, TOTAL_COUNT, expression_chain(call->arena, "concat", in, call->count));
}

AGGREGATOR(count_if) {
    return total(call, TOTAL_COUNT, null_unless(call->arena, call->in[0], call->in[0]));
}

static bool is_exact_number(expression value) {
    return value->type == RDD_BIGINT || is_decimal(value->type);
}

AGGREGATOR(sum) {
    return total(call, TOTAL_SUM, is_exact_number(call->in[0]) ? call->in[0] : as_real(call, 0));
}

/* As in Spark, the average of decimals has four more digits after the point. */
AGGREGATOR(average) {
    struct arena *arena = call->arena;
    rdd_sql_type type = call->in[0]->type;
    expression value = call->in[0];
    if (!is_decimal(type) && type != RDD_DOUBLE) value = as_real(call, 0);
    expression both[] = {total(call, TOTAL_SUM, value), total(call, TOTAL_COUNT, value)};
    if (!is_decimal(type)) return CALL(arena, "/", both[0], both[1]);
    both[1] = expression_cast(arena, both[1], RDD_DECIMAL_OF(20, 0), false);
    return expression_apply(arena, operation_named("decimal ratio"),
                            RDD_DECIMAL_OF(MIN(rdd_precision(type) + 4, MAX_PRECISION),
                                           MIN(rdd_scale(type) + 4, MAX_PRECISION)),
                            both, false);
}

/* The variant of these is a total_kind. */
AGGREGATOR(extreme) { return total(call, (enum total_kind)variant, call->in[0]); }

AGGREGATOR(extreme_truth) {
    return total(
        call, (enum total_kind)variant,
        CALL(call->arena, "and", call->in[0], expression_constant(call->arena, rdd_bool(true))));
}

AGGREGATOR(extreme_by) {
    expression best =
        total(call, (enum total_kind)variant, keyed(call->arena, call->in[1], call->in[0]));
    return expression_apply(call->arena, operation_named("value of keyed"), call->in[0]->type,
                            &best, false);
}

/* A second argument of true passes over NULLs. Otherwise a second total tells if the row is one. */
AGGREGATOR(at_end) {
    if (call->count == 2 && call->in[1]->value.type != RDD_BOOLEAN) return NULL;
    expression value = total(call, (enum total_kind)variant, call->in[0]);
    if (call->syntax->flags & SYNTAX_IGNORE_NULLS ||
        (call->count == 2 && call->in[1]->value.boolean))
        return value;
    expression present = CALL(call->arena, "not", CALL(call->arena, "isnull", call->in[0]));
    return null_unless(call->arena, total(call, (enum total_kind)variant, present), value);
}

/* The moments of the first argument and the last. */
static expression moments_total(const struct aggregate_call *call) {
    return total(call, TOTAL_MOMENTS,
                 CALL(call->arena, "moments of", as_real(call, 0), as_real(call, call->count - 1)));
}

enum { OF_POPULATION, OF_SAMPLE }; /* each is also what it takes from the count */

/* A variance is the covariance of a value with itself. That of a sample of one is NULL. */
AGGREGATOR(covariance) {
    struct arena *arena = call->arena;
    expression state = moments_total(call);
    expression both[] = {
        CALL(arena, "moment xy", state),
        CALL(arena, "-", CALL(arena, "pair count", state), whole_constant(arena, variant))};
    return expression_call(arena, "/", both, 2, true);
}

AGGREGATOR(deviation) { return CALL(call->arena, "sqrt", covariance(call, variant)); }

/* It is NULL if either argument never varies. */
AGGREGATOR(correlation) {
    struct arena *arena = call->arena;
    expression state = moments_total(call);
    expression product =
        CALL(arena, "*", CALL(arena, "moment xx", state), CALL(arena, "moment yy", state));
    expression both[] = {CALL(arena, "moment xy", state), CALL(arena, "sqrt", product)};
    return expression_call(arena, "/", both, 2, true);
}

/* clang-format off */
static const struct aggregate {
    const char *name;
    aggregator *bind;
    int variant;
    uint32_t least, most; /* arguments */
} aggregates[] = {
    {"count", count, 0, 1, 64}, {"count_if", count_if, 0, 1, 1},
    {"sum", sum, 0, 1, 1}, {"avg", average, 0, 1, 1}, {"mean", average, 0, 1, 1},
    {"min", extreme, TOTAL_MIN, 1, 1}, {"max", extreme, TOTAL_MAX, 1, 1},
    {"min_by", extreme_by, TOTAL_MIN, 2, 2}, {"max_by", extreme_by, TOTAL_MAX, 2, 2},
    {"every", extreme_truth, TOTAL_MIN, 1, 1}, {"bool_and", extreme_truth, TOTAL_MIN, 1, 1},
    {"any", extreme_truth, TOTAL_MAX, 1, 1}, {"some", extreme_truth, TOTAL_MAX, 1, 1},
    {"bool_or", extreme_truth, TOTAL_MAX, 1, 1},
    {"first", at_end, TOTAL_FIRST, 1, 2}, {"first_value", at_end, TOTAL_FIRST, 1, 2},
    {"any_value", at_end, TOTAL_FIRST, 1, 2},
    {"last", at_end, TOTAL_LAST, 1, 2}, {"last_value", at_end, TOTAL_LAST, 1, 2},
    {"variance", covariance, OF_SAMPLE, 1, 1}, {"var_samp", covariance, OF_SAMPLE, 1, 1},
    {"var_pop", covariance, OF_POPULATION, 1, 1},
    {"stddev", deviation, OF_SAMPLE, 1, 1}, {"std", deviation, OF_SAMPLE, 1, 1},
    {"stddev_samp", deviation, OF_SAMPLE, 1, 1}, {"stddev_pop", deviation, OF_POPULATION, 1, 1},
    {"covar_samp", covariance, OF_SAMPLE, 2, 2}, {"covar_pop", covariance, OF_POPULATION, 2, 2},
    {"corr", correlation, 0, 2, 2},
};
/* clang-format on */

static const struct aggregate *aggregate_named(const char *name) {
    for (size_t i = 0; i < COUNT_OF(aggregates); i++)
        if (same_name(name, aggregates[i].name)) return &aggregates[i];
    return NULL;
}

bool is_aggregate(const char *name) { return aggregate_named(name) != NULL; }

expression bind_aggregate(const struct scope *scope, const struct syntax *syntax) {
    const struct sql_text *text = &scope->analysis->text;
    const struct aggregate *aggregate = aggregate_named(syntax->name);
    if (!scope->aggregation)
        return refuse(text, syntax->span, "an aggregate cannot be used in %s", scope->clause);
    if (scope->aggregation->totals.count > MAX_COLUMNS)
        return refuse(text, syntax->span, "a query may keep at most %d totals", MAX_COLUMNS);

    struct scope inside = *scope;
    inside.aggregation = scope->aggregation->enclosing;
    inside.clause = "another aggregate";
    inside.priority = COLUMNS_FIRST;
    struct aggregate_call call = {scope, text->arena, syntax, .count = syntax->children.count};
    expression star = whole_constant(text->arena, 1);
    bool counts_rows =
        aggregate->bind == count && call.count == 1 && syntax->children.first->kind == SYNTAX_STAR;
    call.in = counts_rows ? &star : bind_children(&inside, syntax);
    if (!call.in) return NULL;
    if (syntax->filter && !(call.filter = bind_condition(&inside, syntax->filter))) return NULL;
    if (syntax->within)
        return refuse(text, syntax->span, "WITHIN GROUP is not supported for %s", syntax->name);
    expression made = call.count >= aggregate->least && call.count <= aggregate->most
                          ? aggregate->bind(&call, aggregate->variant)
                          : NULL;
    return made ? made : refuse_arguments(scope->analysis, syntax, call.in);
}
