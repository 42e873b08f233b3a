#include "driver/core/accumulators.h"

#include "driver/core/exact_sum.h"
#include "runtime/base/map.h"

struct total {
    uint64_t integer; /* unsigned, so that it may wrap */
    struct exact_sum real;
};

struct accumulators {
    struct map totals; /* by accumulator id */
};

struct accumulators *accumulators_new(void) { return xcalloc(1, sizeof(struct accumulators)); }

void accumulators_free(struct accumulators *accumulators) {
    map_each (entry, &accumulators->totals) free(entry->value);
    map_fini(&accumulators->totals);
    free(accumulators);
}

struct update_list accumulators_parse(rdd_bytes payload) {
    size_t count = payload.size / sizeof(struct accumulator_update);
    if (count == 0) return (struct update_list){0};
    return (struct update_list){xmemdup(payload.data, count * sizeof(struct accumulator_update)),
                                (uint32_t)count};
}

void accumulators_add(struct core *core, struct update_list updates, int sign) {
    for (uint32_t i = 0; i < updates.count; i++) {
        const struct accumulator_update *update = &updates.items[i];
        struct total *total = map_get(&core->accumulators->totals, update->accumulator);
        if (!total) {
            total = xcalloc(1, sizeof *total);
            map_put(&core->accumulators->totals, update->accumulator, total);
        }
        total->integer += (uint64_t)update->integer * (uint64_t)sign;
        exact_sum_add(&total->real, update->real, sign);
    }
}

struct accumulator_update core_accumulator_total(const struct core *core, uint32_t accumulator) {
    const struct total *total = map_get(&core->accumulators->totals, accumulator);
    if (!total) return (struct accumulator_update){.accumulator = accumulator};
    return (struct accumulator_update){accumulator, (int64_t)total->integer,
                                       exact_sum_value(&total->real)};
}
