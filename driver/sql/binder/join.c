/* Joins, with ON, USING or NATURAL. The optimizer finds their keys later. */
#include "driver/sql/binder/analysis.h"

struct joining {
    struct analysis *analysis;
    const struct from *syntax;
    const struct relation *left, *right;
    struct relation pairs; /* the columns of both, which a condition may name */
};

static const struct plan *joined(const struct joining *joining, expression condition) {
    return plan_join(joining->analysis->text.arena, joining->syntax->join, joining->left->plan,
                     joining->right->plan, condition);
}

/* The optimizer joins such a subquery to one side first, so it may not read both. */
static bool has_subquery_across(expression value, uint32_t boundary) {
    if (value->nested) return value->first_column < boundary && value->end_column > boundary;
    for (uint32_t i = 0; value->nests && i < value->argument_count; i++)
        if (has_subquery_across(value->arguments[i], boundary)) return true;
    return false;
}

static const struct relation *join_on(const struct joining *joining) {
    struct analysis *analysis = joining->analysis;
    const struct syntax *on = joining->syntax->on;
    expression condition =
        on ? bind_condition(&(struct scope){analysis, &joining->pairs, .clause = "ON"}, on)
           : expression_constant(analysis->text.arena, rdd_bool(true));
    if (!condition) return NULL;
    if (on && joining->syntax->join != JOIN_INNER &&
        has_subquery_across(condition, joining->left->plan->column_count))
        return refuse(&analysis->text, on->span,
                      "a subquery that reads both sides of a join is not supported, unless the "
                      "join is inner");
    return relation_new(analysis, joined(joining, condition), joining->pairs.fields);
}

/* The columns of each side that USING or NATURAL matches, by their positions among the pairs'. */
struct shared_column {
    expression left, right;
};
typedef ARRAY(struct shared_column) shared_list;

static bool add_shared(const struct joining *joining, const struct syntax *name,
                       shared_list *shared) {
    struct analysis *analysis = joining->analysis;
    expression left = bind_name(&(struct scope){analysis, .input = joining->left}, name);
    expression right =
        left ? bind_name(&(struct scope){analysis, .input = joining->right}, name) : NULL;
    if (!right) return false;
    array_each (known, shared)
        if (expression_equal(known->left, left)) return true;
    right = expression_column(analysis->text.arena,
                              joining->left->plan->column_count + right->first_column, right->type);
    if (!unify(analysis->text.arena, (expression[]){left, right}, 2))
        return refuse(&analysis->text, name->span, "the two columns named %s have no common type",
                      name->name);
    array_push(shared, (struct shared_column){left, right});
    return true;
}

static bool find_shared(const struct joining *joining, shared_list *shared) {
    syntax_each (name, joining->syntax->shared)
        if (!add_shared(joining, name, shared)) return false;
    for (uint32_t i = 0; joining->syntax->natural && i < joining->left->plan->column_count; i++) {
        const struct field *field = &joining->left->fields[i];
        struct syntax name = {SYNTAX_NAME, .span = joining->syntax->span, .name = field->name};
        if (!field->hidden &&
            scope_has_name(&(struct scope){joining->analysis, .input = joining->right}, &name) &&
            !add_shared(joining, &name, shared))
            return false;
    }
    return true;
}

static expression shared_are_equal(struct arena *arena, const shared_list *shared) {
    expression *tests = ARENA_ARRAY(arena, expression, shared->count + 1);
    tests[0] = expression_constant(arena, rdd_bool(true));
    for (size_t i = 0; i < shared->count; i++)
        tests[i] = CALL(arena, "=", shared->items[i].left, shared->items[i].right);
    return expression_chain(arena, "and", tests, (uint32_t)MAX(shared->count, 1));
}

/* Each shared column comes first, once, from the side that always has it. Where that is not the
 * left, it has no qualifier. The sides' other copies stay, hidden. */
static const struct relation *join_using(const struct joining *joining, const shared_list *shared) {
    struct arena *arena = joining->analysis->text.arena;
    enum join_kind kind = joining->syntax->join;
    const struct plan *plan = joined(joining, shared_are_equal(arena, shared));
    size_t room = joining->pairs.plan->column_count + shared->count;
    struct named_expression *outputs = ARENA_ARRAY(arena, struct named_expression, room);
    struct field *fields = ARENA_ARRAY(arena, struct field, room);
    bool *is_shared = ARENA_ARRAY(arena, bool, room), from_left = !join_keeps_unmatched_right(kind);
    uint32_t count = 0;
    array_each (column, shared) {
        expression both[] = {column->left, column->right};
        is_shared[both[0]->first_column] = is_shared[both[1]->first_column] = true;
        fields[count] = joining->pairs.fields[both[0]->first_column];
        if (!from_left) fields[count].qualifier = NULL;
        if (kind == JOIN_FULL && unify(arena, both, 2))
            both[1] = CALL(arena, "coalesce", both[0], both[1]);
        outputs[count] = (struct named_expression){both[!from_left], fields[count].name, NULL};
        count++;
    }
    for (uint32_t i = 0; i < plan->column_count; i++) {
        if (is_shared[i] && from_left && i < joining->left->plan->column_count) continue;
        outputs[count] = plan_output(arena, plan, i);
        fields[count] = joining->pairs.fields[i];
        fields[count++].hidden |= is_shared[i];
    }
    return relation_new(joining->analysis, plan_project(arena, plan, outputs, count), fields);
}

const struct relation *analyse_join(struct analysis *analysis, const struct from *join,
                                    const struct relation *left, const struct relation *right) {
    if (!left || !right) return NULL;
    struct arena *arena = analysis->text.arena;
    uint32_t left_count = left->plan->column_count, right_count = right->plan->column_count;
    struct field *fields = ARENA_ARRAY(arena, struct field, left_count + right_count);
    memcpy(fields, left->fields, left_count * sizeof *fields);
    memcpy(fields + left_count, right->fields, right_count * sizeof *fields);
    const struct plan *pairs = plan_join(arena, JOIN_INNER, left->plan, right->plan,
                                         expression_constant(arena, rdd_bool(true)));
    struct joining joining = {analysis, join, left, right, {pairs, fields}};
    if (join->on || (!join->natural && !join->shared.count)) return join_on(&joining);
    shared_list shared = {0};
    const struct relation *result =
        find_shared(&joining, &shared) ? join_using(&joining, &shared) : NULL;
    array_fini(&shared);
    return result;
}
