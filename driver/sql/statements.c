/* Runs one SQL statement. */
#include "driver/api/transformations.h"
#include "driver/sql/physical/lower.h"
#include "driver/sql/sources/file_table.h"

#include <rdd/text.h>

/* Each runs under the catalog's lock, which it gives up around any job, and returns the statement's
 * rows, or NULL after an error. */
typedef const struct relation *runner(struct analysis *analysis, const struct statement *statement);

static struct catalog *catalog_of(const struct analysis *analysis) {
    return analysis->session->catalog;
}
static void unlock(const struct analysis *analysis) {
    pthread_mutex_unlock(&catalog_of(analysis)->lock);
}
static void lock(const struct analysis *analysis) {
    pthread_mutex_lock(&catalog_of(analysis)->lock);
}

typedef ARRAY(rdd_value) value_list;

/* Frees the values. */
static const struct relation *rows_of(struct analysis *analysis, const rdd_table_column *columns,
                                      uint32_t count, value_list *values) {
    const struct plan *plan = plan_rows(analysis->workspace, columns, count, values->items,
                                        values->count / count, analysis->text.error);
    array_fini(values);
    return relation_new(analysis, plan, NULL);
}

static const struct relation *no_rows(struct analysis *analysis) {
    static const rdd_table_column result = {"result", RDD_STRING};
    return error_is_set(analysis->text.error) ? NULL
                                              : rows_of(analysis, &result, 1, &(value_list){0});
}

static const struct relation *named_relation(struct analysis *analysis, const struct syntax *name) {
    return view_relation(analysis, view_named(analysis, name), name->span);
}

static const struct relation *run_query(struct analysis *analysis,
                                        const struct statement *statement) {
    return analyse_query(analysis, statement->query);
}

static const struct relation *run_explain(struct analysis *analysis,
                                          const struct statement *statement) {
    static const rdd_table_column column = {"plan", RDD_STRING};
    const struct relation *query = analyse_query(analysis, statement->query);
    if (!query) return NULL;
    struct buffer text = {0};
    unlock(analysis);
    explain_plan(catalog_of(analysis), query->plan, &text);
    lock(analysis);
    value_list lines = {0};
    for (rdd_bytes rest = {text.data, text.size - 1}, line; rdd_split(&rest, '\n', &line);)
        array_push(&lines, (rdd_value){RDD_STRING, .string = line});
    const struct relation *rows = rows_of(analysis, &column, 1, &lines);
    buffer_fini(&text);
    return rows;
}

static const struct relation *read_files(struct analysis *analysis,
                                         const struct statement *statement) {
    struct file_clause clause = {statement->format->name, statement->format->span,
                                 .options = statement->options, .columns = statement->columns};
    unlock(analysis);
    const struct relation *relation =
        file_table_open(analysis, catalog_of(analysis)->context, &clause);
    lock(analysis);
    return relation;
}

static struct view *define(struct analysis *analysis, const struct statement *statement) {
    struct syntax name = *statement->name;
    if (statement->global && !name.qualifier) name.qualifier = GLOBAL_DATABASE;
    if (!statement->global && name.qualifier)
        return refuse(&analysis->text, name.span,
                      "a temporary view's name has no database; for " GLOBAL_DATABASE
                      ", use CREATE GLOBAL TEMPORARY VIEW");
    analysis->defining = view_find(analysis->session, &name);
    if (analysis->defining && !statement->replace)
        return refuse(&analysis->text, name.span, "the view %s already exists; use %s", name.name,
                      statement->kind == STATEMENT_CACHE ? "another name, or DROP VIEW first"
                                                         : "CREATE OR REPLACE");
    if (analysis->defining) catalog_of(analysis)->version++; /* so that every use of it is found */
    const struct relation *relation =
        statement->query ? view_definition(analysis, statement) : read_files(analysis, statement);
    return relation ? view_create(analysis, &name, relation, statement->query) : NULL;
}

static const struct relation *run_create(struct analysis *analysis,
                                         const struct statement *statement) {
    define(analysis, statement);
    return no_rows(analysis);
}

static struct view *view_unless_absent(struct analysis *analysis,
                                       const struct statement *statement) {
    return statement->if_exists ? view_find(analysis->session, statement->name)
                                : view_named(analysis, statement->name);
}

static const struct relation *run_drop(struct analysis *analysis,
                                       const struct statement *statement) {
    struct view *view = view_unless_absent(analysis, statement);
    if (view) view_drop(catalog_of(analysis), view);
    return no_rows(analysis);
}

static int compare_views(const void *a, const void *b) {
    const struct view *first = *(struct view *const *)a, *second = *(struct view *const *)b;
    return first->global != second->global ? second->global - first->global
                                           : strcmp(first->name, second->name);
}

static const struct relation *run_show(struct analysis *analysis,
                                       const struct statement *statement) {
    static const rdd_table_column columns[] = {
        {"namespace", RDD_STRING}, {"tableName", RDD_STRING}, {"isTemporary", RDD_BOOLEAN}};
    struct catalog *catalog = catalog_of(analysis);
    if (statement->name && !same_name(statement->name->name, GLOBAL_DATABASE))
        return refuse(&analysis->text, statement->name->span,
                      "the only database is " GLOBAL_DATABASE);
    if (catalog->views.count)
        qsort(catalog->views.items, catalog->views.count, sizeof(struct view *), compare_views);
    value_list values = {0};
    array_each (view, &catalog->views) {
        if ((*view)->global ? !statement->name : (*view)->session != analysis->session) continue;
        array_push(&values, rdd_string((*view)->global ? GLOBAL_DATABASE : ""));
        array_push(&values, rdd_string((*view)->name));
        array_push(&values, rdd_bool(true));
    }
    return rows_of(analysis, columns, COUNT_OF(columns), &values);
}

static const struct relation *run_describe(struct analysis *analysis,
                                           const struct statement *statement) {
    static const rdd_table_column columns[] = {
        {"col_name", RDD_STRING}, {"data_type", RDD_STRING}, {"comment", RDD_STRING}};
    const struct relation *relation = named_relation(analysis, statement->name);
    if (!relation) return NULL;
    value_list values = {0};
    for (uint32_t i = 0; i < relation->plan->column_count; i++) {
        char *type = arena_format(analysis->text.arena, "%s",
                                  rdd_sql_type_name(relation->plan->columns[i].type));
        for (char *letter = type; *letter; letter++) *letter |= 32;
        array_push(&values, rdd_string(relation->fields[i].name));
        array_push(&values, rdd_string(type));
        array_push(&values, rdd_null());
    }
    return rows_of(analysis, columns, COUNT_OF(columns), &values);
}

static bool level_in(const struct sql_text *text, struct syntax_list options, rdd_level *level) {
    *level = RDD_MEMORY_AND_DISK;
    syntax_each (option, options) {
        if (!same_name(option->name, "storageLevel"))
            report_error(text, option->span,
                         "the option %.100s is not supported; there is only storageLevel",
                         option->name);
        else if (!rdd_parse_level(option->value.string.data, level))
            report_error(text, option->span,
                         "there is no storage level '%.100s'; use one such as MEMORY_ONLY, "
                         "MEMORY_AND_DISK_SER_2, DISK_ONLY or OFF_HEAP",
                         option->value.string.data);
    }
    return !error_is_set(text->error);
}

static bool fill_cache(struct catalog *catalog, const struct plan *plan, struct error *error) {
    rdd *rows = lower_for_count(catalog, plan),
        *counts = release_and_return(rows, make_counts(rows));
    struct builder ignored;
    builder_init(&ignored, counts->schema, NULL);
    bool filled = action_run(
        counts, (struct job_request){"cache table", .partition_count = counts->partitions},
        &ignored, error);
    builder_fini(&ignored);
    handle_release(counts);
    return filled;
}

/* If filling fails, the table is left as it was, not cached. */
static const struct relation *run_cache(struct analysis *analysis,
                                        const struct statement *statement) {
    struct catalog *catalog = catalog_of(analysis);
    rdd_level level;
    if (!level_in(&analysis->text, statement->options, &level)) return NULL;
    struct view *view =
        statement->query ? define(analysis, statement) : view_named(analysis, statement->name);
    if (!view || (!statement->query && !view_relation(analysis, view, statement->name->span)))
        return NULL;
    const struct plan *plan = view->relation->plan;
    bool was_cached = cache_find(catalog, plan);
    cache_add(catalog, view->workspace, plan, level, view->name);
    view->cached = cache_find(catalog, plan);
    if (view->cached && !statement->lazy) {
        unlock(analysis);
        bool filled = fill_cache(catalog, plan, analysis->text.error);
        lock(analysis);
        if (!filled && !was_cached) cache_remove(catalog, plan);
        if (!filled && statement->query && (view = view_find(analysis->session, statement->name)))
            view_drop(catalog, view);
    }
    return no_rows(analysis);
}

static const struct relation *run_uncache(struct analysis *analysis,
                                          const struct statement *statement) {
    struct view *view = view_unless_absent(analysis, statement);
    if (view) view_uncache(catalog_of(analysis), view);
    return no_rows(analysis);
}

static const struct relation *run_clear(struct analysis *analysis,
                                        RDD__UNUSED const struct statement *statement) {
    cache_clear(catalog_of(analysis));
    return no_rows(analysis);
}

static const struct relation *run_refresh(struct analysis *analysis,
                                          const struct statement *statement) {
    const struct relation *relation = named_relation(analysis, statement->name);
    if (!relation) return NULL;
    unlock(analysis);
    cache_refresh(catalog_of(analysis), relation->plan, analysis->text.error);
    lock(analysis);
    return no_rows(analysis);
}

static const struct relation *run_insert(struct analysis *analysis,
                                         const struct statement *statement) {
    const struct relation *query = analyse_query(analysis, statement->query);
    if (!query) return NULL;
    struct file_clause clause = {.format = statement->format->name,
                                 .span = statement->format->span,
                                 .path = statement->name ? statement->name->name : NULL,
                                 .options = statement->options,
                                 .columns = statement->columns,
                                 .overwrites = true};
    unlock(analysis);
    file_table_write(&analysis->text, catalog_of(analysis), query, &clause);
    lock(analysis);
    return no_rows(analysis);
}

rdd_table *statement_run(rdd_session *session, rdd_bytes text, enum statement_kind *kind) {
    static runner *const runners[] = {
        [STATEMENT_QUERY] = run_query,        [STATEMENT_EXPLAIN] = run_explain,
        [STATEMENT_CREATE_VIEW] = run_create, [STATEMENT_DROP_VIEW] = run_drop,
        [STATEMENT_SHOW_TABLES] = run_show,   [STATEMENT_DESCRIBE] = run_describe,
        [STATEMENT_CACHE] = run_cache,        [STATEMENT_UNCACHE] = run_uncache,
        [STATEMENT_CLEAR_CACHE] = run_clear,  [STATEMENT_REFRESH] = run_refresh,
        [STATEMENT_INSERT] = run_insert};
    struct error error = {0};
    struct analysis analysis = analysis_of(workspace_new(), session, text, &error);
    analysis.functions = &session->catalog->functions;
    const struct statement *statement = parse_statement(&analysis.text);
    const struct relation *relation = NULL;
    *kind = statement ? statement->kind : STATEMENT_QUERY;
    if (statement) {
        lock(&analysis);
        relation = runners[statement->kind](&analysis, statement);
        unlock(&analysis);
    }
    return table_new(session->catalog, session->id, analysis.workspace, relation, &error);
}

rdd_table *rdd_sql(rdd_session *session, const char *statement) {
    enum statement_kind kind;
    rdd_table *table = statement_run(session, rdd_text(statement ? statement : ""), &kind);
    /* Nobody need run an action on a command, so its failure must not wait for one. */
    if (table->error) context_fail(session->catalog->context, "%s", table->error);
    return table;
}

/* A plain count would skip the columns, and so any error in them. */
static bool compute_all(rdd_table *table) {
    rdd *rows = rdd_table_to_rdd(table);
    bool computed = rdd_count(rows) >= 0;
    handle_release(rows);
    return computed;
}

bool rdd_sql_run(rdd_session *session, const char *script) {
    rdd_bytes rest = rdd_text(script ? script : ""), text;
    bool more = true, done = true;
    while (more && done && ((more = next_statement(&rest, &text)) || text.size)) {
        enum statement_kind kind;
        rdd_table *table = statement_run(session, text, &kind);
        done = table->error ? context_fail(session->catalog->context, "%s", table->error)
                            : kind != STATEMENT_QUERY || compute_all(table);
        rdd_table_release(table);
    }
    return done;
}
