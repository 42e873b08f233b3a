/* Where the driver sends executors for a broadcast. */
#include "driver/engine/inputs.h"
#include "runtime/plan/parameters.h"

#include <criterion/criterion.h>

enum { EXECUTORS = 64, HOSTS = 16 };

static uint64_t host_of(uint32_t executor) { return executor * 7 % HOSTS; }

Test(broadcasts, leave_the_driver_once_and_reach_each_host_once) {
    struct inputs inputs = {0};
    struct buffer *value = xcalloc(1, sizeof *value);
    buffer_extend(value, 3 * BROADCAST_PIECE_BYTES);
    inputs_hold(&inputs, &(struct node){.id = 1, .op = OP_BROADCAST, .partitions = 1}, value);
    uint32_t served[EXECUTORS + 1] = {0}, crossings = 0;
    for (uint32_t asking = 0; asking < 2 * EXECUTORS; asking++) {
        uint32_t executor = asking % EXECUTORS + 1;
        struct message call = {.locate_broadcast = {.host = host_of(executor), .node = 1}};
        rdd_bytes listed = inputs_locate(&inputs, (struct peer){executor, 1}, &call).payload;
        const struct peer *sources = (const void *)listed.data;
        size_t count = listed.size / sizeof *sources;
        for (size_t i = 0; i < count; i++) cr_assert_lt(sources[i].executor, executor);
        cr_assert(peer_equal(sources[count - 1], DRIVER));
        /* If the first executor is lost, only the second turns to the driver. */
        cr_assert_geq(count, MIN(executor, 3));
        if (asking >= EXECUTORS) continue;
        served[sources->executor]++;
        crossings += !sources->executor || host_of(sources->executor) != host_of(executor);
    }
    cr_assert(served[0] == 1 && crossings == HOSTS);
    for (uint32_t i = 1; i <= EXECUTORS; i++) cr_assert_leq(served[i], 3);
    inputs_fini(&inputs);
}
