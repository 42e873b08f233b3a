/* A first program. Its functions run in other processes, which sets two traps:
 *   1. Globals, records and environments are copied there, but not what a pointer in one points to.
 *   2. What a function writes to a global never comes back; emit it, or use an accumulator. */
#include <inttypes.h>
#include <rdd.h>

RDD_FILTER(is_even, (i64, number)) { return number % 2 == 0; }

RDD_FOREACH(print, (i64, number)) { printf("%" PRId64 "\n", number); }

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv); /* executors serve here and never return */

    const int64_t one_to_seven[] = {1, 2, 3, 4, 5, 6, 7};
    rdd *numbers = rdd_cache(rdd_parallelize(context, RDD_ITEMS(i64, one_to_seven), 7, 3));
    rdd *evens = rdd_persist(rdd_filter(numbers, is_even), RDD_MEMORY_AND_DISK);

    rdd_foreach(evens, print); /* nothing runs until this action */

    rdd_unpersist(evens);
    rdd_unpersist(numbers);
    return rdd_stop(context); /* non-zero, after printing why, if anything failed */
}
