#include "driver/api/scope.h"

#include "runtime/base/map.h"

/* One reference that a scope will release. */
struct scoped_reference {
    rdd *handle;    /* NULL once the program has released it */
    size_t retains; /* calls of rdd_retain since, less the calls of rdd_release that matched them */
    struct scoped_reference *older; /* to the same handle, since a call may return its input */
};

struct rdd_scope {
    struct scopes *scopes;
    pthread_t thread;
    ARRAY(struct scoped_reference *) references;
};

struct scopes {
    struct attachment attachment;
    pthread_mutex_t lock;    /* guards these, and every scope */
    ARRAY(rdd_scope *) open; /* oldest first */
    struct map newest;       /* by handle, its newest scoped_reference */
};

static void scope_free(rdd_scope *scope) {
    array_each (reference, &scope->references) free(*reference);
    array_fini(&scope->references);
    free(scope);
}

static void scopes_free(struct attachment *attachment) {
    struct scopes *scopes = CONTAINER_OF(attachment, struct scopes, attachment);
    array_each (scope, &scopes->open) scope_free(*scope);
    array_fini(&scopes->open);
    map_fini(&scopes->newest);
    free(scopes);
}

static struct attachment *scopes_new(rdd_context *context) {
    (void)context;
    struct scopes *scopes = xmalloc(sizeof *scopes);
    *scopes = (struct scopes){.lock = PTHREAD_MUTEX_INITIALIZER};
    return &scopes->attachment;
}

static struct scopes *lock_scopes(rdd_context *context) {
    struct attachment *attachment = context_attachment(context, scopes_free, scopes_new);
    struct scopes *scopes = CONTAINER_OF(attachment, struct scopes, attachment);
    pthread_mutex_lock(&scopes->lock);
    return scopes;
}

/* Takes the reference out of its handle's list, so that no scope releases it. */
static void disown(struct scopes *scopes, struct scoped_reference *reference) {
    uintptr_t key = (uintptr_t)reference->handle;
    struct scoped_reference *newest = map_remove(&scopes->newest, key), **link = &newest;
    while (*link != reference) link = &(*link)->older;
    *link = reference->older;
    if (reference->older) reference->older->retains += reference->retains;
    if (newest) map_put(&scopes->newest, key, newest);
    reference->handle = NULL;
}

rdd *scope_adopt(rdd *handle) {
    /* A handle with an error stays, so that rdd_stop reports the error if no action did. */
    if (handle->error) return handle;
    struct scopes *scopes = lock_scopes(handle->context);
    for (size_t i = scopes->open.count; i-- > 0;) {
        if (!pthread_equal(scopes->open.items[i]->thread, pthread_self())) continue;
        struct scoped_reference *reference = xcalloc(1, sizeof *reference);
        reference->handle = handle;
        reference->older = map_put(&scopes->newest, (uintptr_t)handle, reference);
        array_push(&scopes->open.items[i]->references, reference);
        break;
    }
    pthread_mutex_unlock(&scopes->lock);
    return handle;
}

rdd *rdd__at(rdd *made, const char *file, int line) {
    if (file) handle_set_site(made, file, line);
    return scope_adopt(made);
}

rdd_broadcast *rdd__scoped_broadcast(rdd_broadcast *made) {
    return scope_adopt(made->handle)->broadcast;
}

rdd *rdd_retain(rdd *source) {
    struct scopes *scopes = lock_scopes(source->context);
    struct scoped_reference *reference = map_get(&scopes->newest, (uintptr_t)source);
    if (reference) reference->retains++;
    pthread_mutex_unlock(&scopes->lock);
    return handle_retain(source);
}

void rdd_release(rdd *source) {
    if (!source) return;
    struct scopes *scopes = lock_scopes(source->context);
    struct scoped_reference *reference = map_get(&scopes->newest, (uintptr_t)source);
    if (reference && reference->retains)
        reference->retains--;
    else if (reference)
        disown(scopes, reference);
    pthread_mutex_unlock(&scopes->lock);
    handle_release(source);
}

void rdd_broadcast_release(rdd_broadcast *broadcast) {
    if (broadcast) rdd_release(broadcast->handle);
}

rdd_scope *rdd_scope_begin(rdd_context *context) {
    struct scopes *scopes = lock_scopes(context);
    rdd_scope *scope = xmalloc(sizeof *scope);
    *scope = (rdd_scope){.scopes = scopes, .thread = pthread_self()};
    array_push(&scopes->open, scope);
    pthread_mutex_unlock(&scopes->lock);
    return scope;
}

void rdd_scope_end(rdd_scope *scope) {
    if (!scope) return;
    struct scopes *scopes = scope->scopes;
    pthread_t thread = scope->thread;
    ARRAY(rdd *) handles = {0};
    pthread_mutex_lock(&scopes->lock);
    size_t kept = 0;
    bool reached = false;
    array_each (open, &scopes->open) {
        reached |= *open == scope;
        if (!reached || !pthread_equal((*open)->thread, thread)) {
            scopes->open.items[kept++] = *open;
            continue;
        }
        array_each (reference, &(*open)->references) {
            if (!(*reference)->handle) continue;
            array_push(&handles, (*reference)->handle);
            disown(scopes, *reference);
        }
        scope_free(*open);
    }
    scopes->open.count = kept;
    pthread_mutex_unlock(&scopes->lock);
    /* Releasing may remove checkpoints, which other threads should not wait for. */
    while (handles.count) handle_release(array_pop(&handles));
    array_fini(&handles);
}
