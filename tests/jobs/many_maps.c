/* A shuffle with so many maps that executors get their locations from each other. */
#include "support/check.h"

#include <signal.h>

enum { MAPS = 1024, REDUCERS = 48, RECORDS = 10 * MAPS };

int main(int argc, char **argv) {
    rdd_context *context = rdd_start(&argc, &argv);
    rdd *distinct = rdd_distinct(rdd_range(context, 0, RECORDS, 1, MAPS), REDUCERS);
    CHECK_EQUAL(rdd_count(distinct), RECORDS);

    /* The lists that executors have kept are now wrong. */
    rdd_executor first;
    rdd_executors(context, &first, 1);
    CHECK(kill(first.pid, SIGKILL) == 0);
    CHECK_EQUAL(rdd_count(distinct), RECORDS);
    return rdd_stop(context);
}
