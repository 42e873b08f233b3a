#include "driver/api/narrow.h"

#include "driver/api/functions.h"
#include "driver/api/results.h"
#include "driver/api/scope.h"
#include "driver/api/sources.h"

#include <math.h>

/* Past this many copies of each record, a sample is surely a mistake. */
#define MAX_SAMPLE_FRACTION 1e6

rdd *make_map(rdd *source, const char *label, rdd_fn fn, struct schema schema,
              struct map_parameters parameters) {
    bool keeps_keys = parameters.shape == MAP_VALUES && partitioned_columns(source) == 1;
    return handle_new_child(source,
                            (struct rdd_spec){.node = {.op = OP_MAP,
                                                       .label = label,
                                                       .schema = schema,
                                                       .parameters = AS_PARAMETERS(parameters)},
                                              .functions = {fn},
                                              .keeps_partitioner = keeps_keys});
}

static rdd *map_as(rdd *source, const char *call, rdd_fn fn, struct map_parameters parameters) {
    uint32_t keys = parameters.shape == MAP_VALUES;
    rdd *refusal = keys ? refuse_unless_pairs(source, call) : NULL;
    if (refusal) return refusal;
    struct signature signature = {call, RDD_ROLE_MAP, schema_from(source->schema, keys),
                                  .emits = true};
    refusal = refuse_function(source, fn, &signature);
    if (refusal) return refusal;
    struct columns out = {0};
    columns_add(&out, schema_slice(source->schema, 0, keys));
    columns_add_listed(&out, fn.code->out);
    if (parameters.shape == MAP_PREPEND) columns_add(&out, source->schema);
    return columns_fini_and_return(&out,
                                   make_map(source, call, fn, columns_schema(&out), parameters));
}

rdd *rdd_map(rdd *source, rdd_fn fn) {
    return map_as(source, "map", fn, (struct map_parameters){MAP_RECORDS, true});
}

rdd *rdd_flat_map(rdd *source, rdd_fn fn) {
    return map_as(source, "flat_map", fn, (struct map_parameters){MAP_RECORDS, false});
}

rdd *rdd_map_values(rdd *pairs, rdd_fn fn) {
    return map_as(pairs, "map_values", fn, (struct map_parameters){MAP_VALUES, true});
}

rdd *rdd_flat_map_values(rdd *pairs, rdd_fn fn) {
    return map_as(pairs, "flat_map_values", fn, (struct map_parameters){MAP_VALUES, false});
}

rdd *rdd_key_by(rdd *source, rdd_fn key) {
    return map_as(source, "key_by", key, (struct map_parameters){MAP_PREPEND, true});
}

/* An RDD of some of the source's records, which stay in their partitions. */
static rdd *subset_by(rdd *source, struct rdd_spec spec) {
    spec.node.schema = source->schema;
    spec.keeps_partitioner = true;
    return handle_new_child(source, spec);
}

rdd *rdd_filter(rdd *source, rdd_fn predicate) {
    struct signature signature = {.call = "filter", .role = RDD_ROLE_FILTER, .in = source->schema};
    rdd *refusal = refuse_function(source, predicate, &signature);
    if (refusal) return refusal;
    return subset_by(source, (struct rdd_spec){.node = {.op = OP_FILTER, .label = "filter"},
                                               .functions = {predicate}});
}

rdd *make_limit(rdd *source, uint64_t count) {
    struct node node = {.op = OP_LIMIT, .label = "limit", .parameters = AS_PARAMETERS(count)};
    return subset_by(source, (struct rdd_spec){.node = node});
}

static rdd *sample_by(rdd *source, const char *label, struct sample_parameters parameters) {
    struct node node = {.op = OP_SAMPLE, .label = label, .parameters = AS_PARAMETERS(parameters)};
    return subset_by(source, (struct rdd_spec){.node = node});
}

rdd *rdd_sample(rdd *source, bool with_replacement, double fraction, uint64_t seed) {
    double most = with_replacement ? MAX_SAMPLE_FRACTION : 1;
    if (!(fraction >= 0 && fraction <= most))
        return handle_error(source->context, "sample: the fraction is %g, not from 0 to %g",
                            fraction, most);
    return sample_by(source, "sample",
                     (struct sample_parameters){seed, 0, fraction, with_replacement});
}

void rdd_random_split(rdd *source, const double *weights, uint32_t count, uint64_t seed,
                      rdd **parts) {
    double total = 0;
    for (uint32_t i = 0; i < count; i++) total += weights[i] >= 0 ? weights[i] : NAN;
    double before = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct sample_parameters share = {seed, before / total, (before + weights[i]) / total,
                                          false};
        before += weights[i];
        if (total > 0 && isfinite(total))
            parts[i] = scope_adopt(sample_by(source, "random_split", share));
        else
            parts[i] = handle_error(source->context, "random_split: weights must be finite, not "
                                                     "negative, and not all zero");
    }
}

rdd *rdd_map_partitions(rdd *source, rdd_fn fn) {
    struct signature signature = {"map_partitions", RDD_ROLE_STREAM, source->schema, .emits = true};
    rdd *refusal = refuse_function(source, fn, &signature);
    if (refusal) return refusal;
    struct columns out = {0};
    columns_add_listed(&out, fn.code->out);
    return columns_fini_and_return(&out, make_stream(source->context, &source, 1, signature.call,
                                                     fn, columns_schema(&out), 0));
}

static rdd *select_as(rdd *source, const char *label, const uint32_t *columns,
                      struct schema schema) {
    uint32_t keys = partitioned_columns(source);
    bool keeps_keys = keys <= schema.count;
    for (uint32_t i = 0; keeps_keys && i < keys; i++)
        keeps_keys = columns[i] == i && type_equal(&schema.types[i], &source->schema.types[i]);
    rdd_bytes parameters = {(const char *)columns, schema.count * sizeof *columns};
    struct node node = {
        .op = OP_SELECT, .label = label, .schema = schema, .parameters = parameters};
    return handle_new_child(source,
                            (struct rdd_spec){.node = node, .keeps_partitioner = keeps_keys});
}

rdd *make_slice(rdd *source, const char *label, uint32_t first, struct schema schema) {
    uint32_t *columns = xcalloc(schema.count, sizeof *columns);
    for (uint32_t i = 0; i < schema.count; i++) columns[i] = first + i;
    rdd *slice = select_as(source, label, columns, schema);
    free(columns);
    return slice;
}

rdd *rdd_select(rdd *source, const uint32_t *columns, uint32_t count) {
    if (count == 0) return handle_error(source->context, "select needs at least one column");
    return make_select(source, columns, count);
}

rdd *make_select(rdd *source, const uint32_t *columns, uint32_t count) {
    if (source->error) return handle_retain(source);
    for (uint32_t i = 0; i < count; i++)
        if (columns[i] >= source->schema.count)
            return handle_error(source->context, "select: records of %s have no column %u",
                                schema_name(source->schema).text, columns[i]);
    struct columns out = {0};
    for (uint32_t i = 0; i < count; i++) array_push(&out.list, source->schema.types[columns[i]]);
    return columns_fini_and_return(&out,
                                   select_as(source, "select", columns, columns_schema(&out)));
}

rdd *rdd_keys(rdd *pairs) {
    rdd *refusal = refuse_unless_pairs(pairs, "keys");
    return refusal ? refusal : make_slice(pairs, "keys", 0, schema_slice(pairs->schema, 0, 1));
}

rdd *rdd_values(rdd *pairs) {
    rdd *refusal = refuse_unless_pairs(pairs, "values");
    return refusal ? refusal : make_slice(pairs, "values", 1, schema_from(pairs->schema, 1));
}

rdd *rdd_coalesce(rdd *source, uint32_t partitions) {
    partitions = partitions_or_default(source->context, partitions);
    if (partitions >= source->partitions) return handle_retain(source);
    return handle_new_child(source, (struct rdd_spec){.node = {.op = OP_CONCAT,
                                                               .dependency = DEPENDS_CONCAT,
                                                               .label = "coalesce",
                                                               .schema = source->schema,
                                                               .partitions = partitions}});
}

rdd *make_counts(rdd *source) {
    struct node node = {.op = OP_COUNT, .label = "count", .schema = {RDD_TYPE(i64), 1}};
    return handle_new_child(source, (struct rdd_spec){.node = node});
}

/* The index of each partition's first record. */
static bool find_first_indexes(rdd *source, int64_t *firsts, struct error *error) {
    if (source->partitions <= 1) return true;
    rdd *counter = make_counts(source);
    struct builder counts;
    builder_init(&counts, counter->schema, NULL);
    /* The job is not internal: the counts become part of the result, so a rerun must not differ
     * from them. */
    struct job_request request = {"zip_with_index", .partition_count = source->partitions - 1,
                                  .skips_accumulators = true};
    bool counted = action_run(counter, request, &counts, error);
    for (uint32_t i = 0; counted && i < counts.out.count; i++)
        firsts[i + 1] = firsts[i] + RDD_AT(builder_batch(&counts), i64, 0, i);
    builder_fini(&counts);
    handle_release(counter);
    return counted;
}

rdd *rdd_zip_with_index(rdd *source) {
    struct error error;
    int64_t *firsts = xcalloc(source->partitions, sizeof *firsts);
    struct columns out = {0};
    columns_add(&out, source->schema);
    array_push(&out.list, *RDD_TYPE(i64));
    struct node node = {.op = OP_INDEX,
                        .label = "zip_with_index",
                        .schema = columns_schema(&out),
                        .parameters = {(const char *)firsts, source->partitions * sizeof *firsts}};
    rdd *indexed =
        find_first_indexes(source, firsts, &error)
            ? handle_new_child(source, (struct rdd_spec){.node = node, .keeps_partitioner = true})
            : handle_error(source->context, "%s", error.message);
    free(firsts);
    return columns_fini_and_return(&out, indexed);
}
