/* The date functions. */
#include "executor/expressions/rowwise.h"

static const char OUT_OF_RANGE[] = "dates run from 0001-01-01 to 9999-12-31";

static const char *shifted(int32_t date, int64_t days, int64_t direction, rdd_value *out) {
    if (days < INT32_MIN || days > INT32_MAX) return OUT_OF_RANGE;
    int64_t moved = date + days * direction;
    out->date = (int32_t)moved;
    return moved < FIRST_DATE || moved > LAST_DATE ? OUT_OF_RANGE : NULL;
}

KERNEL(from_days, RDD_DATE, RDD_BIGINT) { return shifted(0, in[0].bigint, 1, out); }
KERNEL(later, RDD_DATE, RDD_DATE, RDD_BIGINT) { return shifted(in[0].date, in[1].bigint, 1, out); }
KERNEL(sooner, RDD_DATE, RDD_DATE, RDD_BIGINT) {
    return shifted(in[0].date, in[1].bigint, -1, out);
}
KERNEL(days_on, RDD_DATE, RDD_BIGINT, RDD_DATE) {
    return shifted(in[1].date, in[0].bigint, 1, out);
}

KERNEL(add_months, RDD_DATE, RDD_DATE, RDD_BIGINT) {
    struct civil civil = civil_of(in[0].date);
    int64_t months;
    if (__builtin_add_overflow(civil.year * 12 + civil.month - 1, in[1].bigint, &months) ||
        months < 0)
        return OUT_OF_RANGE;
    civil.year = months / 12;
    civil.month = months % 12 + 1;
    civil.day = MIN(civil.day, days_in_month(civil.year, civil.month));
    return date_of(civil, &out->date) ? NULL : OUT_OF_RANGE;
}

KERNEL(make_date, RDD_DATE, RDD_BIGINT, RDD_BIGINT, RDD_BIGINT) {
    struct civil civil = {in[0].bigint, in[1].bigint, in[2].bigint};
    return date_of(civil, &out->date) ? NULL : "there is no such day";
}

KERNEL(last_day, RDD_DATE, RDD_DATE) {
    struct civil civil = civil_of(in[0].date);
    return shifted(in[0].date, days_in_month(civil.year, civil.month) - civil.day, 1, out);
}

/* The first day of the run of `months` months that holds `date`. */
static int32_t period_start(int32_t date, int64_t months) {
    struct civil civil = civil_of(date);
    date_of((struct civil){civil.year, civil.month - (civil.month - 1) % months, 1}, &date);
    return date;
}

/* As in ISO 8601, a week belongs to the year of its Thursday. */
static int64_t week_number(int32_t date) {
    int32_t thursday = date - days_since_monday(date) + 3;
    return (thursday - period_start(thursday, 12)) / 7 + 1;
}

KERNEL(truncated, RDD_DATE, RDD_DATE, RDD_STRING) {
    static const struct {
        const char *name;
        int months;
    } units[] = {{"month", 1}, {"mm", 1},  {"mon", 1},     {"year", 12},
                 {"yyyy", 12}, {"yy", 12}, {"quarter", 3}, {"week", 0}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!is_word(in[1].string, units[i].name)) continue;
        out->date = units[i].months ? period_start(in[0].date, units[i].months)
                                    : in[0].date - days_since_monday(in[0].date);
        return NULL;
    }
    return GIVES_NULL;
}

/* clang-format off */
FORMULA(year, bigint, civil_of(in[0].date).year, RDD_BIGINT, RDD_DATE)
FORMULA(quarter, bigint, (civil_of(in[0].date).month + 2) / 3, RDD_BIGINT, RDD_DATE)
FORMULA(month, bigint, civil_of(in[0].date).month, RDD_BIGINT, RDD_DATE)
FORMULA(day, bigint, civil_of(in[0].date).day, RDD_BIGINT, RDD_DATE)
FORMULA(day_of_week, bigint, (days_since_monday(in[0].date) + 1) % 7 + 1, RDD_BIGINT, RDD_DATE)
FORMULA(day_of_year, bigint, in[0].date - period_start(in[0].date, 12) + 1, RDD_BIGINT, RDD_DATE)
FORMULA(week_of_year, bigint, week_number(in[0].date), RDD_BIGINT, RDD_DATE)
FORMULA(to_days, bigint, in[0].date, RDD_BIGINT, RDD_DATE)
FORMULA(difference, bigint, in[0].date - in[1].date, RDD_BIGINT, RDD_DATE, RDD_DATE)

const struct operation date_operations[] = {
    ENTRY("+", later, FALLIBLE), ENTRY("+", days_on, FALLIBLE),
    ENTRY("-", difference, 0), ENTRY("-", sooner, FALLIBLE),
    ENTRY("date_add", later, FALLIBLE), ENTRY("date_sub", sooner, FALLIBLE),
    ENTRY("datediff", difference, 0), ENTRY("add_months", add_months, FALLIBLE),
    ENTRY("make_date", make_date, FALLIBLE), ENTRY("last_day", last_day, 0),
    ENTRY("trunc", truncated, 0), ENTRY("weekofyear", week_of_year, 0),
    ENTRY("year", year, 0), ENTRY("quarter", quarter, 0), ENTRY("month", month, 0),
    ENTRY("day", day, 0), ENTRY("dayofweek", day_of_week, 0), ENTRY("dayofyear", day_of_year, 0),
    ENTRY("unix_date", to_days, 0), ENTRY("date_from_unix_date", from_days, FALLIBLE),
    {0},
};
/* clang-format on */
