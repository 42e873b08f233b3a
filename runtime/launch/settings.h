/* The RDD_* settings. The driver reads them once, and start-up carries them to every process. */
#ifndef RUNTIME_LAUNCH_SETTINGS_H
#define RUNTIME_LAUNCH_SETTINGS_H

#include "runtime/base/error.h"

#include <limits.h>
#include <stdint.h>

enum transport_kind { TRANSPORT_TCP, TRANSPORT_MPI };

/* Flat, so that it can travel. */
struct settings {
    uint32_t executors;
    uint32_t threads;         /* 0: each host decides */
    uint64_t memory;          /* 0: each host decides */
    uint64_t off_heap_memory; /* 0: each host decides */
    uint64_t max_result_size;
    uint64_t heartbeat_timeout; /* nanoseconds */
    uint64_t seed;
    uint32_t sql_optimize; /* 1 or 0 */
    bool speculation;
    bool avoid_slow;
    bool auto_cache; /* RDD_CACHE=auto */
    enum transport_kind transport;
    char interface[64];       /* a name or a subnet; empty: any that works */
    char local_dir[PATH_MAX]; /* empty: each host decides */
    char name[256];           /* empty: none */
    char resume[PATH_MAX];    /* empty: none */
    char event_log[PATH_MAX]; /* empty: none */
    char join_file[PATH_MAX]; /* empty: none */
};

/* From the environment, then rdd_set, then the defaults. Warns of unknown RDD_* names. */
bool settings_load(struct settings *settings, struct error *error);

/* For a joiner: its own environment replaces the settings that are about one host. */
bool settings_load_for_host(struct settings *settings, struct error *error);

/* How one executor's budget is shared out. */
#define MEMORY_FOR_NETWORK ((uint64_t)4 << 20)
#define MEMORY_PER_THREAD ((uint64_t)4 << 20) /* at least */

/* Refuses a budget too small for the threads. */
bool settings_check_budget(const struct settings *settings, struct error *error);

/* Each operator's working memory. Three may be at work in one task. */
static inline uint64_t default_working_memory(uint64_t memory, uint32_t threads) {
    uint64_t working_memory = (memory - MEMORY_FOR_NETWORK) / threads * 3 / 10;
    return working_memory < (uint64_t)1 << 30 ? working_memory : (uint64_t)1 << 30;
}

#endif
