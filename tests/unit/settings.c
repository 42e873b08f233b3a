#include "runtime/base/alloc.h"
#include "runtime/base/clock.h"
#include "runtime/launch/host.h"
#include "support/job.h"

#include <math.h>
#include <rdd.h>
#include <unistd.h>

static struct settings settings;
static struct error error;

static void clear_environment(void) { clearenv(); }

TestSuite(settings, .init = clear_environment);

static bool load_with(const char *name, const char *value) {
    setenv(name, value, 1);
    bool loaded = settings_load(&settings, &error);
    unsetenv(name);
    return loaded;
}

Test(settings, reads_sizes_times_and_paths) {
    cr_assert(load_with("RDD_MEMORY", "512M") && settings.memory == 512 * MIB);
    cr_assert(load_with("RDD_MEMORY", "1.5GiB") && settings.memory == 1536 * MIB);
    cr_assert(load_with("RDD_MEMORY", "") && settings.memory == 0);
    cr_assert_eq(settings.max_result_size, GIB);
    cr_assert(load_with("RDD_HEARTBEAT_TIMEOUT", "0.25s"));
    cr_assert_eq(settings.heartbeat_timeout, 250 * MILLISECOND);
    cr_assert(load_with("RDD_SEED", "18446744073709551615") && settings.seed == UINT64_MAX);
    cr_assert(chdir("/usr") == 0 && load_with("RDD_EVENT_LOG", "log"));
    cr_assert_str_eq(settings.event_log, "/usr/log");
}

Test(settings, refuses_bad_values_by_name) {
    static const char *const bad[][2] = {{"RDD_MEMORY", "-1g"},
                                         {"RDD_MEMORY", "4 cows"},
                                         {"RDD_MEMORY", "99999999999t"},
                                         {"RDD_MEMORY", "512"},
                                         {"RDD_THREADS", "0"},
                                         {"RDD_THREADS", "1.5"},
                                         {"RDD_EXECUTORS", "4294967297"},
                                         {"RDD_MAX_RESULT_SIZE", "4g"},
                                         {"RDD_HEARTBEAT_TIMEOUT", "10"},
                                         {"RDD_SEED", "18446744073709551616"},
                                         {"RDD_TRANSPORT", "udp"},
                                         {"RDD_INTERFACE", "10.0.0.0/33"},
                                         {"RDD_OFF_HEAP_MEMORY", "0"}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_not(load_with(bad[i][0], bad[i][1]), "%s=%s", bad[i][0], bad[i][1]);
        assert_contains(error.message, bad[i][0]);
    }
}

Test(settings, the_environment_overrides_the_latest_rdd_set) {
    rdd_set("RDD_THREADS", "3");
    rdd_set("RDD_THREADS", "5");
    cr_assert(settings_load(&settings, &error) && settings.threads == 5);
    cr_assert(load_with("RDD_THREADS", "7") && settings.threads == 7);
}

Test(settings, a_small_budget_says_what_would_do) {
    rdd_set("RDD_THREADS", "8");
    cr_assert_not(load_with("RDD_MEMORY", "32M"));
    assert_contains(error.message, "raise RDD_MEMORY to 36M or lower RDD_THREADS");
    cr_assert(load_with("RDD_MEMORY", "36M"));
}

static uint32_t threads_given(struct allowance allowance, struct neighbours neighbours) {
    settings = (struct settings){0};
    cr_assert(host_share(allowance, neighbours, &settings, &error));
    return settings.threads;
}

Test(settings, executors_share_their_host) {
    cr_assert_eq(
        threads_given((struct allowance){16, INFINITY, 64 * GIB, 0}, (struct neighbours){4, 4}), 4);
    cr_assert_eq(settings.memory, 8 * GIB);
    cr_assert_eq(settings.off_heap_memory, 2 * GIB);
    cr_assert_eq(threads_given((struct allowance){8, INFINITY, GIB, 0}, (struct neighbours){2, 1}),
                 8, "each is bound to cores of its own");
    cr_assert_eq(threads_given((struct allowance){64, 2.5, GIB, 0}, (struct neighbours){1, 1}), 3,
                 "the cgroup has a quota");
    cr_assert_eq(
        threads_given((struct allowance){64, INFINITY, 40 * MIB, 0}, (struct neighbours){1, 1}), 4,
        "memory is short");
}
