/* The `rdd *` that a program holds: a counted reference to one node of the plan, or to an error.
 * Handles change locally, and the engine learns of the changes before the next job, so building a
 * plan sends no message. Any thread. */
#ifndef DRIVER_API_HANDLE_H
#define DRIVER_API_HANDLE_H

#include "driver/api/context.h"
#include "runtime/data/builder.h"

/* A broadcast is shared and released as an RDD is, so it has a handle, with no partitions. */
struct rdd_broadcast {
    rdd *handle;
};

/* What actions have settled about a stored RDD's present blocks. See versions.h. */
struct pin {
    uint64_t action;        /* that pinned it to a version of the globals, or 0 */
    uint32_t first_globals; /* the version of the first action that may have computed some */
    uint64_t key;           /* under which RDD_RESUME keeps them, or 0 */
};

/* What RDD_CACHE=auto knows of an RDD. See auto_cache.h. */
struct usage {
    uint32_t computed_with;    /* the version of the globals when it was last computed, or 0 */
    uint64_t level_changed_at; /* these are values of context->last_walk */
    uint64_t cached_at;
    uint64_t partial_walk;
};

struct rdd {
    rdd_context *context;
    char *error; /* if set, the handle has no node, partitions or columns */
    uint32_t id;
    uint32_t partitions;
    struct schema schema;
    const struct node *partitioner; /* the OP_SHUFFLE_WRITE that placed the records by their keys */
    uint64_t estimated_bytes;       /* from the sources' sizes */
    uint64_t ancestry;              /* see seeds.h */
    rdd_broadcast *broadcast;       /* owned; NULL for an RDD */

    /* The fields below change, under the context's lock. */
    const struct node *node;   /* read it through handle_node */
    ARRAY(rdd *) dependencies; /* retained: the parents, then the broadcasts */
    struct buffer *input;      /* OP_PARALLELIZE's data, until the engine takes it */
    char *name;                /* a copy that stays valid when the node is replaced */
    ARRAY(char *) folders;     /* its checkpoints */
    size_t references;
    uint64_t visited; /* by the latest walk over the lineage */
    struct pin pin;
    bool is_checkpointed; /* then its records, and so its fingerprint, are fixed for good */
    /* With RDD_RESUME: hash_node, that combined with its ancestors', and the fingerprint that the
     * latest action gave it (fingerprints.h). */
    uint64_t own_hash;
    uint64_t lineage_hash;
    uint64_t fingerprint;
    struct usage usage;
    size_t unsynced_at; /* 1 + its index in context->unsynced, or 0 if it is not there */
    bool defined;       /* the engine knows some version of it */
    bool has_own_site;  /* node->site was not inherited from a parent */
    bool reported;      /* an action has returned its error */
    rdd *previous, *next;
    rdd_type types[];
};

/* What to make an RDD from. handle_new fills in the node's id and parents, and replaces a partition
 * count of 0 with the first parent's. */
struct rdd_spec {
    struct node node;
    rdd *const *parents;
    uint32_t parent_count;
    rdd_fn functions[NODE_FUNCTIONS];
    struct buffer *input;           /* for OP_PARALLELIZE, as engine_hold_input takes it */
    const struct node *partitioner; /* ignored with `keeps_partitioner` */
    bool keeps_partitioner;         /* the first parent's keys stay where they are */
    uint64_t estimated_bytes;       /* 0 stands for the sum of the parents' */
};

/* A new handle with one reference, which retains its parents. If a parent carries an error, the
 * result is a new reference to that parent. */
rdd *handle_new(rdd_context *context, const struct rdd_spec *spec);
/* As handle_new, with `parent` as the only parent. */
rdd *handle_new_child(rdd *parent, struct rdd_spec spec);
/* A handle that carries an error, which the first action on it reports. */
rdd *handle_error(rdd_context *context, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The library's own references. rdd_retain and rdd_release are for the program's; see scope.h. */
rdd *handle_retain(rdd *source);
void handle_release(rdd *source);
/* Gives `made` its source line, and the same line to the intermediate RDDs of the same call. */
void handle_set_site(rdd *made, const char *file, int line);
/* The current version of its node, retained. */
const struct node *handle_node(rdd *handle);
/* Makes `handle` a source with this operator and these parameters, and releases its parents. Its
 * level stays. NEW_RECORDS also discards the blocks, map outputs and digests of it and of its
 * descendants. */
enum source_records { SAME_RECORDS, NEW_RECORDS };
void handle_become_source(rdd *handle, enum op op, rdd_bytes parameters,
                          enum source_records records);
/* The folder, an absolute path, is removed once the handle is released. rdd_stop leaves it. */
void handle_own_folder(rdd *handle, const char *folder);
/* Makes a copy of `changed` the current version. The caller holds the context's lock. */
void handle_update(rdd *handle, const struct node *changed);
/* Frees every handle, whatever refers to it. */
void context_free_handles(rdd_context *context);
/* Brings the engine up to date with every handle. */
bool context_sync(rdd_context *context, struct error *error);

/* Releases `intermediate` and returns `result`, which was made from it and so retains it. */
static inline rdd *release_and_return(rdd *intermediate, rdd *result) {
    handle_release(intermediate);
    return result;
}

#endif
