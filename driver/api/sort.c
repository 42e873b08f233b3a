#include "driver/api/sort.h"

#include "driver/api/functions.h"
#include "driver/api/narrow.h"
#include "driver/api/results.h"
#include "driver/api/shuffle.h"
#include "driver/api/sources.h"

/* With this many samples, the reducers' shares differ by about a tenth. */
enum { SAMPLES_PER_REDUCER = 128, FEWEST_SAMPLES_PER_PARTITION = 8, MOST_SAMPLES = 1 << 20 };

static struct sort_order order_of(const struct ordering *ordering) {
    struct sort_order order = {.key_columns = ordering->key_columns};
    if (ordering->flags)
        memcpy(order.flags, ordering->flags, MIN(order.key_columns, MAX_KEY_COLUMNS));
    return order;
}

rdd *make_locally_sorted(rdd *source, const char *label, const struct ordering *ordering,
                         uint64_t limit) {
    if (ordering->key_columns > MAX_KEY_COLUMNS)
        return handle_error(source->context, "%s: a key may have at most %d columns", label,
                            MAX_KEY_COLUMNS);
    struct sort_parameters parameters = {order_of(ordering), limit, ordering->may_recur};
    return handle_new_child(source,
                            (struct rdd_spec){.node = {.op = OP_SORT,
                                                       .label = label,
                                                       .schema = source->schema,
                                                       .parameters = AS_PARAMETERS(parameters)},
                                              .functions = {ordering->comparator},
                                              .keeps_partitioner = true});
}

/* Collects `made` and releases it. The rows never reach the program. */
static bool collect_internally(rdd *made, const char *label, struct builder *rows,
                               struct error *error) {
    struct job_request request = {label, .partition_count = made->partitions, .internal = true};
    builder_clear(rows);
    bool collected = action_run(made, request, rows, error);
    handle_release(made);
    return collected;
}

/* Fills `samples` with keys in order, each followed by the number of records it stands for.
 * Executors sort them, since only they run users' comparators. */
static bool sample_keys(rdd *source, const char *label, const struct ordering *ordering,
                        uint32_t reducers, struct builder *samples, struct error *error) {
    uint64_t wanted = MIN((uint64_t)SAMPLES_PER_REDUCER * reducers, MOST_SAMPLES);
    uint64_t each = MAX(wanted / source->partitions, FEWEST_SAMPLES_PER_PARTITION);
    struct node sketch = {.op = OP_SKETCH,
                          .label = "sample keys",
                          .schema = samples->schema,
                          .parameters = AS_PARAMETERS(each)};
    if (!collect_internally(handle_new_child(source, (struct rdd_spec){.node = sketch}), label,
                            samples, error))
        return false;
    rdd *together = make_parallel(source->context, builder_batch(samples), samples->schema, 1);
    rdd *sorted =
        release_and_return(together, make_locally_sorted(together, label, ordering, UINT64_MAX));
    return collect_internally(sorted, label, samples, error);
}

static void choose_bounds(const rdd_batch *samples, struct schema key, uint32_t reducers,
                          struct buffer *packed) {
    const double *weights = RDD_COLUMN(samples, f64, key.count);
    double total = 0;
    for (uint32_t row = 0; row < samples->count; row++) total += weights[row];
    struct builder bounds;
    builder_init(&bounds, key, NULL);
    double below = 0;
    for (uint32_t row = 0; row < samples->count && bounds.out.count + 1 < reducers; row++) {
        below += weights[row];
        if (below >= total * (bounds.out.count + 1) / reducers)
            builder_add_rows(&bounds, samples, &row, 1);
    }
    batch_pack_onto(builder_batch(&bounds), packed);
    builder_fini(&bounds);
}

static rdd *shuffle_by_range(rdd *source, const char *label, const struct ordering *ordering,
                             uint32_t reducers) {
    struct schema key = schema_slice(source->schema, 0, ordering->key_columns);
    struct columns weighted = {0};
    columns_add(&weighted, key);
    array_push(&weighted.list, *RDD_TYPE(f64));
    struct builder samples;
    builder_init(&samples, columns_schema(&weighted), NULL);
    struct error error;
    bool sampled =
        reducers == 1 || sample_keys(source, label, ordering, reducers, &samples, &error);
    struct buffer bounds = {0};
    choose_bounds(builder_batch(&samples), key, reducers, &bounds);
    struct partitioner partitioner = {.parameters = {SPREAD_RANGE, reducers, order_of(ordering)},
                                      .bounds = buffer_bytes(&bounds),
                                      .fn = ordering->comparator};
    rdd *moved = sampled ? make_shuffle(source, label, &partitioner)
                         : handle_error(source->context, "%s", error.message);
    buffer_fini(&bounds);
    builder_fini(&samples);
    return columns_fini_and_return(&weighted, moved);
}

rdd *make_sorted(rdd *source, const char *label, const struct ordering *ordering,
                 uint32_t partitions) {
    if (source->error) return handle_retain(source);
    uint32_t reducers = sort_reducers_for(source, partitions);
    rdd *moved = reducers == 1 && source->partitions == 1
                     ? handle_retain(source)
                     : shuffle_by_range(source, label, ordering, reducers);
    return release_and_return(moved, make_locally_sorted(moved, label, ordering, UINT64_MAX));
}

rdd *make_top(rdd *source, const char *label, const struct ordering *ordering, uint64_t count) {
    rdd *top_of_each = make_locally_sorted(source, label, ordering, count);
    if (top_of_each->partitions <= 1) return top_of_each;
    rdd *together = release_and_return(top_of_each, make_keyed(top_of_each, label, 0, 1));
    return release_and_return(together, make_locally_sorted(together, label, ordering, count));
}

static struct ordering ordering_of(uint32_t key_columns, rdd_order order, uint8_t *flags) {
    memset(flags, order == RDD_DESCENDING ? KEY_DESCENDING | KEY_NULLS_LAST : 0, MAX_KEY_COLUMNS);
    return (struct ordering){.key_columns = key_columns, .flags = flags};
}

static rdd *refuse_order(rdd *source, const char *call, rdd_order order) {
    if (source->error) return handle_retain(source);
    if (order == RDD_ASCENDING || order == RDD_DESCENDING) return NULL;
    return handle_error(source->context, "%s: the order must be RDD_ASCENDING or RDD_DESCENDING",
                        call);
}

rdd *rdd_sort_by_key(rdd *pairs, rdd_order order, uint32_t partitions) {
    rdd *refusal = refuse_order(pairs, "sort_by_key", order);
    if (refusal) return refusal;
    uint8_t flags[MAX_KEY_COLUMNS];
    struct ordering ordering = ordering_of(1, order, flags);
    return make_sorted(pairs, "sort_by_key", &ordering, partitions);
}

rdd *rdd_sort_by(rdd *source, rdd_fn key, rdd_order order, uint32_t partitions) {
    rdd *refusal = refuse_order(source, "sort_by", order);
    if (refusal) return refusal;
    rdd *keyed = rdd_key_by(source, key);
    if (keyed->error) return keyed;
    uint8_t flags[MAX_KEY_COLUMNS];
    struct ordering ordering =
        ordering_of(keyed->schema.count - source->schema.count, order, flags);
    rdd *sorted = release_and_return(keyed, make_sorted(keyed, "sort_by", &ordering, partitions));
    return release_and_return(sorted,
                              make_slice(sorted, "sort_by", ordering.key_columns, source->schema));
}

static rdd *refuse_comparator(rdd *source, const char *call, rdd_fn comparator) {
    struct signature signature = {
        .call = call, .role = RDD_ROLE_COMPARE, .in = schema_slice(source->schema, 0, 1)};
    return refuse_function(source, comparator, &signature);
}

rdd *rdd_sort_with(rdd *source, rdd_fn comparator, uint32_t partitions) {
    rdd *refusal = refuse_comparator(source, "sort_with", comparator);
    struct ordering ordering = {.key_columns = 1, .comparator = comparator};
    return refusal ? refusal : make_sorted(source, "sort_with", &ordering, partitions);
}

static rdd_batch *take_in_order(rdd *source, const char *call, rdd_order order, size_t count) {
    uint8_t flags[MAX_KEY_COLUMNS];
    struct ordering ordering = ordering_of(source->schema.count, order, flags);
    return collect_and_release(make_top(source, call, &ordering, count), call);
}

rdd_batch *rdd_top(rdd *source, size_t count) {
    return take_in_order(source, "top", RDD_DESCENDING, count);
}

rdd_batch *rdd_take_ordered(rdd *source, size_t count) {
    return take_in_order(source, "take_ordered", RDD_ASCENDING, count);
}

rdd_batch *rdd_take_ordered_with(rdd *source, size_t count, rdd_fn comparator) {
    const char *call = "take_ordered_with";
    rdd *refusal = refuse_comparator(source, call, comparator);
    struct ordering ordering = {.key_columns = 1, .comparator = comparator};
    return collect_and_release(refusal ? refusal : make_top(source, call, &ordering, count), call);
}
