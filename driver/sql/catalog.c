#include "driver/sql/catalog.h"

static void release_attachment(struct attachment *attachment) {
    catalog_free(CONTAINER_OF(attachment, struct catalog, attachment));
}

struct catalog *catalog_new(rdd_context *context) {
    struct catalog *catalog = xmalloc(sizeof *catalog);
    *catalog = (struct catalog){{.release = release_attachment},
                                context,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .optimizes = !context || context->launch->settings.sql_optimize};
    function_registry_init(&catalog->functions);
    return catalog;
}

static struct attachment *make_attachment(rdd_context *context) {
    return &catalog_new(context)->attachment;
}

void catalog_free(struct catalog *catalog) {
    cache_clear(catalog);
    while (catalog->views.count) view_drop(catalog, array_last(&catalog->views));
    map_each (entry, &catalog->tables) workspace_release(((rdd_table *)entry->value)->workspace);
    array_each (session, &catalog->sessions) free(*session);
    array_fini(&catalog->sessions);
    array_fini(&catalog->views);
    array_fini(&catalog->caches);
    map_fini(&catalog->tables);
    function_registry_fini(&catalog->functions);
    pthread_mutex_destroy(&catalog->lock);
    free(catalog);
}

/* ---- Tables ---- */

rdd_table *table_new(struct catalog *catalog, uint64_t session, struct workspace *workspace,
                     const struct relation *relation, const struct error *error) {
    rdd_table *table = ARENA_ARRAY(&workspace->arena, rdd_table, 1);
    *table = (rdd_table){catalog, workspace, relation,
                         relation ? NULL : arena_format(&workspace->arena, "%s", error->message),
                         session};
    pthread_mutex_lock(&catalog->lock);
    map_put(&catalog->tables, (uintptr_t)table, table);
    pthread_mutex_unlock(&catalog->lock);
    return table;
}

void rdd_table_release(rdd_table *table) {
    if (!table) return;
    pthread_mutex_lock(&table->catalog->lock);
    map_remove(&table->catalog->tables, (uintptr_t)table);
    pthread_mutex_unlock(&table->catalog->lock);
    workspace_release(table->workspace);
}

/* ---- Sessions ---- */

rdd_session *session_new(struct catalog *catalog) {
    rdd_session *session = xmalloc(sizeof *session);
    session->catalog = catalog;
    pthread_mutex_lock(&catalog->lock);
    session->id = ++catalog->last_session;
    array_push(&catalog->sessions, session);
    pthread_mutex_unlock(&catalog->lock);
    return session;
}

struct catalog *context_catalog(rdd_context *context) {
    struct attachment *attachment =
        context_attachment(context, release_attachment, make_attachment);
    return CONTAINER_OF(attachment, struct catalog, attachment);
}

rdd_session *rdd_session_new(rdd_context *context) { return session_new(context_catalog(context)); }

static bool bring_up_to_date(struct view *view, const struct view *defining, uint32_t depth,
                             struct error *error);
static void view_free(struct catalog *catalog, struct view *view);

/* The session's global views outlive it. They can no longer follow its other views, so they are
 * brought up to date one last time. */
void rdd_session_free(rdd_session *session) {
    if (!session) return;
    struct catalog *catalog = session->catalog;
    pthread_mutex_lock(&catalog->lock);
    array_each (view, &catalog->views)
        if ((*view)->session == session && (*view)->global)
            bring_up_to_date(*view, NULL, 0, &(struct error){0});
    for (size_t i = catalog->views.count; i-- > 0;) {
        struct view *view = catalog->views.items[i];
        if (view->session != session) continue;
        view->session = NULL;
        if (view->global) continue;
        if (view->cached) view_uncache(catalog, view);
        view_free(catalog, view);
    }
    for (size_t i = catalog->sessions.count; i-- > 0;)
        if (catalog->sessions.items[i] == session) array_swap_remove(&catalog->sessions, i);
    pthread_mutex_unlock(&catalog->lock);
    free(session);
}

/* ---- Views ---- */

static bool is_global(const struct syntax *name) {
    return name->qualifier && same_name(name->qualifier, GLOBAL_DATABASE);
}

static struct view *find(rdd_session *session, const char *name, bool global) {
    array_each (view, &session->catalog->views)
        if ((*view)->global == global && (global || (*view)->session == session) &&
            same_name((*view)->name, name))
            return *view;
    return NULL;
}

struct view *view_find(rdd_session *session, const struct syntax *name) {
    return name->qualifier && !is_global(name) ? NULL : find(session, name->name, is_global(name));
}

static struct view *refuse_database(struct analysis *analysis, const struct syntax *name) {
    return refuse(&analysis->text, name->span,
                  "there is no database %.100s; the only one is " GLOBAL_DATABASE, name->qualifier);
}

struct view *view_named(struct analysis *analysis, const struct syntax *name) {
    const struct sql_text *text = &analysis->text;
    if (!analysis->session)
        return refuse(text, name->span,
                      "this table's session has been freed, so it can name no view");
    struct view *view = view_find(analysis->session, name);
    if (view) return view;
    if (name->qualifier && !is_global(name)) return refuse_database(analysis, name);
    const char *bare = name->name;
    bool other_kind = find(analysis->session, bare, !is_global(name));
    if (other_kind && is_global(name))
        return refuse(
            text, name->span,
            "%s is not a global view; call it %s, or make it with CREATE GLOBAL TEMPORARY VIEW",
            bare, bare);
    if (other_kind)
        return refuse(text, name->span, "%s is a global view; call it " GLOBAL_DATABASE ".%s", bare,
                      bare);
    return refuse(text, name->span, "there is no %s %.100s; SHOW TABLES%s lists them",
                  is_global(name) ? "global view" : "table or view", bare,
                  is_global(name) ? " IN " GLOBAL_DATABASE : "");
}

const struct relation *view_definition(struct analysis *analysis,
                                       const struct statement *statement) {
    return relation_renamed(analysis, analyse_query(analysis, statement->query), NULL,
                            statement->columns);
}

/* Gives the view a new plan. If the view was cached, the new plan is cached at the same level. */
static void redefine(struct view *view, struct workspace *workspace,
                     const struct relation *relation) {
    struct catalog *catalog = view->session->catalog;
    struct cache *cache = view->cached ? cache_find(catalog, view->relation->plan) : NULL;
    if (cache && !plan_equal(relation->plan, cache->plan)) {
        rdd_level level = cache->level;
        view_uncache(catalog, view);
        if (!cache_find(catalog, relation->plan))
            cache_add(catalog, workspace, relation->plan, level, view->name);
        view->cached = true;
    }
    workspace_release(view->workspace);
    view->workspace = workspace_retain(workspace);
    view->relation = relation;
    view->version = catalog->version;
}

static bool bring_up_to_date(struct view *view, const struct view *defining, uint32_t depth,
                             struct error *error) {
    if (!view->statement || !view->session || view->version == view->session->catalog->version)
        return true;
    struct analysis analysis = analysis_of(
        workspace_new(), view->session, (rdd_bytes){view->statement, view->statement_size}, error);
    analysis.functions = &view->session->catalog->functions;
    analysis.defining = defining;
    analysis.depth = depth;
    const struct statement *statement = parse_statement(&analysis.text);
    const struct relation *relation = statement ? view_definition(&analysis, statement) : NULL;
    if (relation) redefine(view, analysis.workspace, relation);
    workspace_release(analysis.workspace);
    return relation;
}

const struct relation *view_relation(struct analysis *analysis, struct view *view,
                                     struct span span) {
    struct error *error = analysis->text.error;
    if (!view) return NULL;
    if (view == analysis->defining)
        return refuse(&analysis->text, span,
                      "the view %s would be defined by itself; give the new one another name",
                      view->name);
    if (!bring_up_to_date(view, analysis->defining, analysis->depth, error)) {
        if (strncmp(error->message, "in the view", 11) != 0)
            error_set(error, "in the view %s: %s", view->name, error->message);
        return NULL;
    }
    workspace_borrow(analysis->workspace, view->workspace);
    return view->relation;
}

struct view *view_create(struct analysis *analysis, const struct syntax *name,
                         const struct relation *relation, bool from_text) {
    struct catalog *catalog = analysis->session->catalog;
    if (name->qualifier && !is_global(name)) return refuse_database(analysis, name);
    struct view *view = view_find(analysis->session, name);
    if (view) view_drop(catalog, view);
    rdd_bytes text = analysis->text.text;
    view = xmalloc(sizeof *view);
    *view = (struct view){xstrdup(name->name),
                          is_global(name),
                          analysis->session,
                          from_text ? xmemdup(text.data, text.size) : NULL,
                          text.size,
                          catalog->version,
                          workspace_retain(analysis->workspace),
                          relation,
                          false};
    array_push(&catalog->views, view);
    return view;
}

/* Whether another view needs the same cache. A view defined as `SELECT * FROM t` has the same plan
 * as t, and uncaching or dropping that view must leave t cached. */
static bool shares_cache(struct catalog *catalog, const struct view *view) {
    array_each (other, &catalog->views) {
        if (*other == view || !plan_equal((*other)->relation->plan, view->relation->plan)) continue;
        if ((*other)->cached || (view->statement && !view->cached)) return true;
    }
    return false;
}

void view_uncache(struct catalog *catalog, struct view *view) {
    if (!shares_cache(catalog, view)) cache_remove(catalog, view->relation->plan);
    view->cached = false;
}

static void view_free(struct catalog *catalog, struct view *view) {
    for (size_t i = catalog->views.count; i-- > 0;)
        if (catalog->views.items[i] == view) array_swap_remove(&catalog->views, i);
    catalog->version++;
    workspace_release(view->workspace);
    free(view->statement);
    free(view->name);
    free(view);
}

void view_drop(struct catalog *catalog, struct view *view) {
    view_uncache(catalog, view);
    view_free(catalog, view);
}
