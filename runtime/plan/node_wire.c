/* A node on the wire. One walk lists its fields, and serves both directions. */
#include "runtime/base/arena.h"
#include "runtime/plan/address.h"
#include "runtime/plan/node.h"

struct codec {
    struct buffer *to; /* NULL when decoding */
    struct reader from;
    struct arena scratch;
    bool stray_address;
};

static void plain(struct codec *codec, void *value, size_t size) {
    if (codec->to)
        buffer_append(codec->to, value, size);
    else
        read_into(&codec->from, value, size);
}

#define PLAIN(codec, field) plain(codec, &(field), sizeof(field))

static void bytes(struct codec *codec, rdd_bytes *value) {
    if (codec->to)
        write_bytes(codec->to, *value);
    else
        *value = read_bytes(&codec->from);
}

static void text(struct codec *codec, const char **value) {
    rdd_bytes content = *value ? rdd_text(*value) : (rdd_bytes){0};
    bytes(codec, &content);
    *value = arena_copy(&codec->scratch, content.data, content.size);
}

/* `field` is any pointer, to code or to static data. */
static void address(struct codec *codec, void *field) {
    uintptr_t value;
    struct portable_address portable = {0};
    memcpy(&value, field, sizeof value);
    if (codec->to) codec->stray_address |= !address_export(value, &portable);
    PLAIN(codec, portable);
    if (!codec->to) codec->stray_address |= !address_import(portable, &value);
    memcpy(field, &value, sizeof value);
}

/* A private array for the walk to fill or read. Each item takes at least a byte on the wire. */
static void *items(struct codec *codec, const void *existing, uint32_t *count, size_t size) {
    plain(codec, count, sizeof *count);
    if (codec->to) return arena_copy(&codec->scratch, existing, *count * size);
    codec->from.failed |= *count > codec->from.rest.size;
    if (codec->from.failed) *count = 0;
    return arena_zeroed(&codec->scratch, *count * size);
}

static void walk_function(struct codec *codec, struct function *function) {
    address(codec, &function->code);
    if (!function->code) return;
    bytes(codec, &function->env);
    address(codec, &function->hooks.executor_setup);
    address(codec, &function->hooks.executor_teardown);
    address(codec, &function->hooks.partition_setup);
    address(codec, &function->hooks.partition_teardown);
    PLAIN(codec, function->broadcasts);
    PLAIN(codec, function->broadcast_count);
}

static void walk_flag(struct codec *codec, bool *flag) {
    uint8_t byte = *flag;
    PLAIN(codec, byte);
    *flag = byte != 0;
}

static void walk_node(struct codec *codec, struct node *node) {
    PLAIN(codec, node->id);
    PLAIN(codec, node->op);
    PLAIN(codec, node->dependency);
    PLAIN(codec, node->partitions);
    PLAIN(codec, node->level);
    PLAIN(codec, node->epoch);
    PLAIN(codec, node->seed);
    walk_flag(codec, &node->has_effects);
    text(codec, &node->label);
    text(codec, &node->name);
    text(codec, &node->site);
    struct parent *parents = items(codec, node->parents, &node->parent_count, sizeof *parents);
    plain(codec, parents, node->parent_count * sizeof *parents);
    node->parents = parents;
    rdd_type *types = items(codec, node->schema.types, &node->schema.count, sizeof *types);
    for (rdd_type *type = types; type < types + node->schema.count; type++) {
        PLAIN(codec, type->kind);
        PLAIN(codec, type->size);
        PLAIN(codec, type->depth);
        walk_flag(codec, &type->optional);
        address(codec, &type->layout);
    }
    node->schema.types = types;
    for (size_t i = 0; i < NODE_FUNCTIONS; i++) walk_function(codec, &node->functions[i]);
    bytes(codec, &node->parameters);
}

bool node_encode(const struct node *node, struct buffer *to, struct error *error) {
    struct codec codec = {.to = to};
    struct node copy = *node;
    walk_node(&codec, &copy);
    arena_fini(&codec.scratch);
    if (!codec.stray_address) return true;
    return fail(error, "%s uses a function or type that is not in static storage",
                node_describe(node).text);
}

const struct node *node_decode(rdd_bytes encoded, struct error *error) {
    struct codec codec = {.from = {.rest = encoded}};
    struct node sketch = {0};
    walk_node(&codec, &sketch);
    const struct node *node = NULL;
    if (codec.from.failed || sketch.op >= OP_KINDS)
        error_set(error, "a plan arrived damaged");
    else if (codec.stray_address)
        error_set(error,
                  "the code of RDD %u (%s, made at %s) is in a module that executors have not "
                  "loaded; load the same build of it before rdd_start",
                  sketch.id, sketch.label, sketch.site);
    else
        node = node_new(&sketch);
    arena_fini(&codec.scratch);
    return node;
}
