/* The lines of EXPLAIN. */
#include "driver/sql/optimizer/optimizer.h"
#include "driver/sql/physical/lower.h"
#include "driver/sql/sources/file_table.h"

#include <inttypes.h>

struct explanation {
    struct catalog *catalog;
    const rdd_table_column *columns; /* by id */
    struct buffer *to;
};

static void write_list(const struct explanation *explanation, const char *before,
                       struct expressions list, const char *between, const char *after) {
    buffer_printf(explanation->to, "%s", before);
    for (uint32_t i = 0; i < list.count; i++) {
        if (i) buffer_printf(explanation->to, "%s", between);
        expression_describe(list.items[i], explanation->columns, explanation->to);
    }
    buffer_printf(explanation->to, "%s", after);
}

static void write_columns(const struct explanation *explanation, const char *before,
                          struct expressions columns) {
    buffer_printf(explanation->to, "%s", before);
    write_list(explanation, " [", columns, ", ", "]");
}

static void write_order(const struct explanation *explanation, const struct logical *step,
                        uint32_t first) {
    static const char *const orders[] = {[0] = "",
                                         [KEY_NULLS_LAST] = " NULLS LAST",
                                         [KEY_DESCENDING] = " DESC NULLS FIRST",
                                         [KEY_DESCENDING | KEY_NULLS_LAST] = " DESC"};
    for (uint32_t i = first; i < step->key_count; i++)
        buffer_printf(explanation->to, "%s%s%s", i > first ? ", " : " by ",
                      explanation->columns[step->operands.items[i]->first_column].name,
                      orders[step->key_flags[i]]);
}

static void write_source(const struct explanation *explanation, const struct logical *scan) {
    const struct plan *plan = scan->scan.plan;
    struct catalog *catalog = explanation->catalog;
    struct buffer *to = explanation->to;
    if (scan->scan.cached) {
        pthread_mutex_lock(&catalog->lock);
        const struct cache *cache = cache_find(catalog, plan);
        if (cache)
            buffer_printf(to, "Scan cached %s at %s", cache->name, rdd_level_name(cache->level));
        pthread_mutex_unlock(&catalog->lock);
    } else if (plan->kind == PLAN_ROWS) {
        buffer_printf(to, "Scan %u rows", plan->rows->count);
    } else if (plan->kind == PLAN_RANGE) {
        buffer_printf(to, "Scan range(%" PRId64 ", %" PRId64 ", %" PRId64 ")", plan->range.start,
                      plan->range.end, plan->range.step);
    } else if (plan->kind == PLAN_RDD) {
        buffer_printf(to, "Scan RDD %u", plan->rdd->id);
    } else {
        buffer_printf(to, "Scan %s", file_table_name(plan->files));
    }
}

static void write_step(const struct explanation *explanation, const struct logical *step) {
    static const char *const joins[] = {
        [JOIN_INNER] = "Inner", [JOIN_LEFT] = "Left", [JOIN_FULL] = "Full",    [JOIN_SEMI] = "Semi",
        [JOIN_ANTI] = "Anti",   [JOIN_MARK] = "Mark", [JOIN_SINGLE] = "Single"};
    struct buffer *to = explanation->to;
    switch (step->kind) {
    case LOGICAL_SCAN:
        write_source(explanation, step);
        write_columns(explanation, "", step->defined);
        break;
    case LOGICAL_COMPUTE: write_columns(explanation, "Project", step->defined); break;
    case LOGICAL_FILTER: write_list(explanation, "Filter ", step->operands, " and ", ""); break;
    case LOGICAL_JOIN:
        buffer_printf(to, "%s join",
                      step->join == JOIN_INNER && !step->operands.count ? "Cross"
                                                                        : joins[step->join]);
        write_list(explanation, step->operands.count ? " on " : "", step->operands, " and ", "");
        break;
    case LOGICAL_AGGREGATE:
        write_columns(explanation, "Aggregate", step->defined);
        if (step->key_count) write_columns(explanation, " by", logical_keys(step));
        break;
    case LOGICAL_UNION: write_columns(explanation, "Union", step->defined); break;
    case LOGICAL_WINDOW:
        write_columns(explanation, "Window", step->defined);
        if (step->window.partition_keys)
            write_columns(
                explanation, " within",
                (struct expressions){step->operands.items, step->window.partition_keys, 0});
        write_order(explanation, step, step->window.partition_keys);
        break;
    case LOGICAL_SORT:
        buffer_printf(to, "Sort");
        write_order(explanation, step, 0);
        break;
    case LOGICAL_LIMIT: buffer_printf(to, "Limit %" PRIu64, step->limit); break;
    }
}

static void write_tree(const struct explanation *explanation, const struct logical *step,
                       int depth) {
    if (!step) return;
    buffer_printf(explanation->to, "%*s", 2 * depth, "");
    write_step(explanation, step);
    buffer_printf(explanation->to, "\n");
    write_tree(explanation, step->input, depth + 1);
    write_tree(explanation, step->right, depth + 1);
}

static void write_plan(struct planner *planner, struct translation whole, struct buffer *to) {
    const struct logical *step = optimize(planner, whole.step, (struct expressions){0},
                                          columns_read(planner, whole.columns));
    rdd_table_column *columns =
        ARENA_ARRAY(&planner->arena, rdd_table_column, planner->columns.count);
    for (size_t id = 0; id < planner->columns.count; id++) {
        const struct column_facts *facts = &planner->columns.items[id];
        columns[id] = (rdd_table_column){
            facts->name ? facts->name : arena_format(&planner->arena, "_%zu", id), facts->type};
    }
    write_tree(&(struct explanation){planner->catalog, columns, to}, step, 0);
}

void explain_plan(struct catalog *catalog, const struct plan *plan, struct buffer *to) {
    struct planner planner = {.catalog = catalog};
    struct translation whole;
    struct error error;
    if (translate(&planner, plan, &whole, &error))
        write_plan(&planner, whole, to);
    else
        buffer_printf(to, "Error: %s\n", error.message);
    planner_fini(&planner);
}
