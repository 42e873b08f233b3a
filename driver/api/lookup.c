/* Finding one key's values, in the one partition that can hold them if that is known. */
#include "driver/api/functions.h"
#include "driver/api/narrow.h"
#include "driver/api/results.h"
#include "driver/api/shuffle.h"
#include "driver/api/sources.h"
#include "executor/shuffle/keys.h"
#include "executor/shuffle/tags.h"
#include "executor/task/invocation.h"

/* The environment is the encoded key. */
static uint32_t keep_key(const rdd_batch *batch, uint32_t *kept, rdd_task *task) {
    rdd_bytes wanted = {rdd_env(task), rdd_env_size(task)};
    struct key_encoder encoder;
    key_encoder_init(&encoder, invocation_of(task)->step->node->schema, 1, NULL);
    const rdd_column *keys = key_encode(&encoder, batch);
    uint32_t count = 0;
    for (uint32_t row = 0; row < batch->count; row++)
        if (rdd_equal(rdd_cell(keys, row), wanted)) kept[count++] = row;
    key_encoder_fini(&encoder);
    return count;
}

static rdd *values_of_key(rdd *pairs, const rdd_batch *key) {
    static const rdd_code KEEP_KEY = {"lookup", RDD_ROLE_FILTER, .run = (void (*)(void))keep_key};
    struct key_encoder encoder;
    key_encoder_init(&encoder, pairs->schema, 1, NULL);
    rdd_bytes encoded = rdd_cell(key_encode(&encoder, key), 0);
    rdd_fn predicate = rdd_with((rdd_fn){.code = &KEEP_KEY}, encoded.data, encoded.size);
    rdd *matches = rdd_filter(pairs, predicate);
    key_encoder_fini(&encoder);
    return release_and_return(matches, rdd_values(matches));
}

static uint32_t hashed_partition(const rdd *pairs, const rdd_batch *key) {
    struct key_encoder encoder;
    key_encoder_init(&encoder, pairs->schema, 1, NULL);
    uint32_t partition;
    spread_keys(key_encode(&encoder, key), 1, 0, pairs->partitions, &partition);
    key_encoder_fini(&encoder);
    return partition;
}

/* Restricts `request` to the partition that can hold the key. Only executors run a user's
 * partitioner, so unless it is the hash, a small job shuffles the key to see where it goes. */
static bool narrow_to_partition(rdd *pairs, const rdd_batch *key, struct job_request *request) {
    struct partitioner partitioner;
    if (partitioned_columns(pairs) != 1 || !partitioner_of(pairs, &partitioner)) return true;
    if (partitioner.parameters.spread == SPREAD_HASH) {
        request->first_partition = hashed_partition(pairs, key);
        request->partition_count = 1;
        return true;
    }
    rdd *alone = make_parallel(pairs->context, key, schema_slice(pairs->schema, 0, 1), 1);
    rdd *moved = release_and_return(alone, make_shuffle(alone, "lookup", &partitioner));
    rdd *counter = release_and_return(moved, make_counts(moved));
    struct builder counts;
    builder_init(&counts, counter->schema, NULL);
    struct error error;
    struct job_request probe = {"lookup", .partition_count = counter->partitions, .internal = true};
    bool found = action_run(counter, probe, &counts, &error);
    for (uint32_t i = 0; found && i < counts.out.count; i++)
        if (RDD_AT(builder_batch(&counts), i64, 0, i))
            *request = (struct job_request){"lookup", .first_partition = i, .partition_count = 1};
    builder_fini(&counts);
    handle_release(counter);
    return found || context_fail(pairs->context, "%s", error.message);
}

rdd_batch *rdd_lookup(rdd *pairs, rdd_ref key) {
    rdd *refusal = refuse_unless_pairs(pairs, "lookup");
    if (refusal) return collect_and_release(refusal, "lookup");
    rdd_type held = pairs->schema.types[0];
    held.optional = false;
    if (!type_equal(&held, key.type)) {
        context_fail(pairs->context, "lookup: the key is %s, but the records are %s",
                     type_name(key.type).text, schema_name(pairs->schema).text);
        return NULL;
    }
    struct builder record;
    ref_to_record(key, &record);
    struct job_request request = {"lookup", .partition_count = pairs->partitions};
    bool placed = narrow_to_partition(pairs, builder_batch(&record), &request);
    rdd *values = values_of_key(pairs, builder_batch(&record));
    rdd_batch *rows = placed ? action_collect_range(values, request) : NULL;
    handle_release(values);
    builder_fini(&record);
    return rows;
}
