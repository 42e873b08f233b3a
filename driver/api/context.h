/* The context and its RDD handles: what every file of the API builds on. Any thread. */
#ifndef DRIVER_API_CONTEXT_H
#define DRIVER_API_CONTEXT_H

#include "driver/engine/engine.h"
#include "runtime/base/array.h"
#include "runtime/data/builder.h"

#include <pthread.h>
#include <rdd.h>

struct rdd {
    rdd_context *context;
    char *error; /* if set, the fields down to `input` are empty */
    uint32_t id;
    uint32_t partitions;
    struct schema schema;
    const struct node *partitioner; /* the OP_SHUFFLE_WRITE whose rule the first columns follow */
    uint64_t estimated_bytes;       /* from the sources' sizes */

    /* The rest changes, under the context's lock. */
    const struct node *node; /* read it through handle_node */
    ARRAY(rdd *) held;       /* parents, then broadcasts */
    struct buffer *input;    /* OP_PARALLELIZE's data, until the engine takes it */
    char *name;              /* a copy that outlasts versions of the node */
    ARRAY(char *) folders;   /* its checkpoints */
    size_t references;
    size_t stale_at; /* 1 + its place among the context's stale handles, or 0 */
    bool defined;    /* the engine knows some version of it */
    bool sited;      /* node->site is its own, not its parent's */
    bool reported;   /* an action has returned its error */
    rdd *previous, *next;
    rdd_type types[];
};

/* Something that lives until rdd_stop, such as the SQL catalog. */
struct attachment {
    void (*release)(struct attachment *attachment);
    struct attachment *next;
};

struct thread_error {
    pthread_t thread;
    char *message;
    bool handled; /* kept only until its thread asks again */
};

struct rdd_context {
    struct launch *launch;
    struct engine *engine;
    struct capacity capacity;
    pthread_mutex_t lock;
    rdd *rdds;
    ARRAY(rdd *) stale; /* that the engine has not seen as they are now; NULL where one was freed */
    uint32_t last_id;
    atomic_uint last_accumulator;
    ARRAY(struct thread_error) errors;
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
    struct buffer *input;           /* for OP_PARALLELIZE, as engine_hold_input takes it */
    const struct node *partitioner; /* or: */
    bool keeps_partitioner;         /* the first parent's keys stay where they are */
    uint64_t estimated_bytes;       /* 0: the sum of the parents' */
};

/* A new handle with one reference, which holds its parents. A parent's error is passed on. */
rdd *handle_new(rdd_context *context, const struct recipe *recipe);
rdd *handle_error(rdd_context *context, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The current version, retained. */
const struct node *handle_node(rdd *handle);
/* Makes `handle` a source with this operator and these parameters, and lets go of its parents. Its
 * level stays. With NEW_RECORDS its and its descendants' blocks, outputs and digests go. */
enum source_records { SAME_RECORDS, NEW_RECORDS };
void handle_become_source(rdd *handle, enum op op, rdd_bytes parameters,
                          enum source_records records);
/* The folder, an absolute path, is removed once the handle is released. rdd_stop leaves it. */
void handle_own_folder(rdd *handle, const char *folder);
/* Under the lock: makes a copy of `changed` the current version. */
void handle_update(rdd *handle, const struct node *changed);
/* Frees every handle, whatever refers to it. */
void context_free_handles(rdd_context *context);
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
/* The same for some partitions. */
rdd_batch *action_collect_range(rdd *source, struct job_request request);
/* The same for a handle made for this one action. */
rdd_batch *collect_and_release(rdd *made, const char *action);
/* A copy for rdd_batch_free. */
rdd_batch *result_new(const rdd_batch *batch, struct schema schema);

#endif
