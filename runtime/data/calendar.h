/* DATE, which counts days from 1970-01-01, and TIMESTAMP, which counts microseconds from the start
 * of that day in UTC: their fields, and their standard text. Any thread. */
#ifndef RUNTIME_DATA_CALENDAR_H
#define RUNTIME_DATA_CALENDAR_H

#include "runtime/data/batch.h"

/* Dates run from 0001-01-01 to 9999-12-31 in the proleptic Gregorian calendar. */
enum { FIRST_DATE = -719162, LAST_DATE = 2932896 };

struct civil {
    int64_t year, month, day;
};

/* Counts days from 1 March of the year 0, so that a leap day is the last of its year. The average
 * century and year are then whole numbers of quarter days, and every five months have 153 days. */
static inline struct civil civil_of(int32_t date) {
    enum { MARCH_TO_JANUARY = 306 };
    uint32_t quarters = 4 * (uint32_t)(date - FIRST_DATE + MARCH_TO_JANUARY) + 3;
    uint32_t in_century = quarters % 146097 | 3, day = in_century % 1461 / 4;
    uint32_t year = quarters / 146097 * 100 + in_century / 1461, month = (5 * day + 2) / 153;
    uint32_t wraps = day >= MARCH_TO_JANUARY;
    return (struct civil){year + wraps, month + 3 - 12 * wraps, day - (153 * month + 2) / 5 + 1};
}

/* False if there is no such day. */
bool date_of(struct civil civil, int32_t *date);
int64_t days_in_month(int64_t year, int64_t month);
/* Takes exactly YYYY-M[M]-D[D]. */
bool parse_date(rdd_bytes text, int32_t *date);

/* 0 for a Monday, which FIRST_DATE is. */
static inline int32_t days_since_monday(int32_t date) { return (date - FIRST_DATE) % 7; }

#define SECOND_MICROS INT64_C(1000000)
#define MINUTE_MICROS (60 * SECOND_MICROS)
#define HOUR_MICROS (60 * MINUTE_MICROS)
#define DAY_MICROS (24 * HOUR_MICROS)

static inline bool is_timestamp(int64_t micros) {
    return micros >= FIRST_DATE * DAY_MICROS && micros < (LAST_DATE + 1) * DAY_MICROS;
}

/* These round down, also before 1970. */
static inline int32_t date_at(int64_t timestamp) {
    return (int32_t)(((uint64_t)timestamp - (uint64_t)(FIRST_DATE * DAY_MICROS)) / DAY_MICROS) +
           FIRST_DATE;
}
static inline int64_t time_of_day(int64_t timestamp) {
    return (int64_t)(((uint64_t)timestamp - (uint64_t)(FIRST_DATE * DAY_MICROS)) % DAY_MICROS);
}

extern const char *const MONTH_NAMES[12], *const WEEKDAY_NAMES[7]; /* from January and Monday */

/* Moves `date`, and keeps it in a month that has fewer days. False if it leaves the range. */
bool months_later(int32_t *date, int64_t months);

/* A unit is a number of months, or else of microseconds. */
struct time_unit {
    const char *name;
    int64_t months, micros;
};

/* Takes "hour", "HOURS" or a short form such as "mon". NULL for any other text. */
const struct time_unit *time_unit_named(rdd_bytes name);
/* The first day of the week, month, quarter or year that holds `date`. Weeks start on Monday. */
int32_t period_start(int32_t date, const struct time_unit *unit);

/* Takes a date, perhaps followed by a space or T and H[H][:M[M][:S[S][.fraction]]], and then by an
 * offset, which is subtracted. Digits past the sixth of a fraction are dropped. */
bool parse_timestamp(rdd_bytes text, int64_t *timestamp);

/* Each of these takes something off the front of `text`, and returns false if it is not there. */
bool take_digits(rdd_bytes *text, size_t least, size_t most, int64_t *number);
bool skip_byte(rdd_bytes *text, char byte);
/* The digits after the point of a number of seconds, as microseconds. */
bool take_fraction(rdd_bytes *text, size_t most, int64_t *micros);
/* Z, UTC, GMT or UT, or else or also a sign and H[H], HHMM or H[H]:MM[:SS], as microseconds. */
bool take_offset(rdd_bytes *text, int64_t *offset);

enum { TIMESTAMP_TEXT_SIZE = sizeof "2024-02-29 12:34:56.123456" };
rdd_bytes date_text(int32_t date, char *to);
/* A fraction has no zeros at its end. */
rdd_bytes timestamp_text(int64_t timestamp, char to[TIMESTAMP_TEXT_SIZE]);

#endif
