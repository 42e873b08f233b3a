#include "driver/api/fingerprints.h"

#include "runtime/base/random.h"

static int compare_ids(const void *left, const void *right) {
    uint32_t a = (*(rdd *const *)left)->id;
    uint32_t b = (*(rdd *const *)right)->id;
    return (a > b) - (a < b);
}

struct handles {
    ARRAY(rdd *) list;
};

/* The handles whose fingerprints may depend on this action's globals, parents first. */
static struct handles list_unsettled(rdd *source, uint64_t action) {
    uint64_t walk = ++source->context->last_walk;
    struct handles found = {0};
    ARRAY(rdd *) pending = {0};
    for (array_push(&pending, source); pending.count;) {
        rdd *handle = array_pop(&pending);
        if (handle->visited == walk || (handle->pin.action && handle->pin.action != action))
            continue;
        handle->visited = walk;
        array_push(&found.list, handle);
        if (handle->is_checkpointed) continue;
        array_each (dependency, &handle->dependencies) array_push(&pending, *dependency);
    }
    array_fini(&pending);
    if (found.list.count) qsort(found.list.items, found.list.count, sizeof(rdd *), compare_ids);
    return found;
}

static uint64_t combine(const rdd *handle, uint64_t globals) {
    uint64_t hash = random_stream(handle->own_hash, handle->node->seed);
    if (node_has_function(handle->node)) hash = random_stream(hash, globals);
    array_each (dependency, &handle->dependencies)
        hash = random_stream(hash, (*dependency)->fingerprint);
    return hash;
}

static void set_files(rdd *handle, struct node_resume files) {
    if (!files.key && !handle->node->resume.key) return;
    struct node node = *handle->node;
    node.resume = files;
    handle_update(handle, &node);
}

/* `changed` if its fingerprint is not the one that the last action saw. */
static void track(rdd *handle, bool changed) {
    struct resume *resume = handle->context->resume;
    bool is_new = !handle->pin.key;
    if (is_new || changed) handle->pin.key = resume_next_key(resume, handle->fingerprint);
    set_files(handle, resume_track(resume, handle->node, handle->pin.key, is_new));
}

void fingerprints_assign(rdd *source, struct job_request *request, uint64_t action) {
    rdd_context *context = source->context;
    if (!context->resume) return;
    uint64_t globals =
        resume_hash_globals(context->resume, engine_globals(context->engine), request->globals);
    struct handles unsettled = list_unsettled(source, action);
    array_each (each, &unsettled.list) {
        rdd *handle = *each;
        uint64_t before = handle->fingerprint;
        if (!handle->is_checkpointed) handle->fingerprint = combine(handle, globals);
        if (node_is_stored(handle->node))
            track(handle, handle->fingerprint != before);
        else /* If it was persisted once, this action must still run its functions. */
            set_files(handle, (struct node_resume){0});
    }
    array_fini(&unsettled.list);
    uint64_t range = pair_key(request->first_partition, request->partition_count);
    request->key = resume_next_key(context->resume, random_stream(source->fingerprint, range));
}
