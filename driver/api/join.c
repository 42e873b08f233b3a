#include "driver/api/join.h"

#include "driver/api/combine.h"
#include "driver/api/functions.h"
#include "driver/api/narrow.h"
#include "driver/api/shuffle.h"

/* Equal keys encode to equal bytes only if both sides agree on which columns are optional. */
static rdd *with_keys_like(rdd *side, const rdd *other, const char *label, uint32_t key_columns) {
    struct columns out = {0};
    columns_add(&out, side->schema);
    for (uint32_t i = 0; i < key_columns; i++)
        out.list.items[i].optional |= other->schema.types[i].optional;
    bool same = schema_equal(side->schema, columns_schema(&out));
    return columns_fini_and_return(&out, same ? handle_retain(side)
                                              : make_slice(side, label, 0, columns_schema(&out)));
}

/* Gives two new handles that are partitioned alike, moving as little as it can. */
static void copartition(rdd *left, rdd *right, const char *label, uint32_t key_columns,
                        uint32_t requested, rdd **sides) {
    sides[0] = with_keys_like(left, right, label, key_columns);
    sides[1] = with_keys_like(right, left, label, key_columns);
    if (is_keyed(sides[0], key_columns, requested) && are_copartitioned(sides[0], sides[1])) return;
    uint64_t bytes = left->estimated_bytes + right->estimated_bytes;
    size_t larger = right->estimated_bytes > left->estimated_bytes;
    struct partitioner partitioner;
    bool found = false;
    for (size_t i = 0; i < 2 && !found; i++) {
        const rdd *side = sides[larger ^ i];
        found = partitioned_columns(side) == key_columns &&
                is_keyed(side, key_columns, requested) && partitioner_of(side, &partitioner);
    }
    if (!found)
        partitioner = hash_partitioner(key_columns, reducers_for(left->context, requested, bytes));
    /* The partitioner may borrow from either side, so both stay until both are moved. */
    rdd *moved[] = {make_shuffle(sides[0], label, &partitioner),
                    make_shuffle(sides[1], label, &partitioner)};
    for (size_t i = 0; i < 2; i++) sides[i] = release_and_return(sides[i], moved[i]);
}

static void add_values(struct columns *out, const rdd *side, uint32_t key_columns, bool optional) {
    size_t first = out->list.count;
    columns_add(out, schema_from(side->schema, key_columns));
    for (size_t i = first; i < out->list.count; i++) out->list.items[i].optional |= optional;
}

/* Releases both sides. Without `optional`, a missing side's values are empty instead of absent. */
static rdd *join_sides(rdd **sides, const char *label, struct join_parameters parameters,
                       rdd_fn condition, enum dependency dependency, bool optional) {
    enum join_kind kind = parameters.kind;
    uint32_t keys = parameters.key_columns;
    struct columns out = {0};
    if (!sides[0]->error && !sides[1]->error) {
        columns_add(&out, schema_slice(sides[0]->schema, 0, keys));
        add_values(&out, sides[0], keys, optional && join_keeps_unmatched_right(kind));
        if (join_gives_pairs(kind))
            add_values(&out, sides[1], keys, optional && join_keeps_unmatched_left(kind));
        if (kind == JOIN_MARK) array_push(&out.list, *RDD_TYPE(boolean));
    }
    struct rdd_spec spec = {.node = {.op = OP_JOIN,
                                     .dependency = dependency,
                                     .label = label,
                                     .schema = columns_schema(&out),
                                     .parameters = AS_PARAMETERS(parameters)},
                            .parents = sides,
                            .parent_count = 2,
                            .functions = {condition},
                            .keeps_partitioner = dependency == DEPENDS_ONE_TO_ONE};
    rdd *joined = handle_new(sides[0]->context, &spec);
    return columns_fini_and_return(
        &out, release_and_return(sides[0], release_and_return(sides[1], joined)));
}

rdd *make_join(rdd *left, rdd *right, const char *label, struct join_parameters parameters,
               rdd_fn condition, uint32_t partitions) {
    rdd *refusal = refuse_unlike(left, right, label, parameters.key_columns);
    if (refusal) return refusal;
    rdd *sides[2];
    copartition(left, right, label, parameters.key_columns, partitions, sides);
    return join_sides(sides, label, parameters, condition, DEPENDS_ONE_TO_ONE, true);
}

rdd *make_broadcast_join(rdd *left, rdd *right, struct join_parameters parameters,
                         rdd_fn condition) {
    rdd *sides[] = {handle_retain(left), handle_retain(right)};
    return join_sides(sides, "broadcast_join", parameters, condition, DEPENDS_CARTESIAN, true);
}

static rdd *join_pairs(rdd *left, rdd *right, const char *label, enum join_kind kind,
                       uint32_t partitions) {
    return make_join(left, right, label, (struct join_parameters){kind, 1}, (rdd_fn){0},
                     partitions);
}

rdd *rdd_join(rdd *left, rdd *right, uint32_t partitions) {
    return join_pairs(left, right, "join", JOIN_INNER, partitions);
}

rdd *rdd_left_outer_join(rdd *left, rdd *right, uint32_t partitions) {
    return join_pairs(left, right, "left_outer_join", JOIN_LEFT, partitions);
}

rdd *rdd_right_outer_join(rdd *left, rdd *right, uint32_t partitions) {
    return join_pairs(left, right, "right_outer_join", JOIN_RIGHT, partitions);
}

rdd *rdd_full_outer_join(rdd *left, rdd *right, uint32_t partitions) {
    return join_pairs(left, right, "full_outer_join", JOIN_FULL, partitions);
}

rdd *rdd_subtract_by_key(rdd *left, rdd *right, uint32_t partitions) {
    return join_pairs(left, right, "subtract_by_key", JOIN_ANTI, partitions);
}

rdd *rdd_cogroup(rdd *left, rdd *right, uint32_t partitions) {
    rdd *refusal = refuse_unlike(left, right, "cogroup", 1);
    if (refusal) return refusal;
    rdd *sides[2];
    copartition(left, right, "cogroup", 1, partitions, sides);
    for (size_t i = 0; i < 2; i++)
        sides[i] =
            release_and_return(sides[i], make_grouped(sides[i], "cogroup", sides[i]->partitions));
    return join_sides(sides, "cogroup", (struct join_parameters){JOIN_FULL, 1}, (rdd_fn){0},
                      DEPENDS_ONE_TO_ONE, false);
}

static rdd *match_records(rdd *left, rdd *right, const char *label, enum join_kind kind,
                          uint32_t partitions) {
    struct join_parameters whole = {kind, MAX(left->schema.count, right->schema.count)};
    return make_join(left, right, label, whole, (rdd_fn){0}, partitions);
}

rdd *rdd_subtract(rdd *left, rdd *right, uint32_t partitions) {
    return match_records(left, right, "subtract", JOIN_ANTI, partitions);
}

rdd *rdd_intersection(rdd *left, rdd *right, uint32_t partitions) {
    rdd *common = match_records(left, right, "intersection", JOIN_SEMI, partitions);
    struct combiner once = {.key_columns = common->schema.count};
    return release_and_return(common, make_combined(common, "intersection", &once, 0));
}
