/* `rdd run`: works out the mpirun command, and then becomes the program, whose rdd_start runs that
 * command (runtime/launch/remote.c). */
#include "driver/command/command.h"

#include "runtime/base/array.h"
#include "runtime/base/error.h"
#include "runtime/launch/process.h"
#include "runtime/launch/remote.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "Usage: rdd run [-n N] [--hostfile FILE | --host LIST] [MPIRUN OPTIONS] [--] PROGRAM "
    "[ARGUMENTS]\n"
    "\n"
    "Runs PROGRAM here as the driver, with executors that mpirun places and then leaves, so that\n"
    "the job outlives the loss of any other host. PROGRAM must be at the same path on each.\n"
    "\n"
    "  -n N             ranks, as for mpirun: the first stands for the driver, and each other\n"
    "                   becomes an executor (default: one for each slot)\n"
    "  --hostfile FILE  a host on each line, as \"node1 slots=2\"\n"
    "  --host LIST      hosts, as \"node1:2,node2:2\"\n"
    "\n"
    "Other options go to the mpirun on PATH. Ranks are not bound to cores unless one says so.\n"
    "If PROGRAM is mistaken for an option's value, or the reverse, put -- before it.\n";

/* mpirun's options that take values, in Open MPI 4 and 5, each between spaces. */
static const char one_value[] =
    " n np c N H x am tune app host hostfile machinefile default-hostfile add-host add-hostfile "
    "rankfile rf npernode npersocket ppr map-by rank-by bind-to cpu-set cpu-list cpus-per-proc "
    "cpus-per-rank wdir wd path prefix preload-files launch-agent stdin timeout output "
    "output-filename display runtime-options with-ft personality tmpdir report-pid report-uri "
    "max-vm-size max-restarts ";
static const char two_values[] = " mca gmca omca gomca prtemca pmixmca gpmixmca ";
static const char placing[] = " bind-to bind-to-core bind-to-socket rankfile rf cpu-set cpu-list "
                              "cpus-per-proc cpus-per-rank ";

typedef ARRAY(const char *) word_array;

static bool is_among(const char *option, const char *names) {
    char *name = xformat(" %.*s ", (int)strcspn(option + strspn(option, "-"), "="),
                         option + strspn(option, "-"));
    bool found = strstr(names, name) != NULL;
    free(name);
    return found;
}

static int value_count(const char *option) {
    if (strchr(option, '=')) return 0;
    return is_among(option, two_values) ? 2 : is_among(option, one_value);
}

/* Adds the options to `command`. Returns where the program is, or 0. */
static int take_options(int argc, char **argv, word_array *command, struct error *error) {
    bool placed = getenv("OMPI_MCA_hwloc_base_binding_policy") != NULL;
    int at = 1;
    while (at < argc && argv[at][0] == '-' && strcmp(argv[at], "--") != 0) {
        int last = at + value_count(argv[at]);
        if (last >= argc) return fail(error, "%s needs a value", argv[at]);
        placed |= is_among(argv[at], placing);
        /* mpirun gives these to the ranks, and the driver is not one. */
        if (last > at && is_among(argv[at], " x ") && strchr(argv[last], '=')) putenv(argv[last]);
        for (; at <= last; at++) {
            placed |= strcasestr(argv[at], ":pe=") != NULL;
            array_push(command, argv[at]);
        }
    }
    if (!placed) {
        array_push(command, "--bind-to");
        array_push(command, "none");
    }
    at += at < argc && strcmp(argv[at], "--") == 0;
    return at < argc ? at : fail(error, "name a program to run");
}

/* Leaves the mpirun command for the program. Returns where that is in argv, or 0. */
static int prepare(int argc, char **argv, struct error *error) {
    word_array command = {0};
    array_push(&command, "mpirun");
    int program = take_options(argc, argv, &command, error);
    array_push(&command, "-x");
    array_push(&command, BRIEFING_VARIABLE);
    for (int i = program; program && i < argc; i++) {
        if (strcmp(argv[i], ":") == 0)
            error_set(error,
                      "mpirun would take the argument \":\" as the start of another program");
        array_push(&command, argv[i]);
    }
    array_push(&command, NULL);
    if (!error_is_set(error) && !remote_request(command.items))
        error_set(error, "the command is longer than 63 KiB; pass a folder or a pattern instead");
    array_fini(&command);
    return error_is_set(error) ? 0 : program;
}

int command_run(int argc, char **argv) {
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(usage, stdout);
        return 0;
    }
    struct error error = {0};
    int program = prepare(argc, argv, &error);
    if (!program) {
        fprintf(stderr, "rdd run: %s; see rdd run --help\n", error.message);
        return EXIT_USAGE;
    }
    execvp(argv[program], argv + program);
    int status = errno == ENOENT ? 127 : 126; /* as a shell has them */
    fprintf(stderr, "rdd run: cannot run %s on this host: %s\n", argv[program], strerror(errno));
    return status;
}
