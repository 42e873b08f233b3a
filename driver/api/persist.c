/* Storage levels on RDDs, and the status of their blocks. */
#include "driver/api/errors.h"
#include "driver/api/versions.h"
#include "runtime/base/clock.h"
#include "storage/blocks/level.h"

/* In seconds: longer than any job, yet small enough to hold as nanoseconds. */
#define LONGEST_WAIT 1e9

rdd_level rdd_get_level(rdd *source) {
    const struct node *node = handle_node(source);
    rdd_level level = node ? node->level : RDD_NONE;
    node_release(node);
    return level;
}

/* Changes the level from RDD_NONE or to it, but never from one level to another, and returns the
 * old one. Each change starts a new epoch, so that copies begun at the old level are refused. */
static rdd_level swap_level(rdd *source, rdd_level level) {
    pthread_mutex_lock(&source->context->lock);
    struct node node = *source->node;
    rdd_level old = node.level;
    node.level = level;
    node.epoch++;
    if (old != level && (old == RDD_NONE || level == RDD_NONE)) {
        versions_level_changed(source, &node);
        handle_update(source, &node);
    }
    pthread_mutex_unlock(&source->context->lock);
    return old;
}

rdd *rdd_persist(rdd *source, rdd_level level) {
    struct error error;
    if (source->error) return source;
    if (!level_check(level, &error))
        return handle_error(source->context, "persist: %s", error.message);
    rdd_level old = level == RDD_NONE ? rdd_get_level(source) : swap_level(source, level);
    if (old == RDD_NONE || old == level) return source;
    return handle_error(source->context,
                        "persist: cannot change RDD %u from %s to %s; call rdd_unpersist first",
                        source->id, rdd_level_name(old), rdd_level_name(level));
}

rdd *rdd_cache(rdd *source) { return rdd_persist(source, RDD_MEMORY_ONLY); }

static bool sync_or_fail(rdd *source) {
    struct error error;
    if (source->error) return context_fail(source->context, "%s", source->error);
    return context_sync(source->context, &error) ||
           context_fail(source->context, "%s", error.message);
}

rdd *rdd_unpersist(rdd *source) {
    if (!source->error && swap_level(source, RDD_NONE) != RDD_NONE) sync_or_fail(source);
    return source;
}

rdd_storage *rdd_storage_status(rdd *source) {
    return sync_or_fail(source) ? engine_storage(source->context->engine, source->id) : NULL;
}

bool rdd_await_copies(rdd *source, double seconds) {
    double nanoseconds = (seconds > 0 ? MIN(seconds, LONGEST_WAIT) : 0) * (double)SECOND;
    return sync_or_fail(source) &&
           engine_await_copies(source->context->engine, source->id, (uint64_t)nanoseconds);
}
