#include "driver/api/handle.h"

#include "driver/engine/resume/hashes.h"
#include "runtime/base/assert.h"
#include "runtime/base/random.h"
#include "runtime/launch/scratch.h"

#include <stdio.h>

struct handles {
    ARRAY(rdd *) list;
};

static rdd *handle_alloc(rdd_context *context, struct schema schema) {
    rdd *handle = xcalloc(1, sizeof *handle + schema.count * sizeof(rdd_type));
    for (uint32_t i = 0; i < schema.count; i++) handle->types[i] = schema.types[i];
    handle->context = context;
    handle->schema = (struct schema){handle->types, schema.count};
    handle->references = 1;
    return handle;
}

static void link_handle(rdd *handle) {
    handle->next = handle->context->rdds;
    if (handle->next) handle->next->previous = handle;
    handle->context->rdds = handle;
}

static void free_input(struct buffer *input, uint32_t partitions) {
    for (uint32_t i = 0; input && i < partitions; i++) buffer_fini(&input[i]);
    free(input);
}

static void handle_free(rdd *handle) {
    *(handle->previous ? &handle->previous->next : &handle->context->rdds) = handle->next;
    if (handle->next) handle->next->previous = handle->previous;
    free_input(handle->input, handle->partitions);
    node_release(handle->node);
    node_release(handle->partitioner);
    array_fini(&handle->dependencies);
    array_each (folder, &handle->folders) free(*folder);
    array_fini(&handle->folders);
    free(handle->error);
    free(handle->name);
    free(handle->broadcast);
    free(handle);
}

void context_free_handles(rdd_context *context) {
    for (rdd *handle = context->rdds, *next; handle; handle = next) {
        next = handle->next;
        handle_free(handle);
    }
    array_fini(&context->unsynced);
    seeds_fini(&context->seeds);
}

rdd *handle_error(rdd_context *context, const char *format, ...) {
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&error, format, arguments);
    va_end(arguments);
    rdd *handle = handle_alloc(context, (struct schema){0});
    handle->error = xstrdup(error.message);
    pthread_mutex_lock(&context->lock);
    link_handle(handle);
    pthread_mutex_unlock(&context->lock);
    return handle;
}

void handle_update(rdd *handle, const struct node *changed) {
    const struct node *old = handle->node;
    handle->node = node_new(changed);
    node_release(old);
    if (handle->unsynced_at) return;
    array_push(&handle->context->unsynced, handle);
    handle->unsynced_at = handle->context->unsynced.count;
}

static void add_dependency(rdd *handle, rdd *needed) {
    needed->references++;
    handle->lineage_hash = random_stream(handle->lineage_hash, needed->lineage_hash);
    array_push(&handle->dependencies, needed);
}

static struct function function_of(const rdd_fn *fn) {
    struct function function = {.code = fn->code,
                                .env = {fn->env, fn->env_size},
                                .hooks = fn->hooks,
                                .broadcast_count = fn->broadcast_count};
    for (uint32_t i = 0; i < fn->broadcast_count; i++)
        function.broadcasts[i] = fn->broadcasts[i]->handle->id;
    return function;
}

/* NULL if the RDD can be made; otherwise a handle that carries the reason why not. */
static rdd *refuse_spec(rdd_context *context, const struct rdd_spec *spec) {
    const char *label = spec->node.label;
    for (uint32_t i = 0; i < spec->parent_count; i++)
        if (spec->parents[i]->error) return handle_retain(spec->parents[i]);
    for (const rdd_fn *fn = spec->functions; fn < spec->functions + NODE_FUNCTIONS; fn++) {
        if (fn->broadcast_count > RDD_MAX_BROADCASTS)
            return handle_error(context, "%s: a function takes at most %d broadcasts", label,
                                RDD_MAX_BROADCASTS);
        for (uint32_t i = 0; i < fn->broadcast_count; i++)
            if (fn->broadcasts[i]->handle->error) return handle_retain(fn->broadcasts[i]->handle);
        if (fn->env_size > MAX_RECORD_BYTES)
            return handle_error(context, "%s: an environment may be at most 1 GiB", label);
    }
    if (spec->node.partitions > MAX_PARTITIONS)
        return handle_error(context, "%s: an RDD may have at most %d partitions", label,
                            MAX_PARTITIONS);
    if (spec->node.schema.count > MAX_COLUMNS)
        return handle_error(context, "%s: a record may have at most %d columns", label,
                            MAX_COLUMNS);
    struct node code_only = {.schema = spec->node.schema};
    for (size_t i = 0; i < NODE_FUNCTIONS; i++)
        code_only.functions[i] =
            (struct function){.code = spec->functions[i].code, .hooks = spec->functions[i].hooks};
    if (!node_is_portable(&code_only))
        return handle_error(context,
                            "%s: a function or type is not in static storage, so it cannot be sent "
                            "to executors; define it at file scope",
                            label);
    return NULL;
}

static uint64_t estimate_bytes(const struct rdd_spec *spec) {
    if (spec->estimated_bytes) return spec->estimated_bytes;
    uint64_t total = 0;
    for (uint32_t i = 0; i < spec->parent_count; i++)
        total = MIN(total + spec->parents[i]->estimated_bytes, (uint64_t)1 << 60);
    return total;
}

/* Threads that make alike RDDs get their seeds in the order that they come, so a resumed run takes
 * each seed from the journal, and gives no new RDD one that is there. */
static uint64_t choose_seed(const rdd *handle, const struct node *node) {
    struct seeds *seeds = &handle->context->seeds;
    struct resume *resume = handle->context->resume;
    if (!resume || !node->functions[0].code) return seeds_next(seeds, node, handle->ancestry);
    uint64_t key = resume_next_key(resume, handle->lineage_hash);
    uint64_t seed;
    if (resume_recall(resume, key, &seed)) return seed;
    do seed = seeds_next(seeds, node, handle->ancestry);
    while (resume_was_chosen(resume, seed));
    resume_remember(resume, key, seed);
    return seed;
}

rdd *handle_new(rdd_context *context, const struct rdd_spec *spec) {
    rdd *handle = refuse_spec(context, spec);
    if (handle) {
        free_input(spec->input, spec->node.partitions);
        return handle;
    }
    const rdd *first = spec->parent_count ? spec->parents[0] : NULL;
    struct node node = spec->node;
    if (!node.partitions && first) node.partitions = first->partitions;
    handle = handle_alloc(context, node.schema);
    handle->partitions = node.partitions;
    handle->estimated_bytes = estimate_bytes(spec);
    handle->input = spec->input;
    handle->partitioner =
        node_retain(spec->keeps_partitioner && first ? first->partitioner : spec->partitioner);
    struct parent *parents = xcalloc(spec->parent_count, sizeof *parents);
    node.parents = parents;
    node.parent_count = spec->parent_count;
    for (size_t i = 0; i < NODE_FUNCTIONS; i++)
        node.functions[i] = function_of(&spec->functions[i]);
    if (context->resume) handle->lineage_hash = handle->own_hash = hash_node(&node, spec->input);

    pthread_mutex_lock(&context->lock);
    node.id = handle->id = ++context->last_id;
    if (first && !node.site) node.site = first->node->site;
    for (uint32_t i = 0; i < spec->parent_count; i++) {
        parents[i] = (struct parent){spec->parents[i]->id, spec->parents[i]->partitions};
        add_dependency(handle, spec->parents[i]);
        handle->ancestry |= spec->parents[i]->ancestry;
    }
    for (const rdd_fn *fn = spec->functions; fn < spec->functions + NODE_FUNCTIONS; fn++)
        for (uint32_t i = 0; i < fn->broadcast_count; i++)
            add_dependency(handle, fn->broadcasts[i]->handle);
    handle->ancestry = ancestry_of(&node, handle->ancestry);
    node.seed = choose_seed(handle, &node);
    handle_update(handle, &node);
    link_handle(handle);
    pthread_mutex_unlock(&context->lock);
    free(parents);
    return handle;
}

rdd *handle_new_child(rdd *parent, struct rdd_spec spec) {
    spec.parents = &parent;
    spec.parent_count = 1;
    return handle_new(parent->context, &spec);
}

static bool sync_locked(rdd_context *context, struct error *error) {
    array_each (unsynced, &context->unsynced) {
        rdd *handle = *unsynced;
        if (!handle) continue;
        if (!engine_define(context->engine, handle->node, error)) return false;
        if (handle->input) engine_hold_input(context->engine, handle->id, handle->input);
        handle->input = NULL;
        handle->defined = true;
        handle->unsynced_at = 0;
        *unsynced = NULL;
    }
    context->unsynced.count = 0;
    return true;
}

bool context_sync(rdd_context *context, struct error *error) {
    pthread_mutex_lock(&context->lock);
    bool synced = sync_locked(context, error);
    pthread_mutex_unlock(&context->lock);
    return synced;
}

/* Drops one reference to each, children before their parents, and empties the list. Unlocks the
 * context, so that no other thread waits while checkpoints are removed. */
static void release_and_unlock(rdd_context *context, struct handles *pending) {
    ARRAY(char *) folders = {0};
    while (pending->list.count) {
        rdd *handle = array_pop(&pending->list);
        ASSERT(handle->references > 0);
        if (--handle->references) continue;
        if (handle->unsynced_at) context->unsynced.items[handle->unsynced_at - 1] = NULL;
        while (context->unsynced.count && !array_last(&context->unsynced))
            context->unsynced.count--;
        if (handle->defined) engine_release(context->engine, handle->id);
        array_each (dependency, &handle->dependencies) array_push(&pending->list, *dependency);
        while (handle->folders.count) array_push(&folders, array_pop(&handle->folders));
        handle_free(handle);
    }
    pthread_mutex_unlock(&context->lock);
    array_each (folder, &folders) {
        remove_tree(*folder);
        free(*folder);
    }
    array_fini(&folders);
    array_fini(&pending->list);
}

void handle_release(rdd *source) {
    if (!source) return;
    rdd_context *context = source->context;
    struct handles pending = {0};
    array_push(&pending.list, source);
    pthread_mutex_lock(&context->lock);
    release_and_unlock(context, &pending);
}

rdd *handle_retain(rdd *source) {
    pthread_mutex_lock(&source->context->lock);
    source->references++;
    pthread_mutex_unlock(&source->context->lock);
    return source;
}

const struct node *handle_node(rdd *handle) {
    pthread_mutex_lock(&handle->context->lock);
    const struct node *node = node_retain(handle->node);
    pthread_mutex_unlock(&handle->context->lock);
    return node;
}

/* The blocks of a refreshed source's descendants are discarded, so the next action pins them anew.
 * The list has children before their parents. */
static void unpin_descendants(rdd *source) {
    uint64_t walk = source->visited = ++source->context->last_walk;
    for (rdd *handle = source; handle; handle = handle->previous) {
        array_each (dependency, &handle->dependencies)
            if ((*dependency)->visited == walk) handle->visited = walk;
        if (handle->visited == walk) handle->pin = (struct pin){0};
    }
}

void handle_become_source(rdd *handle, enum op op, rdd_bytes parameters,
                          enum source_records records) {
    rdd_context *context = handle->context;
    pthread_mutex_lock(&context->lock);
    struct node node = *handle->node;
    node.op = op;
    node.dependency = DEPENDS_ONE_TO_ONE;
    node.parent_count = 0;
    node.parameters = parameters;
    node.refreshes += records == NEW_RECORDS;
    memset(node.functions, 0, sizeof node.functions);
    if (records == NEW_RECORDS) unpin_descendants(handle);
    if (records == NEW_RECORDS && context->resume) handle->own_hash = hash_node(&node, NULL);
    handle_update(handle, &node);
    /* The engine must have the new node before the parents are released. If it refuses the node,
     * the parents stay, and the next action reports the error. */
    struct error ignored;
    struct handles pending = {0};
    if (sync_locked(context, &ignored))
        while (handle->dependencies.count)
            array_push(&pending.list, array_pop(&handle->dependencies));
    release_and_unlock(context, &pending);
}

void handle_own_folder(rdd *handle, const char *folder) {
    pthread_mutex_lock(&handle->context->lock);
    array_push(&handle->folders, xstrdup(folder));
    pthread_mutex_unlock(&handle->context->lock);
}

void handle_set_site(rdd *made, const char *file, int line) {
    const char *slash = strrchr(file, '/');
    char site[256];
    snprintf(site, sizeof site, "%s:%d", slash ? slash + 1 : file, line);
    struct handles pending = {0};
    array_push(&pending.list, made);
    pthread_mutex_lock(&made->context->lock);
    while (pending.list.count) {
        rdd *handle = array_pop(&pending.list);
        if (handle->has_own_site) continue;
        handle->has_own_site = true;
        if (handle->error) {
            char *plain = handle->error;
            handle->error = xformat("%.700s (at %s)", plain, site);
            free(plain);
            continue;
        }
        struct node node = *handle->node;
        node.site = site;
        node.returned = handle == made;
        handle_update(handle, &node);
        for (uint32_t i = 0; i < node.parent_count; i++)
            array_push(&pending.list, handle->dependencies.items[i]);
    }
    pthread_mutex_unlock(&made->context->lock);
    array_fini(&pending.list);
}
