#include "driver/api/combine.h"

#include "driver/api/functions.h"
#include "driver/api/shuffle.h"
#include "driver/api/sort.h"

rdd *combine_locally(rdd *source, const char *label, const struct combiner *combiner,
                     bool partial) {
    struct buffer parameters = {0};
    struct combine_parameters head = {.key_columns = combiner->key_columns,
                                      .partial = partial,
                                      .may_recur = combiner->may_recur,
                                      .by_row = combiner->by_row};
    buffer_append(&parameters, &head, sizeof head);
    if (combiner->zero) batch_pack_onto(combiner->zero, &parameters);
    struct columns out = {0};
    columns_add(&out, schema_slice(source->schema, 0, combiner->key_columns));
    columns_add(&out, combiner->totals);
    struct rdd_spec spec = {
        .node = {.op = OP_COMBINE,
                 .label = label,
                 .schema = columns_schema(&out),
                 .parameters = buffer_bytes(&parameters)},
        .functions = {[COMBINE_ADD] = combiner->add,
                      [COMBINE_MERGE] = combiner->merge,
                      [COMBINE_CREATE] = combiner->create},
        .keeps_partitioner = !partial && partitioned_columns(source) == combiner->key_columns,
        .estimated_bytes = combiner->key_columns ? 0 : 1,
    };
    rdd *combined = handle_new_child(source, spec);
    buffer_fini(&parameters);
    return columns_fini_and_return(&out, combined);
}

rdd *make_combined(rdd *source, const char *label, const struct combiner *combiner,
                   uint32_t partitions) {
    if (source->error) return handle_retain(source);
    uint32_t keys = combiner->key_columns;
    if (keys && is_keyed(source, keys, partitions))
        return combine_locally(source, label, combiner, false);
    rdd *partial = combine_locally(source, label, combiner, true);
    rdd *moved =
        release_and_return(partial, make_keyed(partial, label, keys, keys ? partitions : 1));
    if (moved->error) return moved;
    /* As in Spark, a whole RDD's zero also starts the merging of its partitions. */
    struct combiner merging = {.key_columns = keys,
                               .totals = combiner->totals,
                               .zero = keys ? NULL : combiner->zero,
                               .add = combiner->merge,
                               .merge = combiner->merge,
                               .may_recur = combiner->may_recur,
                               .by_row = combiner->by_row};
    return release_and_return(moved, combine_locally(moved, label, &merging, false));
}

rdd *refuse_combiner(rdd *source, const char *call, const struct combiner *combiner) {
    struct schema values = schema_from(source->schema, combiner->key_columns);
    rdd *refusal = refuse_fold(source, call, combiner->add, combiner->totals, values);
    if (refusal) return refusal;
    return refuse_fold(source, call, combiner->merge, combiner->totals, combiner->totals);
}

static rdd *make_checked_combined(rdd *source, const char *call, const struct combiner *combiner,
                                  uint32_t partitions) {
    rdd *refusal = refuse_combiner(source, call, combiner);
    struct combiner recurring = *combiner;
    recurring.may_recur = true;
    return refusal ? refusal : make_combined(source, call, &recurring, partitions);
}

rdd *rdd_reduce_by_key(rdd *pairs, rdd_fn reducer, uint32_t partitions) {
    rdd *refusal = refuse_unless_pairs(pairs, "reduce_by_key");
    if (refusal) return refusal;
    struct combiner combiner = {1, schema_from(pairs->schema, 1), .add = reducer, .merge = reducer};
    return make_checked_combined(pairs, "reduce_by_key", &combiner, partitions);
}

rdd *rdd_aggregate_by_key(rdd *pairs, rdd_ref zero, rdd_fn add, rdd_fn merge, uint32_t partitions) {
    rdd *refusal = refuse_unless_pairs(pairs, "aggregate_by_key");
    if (refusal) return refusal;
    struct builder record;
    ref_to_record(zero, &record);
    struct combiner combiner = {1, record.schema, builder_batch(&record), .add = add,
                                .merge = merge};
    rdd *combined = make_checked_combined(pairs, "aggregate_by_key", &combiner, partitions);
    builder_fini(&record);
    return combined;
}

rdd *rdd_combine_by_key(rdd *pairs, rdd_fn create, rdd_fn add, rdd_fn merge, uint32_t partitions) {
    const char *call = "combine_by_key";
    rdd *refusal = refuse_unless_pairs(pairs, call);
    if (refusal) return refusal;
    struct signature signature = {call, RDD_ROLE_MAP, schema_from(pairs->schema, 1), .emits = true};
    refusal = refuse_function(pairs, create, &signature);
    if (refusal) return refusal;
    struct columns totals = {0};
    columns_add_listed(&totals, create.code->out);
    struct combiner combiner = {1, columns_schema(&totals), .create = create, .add = add,
                                .merge = merge};
    return columns_fini_and_return(&totals,
                                   make_checked_combined(pairs, call, &combiner, partitions));
}

rdd *rdd_distinct(rdd *source, uint32_t partitions) {
    return make_combined(source, "distinct",
                         &(struct combiner){.key_columns = source->schema.count}, partitions);
}

/* Sorting puts equal keys side by side, and so bounds the memory whatever the groups' sizes. */
static rdd *group_with(rdd *pairs, const char *label, rdd_fn fn, struct schema schema,
                       uint32_t partitions) {
    rdd *keyed = make_keyed(pairs, label, 1, partitions);
    struct ordering by_key = {.key_columns = 1, .may_recur = true};
    rdd *sorted = release_and_return(keyed, make_locally_sorted(keyed, label, &by_key, UINT64_MAX));
    struct rdd_spec spec = {.node = {.op = OP_GROUP, .label = label, .schema = schema},
                            .functions = {fn},
                            .keeps_partitioner = !fn.code && partitioned_columns(sorted) == 1};
    return release_and_return(sorted, handle_new_child(sorted, spec));
}

rdd *make_grouped(rdd *pairs, const char *call, uint32_t partitions) {
    rdd *refusal = refuse_unless_pairs(pairs, call);
    if (refusal) return refusal;
    for (uint32_t i = 1; i < pairs->schema.count; i++)
        if (pairs->schema.types[i].optional)
            return handle_error(pairs->context,
                                "%s cannot put the optional values of %s in an array; map them "
                                "first, or use rdd_map_groups",
                                call, schema_name(pairs->schema).text);
    struct columns out = {0};
    columns_add(&out, pairs->schema);
    for (size_t i = 1; i < out.list.count; i++) out.list.items[i].depth++;
    return columns_fini_and_return(
        &out, group_with(pairs, call, (rdd_fn){0}, columns_schema(&out), partitions));
}

rdd *rdd_group_by_key(rdd *pairs, uint32_t partitions) {
    return make_grouped(pairs, "group_by_key", partitions);
}

rdd *rdd_map_groups(rdd *pairs, rdd_fn fn, uint32_t partitions) {
    rdd *refusal = refuse_unless_pairs(pairs, "map_groups");
    if (refusal) return refusal;
    struct signature signature = {"map_groups", RDD_ROLE_GROUP, schema_from(pairs->schema, 1),
                                  schema_slice(pairs->schema, 0, 1), true};
    refusal = refuse_function(pairs, fn, &signature);
    if (refusal) return refusal;
    struct columns out = {0};
    columns_add_listed(&out, fn.code->out);
    return columns_fini_and_return(
        &out, group_with(pairs, signature.call, fn, columns_schema(&out), partitions));
}
