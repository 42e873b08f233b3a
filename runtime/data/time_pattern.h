/* Spark's patterns for dates and times, such as "dd/MM/yyyy HH:mm". Names are English, and times
 * are in UTC. A compiled pattern is flat, so it may travel in an environment. Any thread. */
#ifndef RUNTIME_DATA_TIME_PATTERN_H
#define RUNTIME_DATA_TIME_PATTERN_H

#include "runtime/base/error.h"
#include "runtime/data/calendar.h"

enum { MAX_PATTERN_ITEMS = 127 };

struct time_pattern {
    uint16_t count;
    struct pattern_item {
        char letter;     /* 0 for a byte that stands for itself */
        uint8_t repeats; /* of the letter; or that byte */
    } items[MAX_PATTERN_ITEMS];
};

bool time_pattern_compile(struct time_pattern *pattern, rdd_bytes text, struct error *error);
/* The whole text must match. Fields that the pattern lacks are those of 1970-01-01 00:00:00. */
bool time_pattern_parse(const struct time_pattern *pattern, rdd_bytes text, int64_t *timestamp);
/* The same, but gives the day as written, whatever offset follows it. */
bool time_pattern_parse_date(const struct time_pattern *pattern, rdd_bytes text, int32_t *date);
void time_pattern_format(const struct time_pattern *pattern, int64_t timestamp, struct buffer *to);

#endif
