#include "driver/api/shuffle.h"

#include "driver/api/functions.h"

rdd *make_shuffle(rdd *source, const char *label, const struct partitioner *partitioner) {
    if (is_partitioned_by(source, partitioner)) return rdd_retain(source);
    struct buffer parameters = {0};
    buffer_append(&parameters, &partitioner->parameters, sizeof partitioner->parameters);
    buffer_append(&parameters, partitioner->bounds.data, partitioner->bounds.size);
    rdd *writer = handle_new_child(
        source, (struct rdd_spec){.node = {.op = OP_SHUFFLE_WRITE,
                                           .label = label,
                                           .schema = source->schema,
                                           .parameters = buffer_bytes(&parameters)},
                                  .functions = {partitioner->fn}});
    buffer_fini(&parameters);
    const struct node *keyed_by =
        partitioner->parameters.order.key_columns ? handle_node(writer) : NULL;
    rdd *reader = handle_new_child(
        writer, (struct rdd_spec){.node = {.op = OP_SHUFFLE_READ,
                                           .dependency = DEPENDS_SHUFFLE,
                                           .label = label,
                                           .schema = source->schema,
                                           .partitions = partitioner->parameters.reducers},
                                  .partitioner = keyed_by});
    node_release(keyed_by);
    return release_and_return(writer, reader);
}

rdd *make_keyed(rdd *source, const char *label, uint32_t key_columns, uint32_t requested) {
    if (is_keyed(source, key_columns, requested)) return rdd_retain(source);
    struct partitioner partitioner = hash_partitioner(
        key_columns, reducers_for(source->context, requested, source->estimated_bytes));
    return make_shuffle(source, label, &partitioner);
}

rdd *rdd_repartition(rdd *source, uint32_t partitions) {
    uint32_t reducers = reducers_for(source->context, partitions, source->estimated_bytes);
    struct partitioner partitioner = {.parameters = {.spread = SPREAD_EVEN, .reducers = reducers}};
    return make_shuffle(source, "repartition", &partitioner);
}

rdd *rdd_partition_by(rdd *pairs, uint32_t partitions) {
    struct partitioner partitioner =
        hash_partitioner(1, reducers_for(pairs->context, partitions, pairs->estimated_bytes));
    return make_shuffle(pairs, "partition_by", &partitioner);
}

rdd *rdd_partition_with(rdd *pairs, rdd_fn fn, uint32_t partitions) {
    struct signature signature = {.call = "partition_with",
                                  .role = RDD_ROLE_PARTITIONER,
                                  .in = schema_slice(pairs->schema, 0, 1)};
    rdd *refusal = refuse_function(pairs, fn, &signature);
    if (refusal) return refusal;
    struct partitioner partitioner =
        hash_partitioner(1, reducers_for(pairs->context, partitions, pairs->estimated_bytes));
    partitioner.parameters.spread = SPREAD_USER;
    partitioner.fn = fn;
    return make_shuffle(pairs, signature.call, &partitioner);
}
