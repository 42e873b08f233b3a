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
    expression within; /* NULL, or the key of WITHIN GROUP */
    bool distinct;
};

/* Returns NULL if the types do not suit. `variant` tells the functions of one family apart. */
typedef expression aggregator(const struct aggregate_call *call, int variant);
#define AGGREGATOR(name) \
    static expression name(const struct aggregate_call *call, RDD__UNUSED int variant)

static expression null_unless(struct arena *arena, expression condition, expression value) {
    return value ? CALL(arena, "if", condition, value, expression_null(arena, value->type)) : NULL;
}

/* Totals pass over NULLs, so FILTER makes the argument NULL in the rows that it leaves out. */
static struct wanted_total wanted_of(const struct aggregate_call *call, enum total_kind kind,
                                     expression argument) {
    return (struct wanted_total){
        kind, call->filter ? null_unless(call->arena, call->filter, argument) : argument,
        .name = syntax_title(call->arena, call->syntax->children.first)};
}

static expression total(const struct aggregate_call *call, enum total_kind kind,
                        expression argument) {
    struct wanted_total wanted = wanted_of(call, kind, argument);
    if (!wanted.argument) return NULL;
    bool duplicates_count = kind == TOTAL_COUNT || kind == TOTAL_SUM || kind == TOTAL_MOMENTS;
    wanted.distinct = duplicates_count && call->distinct;
    if (kind == TOTAL_COUNT && wanted.argument->value.type && !wanted.distinct)
        wanted.argument = NULL;
    return total_column_for(call->scope, wanted);
}

/* Numbers, their text and timestamps count as DOUBLE, and other types do not. */
static expression as_real(const struct aggregate_call *call, expression value) {
    if (value->type == RDD_BOOLEAN) return NULL;
    return expression_cast(call->arena, value, RDD_DOUBLE, false);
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
    return total(call, TOTAL_SUM,
                 is_exact_number(call->in[0]) ? call->in[0] : as_real(call, call->in[0]));
}

/* As in Spark, the average of decimals has four more digits after the point. */
AGGREGATOR(average) {
    struct arena *arena = call->arena;
    rdd_sql_type type = call->in[0]->type;
    expression value = is_decimal(type) ? call->in[0] : as_real(call, call->in[0]);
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
                 CALL(call->arena, "pair of", as_real(call, call->in[0]),
                      as_real(call, call->in[call->count - 1])));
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

/* It is exact, so it has no use for the error that Spark allows. */
AGGREGATOR(approximate_count) {
    struct aggregate_call exact = *call;
    exact.distinct = true;
    return total(&exact, TOTAL_COUNT, call->in[0]);
}

static expression percentile_total(const struct aggregate_call *call, expression value,
                                   expression fraction, struct percentile percentile) {
    const struct sql_text *text = &call->scope->analysis->text;
    fraction = as_real(call, fraction);
    if (!fraction || !fraction->value.type ||
        !(fraction->value.real >= 0 && fraction->value.real <= 1))
        return refuse(text, call->syntax->span, "%s needs a constant from 0 to 1",
                      call->syntax->name);
    if (call->distinct)
        return refuse(text, call->syntax->span, "DISTINCT is not supported in %s",
                      call->syntax->name);
    struct wanted_total wanted = wanted_of(call, TOTAL_MAX, value);
    wanted.percentile = percentile;
    wanted.percentile.fraction = fraction->value.real;
    return wanted.argument ? total_column_for(call->scope, wanted) : NULL;
}

/* With one argument, it is the median. */
AGGREGATOR(percentile) {
    expression half = expression_constant(call->arena, rdd_double(0.5));
    return percentile_total(call, as_real(call, call->in[0]), call->count == 2 ? call->in[1] : half,
                            (struct percentile){.kind = PERCENTILE_CONTINUOUS});
}

/* It is exact too, and gives one of the values in their own type. */
AGGREGATOR(approximate_percentile) {
    return percentile_total(call, call->in[0], call->in[1],
                            (struct percentile){.kind = PERCENTILE_DISCRETE});
}

AGGREGATOR(percentile_within) {
    struct percentile percentile = {
        variant == PERCENTILE_DISCRETE ? PERCENTILE_DISCRETE : PERCENTILE_CONTINUOUS,
        .descending = !!(call->syntax->within->flags & SYNTAX_DESCENDING)};
    return percentile_total(call, as_real(call, call->within), call->in[0], percentile);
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
    {"corr", correlation, 0, 2, 2}, {"approx_count_distinct", approximate_count, 0, 1, 2},
    {"median", percentile, 0, 1, 1}, {"percentile", percentile, 0, 2, 2},
    {"percentile_approx", approximate_percentile, 0, 2, 3},
    {"approx_percentile", approximate_percentile, 0, 2, 3},
    {"percentile_cont", percentile_within, PERCENTILE_CONTINUOUS, 1, 1},
    {"percentile_disc", percentile_within, PERCENTILE_DISCRETE, 1, 1},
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
    struct aggregate_call call = {scope, text->arena, syntax, .count = syntax->children.count,
                                  .distinct = syntax->flags & SYNTAX_DISTINCT};
    expression star = whole_constant(text->arena, 1);
    bool counts_rows =
        aggregate->bind == count && call.count == 1 && syntax->children.first->kind == SYNTAX_STAR;
    call.in = counts_rows ? &star : bind_children(&inside, syntax);
    if (!call.in) return NULL;
    if (syntax->filter && !(call.filter = bind_condition(&inside, syntax->filter))) return NULL;
    if (!syntax->within != (aggregate->bind != percentile_within))
        return refuse(text, syntax->span, "%s %s WITHIN GROUP (ORDER BY ...)", syntax->name,
                      syntax->within ? "does not take" : "needs");
    if (syntax->within && !(call.within = bind_expression(&inside, syntax->within))) return NULL;
    expression made = call.count >= aggregate->least && call.count <= aggregate->most
                          ? aggregate->bind(&call, aggregate->variant)
                          : NULL;
    return made ? made : refuse_arguments(scope->analysis, syntax, call.in);
}
