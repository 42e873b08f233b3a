/* Encoding and decoding a node. The same walk over its fields does both, so they cannot disagree.
 */
#include "runtime/base/arena.h"
#include "runtime/plan/address.h"
#include "runtime/plan/node.h"

struct codec {
    struct buffer *to; /* NULL when decoding */
    struct reader from;
    struct arena scratch;
    bool bad_address;
};

static void walk_plain(struct codec *codec, void *value, size_t size) {
    if (codec->to)
        buffer_append(codec->to, value, size);
    else
        read_into(&codec->from, value, size);
}

#define WALK(codec, field) walk_plain(codec, &(field), sizeof(field))

static void walk_bytes(struct codec *codec, rdd_bytes *value) {
    if (codec->to)
        write_bytes(codec->to, *value);
    else
        *value = read_bytes(&codec->from);
}

static void walk_text(struct codec *codec, const char **value) {
    rdd_bytes content = *value ? rdd_text(*value) : (rdd_bytes){0};
    walk_bytes(codec, &content);
    *value = arena_copy(&codec->scratch, content.data, content.size);
}

/* `field` is any pointer, to code or to static data. */
static void walk_address(struct codec *codec, void *field) {
    uintptr_t value;
    struct portable_address portable = {0};
    memcpy(&value, field, sizeof value);
    if (codec->to) codec->bad_address |= !address_export(value, &portable);
    WALK(codec, portable);
    if (!codec->to) codec->bad_address |= !address_import(portable, &value);
    memcpy(field, &value, sizeof value);
}

/* Returns a scratch array for the walk to read or fill. Each item takes at least one encoded byte,
 * which bounds what a damaged count can allocate. */
static void *walk_array(struct codec *codec, const void *existing, uint32_t *count, size_t size) {
    walk_plain(codec, count, sizeof *count);
    if (codec->to) return arena_copy(&codec->scratch, existing, *count * size);
    codec->from.failed |= *count > codec->from.rest.size;
    if (codec->from.failed) *count = 0;
    return arena_zeroed(&codec->scratch, *count * size);
}

static void walk_function(struct codec *codec, struct function *function) {
    walk_address(codec, &function->code);
    if (!function->code) return;
    walk_bytes(codec, &function->env);
    walk_address(codec, &function->hooks.executor_setup);
    walk_address(codec, &function->hooks.executor_teardown);
    walk_address(codec, &function->hooks.partition_setup);
    walk_address(codec, &function->hooks.partition_teardown);
    WALK(codec, function->broadcasts);
    WALK(codec, function->broadcast_count);
}

static void walk_flag(struct codec *codec, bool *flag) {
    uint8_t byte = *flag;
    WALK(codec, byte);
    *flag = byte != 0;
}

static void walk_node(struct codec *codec, struct node *node) {
    WALK(codec, node->id);
    WALK(codec, node->op);
    WALK(codec, node->dependency);
    WALK(codec, node->partitions);
    WALK(codec, node->level);
    WALK(codec, node->epoch);
    WALK(codec, node->globals);
    WALK(codec, node->globals_until);
    WALK(codec, node->cached_globals);
    WALK(codec, node->resume.job);
    WALK(codec, node->resume.key);
    WALK(codec, node->seed);
    walk_flag(codec, &node->has_effects);
    walk_text(codec, &node->label);
    walk_text(codec, &node->name);
    walk_text(codec, &node->site);
    struct parent *parents = walk_array(codec, node->parents, &node->parent_count, sizeof *parents);
    walk_plain(codec, parents, node->parent_count * sizeof *parents);
    node->parents = parents;
    rdd_type *types = walk_array(codec, node->schema.types, &node->schema.count, sizeof *types);
    for (rdd_type *type = types; type < types + node->schema.count; type++) {
        WALK(codec, type->kind);
        WALK(codec, type->size);
        WALK(codec, type->depth);
        WALK(codec, type->sql_type);
        walk_flag(codec, &type->optional);
        walk_address(codec, &type->layout);
    }
    node->schema.types = types;
    for (size_t i = 0; i < NODE_FUNCTIONS; i++) walk_function(codec, &node->functions[i]);
    walk_bytes(codec, &node->parameters);
}

static bool encode(const struct node *node, struct buffer *to) {
    struct codec codec = {.to = to};
    struct node copy = *node;
    walk_node(&codec, &copy);
    arena_fini(&codec.scratch);
    return !codec.bad_address;
}

bool node_is_portable(const struct node *node) {
    struct buffer encoded = {0};
    bool portable = encode(node, &encoded);
    buffer_fini(&encoded);
    return portable;
}

bool node_encode(const struct node *node, struct buffer *to, struct error *error) {
    if (encode(node, to)) return true;
    return fail(error, "%s uses a function or type that is not in static storage",
                node_describe(node).text);
}

const struct node *node_decode(rdd_bytes encoded, struct error *error) {
    struct codec codec = {.from = {.rest = encoded}};
    struct node model = {0};
    walk_node(&codec, &model);
    const struct node *node = NULL;
    if (codec.from.failed || model.op >= OP_KINDS)
        error_set(error, "a plan arrived damaged");
    else if (codec.bad_address)
        error_set(error,
                  "the code of RDD %u (%s, made at %s) is in a module that executors have not "
                  "loaded; load the same build of it before rdd_start",
                  model.id, model.label, model.site);
    else
        node = node_new(&model);
    arena_fini(&codec.scratch);
    return node;
}
