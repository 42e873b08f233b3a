// Throws from each kind of function, and prints each error. The cache must outlive them all.
#include <rdd.h>

#include <array>
#include <stdexcept>
#include <string>

struct custom {};

RDD_MAP(parse, (i64, n), (f64)) { rdd_emit(std::stod(n == 3 ? "NA" : "1.5")); }
RDD_FILTER(keep, (i64, n)) { throw "plain text"; }
RDD_FILTER_BATCH(keep_rows, (i64)) { throw custom(); }
RDD_PARTITION(whole, (i64), (i64)) { throw std::runtime_error("from a partition"); }
RDD_COMPARE(compare, i64, a, b) { throw std::runtime_error("from a comparator"); }
RDD_REDUCE(reduce, i64, a, b) { throw std::runtime_error("from a reducer"); }
RDD_PARTITIONER(choose, (i64, key)) { throw std::runtime_error("from a partitioner"); }
RDD_FOREACH(act, (i64, n)) { throw std::runtime_error("from foreach"); }

RDD_OUTPUT(numbers, (i64));
RDD_MAP(scale, (i64, n), (i64)) {
    const auto &factors = *static_cast<const std::array<int, 2> *>(rdd_env(task));
    rdd_emit_numbers(rdd_output(numbers), n * factors[1]);
}

static void *set_up(rdd_task *) { throw std::runtime_error("from a hook"); }

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    std::array<int, 2> factors = {{0, 1}};
    rdd_fn scaled = RDD_WITH(scale, factors);
    rdd *cached = rdd_cache(rdd_map(rdd_range(context, 0, 8, 1, 4), scaled));
    rdd_count(cached);
    rdd_hooks hooks = {};
    hooks.partition_setup = set_up;
    for (rdd *failing : {rdd_map(cached, parse), rdd_filter(cached, keep),
                         rdd_filter(cached, keep_rows), rdd_map_partitions(cached, whole),
                         rdd_sort_with(cached, compare, 1), rdd_partition_with(cached, choose, 2),
                         rdd_map(cached, rdd_with_hooks(scaled, hooks))})
        if (rdd_count(failing) < 0) puts(rdd_error(context));
    if (!rdd_reduce(cached, reduce)) puts(rdd_error(context));
    if (!rdd_foreach(cached, act)) puts(rdd_error(context));
    rdd *failed;
    rdd_try_map(cached, parse, 0, &failed);
    rdd_batch_free(rdd_batch_print(rdd_collect(failed), stdout));
    rdd_storage *status = rdd_storage_status(cached);
    printf("%u partitions were computed\n", static_cast<unsigned>(status->times_computed));
    free(status);
    return rdd_stop(context);
}
