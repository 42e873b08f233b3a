/* The `rdd` command: picks a subcommand. */
#include "driver/command/command.h"
#include "runtime/base/alloc.h"

#include <rdd.h>

static const struct subcommand {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} subcommands[] = {
    {"run", command_run, "launch a job so that it outlives the loss of hosts"},
    {"join", command_join, "add this host to a running job"},
    {"drain", command_drain, "move a running job's data off a host, and release the host"},
    {"sql", command_sql, "query CSV, JSON and Parquet files, from a shell or a script"},
    {"report", command_report, "summarise a job's event log, and advise what to persist"},
};

static void print_usage(FILE *stream) {
    fputs("Usage: rdd COMMAND [ARGUMENTS]\n       rdd --help | --version\n\nCommands:\n", stream);
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        fprintf(stream, "  %-8s%s\n", subcommands[i].name, subcommands[i].summary);
    fputs("\n`rdd COMMAND --help` lists a command's options; `man rdd` has the settings.\n",
          stream);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("rdd " RDD_VERSION);
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(subcommands); i++)
        if (strcmp(argv[1], subcommands[i].name) == 0)
            return subcommands[i].run(argc - 1, argv + 1);
    fprintf(stderr, "rdd: there is no command \"%s\"; `rdd --help` lists them\n", argv[1]);
    return EXIT_USAGE;
}
