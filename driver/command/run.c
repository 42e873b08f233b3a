/* `rdd run`: checks its command line, and then becomes the program, whose rdd_start starts the
 * executors (runtime/launch/remote.c). */
#include "driver/command/command.h"

#include "runtime/launch/run_request.h"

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
    "In an allocation of Slurm, PBS, LSF or Grid Engine, give no option: each host of the\n"
    "allocation then gets an executor.\n"
    "\n"
    "Other options go to the mpirun on PATH. Ranks are not bound to cores unless one says so.\n"
    "If PROGRAM is mistaken for an option's value, or the reverse, put -- before it.\n";

int command_execute(const char *subcommand, const char *path, char *const *words) {
    execvp(path, words);
    int status = errno == ENOENT ? 127 : 126; /* as a shell has them */
    fprintf(stderr, "rdd %s: cannot run %s on this host: %s\n", subcommand, path, strerror(errno));
    return status;
}

int command_run(int argc, char **argv) {
    if (argc > 1 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(usage, stdout);
        return 0;
    }
    struct error error;
    struct run_request request;
    bool valid =
        run_request_parse(&request, argv + 1, &error) && run_request_pass_on(argv + 1, &error);
    /* The driver needs these too, and it is no rank of mpirun's. */
    array_each (variable, &request.variables)
        if (strchr(*variable, '=')) putenv((char *)*variable);
    run_request_fini(&request);
    if (valid) return command_execute("run", request.program[0], request.program);
    fprintf(stderr, "rdd run: %s; see rdd run --help\n", error.message);
    return EXIT_USAGE;
}
