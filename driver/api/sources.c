/* RDDs from the driver's own records, from ranges and from generators. */
#include "driver/api/sources.h"

#include "driver/api/functions.h"
#include "runtime/base/assert.h"
#include "runtime/plan/parameters.h"

/* What a generator's partition is guessed to hold, for choosing the number of reducers. */
#define GENERATED_BYTES (8 * MIB)

/* Adds records [first, first + count) of `records`. */
typedef bool record_adder(struct builder *to, const void *records, size_t first, uint32_t count);

struct packer {
    struct sink sink;
    struct buffer *to;
};

static bool pack_push(struct sink *sink, const rdd_batch *batch) {
    batch_pack_onto(batch, ((struct packer *)sink)->to);
    return true;
}

static rdd *parallel_from(rdd_context *context, struct schema schema, record_adder *add,
                          const void *records, size_t count, uint32_t partitions) {
    struct rdd_spec spec = {.node = {.op = OP_PARALLELIZE,
                                     .label = "parallelize",
                                     .schema = schema,
                                     .partitions = partitions_or_default(context, partitions)}};
    partitions = spec.node.partitions;
    if (partitions > MAX_PARTITIONS) return handle_new(context, &spec);
    spec.input = xcalloc(partitions, sizeof *spec.input);
    struct packer packer = {.sink = {.push = pack_push}};
    struct builder builder;
    builder_init(&builder, schema, &packer.sink);
    for (uint32_t partition = 0; partition < partitions; partition++) {
        packer.to = &spec.input[partition];
        size_t end = share_boundary(count, partition + 1, partitions);
        for (size_t at = share_boundary(count, partition, partitions); at < end; at += BATCH_ROWS)
            if (!add(&builder, records, at, (uint32_t)MIN(end - at, BATCH_ROWS))) break;
        builder_flush(&builder);
        spec.estimated_bytes += packer.to->size;
    }
    bool too_large = builder.too_large;
    builder_fini(&builder);
    rdd *made = handle_new(context, &spec);
    if (!too_large) return made;
    return release_and_return(made,
                              handle_error(context, "parallelize: a record may be at most 1 GiB"));
}

static bool add_from_batch(struct builder *to, const void *records, size_t first, uint32_t count) {
    return builder_add_range(to, ((const rdd_batch *)records)->columns, (uint32_t)first, count);
}

rdd *make_parallel(rdd_context *context, const rdd_batch *rows, struct schema schema,
                   uint32_t partitions) {
    return parallel_from(context, schema, add_from_batch, rows, rows->count, partitions);
}

rdd *rdd_parallelize_batch(rdd_context *context, const rdd_batch *rows, uint32_t partitions) {
    if (!rows || !rows->types)
        return handle_error(context,
                            "parallelize_batch needs the result of an action that succeeded");
    return make_parallel(context, rows, (struct schema){rows->types, rows->column_count},
                         partitions);
}

static bool add_from_refs(struct builder *to, const void *records, size_t first, uint32_t count) {
    const rdd_ref *refs = records;
    rdd_column columns[2];
    uint32_t column_count = to->schema.count;
    ASSERT(column_count <= COUNT_OF(columns));
    bool fixed = true;
    for (uint32_t i = 0; i < column_count; i++) {
        columns[i] =
            (rdd_column){.data = ref_value(refs[i], first).data, .width = refs[i].type->size};
        fixed &= type_is_fixed(refs[i].type);
    }
    if (fixed) return builder_add_range(to, columns, 0, count);
    for (size_t index = first; index < first + count; index++) {
        rdd_bytes cells[2];
        for (uint32_t i = 0; i < column_count; i++) cells[i] = ref_value(refs[i], index);
        if (!builder_add_cells(to, cells)) return false;
    }
    return true;
}

static rdd *parallel_refs(rdd_context *context, const rdd_ref *refs, uint32_t column_count,
                          size_t count, uint32_t partitions) {
    rdd_type types[2];
    for (uint32_t i = 0; i < column_count; i++) {
        types[i] = *refs[i].type;
        if (types[i].optional || refs[i].count != RDD__VALUES)
            return handle_error(context,
                                "parallelize takes RDD_ITEMS of a type that is not optional");
    }
    return parallel_from(context, (struct schema){types, column_count}, add_from_refs, refs, count,
                         partitions);
}

rdd *rdd_parallelize(rdd_context *context, rdd_ref items, size_t count, uint32_t partitions) {
    return parallel_refs(context, &items, 1, count, partitions);
}

rdd *rdd_parallelize_pairs(rdd_context *context, rdd_ref keys, rdd_ref values, size_t count,
                           uint32_t partitions) {
    return parallel_refs(context, (rdd_ref[]){keys, values}, 2, count, partitions);
}

rdd *rdd_range(rdd_context *context, int64_t start, int64_t end, int64_t step,
               uint32_t partitions) {
    if (step == 0) return handle_error(context, "range: the step must not be 0");
    struct range_parameters range = {.start = start, .step = step};
    if (step > 0 && end > start)
        range.count = ((uint64_t)end - (uint64_t)start - 1) / (uint64_t)step + 1;
    if (step < 0 && end < start)
        range.count = ((uint64_t)start - (uint64_t)end - 1) / -(uint64_t)step + 1;
    struct rdd_spec spec = {.node = {.op = OP_RANGE,
                                     .label = "range",
                                     .schema = {RDD_TYPE(i64), 1},
                                     .partitions = partitions_or_default(context, partitions),
                                     .parameters = AS_PARAMETERS(range)},
                            .estimated_bytes = MIN(range.count, (uint64_t)1 << 50) * sizeof start};
    return handle_new(context, &spec);
}

rdd *make_stream(rdd_context *context, rdd *const *sources, uint32_t source_count,
                 const char *label, rdd_fn fn, struct schema schema, uint32_t partitions) {
    struct rdd_spec spec = {.node = {.op = OP_STREAM, .label = label, .schema = schema},
                            .parents = sources,
                            .parent_count = source_count,
                            .functions = {fn}};
    if (source_count == 0) {
        spec.node.partitions = partitions_or_default(context, partitions);
        spec.estimated_bytes =
            MIN(spec.node.partitions, 16 * context->capacity.threads) * GENERATED_BYTES;
    }
    return handle_new(context, &spec);
}

rdd *rdd_generate(rdd_context *context, rdd_fn generator, uint32_t partitions) {
    struct error error;
    struct signature signature = {.call = "generate", .role = RDD_ROLE_STREAM, .emits = true};
    if (!function_fits(generator, &signature, &error))
        return handle_error(context, "%s", error.message);
    struct columns out = {0};
    columns_add_listed(&out, generator.code->out);
    return columns_fini_and_return(&out, make_stream(context, NULL, 0, "generate", generator,
                                                     columns_schema(&out), partitions));
}
