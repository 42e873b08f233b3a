#include "runtime/launch/host.h"

#include "runtime/base/alloc.h"
#include "runtime/base/random.h"
#include "runtime/launch/rank_environment.h"
#include "runtime/plan/address.h"

#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Descriptors for input, scratch files and the libraries' own use. */
enum { SPARE_DESCRIPTORS = 48 };
/* Address space that an executor takes beside its budgets: for its service threads' stacks and
 * malloc's arenas, and for the stacks of each task thread. */
#define ADDRESSES_FOR_SERVICES (160 * MIB)
#define ADDRESSES_PER_THREAD (24 * MIB)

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

bool hosts_all_equal(const struct host *one, const struct host *hosts, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!host_equal(&hosts[i], one)) return false;
    return true;
}

bool host_check_build(const struct host *driver, const struct host *other, struct error *error) {
    return other->build == driver->build ||
           fail(error,
                "the program or librdd on %s is a different build from that on %s; put the same "
                "files on every host",
                other->name, driver->name);
}

bool hosts_check_builds(const struct host *driver, const struct host *hosts, size_t count,
                        struct error *error) {
    for (size_t i = 0; i < count; i++)
        if (!host_check_build(driver, &hosts[i], error)) return false;
    return true;
}

static uint64_t soft_limit(int resource) {
    struct rlimit limit;
    return getrlimit((unsigned)resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool host_check_open_files(uint32_t executors, uint32_t each, struct error *error) {
    uint32_t needed = executors * each + SPARE_DESCRIPTORS;
    uint64_t limit = soft_limit(RLIMIT_NOFILE);
    return needed <= limit ||
           fail(error,
                "a job with %u executor%s needs %u open files, but ulimit -n allows %u; raise that "
                "limit, or use fewer executors with more threads each",
                executors, executors > 1 ? "s" : "", needed, (uint32_t)limit);
}

struct neighbours hosts_neighbours(const struct host *own, const struct host *hosts, size_t count) {
    struct neighbours neighbours = {0};
    for (const struct host *other = hosts; other < hosts + count; other++) {
        if (!host_equal(other, own)) continue;
        cpu_set_t shared;
        CPU_AND(&shared, &other->cores, &own->cores);
        neighbours.on_host++;
        neighbours.on_cores += CPU_COUNT(&shared) > 0;
    }
    return neighbours;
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
    if (unified) memory = fmin(memory, control_value(folder, "memory.high", 0));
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

/* A site may enforce these by watching the job instead of through cgroups. Sizes are in MiB. */
static void apply_slurm_limits(struct allowance *allowance) {
    uint64_t cores = number_in_variable("SLURM_CPUS_ON_NODE");
    uint64_t memory = number_in_variable("SLURM_MEM_PER_NODE");
    if (!memory) memory = cores * number_in_variable("SLURM_MEM_PER_CPU");
    if (memory) allowance->memory = MIN(allowance->memory, memory * MIB);
    if (cores) allowance->quota = MIN(allowance->quota, (double)cores);
}

static uint64_t address_space_limit(void) {
    return MIN(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA));
}

static uint64_t address_space_left(void) {
    uint64_t limit = address_space_limit();
    if (limit == RLIM_INFINITY) return 0;
    uint64_t used = (uint64_t)control_value("/proc/self", "statm", 0) * (uint64_t)getpagesize();
    return limit > used ? limit - used : 1;
}

/* glibc would reserve 64 MiB of addresses for each thread's arena. Threads that share one wait for
 * each other, so arenas get what host_share leaves over. */
void host_limit_malloc_arenas(void) {
    uint64_t arenas = address_space_left() / 16 / (64 * MIB);
    if (address_space_limit() != RLIM_INFINITY)
        mallopt(M_ARENA_MAX, (int)MIN(MAX(arenas, 2), 1024));
}

struct allowance host_allowance(const struct host *host) {
    struct allowance allowance = {.cores = (uint32_t)CPU_COUNT(&host->cores),
                                  .quota = INFINITY,
                                  .memory = (uint64_t)sysconf(_SC_PHYS_PAGES) *
                                            (uint64_t)sysconf(_SC_PAGESIZE)};
    char text[4096];
    read_text("/proc/self/cgroup", text, sizeof text);
    for (char *rest = text; rest;) apply_cgroup(strsep(&rest, "\n"), &allowance);
    apply_slurm_limits(&allowance);
    allowance.address_space = address_space_left();
    return allowance;
}

bool host_share(struct allowance allowance, struct neighbours neighbours, struct settings *settings,
                struct error *error) {
    uint64_t addresses = allowance.address_space ? allowance.address_space : UINT64_MAX;
    addresses -= MIN(addresses / 2, ADDRESSES_FOR_SERVICES);
    if (!settings->memory)
        settings->memory = MIN(allowance.memory / neighbours.on_host, addresses) / 2 / MIB * MIB;
    if (!settings->off_heap_memory) settings->off_heap_memory = settings->memory / 4;
    if (!settings->threads) {
        double cores = MIN((double)allowance.cores / neighbours.on_cores,
                           allowance.quota / neighbours.on_host);
        uint64_t for_threads = settings->memory - MIN(settings->memory, MEMORY_FOR_NETWORK);
        uint64_t threads = MIN((uint64_t)ceil(cores), for_threads / MEMORY_PER_THREAD);
        threads = MIN(threads, addresses / 4 / ADDRESSES_PER_THREAD);
        settings->threads = (uint32_t)MAX(threads, 1);
    }
    return settings_check_budget(settings, error);
}
