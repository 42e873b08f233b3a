#include "driver/engine/resume/identity.h"

#include "driver/engine/resume/journal.h"
#include "runtime/base/random.h"
#include "runtime/plan/address.h"

#include <errno.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Both are taken before main, which may change its arguments, and before MPI loads plug-ins that
 * depend on how the job was launched. */
static uint64_t command_hash;
static size_t linked_modules;

static uint64_t hash_text(const char *text, uint64_t seed) {
    return XXH3_64bits_withSeed(text, strlen(text) + 1, seed);
}

static int count_module(struct dl_phdr_info *module, size_t size, void *count) {
    (void)module, (void)size;
    ++*(size_t *)count;
    return 0;
}

/* glibc gives constructors the arguments of main. */
__attribute__((constructor(101))) static void remember_command(int argc, char **argv) {
    for (int i = 1; i < argc; i++) command_hash = hash_text(argv[i], command_hash);
    dl_iterate_phdr(count_module, &linked_modules);
}

struct builds {
    size_t seen;
    uint64_t hash;
};

/* The system's libraries are left out, so that a patched or different host can continue the job. */
static int hash_module(struct dl_phdr_info *module, size_t size, void *state) {
    (void)size;
    struct builds *builds = state;
    const char *path = *module->dlpi_name ? module->dlpi_name : "/proc/self/exe";
    bool is_system =
        !strchr(path, '/') || strncmp(path, "/lib", 4) == 0 || strncmp(path, "/usr/lib", 8) == 0;
    bool is_plug_in = builds->seen++ >= linked_modules;
    bool is_ours = module_note(module, "rdd", 1).data || strstr(path, "/librdd.");
    if ((is_system || is_plug_in) && !is_ours) return 0;
    rdd_bytes id = module_note(module, "GNU", NT_GNU_BUILD_ID);
    struct stat status;
    if (id.data)
        builds->hash += XXH3_64bits(id.data, id.size);
    else if (stat(path, &status) == 0)
        builds->hash += XXH3_64bits(&status.st_mtim, sizeof status.st_mtim);
    return 0;
}

uint64_t job_identity(const struct settings *settings) {
    struct builds builds = {0};
    dl_iterate_phdr(hash_module, &builds);
    char directory[PATH_MAX];
    uint64_t hash = random_stream(random_stream(command_hash, builds.hash), settings->seed);
    hash = hash_text(getcwd(directory, sizeof directory) ? directory : "", hash);
    return hash_text(program_invocation_short_name, 0) << JOB_BITS_BELOW_PROGRAM |
           hash >> (64 - JOB_BITS_BELOW_PROGRAM);
}
