#include "driver/api/shuffle.h"

#include "driver/api/functions.h"

#include <math.h>

/* A map output has a piece for each reducer, and a piece costs about as much as moving this many
 * bytes does, plus a few for each column. */
enum { PIECE_BYTES = 256, PIECE_BYTES_PER_COLUMN = 32 };
/* With fewer pieces than this, or smaller groups, relaying would save little. */
enum { MANY_PIECES = 1 << 18, LEAST_GROUP_SIZE = 4 };
enum { RELAYED_PIECE_BYTES = 1024, MOST_GROUP_SIZE = 1024 };

/* Many maps and many reducers cut modest data into a vast number of tiny pieces. Such a shuffle is
 * relayed: maps write to a few relays, each of which serves a group of neighbouring reducers, and a
 * second shuffle takes the records from there. The data moves twice, but M * R pieces become at
 * most M * sqrt(R) + R. Each reducer gets the same records in the same order.
 *
 * Returns the size of a group, or 0 for a direct shuffle. */
static uint32_t relay_group_size(const rdd *source, uint32_t reducers) {
    uint64_t maps = source->partitions;
    uint64_t piece_bytes = PIECE_BYTES + PIECE_BYTES_PER_COLUMN * source->schema.count;
    if (maps * reducers < MANY_PIECES ||
        source->estimated_bytes / (maps * reducers) > piece_bytes ||
        source->schema.count == MAX_COLUMNS)
        return 0;
    /* Little data needs fewer relays, whose pieces are then larger. But the size is only an
     * estimate, so there are always enough to use every thread. */
    uint64_t filled = source->estimated_bytes / (maps * RELAYED_PIECE_BYTES);
    uint32_t relays =
        (uint32_t)MIN(MAX(filled, reducers / MOST_GROUP_SIZE), (uint64_t)sqrt(reducers));
    relays = MAX(relays, source->context->capacity.threads);
    uint32_t group_size = reducers / relays;
    return MIN(group_size, maps) >= LEAST_GROUP_SIZE ? group_size : 0;
}

static rdd *make_writer(rdd *source, const char *label, const struct partitioner *partitioner,
                        struct schema schema) {
    struct buffer parameters = {0};
    buffer_append(&parameters, &partitioner->parameters, sizeof partitioner->parameters);
    buffer_append(&parameters, partitioner->bounds.data, partitioner->bounds.size);
    rdd *writer = handle_new_child(
        source, (struct rdd_spec){.node = {.op = OP_SHUFFLE_WRITE,
                                           .label = label,
                                           .schema = schema,
                                           .parameters = buffer_bytes(&parameters)},
                                  .functions = {partitioner->fn}});
    buffer_fini(&parameters);
    return writer;
}

/* Completes `spec` as the reader of `writer`, and releases that. */
static rdd *make_reader(rdd *writer, struct rdd_spec spec) {
    spec.node.op = OP_SHUFFLE_READ;
    spec.node.dependency = DEPENDS_SHUFFLE;
    spec.node.schema = writer->schema;
    return release_and_return(writer, handle_new_child(writer, spec));
}

/* Takes the first half's writer, which it releases, and returns the second half's. */
static rdd *make_relays(rdd *writer, const char *label, const struct shuffle_parameters *first,
                        struct schema schema) {
    uint32_t count = (uint32_t)divide_up(first->reducers, first->group_size);
    rdd *relays =
        make_reader(writer, (struct rdd_spec){.node = {.label = label, .partitions = count}});
    struct partitioner second = {
        .parameters = {.spread = SPREAD_RELAYED, .reducers = first->reducers}};
    return release_and_return(relays, make_writer(relays, label, &second, schema));
}

rdd *make_shuffle(rdd *source, const char *label, const struct partitioner *partitioner) {
    if (is_partitioned_by(source, partitioner)) return handle_retain(source);
    struct partitioner first = *partitioner;
    uint32_t group_size = relay_group_size(source, first.parameters.reducers);
    first.parameters.group_size = group_size;
    struct columns written = {0};
    columns_add(&written, source->schema);
    if (group_size) array_push(&written.list, *RDD_TYPE(u32));
    rdd *writer = columns_fini_and_return(
        &written, make_writer(source, label, &first, columns_schema(&written)));
    const struct node *keyed_by = first.parameters.order.key_columns ? handle_node(writer) : NULL;
    struct rdd_spec reader = {.node = {.label = label, .partitions = first.parameters.reducers},
                              .partitioner = keyed_by};
    if (group_size) {
        writer = make_relays(writer, label, &first.parameters, source->schema);
        reader.node.parameters = AS_PARAMETERS(group_size);
    }
    rdd *shuffled = make_reader(writer, reader);
    node_release(keyed_by);
    return shuffled;
}

rdd *make_keyed(rdd *source, const char *label, uint32_t key_columns, uint32_t requested) {
    if (is_keyed(source, key_columns, requested)) return handle_retain(source);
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
