/* A task that gets its executor killed on every attempt, as the out-of-memory killer would, beside
 * innocent tasks of its own action and of another thread's. */
#include "support/check.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { PARTITIONS = 3, CULPRIT = 1, NO_CULPRIT = -1 };

/* The innocent tasks take longer than the culprit, so none ends while it shares an executor. */
RDD_PARTITION(work, (i64), (i64)) {
    const int *culprit = rdd_env(task);
    usleep(10000);
    if ((int)rdd_partition_index(task) == *culprit) raise(SIGKILL);
    usleep(60000);
    for (int64_t number; rdd_next(&number);) rdd_emit(number);
}

static rdd *worked_on(rdd_context *context, int culprit) {
    return rdd_map_partitions(rdd_range(context, 0, 300, 1, PARTITIONS), RDD_WITH(work, culprit));
}

static void *count_innocently(void *context) {
    int64_t count = rdd_count(worked_on(context, NO_CULPRIT));
    CHECK_OK(context, count == 300);
    return NULL;
}

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, count_innocently, context) == 0);
    CHECK_EQUAL(rdd_count(worked_on(context, CULPRIT)), -1);
    printf("error: %s\n", rdd_error(context));
    pthread_join(other, NULL);
    return rdd_stop(context);
}
