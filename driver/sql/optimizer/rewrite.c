/* The two rewrites that pay: filters go below joins, and limits go down to meet sorts. */
#include "driver/sql/physical/lower.h"

bool is_cached(struct catalog *catalog, const struct plan *plan) {
    pthread_mutex_lock(&catalog->lock);
    bool cached = cache_find(catalog, plan);
    pthread_mutex_unlock(&catalog->lock);
    return cached;
}

static const struct plan *filtered(struct arena *arena, const struct plan *plan,
                                   expression_list *tests) {
    if (tests->count)
        plan = plan_filter(arena, plan,
                           expression_chain(arena, "and", tests->items, (uint32_t)tests->count));
    array_fini(tests);
    return plan;
}

/* A test that can fail stays above, where it sees only the rows that the join and the other tests
 * keep.
 */
static const struct plan *filter_below_join(struct arena *arena, const struct plan *filter) {
    const struct plan *join = filter->input;
    uint32_t boundary = join->input->column_count;
    expression_list parts = {0}, left = {0}, right = {0}, above = {0};
    expression_conjuncts(filter->condition, &parts);
    array_each (part, &parts) {
        if (!(*part)->fallible && (*part)->end_column <= boundary)
            array_push(&left, *part);
        else if (!(*part)->fallible && (*part)->first_column >= boundary &&
                 join->join.type == RDD_INNER_JOIN)
            array_push(&right, expression_shifted(arena, *part, boundary));
        else
            array_push(&above, *part);
    }
    bool moves = above.count < parts.count;
    array_fini(&parts);
    join =
        plan_join(arena, filtered(arena, join->input, &left), filtered(arena, join->right, &right),
                  join->join.left_keys, join->join.right_keys, join->key_count, join->join.type);
    join = filtered(arena, join, &above);
    return moves ? join : filter;
}

struct substitution {
    const expression *outputs;
};

static expression substitute(expression part, void *state) {
    return part->kind == EXPRESSION_COLUMN
               ? ((const struct substitution *)state)->outputs[part->first_column]
               : part;
}

/* `project` on another input with the same columns. */
static const struct plan *projected(struct arena *arena, const struct plan *project,
                                    const struct plan *input) {
    struct term *terms = ARENA_ARRAY(arena, struct term, project->column_count);
    for (uint32_t i = 0; i < project->column_count; i++)
        terms[i] = (struct term){project->outputs[i], project->columns[i].name, NULL};
    return plan_project(arena, input, terms, project->column_count);
}

/* As JOIN ... USING leaves them. */
static bool only_reorders_join(const struct plan *project) {
    for (uint32_t i = 0; i < project->column_count; i++)
        if (project->outputs[i]->kind != EXPRESSION_COLUMN) return false;
    return project->input->kind == PLAN_JOIN;
}

const struct plan *rewrite_top(struct catalog *catalog, struct arena *arena,
                               const struct plan *plan) {
    const struct plan *input = plan->input;
    if ((plan->kind != PLAN_FILTER && plan->kind != PLAN_LIMIT) || is_cached(catalog, input))
        return plan;
    if (plan->kind == PLAN_LIMIT) {
        if (input->kind == PLAN_LIMIT)
            return plan_limit(arena, input->input, MIN(plan->limit, input->limit));
        return input->kind == PLAN_PROJECT
                   ? projected(arena, input, plan_limit(arena, input->input, plan->limit))
                   : plan;
    }
    if (input->kind == PLAN_JOIN) return filter_below_join(arena, plan);
    if (input->kind != PLAN_PROJECT || !only_reorders_join(input)) return plan;
    expression condition = expression_rewrite(arena, plan->condition, substitute,
                                              &(struct substitution){input->outputs});
    return projected(arena, input, plan_filter(arena, input->input, condition));
}
