/* One RDD as the driver and executors both know it. A node does not change once it is shared: to
 * give an RDD a level, a name or a checkpoint, the driver defines a new node under the same id. */
#ifndef RUNTIME_PLAN_NODE_H
#define RUNTIME_PLAN_NODE_H

#include "runtime/base/error.h"
#include "runtime/base/wire.h"
#include "runtime/data/schema.h"

#include <rdd/functions.h>
#include <rdd/storage.h>
#include <stdatomic.h>

enum { MAX_PARTITIONS = 1 << 24 };

/* X(constant, the operator's function in the executor, label) */
#define OPERATORS(X)                                                 \
    X(OP_PARALLELIZE, run_parallelize, "parallelize")                \
    X(OP_RANGE, run_range, "range")                                  \
    X(OP_FILES, run_files, "files")                                  \
    X(OP_LOCAL_CHECKPOINT, run_local_checkpoint, "local checkpoint") \
    X(OP_SAVE, run_save, "save")                                     \
    X(OP_PIPE, run_pipe, "pipe")                                     \
    X(OP_MAP, run_map, "map")                                        \
    X(OP_TRY_MAP, run_try_map, "try_map")                            \
    X(OP_FILTER, run_filter, "filter")                               \
    X(OP_STREAM, run_stream, "map_partitions")                       \
    X(OP_SELECT, run_select, "select")                               \
    X(OP_CONCAT, run_concat, "union")                                \
    X(OP_LIMIT, run_limit, "limit")                                  \
    X(OP_SAMPLE, run_sample, "sample")                               \
    X(OP_SKETCH, run_sketch, "sample keys")                          \
    X(OP_ZIP, run_zip, "zip")                                        \
    X(OP_INDEX, run_index, "zip_with_index")                         \
    X(OP_CARTESIAN, run_cartesian, "cartesian")                      \
    X(OP_COUNT, run_count, "count")                                  \
    X(OP_COMBINE, run_combine, "combine")                            \
    X(OP_SORT, run_sort, "sort")                                     \
    X(OP_GROUP, run_group, "group")                                  \
    X(OP_JOIN, run_join, "join")                                     \
    X(OP_WINDOW, run_window, "window")                               \
    X(OP_SHUFFLE_WRITE, run_shuffle_write, "shuffle write")          \
    X(OP_SHUFFLE_READ, run_shuffle_read, "shuffle read")

#define OPERATOR_CONSTANT(constant, function, label) constant,
enum op {
    OPERATORS(OPERATOR_CONSTANT) OP_BROADCAST, /* not an RDD; see struct broadcast_parameters */
    OP_KINDS
};

/* Which partitions of its parents a partition reads. */
enum dependency {
    DEPENDS_ONE_TO_ONE, /* the same index of each parent, if there are any */
    DEPENDS_CONCAT,     /* an even share of all the parents' partitions, laid end to end */
    DEPENDS_RANGE,      /* the parent's partition at an offset, which is a uint32_t parameter */
    DEPENDS_CARTESIAN,  /* one of each of two parents */
    /* Every partition of the one parent, an OP_SHUFFLE_WRITE. That parent is a stage of its own,
     * and the blocks (parent id, partition) are its map outputs. */
    DEPENDS_SHUFFLE
};

struct parent {
    uint32_t id; /* always lower than the child's */
    uint32_t partitions;
};

/* An rdd_fn as a node keeps it, with its own copy of the environment. */
struct function {
    const rdd_code *code; /* NULL if there is none */
    rdd_bytes env;
    rdd_hooks hooks;
    uint32_t broadcasts[RDD_MAX_BROADCASTS]; /* ids of OP_BROADCAST nodes */
    uint32_t broadcast_count;
};

enum { NODE_FUNCTIONS = 3 };

/* Where RDD_RESUME has files of a stored RDD's partitions, from an earlier run. */
struct node_resume {
    uint64_t job;
    uint64_t key; /* 0 if it has none */
    bool has_all_files;
};

struct node {
    uint32_t id; /* from 1, never reused */
    enum op op;
    enum dependency dependency;
    uint32_t partitions;
    const struct parent *parents;
    uint32_t parent_count;
    struct schema schema;
    rdd_level level;
    uint32_t epoch; /* rises with each change of level; a copy belongs to one epoch */
    /* The version of the program's globals that it is pinned to, or 0, and the last version of a
     * reader to which the pin applies. See driver/api/versions.h. */
    uint32_t globals;
    uint32_t globals_until;
    /* Above 0 if it is not persisted, but RDD_CACHE=auto gave it its level. Its blocks then serve
     * only readers with this version of the globals. See driver/api/auto_cache.h. */
    uint32_t cached_globals;
    struct node_resume resume;
    struct function functions[NODE_FUNCTIONS];
    uint64_t seed;        /* of its functions' random numbers, together with RDD_SEED */
    rdd_bytes parameters; /* for the operator, aligned to 16; see parameters.h */
    bool has_effects;     /* as for rdd_foreach: what its function reads has reached the user */
    uint32_t refreshes;   /* how often a source was listed again; not sent to executors */
    bool returned;        /* a call returned it to the program; not sent to executors */
    const char *label;    /* the call that made it: "reduce_by_key". These three may be empty */
    const char *name;     /* from rdd_set_name */
    const char *site;     /* "file.c:12" */
};

/* A deep copy of `model`, in one allocation with one reference. NULL strings become empty. */
const struct node *node_new(const struct node *model);
const struct node *node_retain(const struct node *node);
void node_release(const struct node *node);

/* Whether the program gave it a level. */
static inline bool node_is_persisted(const struct node *node) {
    return node->level != RDD_NONE && !node->cached_globals;
}

/* Whether later actions are meant to see the same partitions: it is persisted, or a shuffle. */
static inline bool node_is_stored(const struct node *node) {
    return node_is_persisted(node) || node->op == OP_SHUFFLE_WRITE;
}

static inline bool node_has_function(const struct node *node) {
    for (size_t i = 0; i < NODE_FUNCTIONS; i++)
        if (node->functions[i].code && node->functions[i].code->run) return true;
    return false;
}

/* The version of the globals that its functions see, when a step with version `reader` reads it. */
static inline uint32_t node_globals(const struct node *node, uint32_t reader) {
    return node->globals && reader <= node->globals_until ? node->globals : reader;
}

/* Whether its functions and types lie in static storage, as node_encode requires. */
bool node_is_portable(const struct node *node);
/* Addresses of code and static data travel as a module's build id and an offset. Decoding fails if
 * this process has not loaded that module. */
bool node_encode(const struct node *node, struct buffer *to, struct error *error);
const struct node *node_decode(rdd_bytes encoded, struct error *error);

struct block_id {
    uint32_t node;
    uint32_t partition;
};

/* How many parent partitions `partition` reads within its own task, and each of them. */
uint32_t node_input_count(const struct node *node, uint32_t partition);
struct block_id node_input(const struct node *node, uint32_t partition, uint32_t index);

/* Each message about a partition that changed when it was computed again has these words. */
#define DIFFERENT_RECORDS "different records"

/* For messages: `RDD 3 "name" (map parse_point, made at job.c:12)`. */
struct node_description {
    char text[400];
};
struct node_description node_describe(const struct node *node);

#endif
