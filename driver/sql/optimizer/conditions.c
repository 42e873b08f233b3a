#include "driver/sql/optimizer/conditions.h"

/* Factoring compares parts pairwise, so it is skipped for a larger condition than this. */
enum { LARGEST_FACTORED = 2000 };

static bool is_constant(expression value, bool truth) {
    return value->value.type == RDD_BOOLEAN && value->value.boolean == truth;
}

static expression constant(struct planner *planner, bool truth) {
    return expression_constant(&planner->arena, rdd_bool(truth));
}

/* An AND, or else an OR, without any constant part. */
static expression connected(struct planner *planner, bool is_and, expression a, expression b) {
    if (is_constant(a, !is_and) || is_constant(b, is_and)) return a;
    if (is_constant(b, !is_and) || is_constant(a, is_and)) return b;
    return CALL(&planner->arena, is_and ? "and" : "or", a, b);
}

/* An expression that is true just when `value` is `wanted`. It moves NOT below AND and OR, and
 * drops constants. That leaves `x IN (subquery)` as one EXISTS, and NOT IN as two NOT EXISTS. */
static expression true_when(struct planner *planner, expression value, bool wanted) {
    if (value->kind == EXPRESSION_CONSTANT) return constant(planner, is_constant(value, wanted));
    if (is_call_of(value, "not")) return true_when(planner, value->arguments[0], !wanted);
    bool is_and = is_call_of(value, "and");
    if (!is_and && !is_call_of(value, "or"))
        return wanted ? value : CALL(&planner->arena, "not", value);
    return connected(planner, is_and == wanted, true_when(planner, value->arguments[0], wanted),
                     true_when(planner, value->arguments[1], wanted));
}

static void split(struct planner *planner, expression value, const char *connective,
                  struct expressions *parts) {
    if (!is_call_of(value, connective)) {
        expressions_add(planner, parts, value);
        return;
    }
    split(planner, value->arguments[0], connective, parts);
    split(planner, value->arguments[1], connective, parts);
}

expression all_of(struct planner *planner, struct expressions conditions) {
    return expression_chain(&planner->arena, "and", conditions.items, conditions.count);
}

/* The parts that an OR's two branches share. One that can fail is left to the parts that guard it.
 */
static struct expressions shared_parts(struct planner *planner, expression value) {
    struct expressions first = {0}, shared = {0};
    if (is_call_of(value, "and")) {
        shared = shared_parts(planner, value->arguments[0]);
        expressions_add_all(planner, &shared, shared_parts(planner, value->arguments[1]));
    } else if (is_call_of(value, "or")) {
        first = shared_parts(planner, value->arguments[0]);
        struct expressions second = shared_parts(planner, value->arguments[1]);
        array_each (part, &first)
            if (expressions_contain(second, *part)) expressions_add(planner, &shared, *part);
    }
    /* An OR of tests, such as a short IN list, is also a part in itself. */
    if (!shared.count && !value->fallible && !is_call_of(value, "and"))
        expressions_add(planner, &shared, value);
    return shared;
}

static expression assuming(struct planner *planner, expression value, struct expressions known) {
    bool is_and = is_call_of(value, "and");
    if (expressions_contain(known, value)) return constant(planner, true);
    if (!is_and && !is_call_of(value, "or")) return value;
    return connected(planner, is_and, assuming(planner, value->arguments[0], known),
                     assuming(planner, value->arguments[1], known));
}

static void add_new(struct planner *planner, struct expressions *conditions, expression condition) {
    if (!is_constant(condition, true) && !expressions_contain(*conditions, condition))
        expressions_add(planner, conditions, condition);
}

/* (a AND b) OR (a AND c) becomes a, and b OR c. That often uncovers the key of a join. */
void add_condition(struct planner *planner, struct expressions *conditions, expression condition) {
    struct expressions parts = {0};
    split(planner, true_when(planner, condition, true), "and", &parts);
    array_each (part, &parts) {
        struct expressions shared = {0};
        if (is_call_of(*part, "or") && (*part)->size <= LARGEST_FACTORED)
            shared = shared_parts(planner, *part);
        array_each (each, &shared) add_new(planner, conditions, *each);
        add_new(planner, conditions, shared.count ? assuming(planner, *part, shared) : *part);
    }
}

bool as_equality(struct planner *planner, expression condition, struct equality *equality) {
    bool null_safe = is_call_of(condition, "coalesce");
    expression equal = null_safe ? condition->arguments[0] : condition;
    if (!is_call_of(equal, "=") || equal->arguments[0]->type != equal->arguments[1]->type)
        return false;
    *equality = (struct equality){equal->arguments[0], equal->arguments[1], null_safe};
    return !null_safe ||
           expression_equal(condition, expression_null_safe_equal(&planner->arena, equality->left,
                                                                  equality->right));
}

static bool belongs_to(expression value, struct column_set columns) {
    return value->end_column && reads_only(value, columns);
}

bool as_join_key(struct planner *planner, expression condition, struct column_set left,
                 struct column_set right, struct equality *key) {
    if (!as_equality(planner, condition, key)) return false;
    if (!belongs_to(key->left, left))
        *key = (struct equality){key->right, key->left, key->null_safe};
    return belongs_to(key->left, left) && belongs_to(key->right, right);
}

static bool is_null_with(expression value, struct column_set columns) {
    if (is_column(value)) return columns_contain(columns, value->first_column);
    if (value->kind != EXPRESSION_CALL || value->operation->flags & SEES_NULLS) return false;
    for (uint32_t i = 0; i < value->argument_count; i++)
        if (is_null_with(value->arguments[i], columns)) return true;
    return false;
}

bool rejects_nulls(expression condition, struct column_set columns) {
    const expression *parts = condition->arguments;
    if (is_call_of(condition, "and"))
        return rejects_nulls(parts[0], columns) || rejects_nulls(parts[1], columns);
    if (is_call_of(condition, "or"))
        return rejects_nulls(parts[0], columns) && rejects_nulls(parts[1], columns);
    if (is_call_of(condition, "not") && is_call_of(parts[0], "isnull"))
        return is_null_with(parts[0]->arguments[0], columns);
    return is_null_with(condition, columns);
}

expression implied_on(struct planner *planner, expression condition, struct column_set columns) {
    bool is_and = is_call_of(condition, "and");
    if (!is_and && !is_call_of(condition, "or"))
        return !condition->fallible && reads_only(condition, columns) ? condition : NULL;
    expression a = implied_on(planner, condition->arguments[0], columns);
    expression b = implied_on(planner, condition->arguments[1], columns);
    if (a && b) return connected(planner, is_and, a, b);
    return !is_and ? NULL : a ? a : b;
}

bool as_bounds(expression condition, struct bounds *bounds) {
    bool equal = is_call_of(condition, "=");
    bool less = is_call_of(condition, "<") || is_call_of(condition, "<=");
    if (!equal && !less && !is_call_of(condition, ">") && !is_call_of(condition, ">="))
        return false;
    bool flipped = !is_column(condition->arguments[0]);
    expression column = condition->arguments[flipped], limit = condition->arguments[!flipped];
    if (!is_column(column) || limit->value.type == RDD_VOID || limit->type != column->type)
        return false;
    *bounds = (struct bounds){.column = column};
    if (equal || less != flipped) bounds->high = limit->value;
    if (equal || less == flipped) bounds->low = limit->value;
    return true;
}
