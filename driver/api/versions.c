#include "driver/api/versions.h"

#include "driver/api/fingerprints.h"

/* A walk up the lineage, under the context's lock. */
struct walk {
    uint64_t stamp;
    ARRAY(rdd *) pending;
};

static struct walk walk_new(rdd_context *context) {
    return (struct walk){.stamp = ++context->last_walk};
}

static void walk_add(struct walk *walk, rdd *handle) {
    if (handle->visited != walk->stamp) array_push(&walk->pending, handle);
    handle->visited = walk->stamp;
}

static void walk_add_parents(struct walk *walk, const rdd *handle) {
    for (uint32_t i = 0; i < handle->node->parent_count; i++)
        walk_add(walk, handle->dependencies.items[i]);
}

static void set_version(rdd *handle, uint32_t version) {
    if (handle->node->globals == version) return;
    struct node node = *handle->node;
    node.globals = version;
    node.globals_until = UINT32_MAX;
    handle_update(handle, &node);
}

uint64_t versions_pin(rdd *source, struct job_request *request) {
    rdd_context *context = source->context;
    pthread_mutex_lock(&context->lock);
    /* A job over some partitions, as for rdd_take, computes only those up to the first shuffle. */
    struct walk some = walk_new(context);
    struct walk all = walk_new(context);
    walk_add(request->partition_count < source->partitions ? &some : &all, source);
    while (some.pending.count || all.pending.count) {
        bool whole = !some.pending.count;
        rdd *handle = array_pop(whole ? &all.pending : &some.pending);
        if (handle->pin.action || handle->is_checkpointed) continue;
        if (node_is_stored(handle->node)) {
            if (!handle->pin.first_globals) handle->pin.first_globals = request->globals;
            if (whole) handle->pin.action = all.stamp;
            set_version(handle, whole ? request->globals : 0);
        }
        whole |= handle->node->dependency == DEPENDS_SHUFFLE;
        walk_add_parents(whole ? &all : &some, handle);
    }
    fingerprints_assign(source, request, all.stamp);
    pthread_mutex_unlock(&context->lock);
    array_fini(&some.pending);
    array_fini(&all.pending);
    return all.stamp;
}

void versions_after_failure(rdd *source, uint64_t action, struct error *failure) {
    rdd_context *context = source->context;
    uint32_t earliest = UINT32_MAX;
    pthread_mutex_lock(&context->lock);
    struct walk walk = walk_new(context);
    for (walk_add(&walk, source); walk.pending.count;) {
        rdd *handle = array_pop(&walk.pending);
        if (handle->pin.action == action) handle->pin.action = 0;
        if (handle->pin.first_globals && handle->pin.first_globals != handle->node->globals)
            earliest = MIN(earliest, handle->pin.first_globals);
        walk_add_parents(&walk, handle);
    }
    pthread_mutex_unlock(&context->lock);
    array_fini(&walk.pending);
    struct error changes;
    if (strstr(failure->message, DIFFERENT_RECORDS) &&
        globals_describe_changes(engine_globals(context->engine), earliest, &changes))
        error_set(failure,
                  "%s. Since it was first computed, the program has changed %s; pass such a value "
                  "with RDD_WITH",
                  failure->message, changes.message);
}

void versions_checkpointed(rdd *handle) {
    rdd_context *context = handle->context;
    uint32_t version = globals_capture(engine_globals(context->engine));
    pthread_mutex_lock(&context->lock);
    if (!handle->pin.action && !handle->is_checkpointed) set_version(handle, version);
    handle->is_checkpointed = true;
    pthread_mutex_unlock(&context->lock);
    struct error ignored; /* the next action reports it */
    context_sync(context, &ignored);
    globals_release(engine_globals(context->engine), version);
}

/* An unpersisted RDD keeps its pin, and its files in the resume folder, for the sake of the RDDs
 * that were computed from its blocks. Later actions get a later version, to which the pin does not
 * apply. */
void versions_level_changed(rdd *handle, struct node *node) {
    handle->pin = (struct pin){0};
    if (node->level != RDD_NONE) node->resume = (struct node_resume){0};
    if (handle->is_checkpointed) return;
    if (node->level != RDD_NONE)
        node->globals = 0;
    else if (node->globals)
        node->globals_until =
            globals_close_version(engine_globals(handle->context->engine), node->globals);
}
