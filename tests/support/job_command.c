#include "support/job_command.h"

#include <libgen.h>
#include <mpi.h>
#include <unistd.h>

const char *job_mode_name(enum job_mode mode) {
    static const char *const names[JOB_MODE_COUNT] = {"local", "mpirun on TCP", "mpirun on MPI",
                                                      "rdd run"};
    return names[mode];
}

const char *job_program(const char *name) {
    for (const char *const *folder = LIST("tests/jobs", "bin"); *folder; folder++) {
        const char *path = build_path(test_format("%s/%s", *folder, name));
        if (access(path, X_OK) == 0) return path;
    }
    return name;
}

const char *job_mpirun(void) {
    const char *chosen = getenv("LIBRDD_TEST_MPIRUN");
    return chosen ? chosen : MPIRUN;
}

#ifndef OMPI_MAJOR_VERSION
#define OMPI_MAJOR_VERSION 0
#endif

bool job_mpirun_is_version_5(void) { return OMPI_MAJOR_VERSION >= 5; }
bool job_mpirun_is_mpich(void) { return OMPI_MAJOR_VERSION == 0; }

const char *own_path(void) { return test_format("PATH=%s", getenv("PATH")); }

bool jobs_are_sanitized(void) { return test_read(build_path("tests/sanitizers"))[0] > ' '; }

void require_rdd_run(void) {
    if (strstr(test_read(build_path("tests/sanitizers")), "thread"))
        cr_skip_test("ThreadSanitizer cannot follow a fork from a process with threads");
}

static void add(word_list *list, const char *const *words) {
    for (; words && *words; words++) array_push(list, *words);
}

static unsigned executor_count(const struct job_options *options) {
    return options->executors ? options->executors : 2;
}

word_list job_command_words(const struct job_options *options) {
    word_list words = {0};
    add(&words, options->wrapper);
    if (options->mode != JOB_LOCAL) {
        if (options->mode == JOB_RDD_RUN)
            add(&words, LIST(job_program("rdd"), "run"));
        else
            add(&words, LIST(job_mpirun(), "--bind-to", "none"));
        add(&words, LIST("-n", test_format("%u", executor_count(options) + 1)));
        if (!job_mpirun_is_mpich()) array_push(&words, "--oversubscribe");
        add(&words, options->launcher_options);
    }
    array_push(&words, job_program(options->program));
    add(&words, options->arguments);
    array_push(&words, NULL);
    return words;
}

static void unset_inherited(word_list *settings) {
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "RDD_", 4) == 0 || strncmp(*entry, "BXFI_", 5) == 0 ||
            strncmp(*entry, "SLURM_", 6) == 0)
            array_push(settings, test_format("%.*s", (int)strcspn(*entry, "="), *entry));
}

/* Reports go to files, since a restart would hide one from an executor. Fatal signals are left to
 * the library, whose handling of them is under test. A leak leaves the status alone, because
 * it may be Open MPI's: job_wait judges that. */
static void add_sanitizer_options(word_list *settings, const char *log) {
    const char *common = test_format("log_path=%s:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:"
                                     "halt_on_error=1:abort_on_error=1",
                                     log);
    add(settings,
        LIST(test_format("ASAN_OPTIONS=%s:allocator_may_return_null=1", common),
             "LSAN_OPTIONS=exitcode=0", test_format("UBSAN_OPTIONS=%s:print_stacktrace=1", common),
             test_format("TSAN_OPTIONS=%s:die_after_fork=0:atexit_sleep_ms=0:suppressions=%s",
                         common, source_path("tests/support/threads.supp"))));
}

/* MPI stays on loopback, and skips probing for devices, which takes most of its start-up. Open MPI
 * 5's daemons refuse to, so CI runs its tests inside support/cluster. */
static void add_launcher_options(word_list *settings) {
    add(settings, LIST("OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                       "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=^ofi,openib,uct,usnic",
                       "OMPI_MCA_oob_tcp_if_include=lo", "OMPI_MCA_btl_tcp_if_include=lo"));
    add(settings, LIST("HWLOC_COMPONENTS=-linuxio,-pci", "HWLOC_PLUGINS_PATH=/dev/null"));
    add(settings, LIST("PRTE_ALLOW_RUN_AS_ROOT=1", "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1"));
    add(settings, LIST("HYDRA_IFACE=lo", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo", "UCX_TLS=self,sm"));
    /* UCX patches the code of mmap and its kin, and overruns a sanitizer's short stubs for them. */
    if (jobs_are_sanitized()) add(settings, LIST("UCX_MEM_EVENTS=no"));
    const char *folder = dirname(test_format("%s", job_mpirun()));
    array_push(settings, test_format("PATH=%s:%s", folder, getenv("PATH")));
}

word_list job_command_settings(const struct job_options *options, const struct job_paths *paths) {
    word_list settings = {0};
    unset_inherited(&settings);
    add_sanitizer_options(&settings, paths->sanitizer_log);
    add_launcher_options(&settings);
    add(&settings, LIST("RDD_THREADS=2", test_format("RDD_LOCAL_DIR=%s", paths->scratch),
                        test_format("RDD_EVENT_LOG=%s", paths->event_log),
                        test_format("TMPDIR=%s", paths->temporary)));
    if (options->mode == JOB_LOCAL)
        array_push(&settings, test_format("RDD_EXECUTORS=%u", executor_count(options)));
    if (options->mode == JOB_MPIRUN_MPI) array_push(&settings, "RDD_TRANSPORT=mpi");
    if (!options->speculates) add(&settings, LIST("RDD_SPECULATION=off", "RDD_AVOID_SLOW=off"));
    add(&settings, options->settings);
    array_push(&settings, NULL);
    return settings;
}
