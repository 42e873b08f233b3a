/* Joins: splits the condition into equal keys and what remains. */
#include "driver/sql/binder/analysis.h"

struct joining {
    struct analysis *analysis;
    const struct from *syntax;
    const struct relation *left, *right;
    expression_list left_keys, right_keys;
    expression_list left_tests, right_tests, other_tests; /* by the sides they read */
};

static bool reads_only_left(const struct joining *joining, expression value) {
    return value->end_column <= joining->left->plan->column_count;
}

static bool reads_only_right(const struct joining *joining, expression value) {
    return value->end_column && value->first_column >= joining->left->plan->column_count;
}

static expression over_right(const struct joining *joining, expression value) {
    return expression_shifted(joining->analysis->text.arena, value,
                              joining->left->plan->column_count);
}

static bool take_keys(struct joining *joining, expression left, expression right) {
    /* A column of NULLs has become a constant by now. As both keys, it matches nothing. */
    if (left->kind == EXPRESSION_CONSTANT && left->value.type == RDD_VOID) {
        array_push(&joining->left_keys, left);
        array_push(&joining->right_keys, left);
        return true;
    }
    if (!left->end_column || !reads_only_left(joining, left) || !reads_only_right(joining, right))
        return false;
    array_push(&joining->left_keys, left);
    array_push(&joining->right_keys, over_right(joining, right));
    return true;
}

static void sort_conjunct(struct joining *joining, expression part) {
    const expression *sides = part->arguments;
    if (part->kind == EXPRESSION_CONSTANT && take_keys(joining, part, part)) return;
    if (is_call_of(part, "=") &&
        (take_keys(joining, sides[0], sides[1]) || take_keys(joining, sides[1], sides[0])))
        return;
    bool outer = joining->syntax->join == RDD_LEFT_JOIN;
    if (outer && reads_only_left(joining, part))
        array_push(&joining->left_tests, part);
    else if (outer && reads_only_right(joining, part))
        array_push(&joining->right_tests, over_right(joining, part));
    else
        array_push(&joining->other_tests, part);
}

static expression all_of(struct arena *arena, const expression_list *tests) {
    return expression_chain(arena, "and", tests->items, (uint32_t)tests->count);
}

static expression *kept(struct arena *arena, const expression_list *list) {
    return memcpy(ARENA_ARRAY(arena, expression, list->count), list->items,
                  list->count * sizeof(expression));
}

static const struct plan *join_plan(struct joining *joining) {
    const struct sql_text *text = &joining->analysis->text;
    const struct from *syntax = joining->syntax;
    struct span span = syntax->on ? syntax->on->span : syntax->span;
    if (!joining->left_keys.count)
        return refuse(text, span,
                      "a join without an equality between its two sides is not supported");
    if (syntax->join == RDD_LEFT_JOIN && joining->other_tests.count)
        return refuse(text, span,
                      "a LEFT JOIN that compares its two sides other than by = is not supported");

    expression *left_keys = kept(text->arena, &joining->left_keys);
    const struct plan *right = joining->right->plan;
    /* A left row that fails its tests stays, but matches nothing. */
    if (joining->left_tests.count)
        left_keys[0] = CALL(text->arena, "if", all_of(text->arena, &joining->left_tests),
                            left_keys[0], expression_null(text->arena, left_keys[0]->type));
    if (joining->right_tests.count)
        right = plan_filter(text->arena, right, all_of(text->arena, &joining->right_tests));
    const struct plan *plan = plan_join(text->arena, joining->left->plan, right, left_keys,
                                        kept(text->arena, &joining->right_keys),
                                        (uint32_t)joining->left_keys.count, syntax->join);
    if (!relation_new(joining->analysis, plan, NULL)) return NULL;
    return joining->other_tests.count
               ? plan_filter(text->arena, plan, all_of(text->arena, &joining->other_tests))
               : plan;
}

static const struct field *both_fields(const struct joining *joining) {
    uint32_t left = joining->left->plan->column_count, right = joining->right->plan->column_count;
    struct field *fields = ARENA_ARRAY(joining->analysis->text.arena, struct field, left + right);
    memcpy(fields, joining->left->fields, left * sizeof *fields);
    memcpy(fields + left, joining->right->fields, right * sizeof *fields);
    return fields;
}

static const struct relation *join_on(struct joining *joining) {
    struct analysis *analysis = joining->analysis;
    struct relation pairs = {plan_join(analysis->text.arena, joining->left->plan,
                                       joining->right->plan, NULL, NULL, 0, RDD_INNER_JOIN),
                             both_fields(joining)};
    expression condition =
        bind_condition(&(struct scope){analysis, &pairs, .clause = "ON"}, joining->syntax->on);
    if (!condition) return NULL;
    expression_list parts = {0};
    expression_conjuncts(condition, &parts);
    array_each (part, &parts) sort_conjunct(joining, *part);
    array_fini(&parts);
    return relation_new(analysis, join_plan(joining), pairs.fields);
}

/* The left keys come first, and the right ones are hidden. */
static const struct relation *join_using(struct joining *joining) {
    struct analysis *analysis = joining->analysis;
    struct arena *arena = analysis->text.arena;
    uint32_t left_count = joining->left->plan->column_count,
             count = left_count + joining->right->plan->column_count;
    bool *is_key = ARENA_ARRAY(arena, bool, count);
    uint32_t *order = ARENA_ARRAY(arena, uint32_t, count), placed = 0;
    syntax_each (name, joining->syntax->shared) {
        expression keys[] = {
            bind_expression(&(struct scope){analysis, .input = joining->left}, name),
            bind_expression(&(struct scope){analysis, .input = joining->right}, name)};
        if (!keys[0] || !keys[1]) return NULL;
        if (is_key[keys[0]->first_column]) continue;
        order[placed++] = keys[0]->first_column;
        is_key[keys[0]->first_column] = is_key[left_count + keys[1]->first_column] = true;
        if (!unify(arena, keys, 2))
            return refuse(&analysis->text, name->span,
                          "the two columns named %s have no common type", name->name);
        array_push(&joining->left_keys, keys[0]);
        array_push(&joining->right_keys, keys[1]);
    }
    for (uint32_t i = 0; i < count; i++)
        if (!is_key[i] || i >= left_count) order[placed++] = i;

    const struct plan *plan = join_plan(joining);
    if (!plan) return NULL;
    const struct field *unordered = both_fields(joining);
    struct field *fields = ARENA_ARRAY(arena, struct field, count);
    struct term *terms = ARENA_ARRAY(arena, struct term, count);
    for (uint32_t i = 0; i < count; i++) {
        terms[i] = plan_term(arena, plan, order[i]);
        fields[i] = unordered[order[i]];
        fields[i].hidden |= order[i] >= left_count && is_key[order[i]];
    }
    return relation_new(analysis, plan_project(arena, plan, terms, count), fields);
}

const struct relation *analyse_join(struct analysis *analysis, const struct from *join,
                                    const struct relation *left, const struct relation *right) {
    if (!left || !right) return NULL;
    struct joining joining = {analysis, join, left, .right = right};
    const struct relation *result = join->on ? join_on(&joining) : join_using(&joining);
    array_fini(&joining.left_keys);
    array_fini(&joining.right_keys);
    array_fini(&joining.left_tests);
    array_fini(&joining.right_tests);
    array_fini(&joining.other_tests);
    return result;
}
