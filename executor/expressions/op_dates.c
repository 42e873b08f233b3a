/* The functions of dates. A timestamp given to one is cast to its date first. */
#include "executor/expressions/rowwise.h"

static const char OUT_OF_RANGE[] = "dates run from 0001-01-01 to 9999-12-31";

static const char *shifted(int32_t date, int64_t days, int64_t direction, rdd_value *out) {
    if (days < INT32_MIN || days > INT32_MAX) return OUT_OF_RANGE;
    int64_t moved = date + days * direction;
    out->date = (int32_t)moved;
    return moved < FIRST_DATE || moved > LAST_DATE ? OUT_OF_RANGE : NULL;
}

KERNEL(from_days, RDD_DATE, RDD_BIGINT) { return shifted(0, in[0].bigint, 1, out); }
KERNEL(add_days, RDD_DATE, RDD_DATE, RDD_BIGINT) {
    return shifted(in[0].date, in[1].bigint, 1, out);
}
KERNEL(subtract_days, RDD_DATE, RDD_DATE, RDD_BIGINT) {
    return shifted(in[0].date, in[1].bigint, -1, out);
}
KERNEL(add_to_days, RDD_DATE, RDD_BIGINT, RDD_DATE) {
    return shifted(in[1].date, in[0].bigint, 1, out);
}

KERNEL(add_months, RDD_DATE, RDD_DATE, RDD_BIGINT) {
    out->date = in[0].date;
    return months_later(&out->date, in[1].bigint) ? NULL : OUT_OF_RANGE;
}

KERNEL(make_date, RDD_DATE, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    struct civil civil = {in[0].bigint, in[1].bigint, in[2].bigint};
    return date_of(civil, &out->date) ? NULL : "there is no such day";
}

KERNEL(last_day, RDD_DATE, RDD_DATE) {
    struct civil civil = civil_of(in[0].date);
    return shifted(in[0].date, days_in_month(civil.year, civil.month) - civil.day, 1, out);
}

static int64_t day_of_year_of(int32_t date) {
    int32_t new_year = date;
    date_of((struct civil){civil_of(date).year, 1, 1}, &new_year);
    return date - new_year + 1;
}

/* As in ISO 8601, a week belongs to the year of its Thursday. */
static int32_t thursday_of(int32_t date) { return date - days_since_monday(date) + 3; }

KERNEL(truncated, RDD_DATE, RDD_DATE, RDD_STRING) {
    const struct time_unit *unit = time_unit_named(in[1].string);
    if (!unit || (!unit->months && unit->micros <= DAY_MICROS)) return GIVES_NULL;
    out->date = period_start(in[0].date, unit);
    return NULL;
}

/* A day may be named by its first two or three letters. */
KERNEL(next_day, RDD_DATE, RDD_DATE, RDD_STRING) {
    rdd_bytes name = in[1].string;
    for (int32_t day = 0; day < 7; day++) {
        char start[4] = "";
        memcpy(start, WEEKDAY_NAMES[day], name.size == 2 ? 2 : 3);
        if (is_word(name, start) || is_word(name, WEEKDAY_NAMES[day]))
            return shifted(in[0].date, (day + 6 - days_since_monday(in[0].date)) % 7 + 1, 1, out);
    }
    return "that is not the name of a day of the week";
}

/* clang-format off */
VECTOR_FORMULA(year, bigint, civil_of(in[0].date).year, RDD_BIGINT, RDD_DATE)
VECTOR_FORMULA(quarter, bigint, (civil_of(in[0].date).month + 2) / 3, RDD_BIGINT, RDD_DATE)
VECTOR_FORMULA(month, bigint, civil_of(in[0].date).month, RDD_BIGINT, RDD_DATE)
VECTOR_FORMULA(day, bigint, civil_of(in[0].date).day, RDD_BIGINT, RDD_DATE)
FORMULA(day_of_week, bigint, (days_since_monday(in[0].date) + 1) % 7 + 1, RDD_BIGINT, RDD_DATE)
FORMULA(day_of_year, bigint, day_of_year_of(in[0].date), RDD_BIGINT, RDD_DATE)
FORMULA(week_of_year, bigint, (day_of_year_of(thursday_of(in[0].date)) + 6) / 7, RDD_BIGINT, RDD_DATE)
FORMULA(year_of_week, bigint, civil_of(thursday_of(in[0].date)).year, RDD_BIGINT, RDD_DATE)
FORMULA(weekday, bigint, days_since_monday(in[0].date), RDD_BIGINT, RDD_DATE)
FORMULA(to_days, bigint, in[0].date, RDD_BIGINT, RDD_DATE)
FORMULA(difference, bigint, in[0].date - in[1].date, RDD_BIGINT, RDD_DATE, RDD_DATE)

const struct operation date_operations[] = {
    ENTRY("+", add_days, FALLIBLE), ENTRY("+", add_to_days, FALLIBLE),
    ENTRY("-", difference, 0), ENTRY("-", subtract_days, FALLIBLE),
    ENTRY("date_add", add_days, FALLIBLE), ENTRY("date_sub", subtract_days, FALLIBLE),
    ENTRY("datediff", difference, 0), ENTRY("add_months", add_months, FALLIBLE),
    ENTRY("make_date", make_date, FALLIBLE), ENTRY("last_day", last_day, 0),
    ENTRY("trunc", truncated, 0), ENTRY("weekofyear", week_of_year, 0),
    ENTRY("year", year, 0), ENTRY("quarter", quarter, 0), ENTRY("month", month, 0),
    ENTRY("day", day, 0), ENTRY("dayofweek", day_of_week, 0), ENTRY("dayofyear", day_of_year, 0),
    ENTRY("weekday", weekday, 0), ENTRY("yearofweek", year_of_week, 0),
    ENTRY("next_day", next_day, FALLIBLE),
    ENTRY("unix_date", to_days, 0), ENTRY("date_from_unix_date", from_days, FALLIBLE),
    {0},
};
/* clang-format on */
