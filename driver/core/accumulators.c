/* Accumulators' totals. A block's tallies are added when it gets its version (digests.c), and a
 * result's when its job succeeds (jobs.c). Sums are exact, so the order of reports cannot show. */
#include "core/exact_sum.h"
#include "core/parts.h"

struct total {
    uint64_t integer; /* unsigned, so that it may wrap */
    struct exact_sum real;
};

struct tally_list accumulators_parse(rdd_bytes payload) {
    size_t count = payload.size / sizeof(struct tally);
    if (count == 0) return (struct tally_list){0};
    return (struct tally_list){xmemdup(payload.data, count * sizeof(struct tally)),
                               (uint32_t)count};
}

void accumulators_add(struct core *core, struct tally_list tallies, int sign) {
    for (uint32_t i = 0; i < tallies.count; i++) {
        const struct tally *tally = &tallies.items[i];
        struct total *total = map_get(&core->accumulators, tally->accumulator);
        if (!total) {
            total = xcalloc(1, sizeof *total);
            map_put(&core->accumulators, tally->accumulator, total);
        }
        total->integer += (uint64_t)tally->integer * (uint64_t)sign;
        exact_sum_add(&total->real, tally->real, sign);
    }
}

struct tally core_tally(const struct core *core, uint32_t accumulator) {
    const struct total *total = map_get(&core->accumulators, accumulator);
    if (!total) return (struct tally){.accumulator = accumulator};
    return (struct tally){accumulator, (int64_t)total->integer, exact_sum_value(&total->real)};
}

void accumulators_fini(struct core *core) {
    map_each (entry, &core->accumulators) free(entry->value);
    map_fini(&core->accumulators);
}
