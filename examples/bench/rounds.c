/* The jobs that the `resume` section interrupts. Each fails unless its answer is right.
 *   rounds loop KEYS ROUNDS   a loop that shuffles and caches in each round, and prints its number
 *   rounds stage TASKS        one stage of tasks that take half a second, and print as they start
 */
#include <rdd.h>

#include <stdlib.h>
#include <unistd.h>

static int64_t keys;

RDD_MAP(first_value, (i64, key), (i64, i64)) { rdd_emit(key, key); }
RDD_MAP(move_on, (i64, key, i64, value), (i64, i64)) { rdd_emit((key + 1) % keys, value + 1); }

static bool loop(rdd_context *context, int64_t rounds) {
    rdd *state = rdd_map(rdd_range(context, 0, keys, 1, 0), first_value);
    for (int64_t round = 1; round <= rounds; round++) {
        rdd *next = rdd_cache(rdd_reduce_by_key(rdd_map(state, move_on), RDD_SUM, 8));
        int64_t total = 0;
        if (!rdd_fold(rdd_values(next), RDD_ONE(i64, &total), RDD_SUM) ||
            total != keys * (keys - 1) / 2 + keys * round)
            return false;
        rdd_unpersist(state);
        state = next;
        printf("round %lld\n", (long long)round);
    }
    return true;
}

RDD_MAP(simulate, (i64, parameter), (i64, i64)) {
    printf("task %lld\n", (long long)parameter);
    fflush(stdout);
    usleep(500000);
    rdd_emit(parameter % 2, parameter);
}

static bool stage(rdd_context *context, int64_t tasks) {
    rdd *results = rdd_map(rdd_range(context, 0, tasks, 1, (uint32_t)tasks), simulate);
    int64_t total = 0;
    return rdd_fold(rdd_values(rdd_reduce_by_key(results, RDD_SUM, 0)), RDD_ONE(i64, &total),
                    RDD_SUM) &&
           total == tasks * (tasks - 1) / 2;
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    keys = argc > 2 ? strtoll(argv[2], NULL, 10) : 1;
    bool right = argc > 3 ? loop(context, strtoll(argv[3], NULL, 10)) : stage(context, keys);
    return rdd_stop(context) || !right;
}
