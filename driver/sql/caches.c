/* Cached plans. Each is one persisted RDD, made when a query first needs it. */
#include "driver/sql/catalog.h"
#include "driver/sql/physical/lower.h"
#include "driver/sql/sources/file_table.h"

struct cache *cache_find(struct catalog *catalog, const struct plan *plan) {
    array_each (cache, &catalog->caches)
        if (plan_equal(cache->plan, plan)) return cache;
    return NULL;
}

bool is_cached(struct catalog *catalog, const struct plan *plan) {
    pthread_mutex_lock(&catalog->lock);
    bool cached = cache_find(catalog, plan);
    pthread_mutex_unlock(&catalog->lock);
    return cached;
}

void cache_add(struct catalog *catalog, struct workspace *workspace, const struct plan *plan,
               rdd_level level, const char *name) {
    const struct cache *cache = cache_find(catalog, plan);
    if (cache && cache->level != level)
        fprintf(stderr,
                "rdd: warning: this table is already cached at %s, and keeps that level; uncache "
                "it first to use %s\n",
                rdd_level_name(cache->level), rdd_level_name(level));
    if (cache || level == RDD_NONE) return;
    array_push(&catalog->caches,
               (struct cache){++catalog->last_cache, workspace_retain(workspace), plan, level,
                              .name = xstrdup(name ? name : "table")});
}

static void cache_empty(struct catalog *catalog, struct cache *cache) {
    if (cache->rdd) handle_release(rdd_unpersist(cache->rdd));
    cache->rdd = NULL;
    statistics_fini(&cache->statistics);
    cache->id = ++catalog->last_cache;
}

void cache_remove(struct catalog *catalog, const struct plan *plan) {
    struct cache *cache = cache_find(catalog, plan);
    if (!cache) return;
    array_each (view, &catalog->views)
        (*view)->cached &= !plan_equal((*view)->relation->plan, plan);
    cache_empty(catalog, cache);
    workspace_release(cache->workspace);
    free(cache->name);
    array_swap_remove(&catalog->caches, (size_t)(cache - catalog->caches.items));
}

void cache_clear(struct catalog *catalog) {
    while (catalog->caches.count) cache_remove(catalog, array_last(&catalog->caches).plan);
}

/* Lowering may run a job, so it is done without the lock. If another thread makes the RDD first,
 * that one is used. */
rdd *cache_rdd(struct catalog *catalog, const struct plan *plan) {
    pthread_mutex_lock(&catalog->lock);
    struct cache *cache = cache_find(catalog, plan);
    struct cache seen = cache ? *cache : (struct cache){0};
    if (seen.rdd) handle_retain(seen.rdd);
    if (cache && !seen.rdd) workspace_retain(seen.workspace);
    pthread_mutex_unlock(&catalog->lock);
    if (!seen.plan || seen.rdd) return seen.rdd;

    rdd *made = lower_for_cache(catalog, seen.plan);
    pthread_mutex_lock(&catalog->lock);
    cache = cache_find(catalog, plan);
    if (cache && cache->id == seen.id && !made->error) {
        if (!cache->rdd)
            cache->rdd = handle_retain(rdd_persist(rdd_set_name(made, cache->name), cache->level));
        made = release_and_return(made, handle_retain(cache->rdd));
    }
    pthread_mutex_unlock(&catalog->lock);
    workspace_release(seen.workspace);
    return made;
}

/* ---- Refreshing ---- */

/* The sources that a REFRESH must list again. The same files may have been opened several times,
 * which gives separate sources with equal digests. */
struct refresh {
    const struct plan *table;
    ARRAY(const struct plan *) sources;
    ARRAY(struct workspace *) workspaces; /* retained, to keep those sources alive */
    bool gathers_any;                     /* if false, it adds only sources equal to those it has */
};

static bool is_among_sources(const struct refresh *refresh, const struct plan *plan) {
    array_each (source, &refresh->sources)
        if (plan_equal(*source, plan)) return true;
    return false;
}

static bool gather_source(const struct plan *plan, void *state) {
    struct refresh *refresh = state;
    if (plan->kind != PLAN_FILES || !(refresh->gathers_any || is_among_sources(refresh, plan)))
        return false;
    array_each (source, &refresh->sources)
        if ((*source)->files == plan->files) return false;
    array_push(&refresh->sources, plan);
    return false;
}

static void gather_from(struct refresh *refresh, struct workspace *workspace,
                        const struct plan *plan) {
    plan_any(plan, gather_source, refresh);
    array_push(&refresh->workspaces, workspace_retain(workspace));
}

static bool is_affected(const struct plan *plan, void *state) {
    const struct refresh *refresh = state;
    return plan_equal(plan, refresh->table) || is_among_sources(refresh, plan);
}

bool cache_refresh(struct catalog *catalog, const struct plan *plan, struct error *error) {
    struct refresh refresh = {plan, .gathers_any = true};
    plan_any(plan, gather_source, &refresh);
    refresh.gathers_any = false;
    pthread_mutex_lock(&catalog->lock);
    array_each (cache, &catalog->caches) gather_from(&refresh, cache->workspace, cache->plan);
    array_each (view, &catalog->views)
        gather_from(&refresh, (*view)->workspace, (*view)->relation->plan);
    pthread_mutex_unlock(&catalog->lock);

    size_t done = 0;
    while (done < refresh.sources.count &&
           file_table_refresh(refresh.sources.items[done]->files, error))
        done++;
    bool complete = done == refresh.sources.count;
    pthread_mutex_lock(&catalog->lock);
    array_each (cache, &catalog->caches)
        if ((complete || done) && plan_any(cache->plan, is_affected, &refresh))
            cache_empty(catalog, cache);
    pthread_mutex_unlock(&catalog->lock);
    array_each (workspace, &refresh.workspaces) workspace_release(*workspace);
    array_fini(&refresh.workspaces);
    array_fini(&refresh.sources);
    return complete;
}
