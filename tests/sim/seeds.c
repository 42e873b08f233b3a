/* Random worlds. LIBRDD_TEST_SEEDS=N runs that many, and LIBRDD_TEST_SEED=N prints the events of
 * one. */
#include "sim/world.h"
#include "support/folders.h"

#include <criterion/criterion.h>
#include <inttypes.h>

Test(simulation, every_rule_holds_in_every_world) {
    uint64_t only = test_setting("LIBRDD_TEST_SEED", 0);
    uint64_t last = only ? only : test_setting("LIBRDD_TEST_SEEDS", 2000);
    uint64_t coverage[COVERAGE_POINTS] = {0};
    unsigned broken = 0;
    for (uint64_t seed = only ? only : 1; seed <= last && broken < 10; seed++) {
        struct outcome outcome = world_run(seed, only != 0);
        broken += error_is_set(&outcome.violation);
        if (error_is_set(&outcome.violation))
            cr_expect_fail("LIBRDD_TEST_SEED=%" PRIu64 ": %s", seed, outcome.violation.message);
        for (size_t i = 0; i < COVERAGE_POINTS; i++) coverage[i] += outcome.coverage[i];
    }
    for (size_t i = 0; !only && !broken && i < COVERAGE_POINTS; i++) {
        cr_log_info("coverage point %zu: %" PRIu64 " times", i, coverage[i]);
        cr_expect_gt(coverage[i], 0, "no world reached coverage point %zu", i);
    }
}

/* A change to the models gives each seed another world, so a case that must last needs a story. */
Test(simulation, every_rule_holds_in_rare_worlds) {
    const uint64_t seeds[] = {
        14377, /* a joiner takes a replica of an epoch that ended before it arrived */
        74264, /* an executor that was evacuated for being slow is restarted */
    };
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        struct error violation = world_run(seeds[i], false).violation;
        cr_expect_not(error_is_set(&violation), "LIBRDD_TEST_SEED=%" PRIu64 ": %s", seeds[i],
                      violation.message);
    }
}

Test(simulation, a_seed_replays_exactly) {
    uint64_t previous = 0;
    for (uint64_t seed = 1; seed <= 50; seed++) {
        uint64_t trace = world_run(seed, false).trace;
        cr_assert_eq(world_run(seed, false).trace, trace, "seed %" PRIu64, seed);
        cr_assert_neq(trace, previous);
        previous = trace;
    }
}
