/* Each check hashes every variable, or a sample of a large one. A table that is built on first use
 * changes once, so only a variable that two checks find changed is reported. */
#include "executor/task/global_writes.h"

#include "runtime/base/clock.h"

#include <xxhash.h>

/* After the first few, checks are spaced so that they take a small share of one thread's time. */
enum { FREE_CHECKS = 16, PAUSE_PER_CHECK = 200 };
enum { CHANGES_TO_WARN = 2, SAMPLES = 64, SAMPLE_BYTES = GLOBALS_CHUNK_BYTES / SAMPLES };

struct watched_variable {
    uint64_t hash;
    uint32_t changes;
    bool excused;
};

static uint64_t hash_variable(const struct variable *variable) {
    char sample[GLOBALS_CHUNK_BYTES];
    if (variable->size <= sizeof sample) {
        copy_unchecked(sample, variable->address, variable->size);
        return XXH3_64bits(sample, variable->size);
    }
    for (uint32_t i = 0; i < SAMPLES; i++)
        copy_unchecked(sample + i * SAMPLE_BYTES,
                       variable->address +
                           share_boundary(variable->size - SAMPLE_BYTES, i, SAMPLES - 1),
                       SAMPLE_BYTES);
    return XXH3_64bits(sample, sizeof sample);
}

void global_writes_start(struct global_writes *writes) {
    if (writes->watched) return;
    struct error ignored; /* the driver has read the same files */
    variables_init(&writes->variables, &ignored);
    writes->watched = xcalloc(writes->variables.list.count, sizeof *writes->watched);
    for (size_t i = 0; i < writes->variables.list.count; i++)
        writes->watched[i].hash = hash_variable(&writes->variables.list.items[i]);
}

void global_writes_fini(struct global_writes *writes) {
    variables_fini(&writes->variables);
    array_fini(&writes->excused);
    free(writes->watched);
}

void global_writes_check(struct global_writes *writes, struct executor *executor) {
    uint64_t start = clock_now();
    if (writes->checks >= FREE_CHECKS && start < writes->next_check) return;
    writes->checks += writes->checks < FREE_CHECKS;
    for (size_t i = 0; i < writes->variables.list.count; i++) {
        const struct variable *variable = &writes->variables.list.items[i];
        struct watched_variable *watched = &writes->watched[i];
        if (watched->changes >= CHANGES_TO_WARN || watched->excused) continue;
        uint64_t hash = hash_variable(variable);
        watched->changes += hash != watched->hash;
        watched->hash = hash;
        if (watched->changes == CHANGES_TO_WARN)
            executor_warn(executor,
                          "functions keep writing %s, but each executor has its own copy, which "
                          "its threads share and the driver never sees; count with an "
                          "accumulator, run code that keeps state with rdd_try_map, or mark the "
                          "variable RDD_PER_PROCESS if this is intended",
                          variable_describe(variable, variable->address).text);
    }
    writes->next_check = start + (clock_now() - start) * PAUSE_PER_CHECK;
}

void global_writes_excuse(struct global_writes *writes, const char *address) {
    const struct variable *variable = variables_find(&writes->variables, address);
    if (!variable) return;
    size_t index = (size_t)(variable - writes->variables.list.items);
    if (!writes->watched[index].excused) array_push(&writes->excused, index);
    writes->watched[index].excused = true;
}

void global_writes_settle(struct global_writes *writes) {
    while (writes->excused.count) {
        size_t index = array_pop(&writes->excused);
        writes->watched[index].hash = hash_variable(&writes->variables.list.items[index]);
        writes->watched[index].excused = false;
    }
}
