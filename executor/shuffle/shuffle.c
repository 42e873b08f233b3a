/* The map side of a shuffle. It chooses each record's reducer by hash, by range, by the user's
 * partitioner or in turn, gathers each reducer's records into batches, and writes those to the
 * map output. */
#include "executor/blocks/blocks.h"
#include "executor/shuffle/order.h"
#include "executor/shuffle/scatter.h"
#include "executor/shuffle/tags.h"
#include "runtime/base/random.h"

/* The upper bound of each range but the last. */
struct bounds {
    struct order order;
    struct builder keys;
    uint32_t count;
    size_t shared;      /* the length of the prefix that all bounds have in common */
    uint64_t *prefixes; /* of each bound, the eight bytes after that common prefix; then a 0 */
};

struct writer {
    struct scatter scatter;
    struct sink sink;
    const struct shuffle_parameters *parameters;
    struct map_output *output;
    struct key_encoder encoder;
    struct invocation partitioner;
    struct bounds bounds;
    uint32_t next_reducer;
    struct batch_view relayed;
};

static const rdd_column *bound_keys(struct bounds *bounds) {
    return &builder_batch(&bounds->keys)->columns[bounds->order.encoder.stored_at];
}

static bool bounds_init(struct bounds *bounds, const struct step *step,
                        const struct shuffle_parameters *parameters) {
    struct schema key = schema_slice(step->node->schema, 0, parameters->order.key_columns);
    bool ready = order_init(&bounds->order, step, key, &parameters->order);
    struct batch_view given = {0};
    unpack_after(step->node, sizeof *parameters, &given);
    builder_init(&bounds->keys, bounds->order.encoder.stored, NULL);
    bounds->count = given.batch.count;
    if (bounds->count)
        builder_add_batch(&bounds->keys, key_attach(&bounds->order.encoder, &given.batch));
    batch_view_fini(&given);
    bounds->prefixes = xcalloc(bounds->count + 1, sizeof *bounds->prefixes);
    if (bounds->order.custom || bounds->count == 0) return ready;
    const rdd_column *keys = bound_keys(bounds);
    rdd_bytes first = rdd_cell(keys, 0);
    rdd_bytes last = rdd_cell(keys, bounds->count - 1);
    while (bounds->shared < MIN(first.size, last.size) &&
           first.data[bounds->shared] == last.data[bounds->shared])
        bounds->shared++;
    /* Checking for the common prefix costs one more comparison per key, which pays only if it is
     * long. */
    if (bounds->shared < 7 || bounds->count == 1) bounds->shared = 0;
    for (uint32_t i = 0; i < bounds->count; i++) {
        rdd_bytes bound = rdd_cell(keys, i);
        bounds->prefixes[i] = load_prefix(bound.data + bounds->shared, bound.size - bounds->shared);
    }
    return ready;
}

static void bounds_fini(struct bounds *bounds) {
    free(bounds->prefixes);
    builder_fini(&bounds->keys);
    order_fini(&bounds->order);
}

/* How many of the bounds' prefixes are below each of these. All the binary searches take each step
 * together, so that none has a branch to mispredict or waits for its last load. */
static void count_below(const struct bounds *bounds, const uint64_t *prefixes, size_t count,
                        uint32_t *restrict below) {
    memset(below, 0, count * sizeof *below);
    for (uint32_t span = bounds->count + 1; span > 1; span -= span / 2) {
        const uint64_t *middle = bounds->prefixes + span / 2 - 1;
        for (size_t row = 0; row < count; row++)
            below[row] += span / 2 & -(uint32_t)(middle[below[row]] < prefixes[row]);
    }
}

/* Rows of a batch, and the ranges that they may belong to. */
struct search {
    uint32_t *rows;
    uint32_t count;
    uint32_t low, high;
};

/* A binary search for all the rows at once, since a comparator is quick only on many. */
/* NOLINTNEXTLINE(misc-no-recursion): halves the ranges each time */
static void search_by_comparator(struct bounds *bounds, const rdd_column *keys,
                                 struct search search, uint32_t *targets) {
    if (search.low == search.high || search.count == 0) {
        for (uint32_t i = 0; i < search.count; i++) targets[search.rows[i]] = search.low;
        return;
    }
    uint32_t middle = search.low + (search.high - search.low) / 2;
    int signs[BATCH_ROWS];
    order_compare_rows(&bounds->order, keys, search.rows, search.count, bound_keys(bounds), middle,
                       signs);
    uint32_t below = 0;
    for (uint32_t i = 0; i < search.count; i++) {
        uint32_t row = search.rows[i];
        search.rows[i] = search.rows[below];
        search.rows[below] = row;
        below += signs[i] <= 0;
    }
    search_by_comparator(bounds, keys, (struct search){search.rows, below, search.low, middle},
                         targets);
    search_by_comparator(
        bounds, keys,
        (struct search){search.rows + below, search.count - below, middle + 1, search.high},
        targets);
}

static void spread_by_comparator(struct bounds *bounds, const rdd_batch *batch, uint32_t *targets) {
    uint32_t rows[BATCH_ROWS];
    for (uint32_t row = 0; row < batch->count; row++) rows[row] = row;
    search_by_comparator(bounds, batch->columns,
                         (struct search){rows, batch->count, 0, bounds->count}, targets);
}

/* The key's range, which is known to be `low` or a later one. A hot key is usually that bound. */
static uint32_t search_from(const struct bounds *bounds, const rdd_column *limits, rdd_bytes key,
                            uint32_t low) {
    for (uint32_t high = bounds->count, middle = low; low < high; middle = low + (high - low) / 2) {
        if (key_compare(rdd_cell(limits, middle), key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Prefixes place nearly every key. Whole keys are compared only after a tie, or if the key does not
 * begin as all the bounds do. */
static void spread_by_range(struct bounds *bounds, const rdd_batch *batch, uint32_t *targets) {
    const rdd_column keys = *key_encode(&bounds->order.encoder, batch);
    const uint32_t count = batch->count;
    const size_t shared = bounds->shared;
    uint64_t prefixes[BATCH_ROWS];
    for (uint32_t row = 0; row < count; row++) {
        rdd_bytes key = rdd_cell(&keys, row);
        size_t skipped = MIN(shared, key.size);
        prefixes[row] = load_prefix(key.data + skipped, key.size - skipped);
    }
    count_below(bounds, prefixes, count, targets);
    const rdd_column *limits = bound_keys(bounds);
    for (uint32_t row = 0; row < count; row++) {
        rdd_bytes key = rdd_cell(&keys, row);
        uint32_t below = targets[row];
        if (shared &&
            (key.size < shared || memcmp(key.data, rdd_cell(limits, 0).data, shared) != 0))
            targets[row] = search_from(bounds, limits, key, 0);
        else if (bounds->prefixes[below] == prefixes[row])
            targets[row] = search_from(bounds, limits, key, below);
    }
}

static void spread_by_user(struct writer *writer, const rdd_batch *batch, uint32_t *targets) {
    uint64_t chosen[BATCH_ROWS] = {0};
    struct invocation *partitioner = &writer->partitioner;
    partitioner->batch = batch;
    CODE_OF(partitioner, rdd_partitioner_code)(batch, chosen, &partitioner->handle);
    for (uint32_t row = 0; row < batch->count; row++)
        targets[row] = (uint32_t)(chosen[row] % writer->parameters->reducers);
}

static void spread_evenly(struct writer *writer, uint32_t count, uint32_t *targets) {
    for (uint32_t row = 0; row < count; row++) {
        targets[row] = writer->next_reducer++;
        if (writer->next_reducer == writer->parameters->reducers) writer->next_reducer = 0;
    }
}

static bool deliver(struct scatter *scatter, uint32_t reducer, const rdd_batch *batch) {
    return map_output_add(((struct writer *)scatter)->output, reducer, batch);
}

/* The first half of a relayed shuffle. */
static bool add_for_relays(struct writer *writer, const rdd_batch *batch,
                           const uint32_t *reducers) {
    uint32_t relays[BATCH_ROWS];
    for (uint32_t row = 0; row < batch->count; row++)
        relays[row] = reducers[row] / writer->parameters->group_size;
    rdd_column column = {.data = (const char *)reducers, .width = sizeof *reducers};
    rdd_batch added = {.column_count = 1, .columns = &column};
    return scatter_add(&writer->scatter, batch_view_join(&writer->relayed, batch, &added), relays);
}

static bool writer_push(struct sink *sink, const rdd_batch *batch) {
    struct writer *writer = CONTAINER_OF(sink, struct writer, sink);
    uint32_t reducers = writer->parameters->reducers;
    if (reducers == 1) return deliver(&writer->scatter, 0, batch);
    uint32_t targets[BATCH_ROWS];
    switch (writer->parameters->spread) {
    case SPREAD_HASH:
        spread_keys(key_encode(&writer->encoder, batch), batch->count, 0, reducers, targets);
        break;
    case SPREAD_RANGE:
        (writer->bounds.order.custom ? spread_by_comparator : spread_by_range)(&writer->bounds,
                                                                               batch, targets);
        break;
    case SPREAD_USER: spread_by_user(writer, batch, targets); break;
    case SPREAD_EVEN: spread_evenly(writer, batch->count, targets); break;
    case SPREAD_RELAYED: /* the scatter's schema leaves the last column out */
        return scatter_add(&writer->scatter, batch,
                           RDD_COLUMN(batch, u32, batch->column_count - 1));
    }
    if (writer->parameters->group_size) return add_for_relays(writer, batch, targets);
    return scatter_add(&writer->scatter, batch, targets);
}

/* Records that wait for a full batch leave the processor's cache meanwhile. So with many reducers,
 * batches are only as large as they need be to be cheap. */
static size_t scatter_memory(const struct step *step, uint32_t reducers) {
    size_t batch = MAX(32 * KIB, 4 * KIB * step->node->schema.count);
    size_t enough = growing_bytes(MAX(2 * MIB, batch * reducers));
    return MIN(step->task->executor->working_memory, enough);
}

/* It pushes nothing, since reducers read its records from the map output. */
bool run_shuffle_write(const struct step *step, struct sink *sink) {
    (void)sink;
    const struct shuffle_parameters *parameters = PARAMETERS(step->node, struct shuffle_parameters);
    uint64_t seed = step->partition;
    struct writer writer = {
        .scatter = {.deliver = deliver,
                    .schema = step->node->schema,
                    .bucket_count = parameters->reducers,
                    .memory_limit = scatter_memory(step, parameters->reducers)},
        .sink = {.push = writer_push},
        .parameters = parameters,
        .output = map_output_new(step),
        .next_reducer = (uint32_t)random_below(&seed, parameters->reducers),
    };
    bool by_range = parameters->spread == SPREAD_RANGE;
    if (parameters->spread == SPREAD_HASH && parameters->reducers > 1)
        key_encoder_init(&writer.encoder, step->node->schema, parameters->order.key_columns, NULL);
    bool complete = by_range ? bounds_init(&writer.bounds, step, parameters)
                             : invocation_init(&writer.partitioner, step, 0);
    complete = complete && step_read(step, 0, &writer.sink) && scatter_flush(&writer.scatter);
    if (by_range)
        bounds_fini(&writer.bounds);
    else
        invocation_fini(&writer.partitioner);
    complete = complete && !task_stopped(step->task) && map_output_commit(writer.output);
    key_encoder_fini(&writer.encoder);
    scatter_fini(&writer.scatter);
    batch_view_fini(&writer.relayed);
    map_output_free(writer.output);
    return complete;
}
