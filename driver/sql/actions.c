/* The public calls that run, describe and cache DataFrames. */
#include "driver/api/narrow.h"
#include "driver/sql/box.h"
#include "driver/sql/physical/lower.h"
#include "driver/sql/sources/file_table.h"
#include "storage/blocks/level.h"

/* Records the table's error, if it has one. */
static bool is_sound(const rdd_table *table) {
    return !table->error || context_fail(table->catalog->context, "%s", table->error);
}

rdd *rdd_table_to_rdd(rdd_table *table) {
    if (table->error) return handle_error(table->catalog->context, "%s", table->error);
    /* The rows may be a cache's own RDD, whose level and name the program must not change. */
    rdd *rows = lower_table(table->catalog, table->relation->plan);
    return release_and_return(rows, make_slice(rows, "to_rdd", 0, rows->schema));
}

int64_t rdd_table_count(rdd_table *table) {
    if (!is_sound(table)) return -1;
    rdd *rows = lower_for_count(table->catalog, table->relation->plan);
    int64_t count = rdd_count(rows);
    handle_release(rows);
    return count;
}

/* Limits at the top of the plan are left to rdd_take, which reads partitions in parallel, while a
 * limit inside a plan reads them one after another. A sort is still given the limit, so that it
 * keeps only that many rows. */
static rdd_batch *first_rows(rdd_table *table, uint64_t limit) {
    if (!is_sound(table)) return NULL;
    struct arena arena = {0};
    const struct plan *plan = table->relation->plan;
    for (; plan->kind == PLAN_LIMIT && !is_cached(table->catalog, plan); plan = plan->input)
        limit = MIN(limit, plan->limit);
    const struct plan *below = plan;
    while (below->kind == PLAN_PROJECT && !is_cached(table->catalog, below)) below = below->input;
    if (limit != UINT64_MAX && below->kind == PLAN_SORT) plan = plan_limit(&arena, plan, limit);
    rdd *rows = lower_table(table->catalog, plan);
    rdd_batch *batch = limit == UINT64_MAX ? rdd_collect(rows) : rdd_take(rows, limit);
    handle_release(rows);
    arena_fini(&arena);
    return batch;
}

rdd_batch *rdd_table_collect(rdd_table *table) { return first_rows(table, UINT64_MAX); }

rdd_value rdd_table_value(const rdd_batch *rows, uint32_t column, size_t row) {
    rdd_sql_type type = rows && rows->types && column < rows->column_count
                            ? sql_type_of(&rows->types[column])
                            : RDD_VOID;
    rdd_value value =
        value_at(&rdd__checked(rows, column, column_type(type), row)->columns[column], row, type);
    if (is_decimal(value.type)) value.real = decimal_to_real(unscaled_of(&value), rdd_scale(type));
    return value;
}

bool rdd_table_print(rdd_table *table, FILE *stream, size_t rows, size_t width) {
    rdd_batch *batch = first_rows(table, rows < INT64_MAX ? rows + 1 : UINT64_MAX);
    if (!batch) return false;
    print_box(stream, table->relation, batch, MIN(rows, batch->count), width);
    if (batch->count <= rows) fputc('\n', stream);
    rdd_batch_free(batch);
    return true;
}

bool rdd_table_show(rdd_table *table) { return rdd_table_print(table, stdout, 20, 20); }

bool rdd_table_write(rdd_table *table, const char *format, const char *folder,
                     const char *options) {
    if (!is_sound(table)) return false;
    struct arena arena = {0};
    struct error error = {0};
    struct sql_text text = {rdd_text(options ? options : ""), &arena, &error};
    struct file_clause clause = {format ? format : "", .path = folder ? folder : ""};
    bool ok = (!text.text.size || parse_fragment(&text, FRAGMENT_OPTIONS, &clause.options)) &&
              file_table_write(&text, table->catalog, table->relation, &clause);
    arena_fini(&arena);
    return ok || context_fail(table->catalog->context, "%s", error.message);
}

bool rdd_table_write_csv(rdd_table *table, const char *folder, const char *options) {
    return rdd_table_write(table, "csv", folder, options);
}

const rdd_table_column *rdd_table_schema(rdd_table *table, uint32_t *count) {
    *count = is_sound(table) ? table->relation->plan->column_count : 0;
    return *count ? table->relation->plan->columns : NULL;
}

bool rdd_table_print_schema(rdd_table *table, FILE *stream) {
    uint32_t count;
    const rdd_table_column *columns = rdd_table_schema(table, &count);
    if (!columns) return false;
    fputs("root\n", stream);
    for (uint32_t i = 0; i < count; i++) {
        fprintf(stream, " |-- %s: ", columns[i].name);
        rdd_sql_type type = columns[i].type;
        for (const char *at = type == RDD_BIGINT ? "long" : rdd_sql_type_name(type); *at; at++)
            fputc(*at >= 'A' ? *at | 32 : *at, stream);
        fputs(" (nullable = true)\n", stream);
    }
    fputc('\n', stream);
    return true;
}

bool rdd_table_explain(rdd_table *table, FILE *stream) {
    if (!is_sound(table)) return false;
    struct buffer text = {0};
    explain_plan(table->catalog, table->relation->plan, &text);
    fwrite(text.data, 1, text.size, stream);
    buffer_fini(&text);
    return true;
}

/* ---- Caching ---- */

rdd_table *rdd_table_persist(rdd_table *table, rdd_level level) {
    struct error error;
    if (table->error) return table;
    if (!level_check(level, &error)) {
        error_set(&error, "persist: %s", error.message);
        context_fail(table->catalog->context, "%s", error.message);
        return table_new(table->catalog, table->session, workspace_new(), NULL, &error);
    }
    pthread_mutex_lock(&table->catalog->lock);
    cache_add(table->catalog, table->workspace, table->relation->plan, level, NULL);
    pthread_mutex_unlock(&table->catalog->lock);
    return table;
}

rdd_table *rdd_table_cache(rdd_table *table) {
    return rdd_table_persist(table, RDD_MEMORY_AND_DISK);
}

rdd_table *rdd_table_unpersist(rdd_table *table) {
    if (table->error) return table;
    pthread_mutex_lock(&table->catalog->lock);
    cache_remove(table->catalog, table->relation->plan);
    pthread_mutex_unlock(&table->catalog->lock);
    return table;
}

rdd_level rdd_table_level(rdd_table *table) {
    if (table->error) return RDD_NONE;
    pthread_mutex_lock(&table->catalog->lock);
    const struct cache *cache = cache_find(table->catalog, table->relation->plan);
    rdd_level level = cache ? cache->level : RDD_NONE;
    pthread_mutex_unlock(&table->catalog->lock);
    return level;
}

rdd *rdd_table_cached_rdd(rdd_table *table) {
    rdd *cached = table->error ? NULL : cache_rdd(table->catalog, table->relation->plan);
    return cached ? cached
                  : handle_error(table->catalog->context, "%s",
                                 table->error ? table->error : "the table is not cached");
}

bool rdd_table_refresh(rdd_table *table) {
    struct error error = {0};
    return is_sound(table) && (cache_refresh(table->catalog, table->relation->plan, &error) ||
                               context_fail(table->catalog->context, "%s", error.message));
}
