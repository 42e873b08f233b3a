/* The state behind an rdd_context, which every other file of the API builds on. Any thread.
 *
 * Each module of this folder uses only those before it in this order: seeds, context, handle,
 * scope, fingerprints, versions, auto_cache, errors, broadcast, describe, functions, partitioning,
 * results, sources, multiple, narrow, persist, shuffle, lookup, sort, try_map, combine, join,
 * aggregate, actions, stats, files_commit, files_source, files_save, files_dataset, files, start
 * and ranks. */
#ifndef DRIVER_API_CONTEXT_H
#define DRIVER_API_CONTEXT_H

#include "driver/api/seeds.h"
#include "driver/engine/engine.h"
#include "runtime/base/array.h"

#include <pthread.h>
#include <rdd.h>

/* State that a higher layer keeps until rdd_stop, such as the SQL catalog. */
struct attachment {
    void (*release)(struct attachment *attachment);
    struct attachment *next;
};

struct thread_error {
    pthread_t thread;
    char *message;
    bool handled; /* rdd_error has returned it, so it goes when its thread asks again */
};

struct rdd_context {
    struct launch *launch;
    struct engine *engine;
    struct resume *resume; /* NULL without RDD_RESUME */
    struct capacity capacity;
    pthread_mutex_t lock; /* guards the fields below, and the handles; taken before the engine's */
    rdd *rdds;            /* a list of every live handle */
    /* Handles whose latest node the engine has not seen yet. An entry is NULL if it was freed. */
    ARRAY(rdd *) unsynced;
    uint32_t last_id;
    uint64_t last_walk;
    struct seeds seeds;
    atomic_uint last_accumulator;
    ARRAY(struct thread_error) errors;
    struct attachment *attachments;
};

/* Finds the attachment by its `release` function. If there is none yet, `make` makes it. */
struct attachment *context_attachment(rdd_context *context, void (*release)(struct attachment *),
                                      struct attachment *(*make)(rdd_context *));
/* Must come before the handles are freed, since attachments may hold some. */
void context_release_attachments(rdd_context *context);

static inline uint32_t partitions_or_default(const rdd_context *context, uint32_t partitions) {
    return partitions ? partitions : context->capacity.threads;
}

#endif
