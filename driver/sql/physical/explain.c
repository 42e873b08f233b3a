/* The lines of EXPLAIN. */
#include "driver/sql/physical/lower.h"
#include "driver/sql/sources/file_table.h"
#include "runtime/plan/parameters.h"

#include <inttypes.h>

static void list_columns(const struct plan *plan, const bool *needed, uint32_t from, uint32_t end,
                         struct buffer *to) {
    const char *separator = "";
    buffer_printf(to, " [");
    for (uint32_t i = from; i < end; i++) {
        if (needed && !needed[i]) continue;
        buffer_printf(to, "%s%s", separator, plan->columns[i].name);
        separator = ", ";
    }
    buffer_printf(to, "]");
}

static void describe_cache(struct catalog *catalog, const struct plan *plan, struct buffer *to) {
    pthread_mutex_lock(&catalog->lock);
    const struct cache *cache = cache_find(catalog, plan);
    if (cache) buffer_printf(to, "Scan cached %s at %s", cache->name, rdd_level_name(cache->level));
    pthread_mutex_unlock(&catalog->lock);
}

static void describe_join(const struct plan *plan, struct buffer *to) {
    buffer_printf(to, "%s join on ", plan->join.type == RDD_LEFT_JOIN ? "Left" : "Inner");
    for (uint32_t i = 0; i < plan->key_count; i++) {
        if (i) buffer_printf(to, " and ");
        expression_describe(plan->join.left_keys[i], plan->input->columns, to);
        buffer_printf(to, " = ");
        expression_describe(plan->join.right_keys[i], plan->right->columns, to);
    }
}

static void describe_sort(const struct plan *plan, struct buffer *to) {
    static const char *const orders[] = {[0] = "",
                                         [KEY_NULLS_LAST] = " NULLS LAST",
                                         [KEY_DESCENDING] = " DESC NULLS FIRST",
                                         [KEY_DESCENDING | KEY_NULLS_LAST] = " DESC"};
    for (uint32_t i = 0; i < plan->key_count; i++)
        buffer_printf(to, "%s%s%s", i ? ", " : "Sort by ",
                      plan->columns[plan->sort_keys[i].column].name,
                      orders[plan->sort_keys[i].flags]);
}

static void describe(const struct plan *plan, const bool *needed, struct buffer *to) {
    switch (plan->kind) {
    case PLAN_ROWS: buffer_printf(to, "Scan %u rows", plan->rows->count); break;
    case PLAN_RANGE:
        buffer_printf(to, "Scan range(%" PRId64 ", %" PRId64 ", %" PRId64 ")", plan->range.start,
                      plan->range.end, plan->range.step);
        break;
    case PLAN_RDD: buffer_printf(to, "Scan RDD %u", plan->rdd->id); break;
    case PLAN_FILES: buffer_printf(to, "Scan %s", file_table_name(plan->files)); break;
    case PLAN_PROJECT: buffer_printf(to, "Project"); break;
    case PLAN_FILTER:
        buffer_printf(to, "Filter ");
        expression_describe(plan->condition, plan->input->columns, to);
        break;
    case PLAN_AGGREGATE:
        buffer_printf(to, "Aggregate");
        list_columns(plan, needed, plan->key_count, plan->column_count, to);
        if (plan->key_count) buffer_printf(to, " by");
        if (plan->key_count) list_columns(plan, NULL, 0, plan->key_count, to);
        break;
    case PLAN_JOIN: describe_join(plan, to); break;
    case PLAN_UNION: buffer_printf(to, "Union"); break;
    case PLAN_SORT: describe_sort(plan, to); break;
    case PLAN_LIMIT: buffer_printf(to, "Limit %" PRIu64, plan->limit); break;
    }
}

void explain_step(struct catalog *catalog, const struct plan *plan, const bool *needed, bool cached,
                  uint32_t depth, struct buffer *to) {
    buffer_printf(to, "%*s", (int)depth * 2, "");
    if (cached)
        describe_cache(catalog, plan, to);
    else
        describe(plan, needed, to);
    if (cached || !plan->input || plan->kind == PLAN_PROJECT)
        list_columns(plan, needed, 0, plan->column_count, to);
    buffer_printf(to, "\n");
}
