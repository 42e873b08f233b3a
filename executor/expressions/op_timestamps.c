/* The functions of timestamps, and of text in Spark's date and time patterns. All are in UTC. */
#include "executor/expressions/rowwise.h"
#include "runtime/data/time_pattern.h"

static const char OUT_OF_RANGE[] = "timestamps run from 0001-01-01 to 9999-12-31";

/* `start` plus `count` times `unit` microseconds. */
static const char *moved(int64_t start, int64_t count, int64_t unit, rdd_value *out) {
    int128 timestamp = start + (int128)count * unit;
    out->timestamp = (int64_t)timestamp;
    return timestamp == out->timestamp && is_timestamp(out->timestamp) ? NULL : OUT_OF_RANGE;
}

KERNEL(add_micros, RDD_TIMESTAMP, RDD_TIMESTAMP, RDD_BIGINT) {
    return moved(in[0].timestamp, in[1].bigint, 1, out);
}
KERNEL(from_micros, RDD_TIMESTAMP, RDD_BIGINT) { return moved(0, in[0].bigint, 1, out); }
KERNEL(from_millis, RDD_TIMESTAMP, RDD_BIGINT) { return moved(0, in[0].bigint, 1000, out); }

KERNEL(add_months, RDD_TIMESTAMP, RDD_TIMESTAMP, RDD_BIGINT) {
    int32_t date = date_at(in[0].timestamp);
    if (!months_later(&date, in[1].bigint)) return OUT_OF_RANGE;
    return moved(time_of_day(in[0].timestamp), date, DAY_MICROS, out);
}

KERNEL(at_time, RDD_TIMESTAMP, RDD_DATE, RDD_BIGINT, RDD_BIGINT) {
    if (in[1].bigint < 0 || in[1].bigint > 23 || in[2].bigint < 0 || in[2].bigint > 59)
        return "hours run from 0 to 23, and minutes from 0 to 59";
    return moved(in[1].bigint * HOUR_MICROS + in[2].bigint * MINUTE_MICROS, in[0].date, DAY_MICROS,
                 out);
}

/* As in Spark, a leap second is the first of the next minute. */
KERNEL(at_second, RDD_TIMESTAMP, RDD_TIMESTAMP, RDD_BIGINT) {
    if (in[1].bigint < 0 || in[1].bigint > MINUTE_MICROS) return "seconds run from 0 to 60";
    return moved(in[0].timestamp, in[1].bigint, 1, out);
}

/* Rounds down to a whole number of `unit` microseconds, which divides a day. */
static int64_t floor_to(int64_t timestamp, int64_t unit) {
    return timestamp -
           (unit == DAY_MICROS ? time_of_day(timestamp) : time_of_day(timestamp) % unit);
}

KERNEL(truncated, RDD_TIMESTAMP, RDD_STRING, RDD_TIMESTAMP) {
    const struct time_unit *unit = time_unit_named(in[0].string);
    if (!unit) return GIVES_NULL;
    out->timestamp = unit->months || unit->micros > DAY_MICROS
                         ? period_start(date_at(in[1].timestamp), unit) * DAY_MICROS
                         : floor_to(in[1].timestamp, unit->micros);
    return NULL;
}

/* A timestamp as the number of its month, and the time since that month began. */
struct in_month {
    int64_t month, micros;
    bool last_day;
};

static struct in_month in_month(int64_t timestamp) {
    struct civil civil = civil_of(date_at(timestamp));
    return (struct in_month){civil.year * 12 + civil.month,
                             (civil.day - 1) * DAY_MICROS + time_of_day(timestamp),
                             civil.day == days_in_month(civil.year, civil.month)};
}

static int64_t whole_months(struct in_month from, struct in_month to) {
    int64_t months = to.month - from.month;
    return months - (months > 0 && to.micros < from.micros) +
           (months < 0 && to.micros > from.micros);
}

/* As in Spark, every month counts as 31 days, and the result has eight digits after the point. */
static double months_between(struct in_month to, struct in_month from) {
    double months = (double)(to.month - from.month);
    if (to.micros / DAY_MICROS == from.micros / DAY_MICROS || (to.last_day && from.last_day))
        return months;
    int64_t seconds = to.micros / SECOND_MICROS - from.micros / SECOND_MICROS;
    return __builtin_round((months + (double)seconds / (31 * 24 * 60 * 60)) * 1e8) / 1e8;
}

/* ---- Patterns ---- */

static void *compile_pattern(rdd_bytes text, struct error *error) {
    struct time_pattern pattern;
    return time_pattern_compile(&pattern, text, error) ? xmemdup(&pattern, sizeof pattern) : NULL;
}

static const struct time_pattern *pattern_of(struct call *call, rdd_bytes text) {
    return call_compiled(call, text, compile_pattern, free);
}

static const char MISMATCH[] = "the text does not match the pattern, or there is no such time";

KERNEL(format, RDD_STRING, RDD_TIMESTAMP, RDD_STRING) {
    const struct time_pattern *pattern = pattern_of(call, in[1].string);
    if (!pattern) return call->error->message;
    time_pattern_format(pattern, in[0].timestamp, &call->out->text);
    return call->out->text.size > call->text_room ? TOO_MUCH_TEXT : NULL;
}

KERNEL(read_timestamp, RDD_TIMESTAMP, RDD_STRING, RDD_STRING) {
    const struct time_pattern *pattern = pattern_of(call, in[1].string);
    if (!pattern) return call->error->message;
    return time_pattern_parse(pattern, in[0].string, &out->timestamp) ? NULL : MISMATCH;
}

/* clang-format off */
#define PART(name, expression) FORMULA(name, bigint, expression, RDD_BIGINT, RDD_TIMESTAMP)

PART(hour, time_of_day(in[0].timestamp) / HOUR_MICROS)
PART(minute, time_of_day(in[0].timestamp) / MINUTE_MICROS % 60)
PART(second, time_of_day(in[0].timestamp) / SECOND_MICROS % 60)
PART(to_micros, in[0].timestamp)
PART(to_millis, floor_to(in[0].timestamp, 1000) / 1000)
PART(to_seconds, floor_to(in[0].timestamp, SECOND_MICROS) / SECOND_MICROS)
FORMULA(exact_second, decimal, decimal_value(call->result, time_of_day(in[0].timestamp) % MINUTE_MICROS).decimal,
        RDD_DECIMAL, RDD_TIMESTAMP)
FORMULA(months_until, bigint, whole_months(in_month(in[0].timestamp), in_month(in[1].timestamp)),
        RDD_BIGINT, RDD_TIMESTAMP, RDD_TIMESTAMP)
FORMULA(months_since, real, months_between(in_month(in[0].timestamp), in_month(in[1].timestamp)),
        RDD_DOUBLE, RDD_TIMESTAMP, RDD_TIMESTAMP)

const struct operation timestamp_operations[] = {
    ENTRY("hour", hour, 0), ENTRY("minute", minute, 0), ENTRY("second", second, 0),
    ENTRY("unix_micros", to_micros, 0), ENTRY("unix_millis", to_millis, 0),
    ENTRY("unix_seconds", to_seconds, 0), ENTRY("timestamp_micros", from_micros, FALLIBLE),
    ENTRY("timestamp_millis", from_millis, FALLIBLE), ENTRY("date_trunc", truncated, 0),
    ENTRY("months_between", months_since, 0), ENTRY("date_format", format, FALLIBLE),
    ENTRY("to_timestamp", read_timestamp, FALLIBLE | READS_PATTERN),
    ENTRY("add micros", add_micros, FALLIBLE), ENTRY("add months", add_months, FALLIBLE),
    ENTRY("at time", at_time, FALLIBLE), ENTRY("at second", at_second, FALLIBLE),
    ENTRY("whole months", months_until, 0), ENTRY("exact second", exact_second, 0),
    /* The compiler puts the time of the query in its place, so it has no kernel. */
    {"current_timestamp", NULL, RDD_TIMESTAMP, .flags = 0},
    {0},
};
/* clang-format on */
