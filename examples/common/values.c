#include "values.h"

RDD_MAP(make_value, (i64, number), (u64)) {
    const struct recipe *recipe = rdd_env(task);
    uint64_t value = (uint64_t)number;
    for (unsigned round = 0; round < recipe->cost; round++)
        value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9U;
    rdd_emit(value >> (64 - recipe->entropy));
}

rdd *make_values(rdd_context *context, struct recipe recipe) {
    int64_t count = (int64_t)recipe.bytes / 8;
    return rdd_map(rdd_range(context, 0, count, 1, (uint32_t)recipe.partitions),
                   RDD_WITH(make_value, recipe));
}

uint64_t sum_values(const struct options *options, rdd *values) {
    uint64_t sum = 0;
    require(options, rdd_fold(values, RDD_ONE(u64, &sum), RDD_SUM));
    return sum;
}
