/* Accumulators' totals. A block's updates are added when it gets its version (digests.c), and a
 * result's when its job succeeds (jobs.c). Sums are exact, so the order of reports cannot show. */
#include "driver/core/exact_sum.h"
#include "driver/core/parts.h"

struct total {
    uint64_t integer; /* unsigned, so that it may wrap */
    struct exact_sum real;
};

struct update_list accumulators_parse(rdd_bytes payload) {
    size_t count = payload.size / sizeof(struct accumulator_update);
    if (count == 0) return (struct update_list){0};
    return (struct update_list){xmemdup(payload.data, count * sizeof(struct accumulator_update)),
                                (uint32_t)count};
}

void accumulators_add(struct core *core, struct update_list updates, int sign) {
    for (uint32_t i = 0; i < updates.count; i++) {
        const struct accumulator_update *tally = &updates.items[i];
        struct total *total = map_get(&core->accumulators, tally->accumulator);
        if (!total) {
            total = xcalloc(1, sizeof *total);
            map_put(&core->accumulators, tally->accumulator, total);
        }
        total->integer += (uint64_t)tally->integer * (uint64_t)sign;
        exact_sum_add(&total->real, tally->real, sign);
    }
}

struct accumulator_update core_accumulator_total(const struct core *core, uint32_t accumulator) {
    const struct total *total = map_get(&core->accumulators, accumulator);
    if (!total) return (struct accumulator_update){.accumulator = accumulator};
    return (struct accumulator_update){accumulator, (int64_t)total->integer,
                                       exact_sum_value(&total->real)};
}

void accumulators_fini(struct core *core) {
    map_each (entry, &core->accumulators) free(entry->value);
    map_fini(&core->accumulators);
}
