#include "options.h"

#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

static const struct {
    const char *name;
    enum flag flag;
} flags[] = {{"--json", FLAG_JSON},       {"--curve", FLAG_CURVE},
             {"--contend", FLAG_CONTEND}, {"--driver", FLAG_DRIVER},
             {"--latency", FLAG_LATENCY}, {"--whole-host", FLAG_WHOLE_HOST}};

static const char *program;

void quit(const struct options *options, int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fprintf(stderr, "%s: ", program);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    rdd_stop(options->context);
    exit(status);
}

void require(const struct options *options, bool ok) {
    if (!ok) quit(options, 1, "%s", rdd_error(options->context));
}

uint32_t count_argument(const struct options *options, const char *name, const char *text,
                        uint32_t least) {
    int64_t count;
    if (!rdd_parse_i64(rdd_text(text), &count) || count < least || count > INT32_MAX)
        quit(options, 2, "%s must be a whole number from %u to %d, not \"%s\"", name, least,
             INT32_MAX, text);
    return (uint32_t)count;
}

static void add_level(struct options *options, const char *name, uint32_t most) {
    if (options->level_count == most) quit(options, 2, "--level is given too many times");
    if (rdd_parse_level(name, &options->levels[options->level_count++])) return;
    char known[512];
    int size = 0;
    for (uint32_t i = 0; i < RDD_NAMED_LEVEL_COUNT; i++)
        size += snprintf(known + size, sizeof known - (size_t)size, " %s",
                         rdd_level_name(rdd_named_level(i)));
    quit(options, 2, "there is no storage level \"%s\"; use one of AUTO AUTO_2%s", name, known);
}

/* The value of `--name VALUE` or `--name=VALUE`, if that is at `*word`; else NULL. */
static const char *value_of(const struct options *options, char ***word, const char *name) {
    size_t length = strlen(name);
    if (strncmp(**word, name, length) != 0) return NULL;
    if ((**word)[length]) return (**word)[length] == '=' ? **word + length + 1 : NULL;
    if (!*++*word) quit(options, 2, "%s needs a value", name);
    return **word;
}

static unsigned flag_named(const char *word) {
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        if (strcmp(word, flags[i].name) == 0) return flags[i].flag;
    return 0;
}

static _Noreturn void help(const struct options *options, struct usage usage) {
    printf("usage: %s\n  --partitions N  how many partitions to use\n", usage.text);
    if (usage.levels) printf("  --level LEVEL   a storage level, such as MEMORY_AND_DISK_2\n");
    if (usage.flags & FLAG_JSON) printf("  --json          print a JSON object a line\n");
    exit(rdd_stop(options->context));
}

struct options read_options(rdd_context *context, char **argv, struct usage usage) {
    struct options options = {.context = context, .levels = {RDD_MEMORY_AND_DISK}};
    const char *slash = strrchr(argv[0], '/'), *value;
    program = slash ? slash + 1 : argv[0];
    uint32_t count = 0;
    for (char **word = argv + 1; *word; word++) {
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0)
            help(&options, usage);
        else if ((value = value_of(&options, &word, "--partitions")))
            options.partitions = count_argument(&options, "--partitions", value, 1);
        else if (usage.levels && (value = value_of(&options, &word, "--level")))
            add_level(&options, value, usage.levels);
        else if (flag_named(*word) & usage.flags)
            options.flags |= flag_named(*word);
        else if (strncmp(*word, "--", 2) == 0)
            quit(&options, 2, "there is no option %s; try --help", *word);
        else if (count++ < usage.most)
            options.arguments[count - 1] = *word;
    }
    if (count < usage.fewest || count > usage.most)
        quit(&options, 2, "wrong number of arguments\nusage: %.*s", (int)strcspn(usage.text, "\n"),
             usage.text);
    return options;
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
