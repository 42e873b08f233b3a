#include "driver/api/shuffle.h"

#include "driver/api/functions.h"

/* More than this per reducer no longer sorts or hashes near the processor's caches. */
#define REDUCER_BYTES (32 * MIB)
/* A sort visits its records at random, so it slows past this many, however short they are. */
enum { SORTED_RECORDS = 256 * 1024 };
/* By default; larger shares spill, which costs less than ever smaller batches. */
enum { MOST_REDUCERS_PER_THREAD = 256 };

static const struct shuffle_parameters *parameters_of(const struct node *partitioner) {
    return PARAMETERS(partitioner, struct shuffle_parameters);
}

uint32_t partitioned_columns(const rdd *source) {
    return source->partitioner ? parameters_of(source->partitioner)->order.key_columns : 0;
}

static uint32_t reducers_of_share(const rdd_context *context, uint64_t estimated_bytes,
                                  uint64_t share) {
    uint32_t threads = context->capacity.threads;
    share = MIN(share, context->capacity.working_memory / 3);
    uint64_t rounds = divide_up(estimated_bytes, share * threads);
    return threads * (uint32_t)MIN(MAX(rounds, 1), MOST_REDUCERS_PER_THREAD);
}

uint32_t reducers_for(const rdd_context *context, uint32_t requested, uint64_t estimated_bytes) {
    return requested ? requested : reducers_of_share(context, estimated_bytes, REDUCER_BYTES);
}

uint32_t sort_reducers_for(const rdd *source, uint32_t requested) {
    uint64_t share = 1;
    for (uint32_t i = 0; i < source->schema.count; i++) {
        const rdd_type *type = &source->schema.types[i];
        share += type_is_fixed(type) ? (uint64_t)type->size * SORTED_RECORDS : REDUCER_BYTES;
    }
    return requested ? requested
                     : reducers_of_share(source->context, source->estimated_bytes,
                                         MIN(share, REDUCER_BYTES));
}

struct rule hash_rule(uint32_t key_columns, uint32_t reducers) {
    return (struct rule){.parameters = {.spread = SPREAD_HASH,
                                        .reducers = reducers,
                                        .order = {.key_columns = key_columns}}};
}

bool rule_of(const rdd *source, struct rule *rule) {
    const struct node *node = source->partitioner;
    if (!node) return false;
    const struct function *function = &node->functions[0];
    size_t head = sizeof rule->parameters;
    *rule = (struct rule){
        .parameters = *parameters_of(node),
        .bounds = {node->parameters.data + head, node->parameters.size - head},
        .fn = {.code = function->code,
               .env = function->env.data,
               .env_size = function->env.size,
               .hooks = function->hooks},
    };
    return function->broadcast_count == 0;
}

bool is_keyed(const rdd *source, uint32_t key_columns, uint32_t requested) {
    if (requested && requested != source->partitions) return false;
    return partitioned_columns(source) == key_columns || requested == 1;
}

static bool rules_equal(const struct rule *a, const struct rule *b) {
    return a->parameters.spread == b->parameters.spread &&
           a->parameters.reducers == b->parameters.reducers &&
           memcmp(&a->parameters.order, &b->parameters.order, sizeof a->parameters.order) == 0 &&
           rdd_equal(a->bounds, b->bounds) && a->fn.code == b->fn.code &&
           a->fn.broadcast_count == b->fn.broadcast_count &&
           memcmp(&a->fn.hooks, &b->fn.hooks, sizeof a->fn.hooks) == 0 &&
           rdd_equal((rdd_bytes){a->fn.env, a->fn.env_size},
                     (rdd_bytes){b->fn.env, b->fn.env_size});
}

static bool follows(const rdd *source, const struct rule *rule) {
    struct rule own;
    return rule_of(source, &own) && rules_equal(&own, rule);
}

bool are_copartitioned(const rdd *left, const rdd *right) {
    struct rule rule;
    return (left->partitioner && left->partitioner == right->partitioner) ||
           (rule_of(left, &rule) && follows(right, &rule));
}

rdd *make_shuffle(rdd *source, const char *label, const struct rule *rule) {
    if (follows(source, rule)) return rdd_retain(source);
    struct buffer parameters = {0};
    buffer_append(&parameters, &rule->parameters, sizeof rule->parameters);
    buffer_append(&parameters, rule->bounds.data, rule->bounds.size);
    rdd *writer = derive(source, (struct recipe){.node = {.op = OP_SHUFFLE_WRITE,
                                                          .label = label,
                                                          .schema = source->schema,
                                                          .parameters = buffer_bytes(&parameters)},
                                                 .functions = {rule->fn}});
    buffer_fini(&parameters);
    const struct node *partitioner =
        rule->parameters.order.key_columns ? handle_node(writer) : NULL;
    rdd *reader = derive(writer, (struct recipe){.node = {.op = OP_SHUFFLE_READ,
                                                          .dependency = DEPENDS_SHUFFLE,
                                                          .label = label,
                                                          .schema = source->schema,
                                                          .partitions = rule->parameters.reducers},
                                                 .partitioner = partitioner});
    node_release(partitioner);
    return then(writer, reader);
}

rdd *make_keyed(rdd *source, const char *label, uint32_t key_columns, uint32_t requested) {
    if (is_keyed(source, key_columns, requested)) return rdd_retain(source);
    struct rule rule =
        hash_rule(key_columns, reducers_for(source->context, requested, source->estimated_bytes));
    return make_shuffle(source, label, &rule);
}

rdd *rdd_repartition(rdd *source, uint32_t partitions) {
    uint32_t reducers = reducers_for(source->context, partitions, source->estimated_bytes);
    struct rule rule = {.parameters = {.spread = SPREAD_EVEN, .reducers = reducers}};
    return make_shuffle(source, "repartition", &rule);
}

rdd *rdd_partition_by(rdd *pairs, uint32_t partitions) {
    struct rule rule =
        hash_rule(1, reducers_for(pairs->context, partitions, pairs->estimated_bytes));
    return make_shuffle(pairs, "partition_by", &rule);
}

rdd *rdd_partition_with(rdd *pairs, rdd_fn partitioner, uint32_t partitions) {
    struct demand demand = {.call = "partition_with",
                            .role = RDD_ROLE_PARTITIONER,
                            .in = schema_slice(pairs->schema, 0, 1)};
    rdd *refusal = refuse_function(pairs, partitioner, &demand);
    if (refusal) return refusal;
    struct rule rule =
        hash_rule(1, reducers_for(pairs->context, partitions, pairs->estimated_bytes));
    rule.parameters.spread = SPREAD_USER;
    rule.fn = partitioner;
    return make_shuffle(pairs, demand.call, &rule);
}
