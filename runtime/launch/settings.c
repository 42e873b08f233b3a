#include "runtime/launch/settings.h"

#include "runtime/base/array.h"
#include "runtime/base/clock.h"
#include "runtime/net/sockets.h"

#include <ctype.h>
#include <rdd.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

struct unit {
    const char *suffix;
    uint64_t factor;
};

static const struct unit no_units[] = {{"", 1}, {0}};
static const struct unit size_units[] = {
    {"", 1},      {"b", 1},         {"k", KIB},        {"kb", KIB},        {"kib", KIB},
    {"m", MIB},   {"mb", MIB},      {"mib", MIB},      {"g", GIB},         {"gb", GIB},
    {"gib", GIB}, {"t", GIB * KIB}, {"tb", GIB * KIB}, {"tib", GIB * KIB}, {0}};
static const struct unit time_units[] = {{"ms", MILLISECOND},  {"s", SECOND},
                                         {"m", 60 * SECOND},   {"min", 60 * SECOND},
                                         {"h", 3600 * SECOND}, {0}};

struct setting {
    const char *name;
    size_t offset, size;
    bool (*parse)(const struct setting *setting, const char *text, void *field);
    const char *expected;
    const struct unit *units;
    uint64_t least, most;
};

/* Digits, then a fraction if there are units, then a unit. No locale plays a part. */
static bool parse_quantity(const struct setting *setting, const char *text, void *field) {
    if (!isdigit((unsigned char)*text)) return false;
    uint64_t value = 0;
    for (; isdigit((unsigned char)*text); text++)
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, *text - '0', &value))
            return false;
    double fraction = 0;
    double scale = 1;
    if (*text == '.' && setting->units != no_units)
        while (isdigit((unsigned char)*++text)) fraction += (*text - '0') / (scale *= 10);
    const struct unit *unit = setting->units;
    while (unit->suffix && strcasecmp(unit->suffix, text) != 0) unit++;
    if (!unit->suffix || __builtin_mul_overflow(value, unit->factor, &value) ||
        __builtin_add_overflow(value, (uint64_t)(fraction * (double)unit->factor), &value))
        return false;
    memcpy(field, &value, setting->size);
    return value >= setting->least && value <= setting->most;
}

static bool parse_transport(const struct setting *setting, const char *text, void *field) {
    (void)setting;
    bool mpi = strcasecmp(text, "mpi") == 0;
    *(enum transport_kind *)field = mpi ? TRANSPORT_MPI : TRANSPORT_TCP;
    return mpi || strcasecmp(text, "tcp") == 0;
}

static bool parse_switch(const struct setting *setting, const char *text, void *field) {
    (void)setting;
    bool on = strcasecmp(text, "on") == 0;
    *(bool *)field = on;
    return on || strcasecmp(text, "off") == 0;
}

static bool parse_cache(const struct setting *setting, const char *text, void *field) {
    (void)setting;
    *(bool *)field = strcasecmp(text, "auto") == 0;
    return *(bool *)field || strcasecmp(text, "manual") == 0;
}

static bool parse_text(const struct setting *setting, const char *text, void *field) {
    return (size_t)snprintf(field, setting->size, "%s", text) < setting->size;
}

static bool parse_interface(const struct setting *setting, const char *text, void *field) {
    return parse_text(setting, text, field) && interface_is_valid(text);
}

/* Made absolute, since other processes may be in other directories. */
static bool parse_path(const struct setting *setting, const char *text, void *field) {
    char directory[PATH_MAX];
    int length = *text != '/' && getcwd(directory, sizeof directory)
                     ? snprintf(field, setting->size, "%s/%s", directory, text)
                     : snprintf(field, setting->size, "%s", text);
    return (size_t)length <= setting->most;
}

#define FIELD(name) offsetof(struct settings, name), sizeof(((struct settings *)0)->name)

static const struct setting table[] = {
    {"RDD_EXECUTORS", FIELD(executors), parse_quantity, "a whole number from 1 to 1024", no_units,
     1, 1024},
    {"RDD_THREADS", FIELD(threads), parse_quantity, "a whole number from 1 to 1024", no_units, 1,
     1024},
    {"RDD_MEMORY", FIELD(memory), parse_quantity, "a size such as 512M or 4g", size_units, 1,
     GIB * MIB},
    {"RDD_OFF_HEAP_MEMORY", FIELD(off_heap_memory), parse_quantity,
     "a size of 1M or more, such as 512M or 4g", size_units, MIB, GIB * MIB},
    {"RDD_MAX_RESULT_SIZE", FIELD(max_result_size), parse_quantity,
     "a size above 0 and below 4g, such as 512M", size_units, 1, 4 * GIB - 1},
    {"RDD_HEARTBEAT_TIMEOUT", FIELD(heartbeat_timeout), parse_quantity,
     "a time from 100ms to 24h, with its unit, such as 10s", time_units, 100 * MILLISECOND,
     SECOND * 24 * 3600},
    {"RDD_SEED", FIELD(seed), parse_quantity, "a whole number below 2^64", no_units, 0, UINT64_MAX},
    {"RDD_SQL_OPTIMIZE", FIELD(sql_optimize), parse_quantity, "1 or 0", no_units, 0, 1},
    {"RDD_SPECULATION", FIELD(speculation), parse_switch, "on or off", NULL, 0, 0},
    {"RDD_AVOID_SLOW", FIELD(avoid_slow), parse_switch, "on or off", NULL, 0, 0},
    {"RDD_CACHE", FIELD(auto_cache), parse_cache, "auto or manual", NULL, 0, 0},
    {"RDD_TRANSPORT", FIELD(transport), parse_transport, "tcp or mpi", NULL, 0, 0},
    {"RDD_INTERFACE", FIELD(interface), parse_interface,
     "an interface such as eth0, or a subnet such as 10.1.0.0/16", NULL, 0, 0},
    {"RDD_LOCAL_DIR", FIELD(local_dir), parse_path, "a path of at most 3000 bytes", NULL, 0, 3000},
    {"RDD_NAME", FIELD(name), parse_text, "a name of at most 255 bytes", NULL, 0, 0},
    {"RDD_RESUME", FIELD(resume), parse_path, "a path of at most 3000 bytes", NULL, 0, 3000},
    {"RDD_JOIN_FILE", FIELD(join_file), parse_path, "a path of at most 3000 bytes", NULL, 0, 3000},
    {"RDD_EVENT_LOG", FIELD(event_log), parse_path, "a shorter path", NULL, 0, PATH_MAX - 1},
};

/* What rdd_set was given, oldest first, as NAME=VALUE. */
static ARRAY(char *) assignments;

void rdd_set(const char *name, const char *value) {
    array_push(&assignments, xformat("%s=%s", name ? name : "", value ? value : ""));
}

static bool assigns(const char *assignment, const char *name) {
    size_t length = strlen(name);
    return strncmp(assignment, name, length) == 0 && assignment[length] == '=';
}

/* An empty value counts as none. */
static const char *value_of(const char *name) {
    const char *value = getenv(name);
    if (value && *value) return value;
    value = "";
    array_each (each, &assignments) {
        if (assigns(*each, name)) value = *each + strlen(name) + 1;
    }
    return value;
}

static size_t edit_distance(const char *typed, size_t length, const char *name) {
    size_t row[32];
    size_t width = MIN(strlen(name), COUNT_OF(row) - 1);
    for (size_t j = 0; j <= width; j++) row[j] = j;
    for (size_t i = 0; i < length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replaced = diagonal + (toupper((unsigned char)typed[i]) != name[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

static void warn_if_unknown(const char *assignment) {
    size_t length = strcspn(assignment, "=");
    const char *nearest = table[0].name;
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++) {
        if (assigns(assignment, setting->name)) return;
        if (edit_distance(assignment, length, setting->name) <
            edit_distance(assignment, length, nearest))
            nearest = setting->name;
    }
    fprintf(stderr, "rdd: warning: %.*s is not a setting; the nearest is %s\n", (int)length,
            assignment, nearest);
}

bool settings_check_budget(const struct settings *settings, struct error *error) {
    uint32_t threads = MAX(settings->threads, 1);
    uint64_t least = MEMORY_FOR_NETWORK + threads * MEMORY_PER_THREAD;
    if (settings->memory >= least) return true;
    return fail(error,
                "a budget of %.3gM is too small for %u task thread%s; raise RDD_MEMORY to %zuM%s",
                (double)settings->memory / MIB, threads, threads > 1 ? "s" : "",
                (size_t)least / MIB, threads > 1 ? " or lower RDD_THREADS" : "");
}

/* An empty text leaves the value as it is. */
static bool apply(const struct setting *setting, const char *text, struct settings *settings,
                  struct error *error) {
    return !text || !*text || setting->parse(setting, text, (char *)settings + setting->offset) ||
           fail(error, "%s=%.200s is not valid; give %s", setting->name, text, setting->expected);
}

bool settings_load_for_host(struct settings *settings, struct error *error) {
    static const char names[] = "RDD_THREADS RDD_MEMORY RDD_OFF_HEAP_MEMORY RDD_LOCAL_DIR";
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++)
        if (strstr(names, setting->name) && !apply(setting, getenv(setting->name), settings, error))
            return false;
    return true;
}

bool settings_load(struct settings *settings, struct error *error) {
    *settings = (struct settings){.executors = 1,
                                  .speculation = true,
                                  .avoid_slow = true,
                                  .sql_optimize = 1,
                                  .max_result_size = GIB,
                                  .heartbeat_timeout = 10 * SECOND};
    /* Names with two underscores pass between the library's own processes. */
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, "RDD_", 4) == 0 && (*entry)[4] != '_') warn_if_unknown(*entry);
    array_each (each, &assignments) warn_if_unknown(*each);
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++)
        if (!apply(setting, value_of(setting->name), settings, error)) return false;
    if (*settings->join_file && settings->transport == TRANSPORT_MPI)
        return fail(
            error, "executors cannot join a job with RDD_TRANSPORT=mpi; unset it or RDD_JOIN_FILE");
    return !settings->memory || settings_check_budget(settings, error);
}
