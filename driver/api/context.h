/* The context and its RDD handles: what every file of the API builds on. Any thread. */
#ifndef API_CONTEXT_H
#define API_CONTEXT_H

#include "base/array.h"
#include "core/engine.h"
#include "data/builder.h"

#include <pthread.h>
#include <rdd.h>

struct rdd {
    rdd_context *context;
    const struct node *node; /* read it through handle_node; NULL if there is an error */
    char *error;
    ARRAY(rdd *) held;              /* parents and broadcasts */
    const struct node *partitioner; /* the OP_SHUFFLE_WRITE whose rule the first columns follow */
    uint64_t estimated_bytes;       /* from the sources' sizes */
    uint32_t id;                    /* these three never change */
    uint32_t partitions;
    struct schema schema;
    struct buffer *input; /* OP_PARALLELIZE's data, until the engine takes it */
    size_t references;    /* the rest is under the context's lock */
    bool defined;         /* the engine knows some version of it */
    bool stale;           /* the engine does not know this version */
    rdd *previous, *next;
};

/* Something that lives until rdd_stop, such as the SQL catalog. */
struct attachment {
    void (*release)(struct attachment *attachment);
    struct attachment *next;
};

struct rdd_context {
    struct launch *launch;
    struct engine *engine;
    struct capacity capacity;
    pthread_mutex_t lock;
    rdd *rdds;
    ARRAY(rdd *) stale;
    uint32_t last_id;
    atomic_uint last_accumulator;
    ARRAY(struct thread_errors) errors;
    struct attachment *attachments;
};

/* The attachment that `release` frees. If there is none yet, `make` makes it. Attachments are
 * released before the RDDs are. */
struct attachment *context_attachment(rdd_context *context, void (*release)(struct attachment *),
                                      struct attachment *(*make)(rdd_context *));
/* Records an action's failure for rdd_error, and returns false. */
bool context_fail(rdd_context *context, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* What to make an RDD from. In `node`, id and parents are filled in, and so is a partition count of
 * 0, from the first parent. */
struct recipe {
    struct node node;
    rdd *const *parents;
    uint32_t parent_count;
    rdd_fn functions[NODE_FUNCTIONS];
    bool keeps_partitioner;   /* the first parent's keys stay where they are */
    uint64_t estimated_bytes; /* 0: the sum of the parents' */
};

/* A new handle with one reference, which holds its parents. A parent's error is passed on. */
rdd *handle_new(rdd_context *context, const struct recipe *recipe);
rdd *handle_error(rdd_context *context, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The current version, retained. */
const struct node *handle_node(rdd *handle);
/* Makes `handle` a source with this operator and these parameters, and lets go of its parents. Its
 * level and blocks stay. */
void handle_become_source(rdd *handle, enum op op, rdd_bytes parameters);
/* Brings the engine up to date with every handle. */
bool context_sync(rdd_context *context, struct error *error);

/* Releases `used`, an intermediate that `result` now holds, and returns `result`. */
static inline rdd *then(rdd *used, rdd *result) {
    rdd_release(used);
    return result;
}

/* Runs a job over some partitions, and adds their records to `rows` in order. `request.node` is
 * filled in. Failures, the handle's own included, go to `error` only. */
bool action_run(rdd *source, struct job_request request, struct builder *rows, struct error *error);
/* Every record, for rdd_batch_free. On failure records the error with context_fail, and gives NULL.
 */
rdd_batch *action_collect(rdd *source, const char *action);
/* A copy for rdd_batch_free. */
rdd_batch *result_new(const rdd_batch *batch, struct schema schema);

#endif
