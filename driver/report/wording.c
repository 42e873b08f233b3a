#include "driver/report/wording.h"

#include "runtime/text/plural.h"

#include <inttypes.h>

enum { LONGEST_NAME = 60, FARTHEST_ANCESTOR = 16 };

static const char *three_digits(struct arena *arena, double value, const char *unit) {
    return arena_format(arena, "%.*f %s", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value, unit);
}

/* In powers of 1024, as RDD_MEMORY is. */
const char *wording_bytes(struct arena *arena, uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < KIB) return arena_format(arena, "%" PRIu64 " B", bytes);
    size_t unit = 0;
    double value = (double)bytes / 1024;
    for (; value >= 1024; unit++) value /= 1024;
    return three_digits(arena, value, units[unit]);
}

const char *wording_seconds(struct arena *arena, double seconds) {
    return seconds < 0.9995 ? three_digits(arena, seconds * 1e3, "ms")
                            : three_digits(arena, seconds, "s");
}

const char *wording_count(struct arena *arena, uint64_t count, const char *noun) {
    const char *rest = noun ? arena_format(arena, " %s%s", noun, plural(count)) : "";
    for (; count >= 1000; count /= 1000)
        rest = arena_format(arena, ",%03" PRIu64 "%s", count % 1000, rest);
    return arena_format(arena, "%" PRIu64 "%s", count, rest);
}

static bool starts_character(char byte) { return (byte & 0xc0) != 0x80; }

size_t wording_width(const char *text) {
    size_t width = 0;
    for (; *text; text++) width += starts_character(*text);
    return width;
}

char *wording_shorten(struct arena *arena, const char *text, size_t width) {
    if (wording_width(text) <= width) return arena_copy(arena, text, strlen(text));
    int size = 0;
    while (!starts_character(text[size]) || --width > 0) size++;
    return arena_format(arena, "%.*s…", size, text);
}

const char *wording_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *wording_rdd_name(struct arena *arena, const struct logged_rdd *rdd) {
    if (rdd->name[0]) return wording_shorten(arena, rdd->name, LONGEST_NAME);
    return rdd->function[0] ? arena_format(arena, "%s(%s)", rdd->label, rdd->function) : rdd->label;
}

static const struct logged_rdd *made_by_user(const struct logged_rdd *rdd) {
    const struct logged_rdd *ancestor = rdd;
    for (int step = 0; step < FARTHEST_ANCESTOR; step++) {
        if (ancestor->handle) return ancestor;
        if (ancestor->made_for) return ancestor->made_for;
        if (ancestor->parents.count == 0) break;
        ancestor = ancestor->parents.items[0];
    }
    return rdd;
}

const char *wording_rdd(struct arena *arena, const struct logged_rdd *rdd) {
    if (!rdd) return "an unknown RDD";
    const struct logged_rdd *step = rdd;
    rdd = made_by_user(step);
    /* A cached table has no source line, and many queries may start from it. */
    if (rdd != step && rdd->cache && !rdd->site[0])
        return arena_format(arena, "%s on %s [RDD %u]", step->label, wording_rdd_name(arena, rdd),
                            step->id);
    return arena_format(arena, "%s [RDD %u%s%s]", wording_rdd_name(arena, rdd), rdd->id,
                        rdd->site[0] ? ", " : "", wording_file_name(rdd->site));
}

const char *wording_overview(struct arena *arena, const struct history *history) {
    const char *damage =
        history->bad_lines ? arena_format(arena, "; skipped %s",
                                          wording_count(arena, history->bad_lines, "damaged line"))
                           : "";
    return arena_format(arena, "%s %s: %s, %s and %s on %s%s",
                        history->finished ? "finished in" : "still running, or cut off, at",
                        wording_seconds(arena, history->seconds),
                        wording_count(arena, history->jobs.all.count, "job"),
                        wording_count(arena, history->stages.all.count, "stage"),
                        wording_count(arena, history->task_count, "task"),
                        wording_count(arena, history->executors.all.count, "executor"), damage);
}
