/* The command line that the examples share. */
#ifndef COMMON_OPTIONS_H
#define COMMON_OPTIONS_H

#include <rdd.h>

enum { MAX_ARGUMENTS = 4, MAX_LEVELS = 32 };

enum flag {
    FLAG_JSON = 1,
    FLAG_CURVE = 2,
    FLAG_LATENCY = 4,
    FLAG_WHOLE_HOST = 8,
    FLAG_CONTEND = 16,
    FLAG_DRIVER = 32
};

struct usage {
    const char *text;
    uint32_t fewest, most; /* arguments */
    uint32_t levels;       /* how many times --level may be given */
    unsigned flags;        /* that it accepts */
};

struct options {
    rdd_context *context;
    const char *arguments[MAX_ARGUMENTS];
    uint32_t partitions;
    rdd_level levels[MAX_LEVELS]; /* the first is MEMORY_AND_DISK if none was given */
    uint32_t level_count;
    unsigned flags;
};

/* Reads the command line. Stops the job and exits after --help, or with status 2 on a mistake. */
struct options read_options(rdd_context *context, char **argv, struct usage usage);
/* An argument as a whole number of at least `least`; else exits with status 2. */
uint32_t count_argument(const struct options *options, const char *name, const char *text,
                        uint32_t least);
/* Prints the message, stops the job and exits with `status`. */
_Noreturn void quit(const struct options *options, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Unless `ok`, prints the job's error and exits with status 1. */
void require(const struct options *options, bool ok);

double seconds_now(void);

#endif
