#include "runtime/launch/host.h"

#include "runtime/base/alloc.h"
#include "runtime/base/random.h"
#include "runtime/plan/address.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Reads the start of a small file as text; empty if it cannot. */
static void read_text(const char *path, char *text, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, capacity - 1);
    text[MAX(size, 0)] = 0;
    if (file >= 0) close(file);
}

static uint64_t module_of(uintptr_t address) {
    struct portable_address portable;
    address_export(address, &portable);
    return portable.module;
}

void host_describe(struct host *host) {
    memset(host, 0, sizeof *host);
    host->build = mix64(module_of(getauxval(AT_PHDR))) ^ module_of((uintptr_t)host_describe);
    gethostname(host->name, sizeof host->name - 1);
    char boot[64];
    read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    host->network = XXH3_64bits_withSeed(boot, strlen(boot), network.st_ino);
    if (sched_getaffinity(0, sizeof host->cores, &host->cores) != 0)
        memset(&host->cores, 0xff, sizeof host->cores);
}

bool host_equal(const struct host *a, const struct host *b) {
    return a->network == b->network && strcmp(a->name, b->name) == 0;
}

/* The number at `position` in a control file; infinite if there is none, or it means no limit. */
static double control_value(const char *folder, const char *name, int position) {
    char path[PATH_MAX];
    char text[64];
    snprintf(path, sizeof path, "%.4000s/%s", folder, name);
    read_text(path, text, sizeof text);
    char *rest = text;
    long long value = 0;
    for (int i = 0; i <= position; i++) value = strtoll(rest, &rest, 10);
    return value > 0 ? (double)value : INFINITY;
}

static void apply_limits(const char *folder, bool unified, struct allowance *allowance) {
    double memory = control_value(folder, unified ? "memory.max" : "memory.limit_in_bytes", 0);
    if (memory < (double)allowance->memory) allowance->memory = (uint64_t)memory;
    double quota = control_value(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (isinf(quota)) return;
    double period = control_value(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
    allowance->quota = MIN(allowance->quota, quota / period);
}

/* `line` is "ID:CONTROLLERS:PATH". Limits may be on any ancestor, as they are under Slurm. */
static void apply_cgroup(char *line, struct allowance *allowance) {
    static const char root[] = "/sys/fs/cgroup/";
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line || (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "memory")))
        return;
    char *folder = xformat("%s%s%s", root, controllers, strcmp(line, "/") == 0 ? "" : line);
    for (char *end = strchr(folder, 0); end; end = strrchr(folder + strlen(root), '/')) {
        *end = 0;
        apply_limits(folder, !*controllers, allowance);
    }
    free(folder);
}

struct allowance host_allowance(const struct host *host) {
    struct allowance allowance = {.cores = (uint32_t)CPU_COUNT(&host->cores),
                                  .quota = INFINITY,
                                  .memory = (uint64_t)sysconf(_SC_PHYS_PAGES) *
                                            (uint64_t)sysconf(_SC_PAGESIZE)};
    char text[4096];
    read_text("/proc/self/cgroup", text, sizeof text);
    for (char *rest = text; rest;) apply_cgroup(strsep(&rest, "\n"), &allowance);
    return allowance;
}

bool host_share(struct allowance allowance, struct neighbours neighbours, struct settings *settings,
                struct error *error) {
    if (!settings->memory) settings->memory = allowance.memory / 2 / neighbours.on_host / MIB * MIB;
    if (!settings->off_heap_memory) settings->off_heap_memory = settings->memory / 4;
    if (!settings->threads) {
        double cores = MIN((double)allowance.cores / neighbours.on_cores,
                           allowance.quota / neighbours.on_host);
        uint64_t for_threads = settings->memory - MIN(settings->memory, MEMORY_FOR_NETWORK);
        uint64_t threads = MIN((uint64_t)ceil(cores), for_threads / MEMORY_PER_THREAD);
        settings->threads = (uint32_t)MAX(threads, 1);
    }
    return settings_check_budget(settings, error);
}
