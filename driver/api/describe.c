/* What an RDD says of itself: its size, its name and its lineage. */
#include "driver/api/handle.h"
#include "runtime/base/map.h"
#include "runtime/text/plural.h"

/* Deeper branches line up with this one, so that a long lineage prints in linear space. */
enum { MAX_INDENT = 32 };

uint32_t rdd_partition_count(rdd *source) { return source->partitions; }

rdd *rdd_set_name(rdd *source, const char *name) {
    if (source->error) return source;
    pthread_mutex_lock(&source->context->lock);
    struct node node = *source->node;
    node.name = name;
    handle_update(source, &node);
    free(source->name);
    source->name = xstrdup(source->node->name);
    pthread_mutex_unlock(&source->context->lock);
    return source;
}

const char *rdd_name(rdd *source) {
    pthread_mutex_lock(&source->context->lock);
    const char *name = source->name;
    pthread_mutex_unlock(&source->context->lock);
    return name ? name : "";
}

struct branch {
    rdd *handle;
    int indent;
};

static void describe_branch(struct branch branch, bool seen, struct buffer *text) {
    const struct node *node = branch.handle->node;
    buffer_printf(text, "%*s%s", 2 * MIN(branch.indent, MAX_INDENT), "", node_describe(node).text);
    if (seen) {
        buffer_printf(text, ", as above\n");
        return;
    }
    buffer_printf(text, " %s, %u partition%s", schema_name(node->schema).text, node->partitions,
                  plural(node->partitions));
    if (node->level != RDD_NONE) buffer_printf(text, ", %s", rdd_level_name(node->level));
    buffer_printf(text, node->op == OP_SHUFFLE_READ ? ", shuffled from\n" : "\n");
}

void rdd_print_lineage(rdd *source, FILE *stream) {
    if (source->error) {
        fprintf(stream, "error: %s\n", source->error);
        return;
    }
    struct buffer text = {0};
    struct map seen = {0};
    ARRAY(struct branch) pending = {0};
    array_push(&pending, (struct branch){source, 0});
    pthread_mutex_lock(&source->context->lock);
    while (pending.count) {
        struct branch branch = array_pop(&pending);
        const rdd *handle = branch.handle;
        bool repeated = map_put(&seen, handle->id, branch.handle);
        describe_branch(branch, repeated, &text);
        if (repeated) continue;
        /* The two halves of a shuffle show as one step. */
        bool shuffled = handle->node->op == OP_SHUFFLE_READ;
        if (shuffled) handle = handle->dependencies.items[0];
        int indent = branch.indent + (shuffled || handle->node->parent_count > 1);
        for (uint32_t i = handle->node->parent_count; i-- > 0;)
            array_push(&pending, (struct branch){handle->dependencies.items[i], indent});
    }
    pthread_mutex_unlock(&source->context->lock);
    fwrite(text.data, 1, text.size, stream);
    buffer_fini(&text);
    map_fini(&seen);
    array_fini(&pending);
}
