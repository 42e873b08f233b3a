#include "runtime/plan/node.h"

#include "runtime/base/alloc.h"
#include "runtime/plan/parameters.h"

#include <stdio.h>
#include <stdlib.h>

struct shared_node {
    struct node node;
    atomic_size_t references;
};

static struct shared_node *shared_of(const struct node *node) {
    union {
        const struct node *node;
        struct shared_node *shared;
    } view = {node};
    return view.shared;
}

/* Copies a node's arrays and strings to the memory after it. With no `base`, it only measures. */
struct layout {
    char *base;
    size_t used;
};

static const void *copy_bytes(struct layout *layout, const void *data, size_t size) {
    size_t at = layout->used;
    layout->used += round_up(size, 16);
    if (!layout->base) return NULL;
    return size ? memcpy(layout->base + at, data, size) : layout->base + at;
}

static const char *copy_text(struct layout *layout, const char *text) {
    return text ? copy_bytes(layout, text, strlen(text) + 1) : copy_bytes(layout, "", 1);
}

static struct node copy_parts(struct layout *layout, struct node node) {
    layout->used = round_up(sizeof(struct shared_node), 16);
    node.parents = copy_bytes(layout, node.parents, node.parent_count * sizeof *node.parents);
    node.schema.types = copy_bytes(layout, node.schema.types, node.schema.count * sizeof(rdd_type));
    for (struct function *each = node.functions; each < node.functions + NODE_FUNCTIONS; each++)
        each->env.data = copy_bytes(layout, each->env.data, each->env.size);
    node.parameters.data = copy_bytes(layout, node.parameters.data, node.parameters.size);
    node.label = copy_text(layout, node.label);
    node.name = copy_text(layout, node.name);
    node.site = copy_text(layout, node.site);
    return node;
}

const struct node *node_new(const struct node *model) {
    struct layout layout = {0};
    copy_parts(&layout, *model);
    struct shared_node *shared = xmalloc(layout.used + PADDING);
    layout.base = (char *)shared;
    shared->node = copy_parts(&layout, *model);
    atomic_init(&shared->references, 1);
    return &shared->node;
}

const struct node *node_retain(const struct node *node) {
    if (node) atomic_fetch_add(&shared_of(node)->references, 1);
    return node;
}

void node_release(const struct node *node) {
    if (node && atomic_fetch_sub(&shared_of(node)->references, 1) == 1) free(shared_of(node));
}

/* For DEPENDS_CONCAT: the index of a partition's first input, among all the parents' partitions. */
static uint64_t first_input(const struct node *node, uint32_t partition) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < node->parent_count; i++) total += node->parents[i].partitions;
    return share_boundary(total, partition, node->partitions);
}

uint32_t node_input_count(const struct node *node, uint32_t partition) {
    switch (node->dependency) {
    case DEPENDS_CONCAT:
        return (uint32_t)(first_input(node, partition + 1) - first_input(node, partition));
    case DEPENDS_SHUFFLE: return 0;
    default: return node->parent_count;
    }
}

struct block_id node_input(const struct node *node, uint32_t partition, uint32_t index) {
    const struct parent *parent = node->parents;
    if (node->dependency == DEPENDS_CONCAT) {
        uint64_t at = first_input(node, partition) + index;
        for (; at >= parent->partitions; parent++) at -= parent->partitions;
        return (struct block_id){parent->id, (uint32_t)at};
    }
    if (node->dependency == DEPENDS_RANGE) partition += *PARAMETERS(node, uint32_t);
    if (node->dependency == DEPENDS_CARTESIAN)
        partition = index ? partition % parent[1].partitions : partition / parent[1].partitions;
    return (struct block_id){parent[index].id, partition};
}

struct node_description node_describe(const struct node *node) {
    struct node_description description;
    const rdd_code *code = node->functions[0].code;
    const char *quote = *node->name ? "\"" : "";
    snprintf(description.text, sizeof description.text, "RDD %u %s%.80s%s%s(%.40s%s%.80s%s%.140s)",
             node->id, quote, node->name, quote, *quote ? " " : "", node->label, code ? " " : "",
             code ? code->name : "", *node->site ? ", made at " : "", node->site);
    return description;
}
