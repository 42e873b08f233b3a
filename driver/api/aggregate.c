#include "driver/api/aggregate.h"

#include "driver/api/results.h"
#include "driver/api/shuffle.h"

#include <math.h>

/* Below either of these, a further stage costs more than merging in one task does. */
#define LARGE_TOTAL (64 * KIB)
enum { MANY_PARTITIONS = 16 };
/* A wave has enough tasks that little time is lost at its end, and more while its totals take less
 * than WAVE_BYTES. */
enum { WAVE_TASKS_PER_THREAD = 4 };
#define WAVE_BYTES (128 * MIB)

/* 0 if it cannot be known before a total has been made. */
static size_t total_bytes(const struct combiner *combiner) {
    if (combiner->zero) return MAX(batch_bytes(combiner->zero), 1);
    size_t bytes = 0;
    for (uint32_t i = 0; i < combiner->totals.count; i++) {
        if (!type_is_fixed(&combiner->totals.types[i])) return 0;
        bytes += combiner->totals.types[i].size;
    }
    return bytes;
}

static uint32_t wave_partitions(const rdd *source, size_t bytes, uint32_t group_size) {
    size_t least = (size_t)WAVE_TASKS_PER_THREAD * source->context->capacity.threads;
    return (uint32_t)round_up(MAX(least, bytes ? WAVE_BYTES / bytes : 0), group_size);
}

static void group_of_partition(const rdd_batch *batch, uint64_t *targets, rdd_task *task) {
    for (uint32_t row = 0; row < batch->count; row++)
        targets[row] = rdd_partition_index(task) / *(const uint32_t *)rdd_env(task);
}

/* Merges each `group_size` neighbouring partitions of `totals`, which it releases. */
static rdd *merge_groups(rdd *totals, const char *action, const struct combiner *merging,
                         uint32_t group_size) {
    static const rdd_code GROUP = {"group", RDD_ROLE_PARTITIONER,
                                   .run = (void (*)(void))group_of_partition};
    uint32_t groups = (uint32_t)divide_up(totals->partitions, group_size);
    struct partitioner partitioner = {.parameters = {.spread = SPREAD_USER, .reducers = groups},
                                      .fn = RDD_WITH((rdd_fn){.code = &GROUP}, group_size)};
    rdd *moved = release_and_return(totals, make_shuffle(totals, action, &partitioner));
    return release_and_return(moved, combine_locally(moved, action, merging, false));
}

static rdd *partition_range(rdd *source, const char *action, uint32_t first, uint32_t count) {
    return handle_new_child(source,
                            (struct rdd_spec){.node = {.op = OP_CONCAT,
                                                       .dependency = DEPENDS_RANGE,
                                                       .label = action,
                                                       .schema = source->schema,
                                                       .partitions = count,
                                                       .parameters = AS_PARAMETERS(first)}});
}

static rdd_batch *aggregate_in_waves(rdd *source, const char *action,
                                     const struct combiner *combiner) {
    rdd *totals = combine_locally(source, action, combiner, true);
    uint32_t group_size = (uint32_t)ceil(sqrt(source->partitions));
    const struct combiner merging = {
        .totals = combiner->totals, .add = combiner->merge, .merge = combiner->merge};
    struct combiner continuing = merging;
    continuing.zero = combiner->zero;
    rdd_batch *merged = NULL;
    for (uint32_t done = 0, count; done < source->partitions; done += count) {
        count = MIN(wave_partitions(source, total_bytes(&continuing), group_size),
                    source->partitions - done);
        rdd *groups = merge_groups(partition_range(totals, action, done, count), action, &merging,
                                   group_size);
        rdd *all = merge_groups(groups, action, &continuing, MAX_PARTITIONS);
        rdd_batch_free(merged);
        merged = collect_and_release(all, action);
        if (!merged) break;
        continuing.zero = merged->count ? merged : NULL;
    }
    handle_release(totals);
    return merged;
}

rdd_batch *aggregate_all(rdd *source, const char *action, const struct combiner *combiner) {
    rdd *refusal = refuse_combiner(source, action, combiner);
    if (refusal) return collect_and_release(refusal, action);
    size_t bytes = total_bytes(combiner);
    if (source->partitions >= MANY_PARTITIONS && (bytes == 0 || bytes >= LARGE_TOTAL))
        return aggregate_in_waves(source, action, combiner);
    return collect_and_release(make_combined(source, action, combiner, 1), action);
}
