/* Storage levels on RDDs, local checkpoints, and the status of their blocks.
 *
 * rdd_persist only changes the level in the RDD's node. The next action passes that node to the
 * core (lineage_define), which sends it to executors with their tasks. A task stores and replicates
 * each partition as it computes it (executor/blocks/persisted.c), and the core restores the copies
 * that are lost later (driver/core/blocks/repair.h). */
#include "driver/api/errors.h"
#include "driver/api/narrow.h"
#include "driver/api/results.h"
#include "driver/api/versions.h"
#include "runtime/base/clock.h"
#include "storage/blocks/level.h"

/* In seconds: longer than any job, yet small enough to hold as nanoseconds. */
#define LONGEST_WAIT 1e9

rdd_level rdd_get_level(rdd *source) {
    const struct node *node = handle_node(source);
    rdd_level level = node && node_is_persisted(node) ? node->level : RDD_NONE;
    node_release(node);
    return level;
}

/* Each change starts a new epoch, so that copies begun at the old level are refused. The caller
 * holds the context's lock. */
static void set_level(rdd *source, rdd_level level) {
    struct node node = *source->node;
    node.level = level;
    node.cached_globals = 0;
    node.epoch++;
    versions_level_changed(source, &node);
    source->usage = (struct usage){.level_changed_at = ++source->context->last_walk};
    handle_update(source, &node);
}

/* Changes the level from RDD_NONE or to it, but never from one level to another, and returns the
 * old one. A local checkpoint keeps its level, and is reported to have had the one asked for. */
static rdd_level swap_level(rdd *source, rdd_level level) {
    pthread_mutex_lock(&source->context->lock);
    const struct node *node = source->node;
    rdd_level old = node_is_persisted(node) ? node->level : RDD_NONE;
    if (node->op == OP_LOCAL_CHECKPOINT) old = level;
    if (old != level && (old == RDD_NONE || level == RDD_NONE)) set_level(source, level);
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

/* Brings the engine up to date with the handles. A failure becomes the calling thread's error. */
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

/* A level like the RDD's own, at which eviction drops nothing and one executor may be lost. */
static rdd_level level_for_checkpoint(rdd *source) {
    rdd_level level = rdd_get_level(source);
    uint32_t least = MIN(rdd_executors(source->context, NULL, 0), 2U);
    uint32_t copies = MAX(rdd_level_copies(level), least);
    rdd_level flags = level ? level - RDD_COPIES(rdd_level_copies(level)) : RDD_USE_MEMORY;
    return (flags & ~(rdd_level)RDD_AUTOMATIC) | RDD_USE_DISK | RDD_COPIES(copies);
}

rdd *rdd_local_checkpoint(rdd *source) {
    if (source->error) return source;
    rdd_context *context = source->context;
    rdd_level level = level_for_checkpoint(source);
    pthread_mutex_lock(&context->lock);
    bool done = source->node->op == OP_LOCAL_CHECKPOINT;
    if (!done && level != source->node->level) set_level(source, level);
    pthread_mutex_unlock(&context->lock);
    if (done) return source;

    struct error error;
    rdd *counts = make_counts(source);
    struct builder rows;
    builder_init(&rows, counts->schema, NULL);
    bool computed = action_run(
        counts, (struct job_request){"local_checkpoint", .partition_count = counts->partitions},
        &rows, &error);
    builder_fini(&rows);
    handle_release(counts);
    if (!computed) return handle_error(context, "%s", error.message);
    /* A block may be missing because a disk is full, or an executor has just been lost. The lineage
     * then stays, as it is the only way to that partition. */
    rdd_storage *status = engine_storage(context->engine, source->id);
    if (status->cached_partitions == status->partitions)
        handle_become_source(source, OP_LOCAL_CHECKPOINT, (rdd_bytes){0}, SAME_RECORDS);
    free(status);
    return source;
}
