/* What a context knows of SQL: its sessions, their views, the caches, and the program's tables. One
 * lock guards it all, and no job runs under it. */
#ifndef DRIVER_SQL_CATALOG_H
#define DRIVER_SQL_CATALOG_H

#include "driver/api/results.h"
#include "driver/sql/binder/analysis.h"
#include "driver/sql/statistics.h"
#include "runtime/base/map.h"

#define GLOBAL_DATABASE "global_temp"

struct view {
    char *name;
    bool global;
    rdd_session *session; /* the one that made it; NULL once that is freed */
    /* As in Spark, a view made from SQL text follows the views that it names when they are
     * replaced. `statement` is then its CREATE, and `relation` was worked out from it at `version`.
     */
    char *statement;
    size_t statement_size;
    uint64_t version;
    struct workspace *workspace;
    const struct relation *relation;
    bool cached; /* CACHE TABLE named this view, and not just an equal one */
};

struct cache {
    uint64_t id; /* changes when it is emptied */
    struct workspace *workspace;
    const struct plan *plan;
    rdd_level level;
    char *name;
    rdd *rdd; /* persisted; NULL until it is first read */
    struct table_statistics statistics;
};

struct catalog {
    struct attachment attachment;
    rdd_context *context;
    pthread_mutex_t lock;
    ARRAY(rdd_session *) sessions;
    ARRAY(struct view *) views;
    ARRAY(struct cache) caches;
    struct map tables;
    struct function_registry functions; /* which has a lock of its own */
    uint64_t version;                   /* rises when a name may have come to mean something else */
    uint64_t last_cache, last_session;
    bool optimizes; /* RDD_SQL_OPTIMIZE; it never changes */
};

struct rdd_session {
    struct catalog *catalog;
    uint64_t id; /* from 1 */
};

/* Immutable. It has an error, or else a relation. */
struct rdd_table {
    struct catalog *catalog;
    struct workspace *workspace;
    const struct relation *relation;
    const char *error;
    uint64_t session; /* the id of the one it came from, which may have been freed */
};

/* ---- catalog.c ---- */

struct catalog *catalog_new(rdd_context *context);
/* The context's own, which is made on first use. */
struct catalog *context_catalog(rdd_context *context);
void catalog_free(struct catalog *catalog);
rdd_session *session_new(struct catalog *catalog);
/* Takes over the workspace. */
rdd_table *table_new(struct catalog *catalog, uint64_t session, struct workspace *workspace,
                     const struct relation *relation, const struct error *error);

/* The caller of these holds the catalog's lock. A view stays valid only while it is held. */

/* NULL if there is none. */
struct view *view_find(rdd_session *session, const struct syntax *name);
/* The same, with an error if there is none. */
struct view *view_named(struct analysis *analysis, const struct syntax *name);
/* The view's current relation, which the analysis's workspace then keeps alive. `view` may be NULL
 * after an error. */
const struct relation *view_relation(struct analysis *analysis, struct view *view,
                                     struct span span);
/* The relation that a CREATE VIEW or CACHE TABLE with a query defines. */
const struct relation *view_definition(struct analysis *analysis,
                                       const struct statement *statement);
/* Replaces any view of that name. With `from_text`, the analysis's text is its statement. */
struct view *view_create(struct analysis *analysis, const struct syntax *name,
                         const struct relation *relation, bool from_text);
void view_drop(struct catalog *catalog, struct view *view);
void view_uncache(struct catalog *catalog, struct view *view);

/* ---- caches.c. The caller of these holds the lock ---- */

struct cache *cache_find(struct catalog *catalog, const struct plan *plan);
/* A plan that is cached already keeps its level, with a warning. `name` may be NULL. */
void cache_add(struct catalog *catalog, struct workspace *workspace, const struct plan *plan,
               rdd_level level, const char *name);
void cache_remove(struct catalog *catalog, const struct plan *plan);
void cache_clear(struct catalog *catalog);

/* These take the lock themselves. */

bool is_cached(struct catalog *catalog, const struct plan *plan);
/* A new reference to the plan's persisted RDD; NULL if it is not cached. */
rdd *cache_rdd(struct catalog *catalog, const struct plan *plan);
/* Lists the plan's files again, and empties every cache that is made from it or from them. */
bool cache_refresh(struct catalog *catalog, const struct plan *plan, struct error *error);

/* ---- statements.c ---- */

/* Takes the lock itself. A failure is recorded in the returned table, and not in the context. */
rdd_table *statement_run(rdd_session *session, rdd_bytes text, enum statement_kind *kind);

#endif
