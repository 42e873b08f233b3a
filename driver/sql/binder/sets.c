/* UNION, INTERSECT and EXCEPT. The last two are joins in which NULL equals NULL. */
#include "driver/sql/binder/analysis.h"

/* Casts each pair of columns to one type. The first side's names are the result's. */
static bool align(struct analysis *analysis, struct span span, const struct relation **sides) {
    const struct sql_text *text = &analysis->text;
    uint32_t count = sides[0]->plan->column_count;
    if (sides[1]->plan->column_count != count)
        return refuse(text, span, "the first query here has %u columns, and the second has %u",
                      count, sides[1]->plan->column_count);
    struct named_expression *outputs[] = {relation_outputs(text->arena, sides[0], 0),
                                          relation_outputs(text->arena, sides[1], 0)};
    for (uint32_t i = 0; i < count; i++) {
        expression pair[] = {outputs[0][i].value, outputs[1][i].value};
        if (!unify(text->arena, pair, 2))
            return refuse(text, span,
                          "column %u is a %s in the first query and a %s in the second; cast one",
                          i + 1, rdd_sql_type_name(outputs[0][i].value->type),
                          rdd_sql_type_name(outputs[1][i].value->type));
        outputs[0][i].value = pair[0];
        outputs[1][i].value = pair[1];
    }
    for (int i = 0; i < 2; i++)
        sides[i] = relation_project(analysis, sides[i]->plan, outputs[i], count);
    return sides[0] && sides[1];
}

/* Adds each row's number among the rows that equal it, so that no two are equal any more. */
static const struct plan *numbered(struct arena *arena, const struct relation *relation) {
    uint32_t count = relation->plan->column_count;
    struct named_expression *outputs = relation_outputs(arena, relation, 1);
    expression *keys = ARENA_ARRAY(arena, expression, count);
    for (uint32_t i = 0; i < count; i++) keys[i] = outputs[i].value;
    outputs[count] =
        (struct named_expression){expression_row_number(arena, keys, count), "row_number", NULL};
    return plan_project(arena, relation->plan, outputs, count + 1);
}

static const struct plan *matched(struct arena *arena, const struct plan *left,
                                  const struct plan *right, enum join_kind kind) {
    uint32_t count = left->column_count;
    expression *tests = ARENA_ARRAY(arena, expression, count);
    for (uint32_t i = 0; i < count; i++) {
        rdd_sql_type type = left->columns[i].type;
        tests[i] = expression_null_safe_equal(arena, expression_column(arena, i, type),
                                              expression_column(arena, count + i, type));
    }
    return plan_join(arena, kind, left, right, expression_chain(arena, "and", tests, count));
}

const struct relation *analyse_set(struct analysis *analysis, const struct from *set,
                                   const struct relation *left, const struct relation *right) {
    struct arena *arena = analysis->text.arena;
    const struct relation *sides[] = {left, right};
    if (!left || !right || !align(analysis, set->span, sides)) return NULL;
    enum join_kind kind = set->set_operator == SET_INTERSECT ? JOIN_SEMI : JOIN_ANTI;
    const struct plan *plan;
    if (set->set_operator == SET_UNION)
        plan = plan_union(arena, sides[0]->plan, sides[1]->plan);
    else if (set->all)
        plan = matched(arena, numbered(arena, sides[0]), numbered(arena, sides[1]), kind);
    else
        plan = matched(arena, sides[0]->plan, sides[1]->plan, kind);
    plan =
        plan_project(arena, plan, relation_outputs(arena, sides[0], 0), left->plan->column_count);
    return relation_new(analysis, set->all ? plan : plan_distinct(arena, plan), sides[0]->fields);
}
