#include "executor/definitions.h"

#include "executor/blocks/blocks.h"

#include <pthread.h>
#include <sys/queue.h>

/* This many are kept however large they are, so that tasks do not fetch them again and again. */
enum { LEAST_KEPT = 256 };
/* Other definitions may push a fetched node out before its task has seen it, but hardly twice. */
enum { MAX_FETCHES = 4 };
/* What a node takes beyond its encoding, with its entry here. */
#define NODE_OVERHEAD (sizeof(struct node) + 256)

struct definition {
    const struct node *node;
    size_t bytes;
    TAILQ_ENTRY(definition) link;
};

struct definitions {
    size_t limit;
    pthread_mutex_t lock; /* guards the fields below */
    struct map by_id;
    TAILQ_HEAD(, definition) by_use; /* least recently used first */
    size_t bytes;
    struct error decode_error; /* of the last definition that could not be decoded */
};

struct definitions *definitions_new(size_t memory_budget) {
    struct definitions *definitions = xmalloc(sizeof *definitions);
    /* The limit comes out of the allowance above the budget in the bound on resident memory. */
    *definitions = (struct definitions){.limit = memory_budget / 64 + 8 * MIB,
                                        .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&definitions->by_use);
    return definitions;
}

static void discard(struct definitions *definitions, struct definition *definition) {
    if (!definition) return;
    TAILQ_REMOVE(&definitions->by_use, definition, link);
    definitions->bytes -= definition->bytes;
    node_release(definition->node);
    free(definition);
}

void definitions_free(struct definitions *definitions) {
    map_each (entry, &definitions->by_id) discard(definitions, entry->value);
    map_fini(&definitions->by_id);
    free(definitions);
}

static void insert(struct definitions *definitions, const struct node *node, size_t bytes) {
    struct definition *definition = xmalloc(sizeof *definition);
    *definition = (struct definition){.node = node_retain(node), .bytes = bytes};
    discard(definitions, map_put(&definitions->by_id, node->id, definition));
    TAILQ_INSERT_TAIL(&definitions->by_use, definition, link);
    definitions->bytes += bytes;
    while (definitions->bytes > definitions->limit && definitions->by_id.count > LEAST_KEPT) {
        uint32_t oldest = TAILQ_FIRST(&definitions->by_use)->node->id;
        discard(definitions, map_remove(&definitions->by_id, oldest));
    }
}

const struct node *definitions_add(struct definitions *definitions, rdd_bytes encoded) {
    struct error error;
    const struct node *node = node_decode(encoded, &error);
    pthread_mutex_lock(&definitions->lock);
    if (node)
        insert(definitions, node, encoded.size + NODE_OVERHEAD);
    else
        definitions->decode_error = error;
    pthread_mutex_unlock(&definitions->lock);
    return node;
}

void definitions_remove(struct definitions *definitions, uint32_t id) {
    pthread_mutex_lock(&definitions->lock);
    discard(definitions, map_remove(&definitions->by_id, id));
    pthread_mutex_unlock(&definitions->lock);
}

static const struct node *find(struct definitions *definitions, uint32_t id) {
    pthread_mutex_lock(&definitions->lock);
    struct definition *definition = map_get(&definitions->by_id, id);
    if (definition) {
        TAILQ_REMOVE(&definitions->by_use, definition, link);
        TAILQ_INSERT_TAIL(&definitions->by_use, definition, link);
    }
    const struct node *node = definition ? node_retain(definition->node) : NULL;
    pthread_mutex_unlock(&definitions->lock);
    return node;
}

/* Has the driver define the node again. Returns false if the task failed. */
static bool fetch(struct task *task, uint32_t id) {
    struct message *reply = call_driver(task, (struct message){.kind = MSG_FETCH_NODE, .node = id});
    bool defined = reply && reply->status == REPLY_OK;
    message_free(reply);
    return defined || task_fail(task, TASK_FAILED, "RDD %u was released while a task read it", id);
}

const struct node *executor_require(struct task *task, uint32_t id) {
    struct definitions *definitions = task->executor->definitions;
    const struct node *node = find(definitions, id);
    for (int i = 0; !node && i < MAX_FETCHES && fetch(task, id); i++) node = find(definitions, id);
    if (node) return node;
    pthread_mutex_lock(&definitions->lock);
    if (error_is_set(&definitions->decode_error))
        task_fail(task, TASK_REFUSED, "%s", definitions->decode_error.message);
    pthread_mutex_unlock(&definitions->lock);
    task_fail(task, TASK_FAILED, "the definition of RDD %u could not be kept", id);
    return NULL;
}
