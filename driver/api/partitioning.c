#include "driver/api/partitioning.h"

/* A reducer with more input than this sorts and hashes slowly, since it misses the caches. */
#define REDUCER_BYTES (32 * MIB)
/* A sort reads its records in random order, so it slows past this many, however short they are. */
enum { SORTED_RECORDS = 256 * 1024 };
/* A map divides its working memory among the reducers. A sort merges spilled runs cheaply, so it
 * would rather have those than pieces smaller than this. */
#define LEAST_SORTED_PIECE (16 * KIB)
/* The limit of the default count. Past it reducers spill, which costs less than tiny batches. */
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
    if (requested) return requested;
    const struct capacity *capacity = &source->context->capacity;
    uint64_t most = capacity->working_memory / growing_bytes(LEAST_SORTED_PIECE);
    most = MAX(most - most % capacity->threads, capacity->threads);
    uint32_t reducers =
        reducers_of_share(source->context, source->estimated_bytes, MIN(share, REDUCER_BYTES));
    return (uint32_t)MIN(reducers, most);
}

struct partitioner hash_partitioner(uint32_t key_columns, uint32_t reducers) {
    return (struct partitioner){.parameters = {.spread = SPREAD_HASH,
                                               .reducers = reducers,
                                               .order = {.key_columns = key_columns}}};
}

bool partitioner_of(const rdd *source, struct partitioner *partitioner) {
    const struct node *node = source->partitioner;
    if (!node) return false;
    const struct function *function = &node->functions[0];
    size_t head = sizeof partitioner->parameters;
    *partitioner = (struct partitioner){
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

static bool partitioners_equal(const struct partitioner *a, const struct partitioner *b) {
    return a->parameters.spread == b->parameters.spread &&
           a->parameters.reducers == b->parameters.reducers &&
           memcmp(&a->parameters.order, &b->parameters.order, sizeof a->parameters.order) == 0 &&
           rdd_equal(a->bounds, b->bounds) && a->fn.code == b->fn.code &&
           a->fn.broadcast_count == b->fn.broadcast_count &&
           memcmp(&a->fn.hooks, &b->fn.hooks, sizeof a->fn.hooks) == 0 &&
           rdd_equal((rdd_bytes){a->fn.env, a->fn.env_size},
                     (rdd_bytes){b->fn.env, b->fn.env_size});
}

bool is_partitioned_by(const rdd *source, const struct partitioner *partitioner) {
    struct partitioner own;
    return partitioner_of(source, &own) && partitioners_equal(&own, partitioner);
}

bool are_copartitioned(const rdd *left, const rdd *right) {
    struct partitioner partitioner;
    return (left->partitioner && left->partitioner == right->partitioner) ||
           (partitioner_of(left, &partitioner) && is_partitioned_by(right, &partitioner));
}
