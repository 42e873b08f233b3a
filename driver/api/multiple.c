/* Transformations of several RDDs that need no keys: union, zip and cartesian. */
#include "driver/api/functions.h"
#include "driver/api/sources.h"

static uint32_t partitions_or_too_many(uint64_t count) {
    return (uint32_t)MIN(count, (uint64_t)MAX_PARTITIONS + 1);
}

rdd *rdd_union_all(rdd_context *context, rdd *const *sources, uint32_t count) {
    if (count == 0) return handle_error(context, "union needs at least one RDD");
    uint64_t partitions = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t widest = MAX(sources[0]->schema.count, sources[i]->schema.count);
        rdd *refusal = refuse_unlike(sources[0], sources[i], "union", widest);
        if (refusal) return refusal;
        partitions += sources[i]->partitions;
    }
    struct columns out = {0};
    columns_add(&out, sources[0]->schema);
    for (uint32_t i = 1; i < count; i++)
        for (size_t column = 0; column < out.list.count; column++)
            out.list.items[column].optional |= sources[i]->schema.types[column].optional;
    struct rdd_spec spec = {.node = {.op = OP_CONCAT,
                                     .dependency = DEPENDS_CONCAT,
                                     .label = "union",
                                     .schema = columns_schema(&out),
                                     .partitions = partitions_or_too_many(partitions)},
                            .parents = sources,
                            .parent_count = count};
    return columns_fini_and_return(&out, handle_new(context, &spec));
}

rdd *rdd_union(rdd *first, rdd *second) {
    return rdd_union_all(first->context, (rdd *[]){first, second}, 2);
}

static rdd *pair_columns(rdd *left, rdd *right, struct node node) {
    struct columns out = {0};
    columns_add(&out, left->schema);
    columns_add(&out, right->schema);
    node.schema = columns_schema(&out);
    struct rdd_spec spec = {.node = node, .parents = (rdd *[]){left, right}, .parent_count = 2};
    return columns_fini_and_return(&out, handle_new(left->context, &spec));
}

rdd *rdd_cartesian(rdd *left, rdd *right) {
    uint32_t partitions = partitions_or_too_many((uint64_t)left->partitions * right->partitions);
    return pair_columns(left, right,
                        (struct node){.op = OP_CARTESIAN,
                                      .dependency = DEPENDS_CARTESIAN,
                                      .label = "cartesian",
                                      .partitions = partitions});
}

static rdd *refuse_unzippable(rdd *left, rdd *right, const char *call) {
    if (left->error || right->error) return handle_retain(left->error ? left : right);
    if (left->partitions == right->partitions) return NULL;
    return handle_error(left->context, "%s needs equal numbers of partitions, not %u and %u", call,
                        left->partitions, right->partitions);
}

rdd *rdd_zip(rdd *left, rdd *right) {
    rdd *refusal = refuse_unzippable(left, right, "zip");
    return refusal ? refusal
                   : pair_columns(left, right, (struct node){.op = OP_ZIP, .label = "zip"});
}

rdd *rdd_zip_partitions(rdd *left, rdd *right, rdd_fn fn) {
    struct signature signature = {"zip_partitions", RDD_ROLE_STREAM, left->schema, right->schema,
                                  true};
    rdd *refusal = refuse_unzippable(left, right, signature.call);
    if (!refusal) refusal = refuse_function(left, fn, &signature);
    if (refusal) return refusal;
    struct columns out = {0};
    columns_add_listed(&out, fn.code->out);
    return columns_fini_and_return(&out, make_stream(left->context, (rdd *[]){left, right}, 2,
                                                     signature.call, fn, columns_schema(&out), 0));
}
