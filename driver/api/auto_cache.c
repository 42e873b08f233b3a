#include "driver/api/auto_cache.h"

#include "storage/formats/parameters.h"

typedef ARRAY(rdd *) handle_list;

static void add_parents(handle_list *pending, const rdd *handle) {
    for (uint32_t i = 0; i < handle->node->parent_count; i++)
        array_push(pending, handle->dependencies.items[i]);
}

static bool file_has_changed(struct pinned_file file) {
    struct stat status;
    return stat(file.path, &status) != 0 || (uint64_t)status.st_size != file.size ||
           modified_time(&status) != file.modified;
}

/* Whether a source might now fail, or give other records than before. */
static bool source_may_have_changed(const struct node *node) {
    /* The library's own generators read memory that it cannot watch, such as the ranks' arrays. */
    if (node->op == OP_STREAM && node->parent_count == 0)
        return strcmp(node->label, "generate") != 0;
    if (node->op != OP_FILES) return false;
    struct scan_plan plan = scan_plan_decode(node->parameters);
    const struct file_set *files = scan_plan_files(&plan);
    for (uint64_t i = 0; i < files->count; i++)
        if (file_has_changed(file_set_get(files, i))) return true;
    return false;
}

/* Whether something has changed that computing the RDD again would run into. */
static bool is_outdated(rdd *cached) {
    uint64_t walk = ++cached->context->last_walk;
    handle_list pending = {0};
    array_push(&pending, cached);
    bool outdated = false;
    while (!outdated && pending.count) {
        rdd *handle = array_pop(&pending);
        if (handle->visited == walk) continue;
        handle->visited = walk;
        outdated = handle->usage.level_changed_at > cached->usage.cached_at;
        if (node_is_stored(handle->node)) continue;
        outdated |= source_may_have_changed(handle->node);
        add_parents(&pending, handle);
    }
    array_fini(&pending);
    return outdated;
}

/* A range or a selection costs less than reading a block, and the others must really run. */
static bool may_be_cached(const struct node *node) {
    return node->op != OP_RANGE && node->op != OP_SELECT && node->op != OP_SAVE &&
           !node->has_effects;
}

/* `globals` is 0 to take the level away. */
static void set_cached(rdd *handle, uint32_t globals) {
    struct node node = *handle->node;
    node.level = globals ? RDD_AUTO : RDD_NONE;
    node.cached_globals = globals;
    node.epoch++;
    handle->usage.computed_with = globals;
    handle->usage.cached_at = ++handle->context->last_walk;
    handle_update(handle, &node);
}

/* Notes that the job reads the RDD. Returns whether it reads the parents too. `partial_walk` is 0
 * for a job that computes it whole, and otherwise the number of the walk. */
static bool visit(rdd *handle, uint32_t globals, uint64_t partial_walk) {
    uint32_t cached = handle->node->cached_globals;
    if (cached == globals && !is_outdated(handle)) return false;
    if (cached) set_cached(handle, 0);
    uint32_t earlier = handle->usage.computed_with;
    if (partial_walk) {
        bool seen = handle->usage.partial_walk == partial_walk;
        handle->usage.partial_walk = partial_walk;
        return !seen && !(earlier && node_is_stored(handle->node));
    }
    handle->usage.computed_with = globals;
    if (node_is_stored(handle->node)) return earlier == 0;
    if (earlier != globals || !may_be_cached(handle->node)) return true;
    handle->usage.cached_at = UINT64_MAX; /* so that only its sources are judged */
    if (!is_outdated(handle)) set_cached(handle, globals);
    return false;
}

void auto_cache_plan(rdd *source, const struct job_request *request) {
    rdd_context *context = source->context;
    if (!context->launch->settings.auto_cache) return;
    /* A sort's sampling and rdd_take read too little to count as computing an RDD. */
    bool counts = !request->internal && request->partition_count == source->partitions;
    handle_list pending = {0};
    array_push(&pending, source);
    pthread_mutex_lock(&context->lock);
    uint64_t walk = ++context->last_walk;
    while (pending.count) {
        rdd *handle = array_pop(&pending);
        if (visit(handle, request->globals, counts ? 0 : walk)) add_parents(&pending, handle);
    }
    pthread_mutex_unlock(&context->lock);
    array_fini(&pending);
}
