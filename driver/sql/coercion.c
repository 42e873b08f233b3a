/* SQL's implicit casts, as in Spark 4: which operation a call means, and which type holds the
 * values of two others. A call takes the operation of its name whose casts cost least in all. */
#include "driver/sql/expression.h"

expression expression_cast(struct arena *arena, expression value, rdd_sql_type type, bool lenient) {
    if (!value || value->type == type) return value;
    if (value->type == RDD_VOID) return expression_null(arena, type);
    for (const struct operation *cast = cast_operations; cast->name; cast++)
        if (cast->arguments[0] == rdd_sql_kind(value->type) && cast->result == rdd_sql_kind(type))
            return expression_apply(arena, cast, type, &value, lenient);
    return NULL;
}

enum { LAST_RESORT = 100, IMPOSSIBLE = 1000 };
#define BIGINT_AS_DECIMAL RDD_DECIMAL_OF(20, 0)

/* Between kinds of type. Numbers widen from BIGINT through DECIMAL to DOUBLE, a date widens to a
 * timestamp, and text is read as whatever it meets, but as a DOUBLE where that is a decimal. */
static unsigned widening_cost(rdd_sql_type from, rdd_sql_type to) {
    if (from == to) return 0;
    switch (from) {
    case RDD_VOID: return 1;
    case RDD_BIGINT: return to == RDD_DECIMAL ? 1 : to == RDD_DOUBLE ? 2 : IMPOSSIBLE;
    case RDD_DECIMAL: return to == RDD_DOUBLE ? 2 : IMPOSSIBLE;
    case RDD_DATE: return to == RDD_TIMESTAMP ? 1 : IMPOSSIBLE;
    case RDD_STRING: return to == RDD_DECIMAL || !to ? IMPOSSIBLE : to == RDD_DOUBLE ? 3 : 4;
    default: return IMPOSSIBLE;
    }
}

/* Both are decimals or BIGINT. Past 38 digits, those before the point are kept. */
static rdd_sql_type wider_decimal(rdd_sql_type a, rdd_sql_type b) {
    if (a == RDD_BIGINT) a = BIGINT_AS_DECIMAL;
    if (b == RDD_BIGINT) b = BIGINT_AS_DECIMAL;
    int whole = MAX(whole_digits(a), whole_digits(b));
    int scale = MIN(MAX(rdd_scale(a), rdd_scale(b)), MAX_PRECISION - whole);
    return RDD_DECIMAL_OF(whole + scale, scale);
}

bool widen_type(rdd_sql_type *type, rdd_sql_type other) {
    rdd_sql_type a = rdd_sql_kind(*type), b = rdd_sql_kind(other);
    if (a == RDD_VOID || b == RDD_VOID) {
        *type = a ? *type : other;
    } else if (a == RDD_DECIMAL || b == RDD_DECIMAL) {
        rdd_sql_type with = a == RDD_DECIMAL ? b : a;
        if (with == RDD_DOUBLE || with == RDD_STRING)
            *type = RDD_DOUBLE;
        else if (with == RDD_BIGINT || with == RDD_DECIMAL)
            *type = wider_decimal(*type, other);
        else
            return false;
    } else if (widening_cost(a, b) != IMPOSSIBLE) {
        *type = other;
    } else {
        return widening_cost(b, a) != IMPOSSIBLE;
    }
    return true;
}

rdd_sql_type type_beside_decimals(expression value) {
    if (value->value.type != RDD_BIGINT) return value->type;
    bool is_int = value->value.bigint == (int32_t)value->value.bigint;
    return is_int ? RDD_DECIMAL_OF(10, 0) : value->type;
}

/* The decimal type that an argument of an operation has. As in Spark, a whole number that is
 * written out has only the digits that it needs, unless it is to be a result itself. */
static rdd_sql_type as_decimal(const struct operation *operation, expression value) {
    if (value->type != RDD_BIGINT) return value->type;
    if (value->value.type != RDD_BIGINT) return BIGINT_AS_DECIMAL;
    if (operation->flags & SEES_NULLS) return type_beside_decimals(value);
    int digits = 1;
    while (magnitude(value->value.bigint) >= (uint128)POWERS_OF_TEN[digits]) digits++;
    return RDD_DECIMAL_OF(digits, 0);
}

/* A function, though not an operator, also takes a timestamp for a date. */
static unsigned argument_cost(const struct operation *operation, expression value,
                              rdd_sql_type to) {
    rdd_sql_type from = rdd_sql_kind(value->type);
    unsigned cost = widening_cost(from, to);
    if (operation->result_for && to == RDD_BIGINT && value->value.type != to) return IMPOSSIBLE;
    if (cost != IMPOSSIBLE || is_infix(operation)) return cost;
    if (from == RDD_TIMESTAMP && to == RDD_DATE) return 5;
    return to == RDD_STRING && operation->flags & TEXT_OF_ANYTHING ? 10 : IMPOSSIBLE;
}

static unsigned call_cost(const struct operation *operation, const expression *arguments,
                          uint32_t count) {
    if (operation_arity(operation) != count) return IMPOSSIBLE;
    unsigned cost = 0;
    bool takes_decimal = false, has_decimal = false, has_bigint = false;
    for (uint32_t i = 0; i < count; i++) {
        cost += argument_cost(operation, arguments[i], operation->arguments[i]);
        if (operation->arguments[i] != RDD_DECIMAL) continue;
        takes_decimal = true;
        has_decimal |= is_decimal(arguments[i]->type);
        has_bigint |= arguments[i]->type == RDD_BIGINT;
    }
    /* With no decimal beside them, whole numbers become decimals only if nothing else takes them,
     * so that 1 / 2 is a DOUBLE. */
    return !takes_decimal || has_decimal ? cost : has_bigint ? cost + LAST_RESORT : IMPOSSIBLE;
}

static expression apply_with_casts(struct arena *arena, const struct operation *operation,
                                   const expression *arguments, uint32_t count, bool lenient) {
    rdd_sql_type common = RDD_VOID, types[MAX_ARGUMENTS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        types[i] = operation->arguments[i];
        if (types[i] == RDD_DECIMAL) widen_type(&common, as_decimal(operation, arguments[i]));
    }
    expression cast[MAX_ARGUMENTS] = {0};
    rdd_value constants[MAX_ARGUMENTS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        bool keeps_own = operation->result_for && arguments[i]->type;
        if (types[i] == RDD_DECIMAL)
            types[i] = keeps_own ? as_decimal(operation, arguments[i]) : common;
        cast[i] = expression_cast(arena, arguments[i], types[i], false);
        constants[i] = cast[i]->value;
    }
    rdd_sql_type type = operation->result_for              ? operation->result_for(types, constants)
                        : operation->result == RDD_DECIMAL ? common
                                                           : operation->result;
    return expression_apply(arena, operation, type, cast, lenient);
}

expression expression_call(struct arena *arena, const char *name, const expression *arguments,
                           uint32_t count, bool lenient) {
    for (uint32_t i = 0; i < count; i++)
        if (!arguments[i]) return NULL;
    const struct operation *best = NULL;
    unsigned least = IMPOSSIBLE;
    for (const struct operation *each = operation_next(NULL); each && least;
         each = operation_next(each)) {
        if (each->name[0] != name[0] || strcmp(each->name, name) != 0) continue;
        unsigned cost = call_cost(each, arguments, count);
        if (cost < least) best = each, least = cost;
    }
    return best ? apply_with_casts(arena, best, arguments, count, lenient) : NULL;
}

expression expression_from_stored(struct arena *arena, expression number, rdd_sql_type type) {
    if (type == RDD_DATE) return CALL(arena, "date_from_unix_date", number);
    if (type == RDD_TIMESTAMP) return CALL(arena, "timestamp_micros", number);
    if (!is_decimal(type)) return NULL;
    if (number->type == RDD_BIGINT)
        number = expression_cast(arena, number, BIGINT_AS_DECIMAL, false);
    return expression_apply(arena, operation_named("from unscaled"), type, &number, false);
}

expression expression_checked(struct arena *arena, expression value) {
    if (!value) return NULL;
    expression number = value;
    if (value->type == RDD_DATE) number = CALL(arena, "unix_date", value);
    if (value->type == RDD_TIMESTAMP) number = CALL(arena, "unix_micros", value);
    expression checked = expression_from_stored(arena, number, value->type);
    return checked ? checked : value;
}
