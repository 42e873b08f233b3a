/* Actions. Each adds a step or two to its RDD, and collects what those yield. */
#include "driver/api/actions.h"

#include "driver/api/aggregate.h"
#include "driver/api/functions.h"
#include "driver/api/narrow.h"
#include "driver/api/results.h"

/* Each round of `take` reads this many times the partitions read so far. */
enum { TAKE_GROWTH = 4 };

int64_t rdd_count(rdd *source) {
    rdd_batch *counts = collect_and_release(make_counts(source), "count");
    if (!counts) return -1;
    int64_t total = 0;
    for (uint32_t i = 0; i < counts->count; i++) total += RDD_AT(counts, i64, 0, i);
    rdd_batch_free(counts);
    return total;
}

static rdd_batch *take_as(rdd *source, const char *action, size_t count) {
    struct error error = {0};
    if (source->error) error_set(&error, "%s", source->error);
    struct builder rows;
    builder_init(&rows, source->schema, NULL);
    for (uint32_t done = 0; done < source->partitions && rows.out.count < count;) {
        uint32_t round = MIN(MAX(done * TAKE_GROWTH, 1), source->partitions - done);
        struct job_request request = {action, .first_partition = done, .partition_count = round};
        rdd *limited = make_limit(source, count - rows.out.count);
        done = action_run(limited, request, &rows, &error) ? done + round : source->partitions;
        handle_release(limited);
    }
    rdd_batch taken = *builder_batch(&rows);
    taken.count = (uint32_t)MIN(taken.count, count);
    rdd_batch *result = error_is_set(&error) ? NULL : result_new(&taken, source->schema);
    if (!result) context_fail(source->context, "%s", error.message);
    builder_fini(&rows);
    return result;
}

rdd_batch *rdd_take(rdd *source, size_t count) { return take_as(source, "take", count); }

static rdd_batch *unless_empty(rdd *source, const char *action, rdd_batch *rows) {
    if (!rows || rows->count) return rows;
    rdd_batch_free(rows);
    context_fail(source->context, "%s: RDD %u is empty", action, source->id);
    return NULL;
}

rdd_batch *rdd_first(rdd *source) {
    return unless_empty(source, "first", take_as(source, "first", 1));
}

rdd_batch *rdd_reduce(rdd *source, rdd_fn reducer) {
    struct combiner combiner = {.totals = source->schema, .add = reducer, .merge = reducer};
    return unless_empty(source, "reduce", aggregate_all(source, "reduce", &combiner));
}

bool aggregate_as(rdd *source, const char *action, rdd_ref total, rdd_fn add, rdd_fn merge) {
    struct builder zero;
    ref_to_record(total, &zero);
    struct combiner combiner = {0, zero.schema, builder_batch(&zero), .add = add, .merge = merge};
    rdd_batch *rows = aggregate_all(source, action, &combiner);
    builder_fini(&zero);
    if (!rows) return false;
    rdd_bytes result = rdd_cell(rows->columns, 0);
    rdd_bytes room = ref_value(total, 0);
    bool fits = result.size == room.size;
    /* An rdd_ref is const so that it can also point at what a call only reads. */
    char *destination;
    memcpy(&destination, &room.data, sizeof destination);
    if (fits && result.size) memcpy(destination, result.data, result.size);
    rdd_batch_free(rows);
    return fits ||
           context_fail(source->context,
                        "%s: the result has %zu elements, but the zero had %zu; rdd_reduce "
                        "gives results of any length",
                        action, result.size / total.type->size, room.size / total.type->size);
}

bool rdd_fold(rdd *source, rdd_ref total, rdd_fn reducer) {
    return aggregate_as(source, "fold", total, reducer, reducer);
}

bool rdd_aggregate(rdd *source, rdd_ref total, rdd_fn add, rdd_fn merge) {
    return aggregate_as(source, "aggregate", total, add, merge);
}

static bool run_for_effects(rdd *source, const struct signature *signature, rdd_fn fn) {
    struct map_parameters parameters = {MAP_RECORDS, false};
    struct node node = {.op = signature->role == RDD_ROLE_MAP ? OP_MAP : OP_STREAM,
                        .label = signature->call,
                        .parameters = AS_PARAMETERS(parameters),
                        .has_effects = true};
    rdd *made = refuse_function(source, fn, signature);
    if (!made) made = handle_new_child(source, (struct rdd_spec){.node = node, .functions = {fn}});
    rdd_batch *nothing = collect_and_release(made, signature->call);
    bool succeeded = nothing != NULL;
    rdd_batch_free(nothing);
    return succeeded;
}

bool rdd_foreach(rdd *source, rdd_fn fn) {
    struct signature signature = {.call = "foreach", .role = RDD_ROLE_MAP, .in = source->schema};
    return run_for_effects(source, &signature, fn);
}

bool rdd_foreach_partition(rdd *source, rdd_fn fn) {
    struct signature signature = {
        .call = "foreach_partition", .role = RDD_ROLE_STREAM, .in = source->schema};
    return run_for_effects(source, &signature, fn);
}

static void count_records(rdd_states *const *states, const uint32_t *ids, const rdd_batch *batch,
                          rdd_task *task) {
    (void)task;
    int64_t *counts = (int64_t *)(void *)states[0]->data;
    for (uint32_t row = 0; row < batch->count; row++) counts[ids[row]]++;
}

static rdd_batch *count_by(rdd *source, const char *action, uint32_t key_columns) {
    static const rdd_code COUNT = {"count", RDD_ROLE_FOLD, .run = (void (*)(void))count_records};
    struct builder zero;
    ref_to_record(RDD_ONE(i64, &(int64_t){0}), &zero);
    struct combiner combiner = {key_columns, zero.schema, builder_batch(&zero),
                                .add = {.code = &COUNT}, .merge = RDD_SUM};
    rdd_batch *counts = collect_and_release(make_combined(source, action, &combiner, 0), action);
    builder_fini(&zero);
    return counts;
}

rdd_batch *rdd_count_by_key(rdd *pairs) { return count_by(pairs, "count_by_key", 1); }

rdd_batch *rdd_count_by_value(rdd *source) {
    return count_by(source, "count_by_value", source->schema.count);
}
