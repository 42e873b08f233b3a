/* Lets `rdd` link while a subcommand is missing. */
#include "command/command.h"

#include <stdio.h>

static int missing(int argc, char **argv) {
    (void)argc;
    fprintf(stderr, "rdd: %s is not in this build\n", argv[0]);
    return 1;
}

int command_run(int argc, char **argv) __attribute__((weak, alias("missing")));
int command_sql(int argc, char **argv) __attribute__((weak, alias("missing")));
int command_report(int argc, char **argv) __attribute__((weak, alias("missing")));
