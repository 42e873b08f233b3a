#include "runtime/data/calendar.h"

#include "runtime/data/value.h"

const char *const MONTH_NAMES[] = {"January",   "February", "March",    "April",
                                   "May",       "June",     "July",     "August",
                                   "September", "October",  "November", "December"};
const char *const WEEKDAY_NAMES[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                     "Friday", "Saturday", "Sunday"};

/* This has no branches, since the processor could not predict them for unsorted dates. */
static bool is_leap(int64_t year) { return ((uint32_t)year & ((uint32_t)year % 25 ? 3 : 15)) == 0; }

/* `month` may be 13. */
static int64_t days_before_month(int64_t year, int64_t month) {
    static const int16_t days[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    return days[month - 1] + ((month > 2) & is_leap(year));
}

static int64_t new_year(int64_t year) {
    uint32_t past = (uint32_t)(year - 1);
    return FIRST_DATE + (int64_t)(past * 365 + past / 4 - past / 100 + past / 400);
}

int64_t days_in_month(int64_t year, int64_t month) {
    return days_before_month(year, month + 1) - days_before_month(year, month);
}

static inline bool count_days(struct civil civil, int32_t *date) {
    if (civil.year < 1 || civil.year > 9999 || civil.month < 1 || civil.month > 12) return false;
    if (civil.day < 1 || civil.day > days_in_month(civil.year, civil.month)) return false;
    *date = (int32_t)(new_year(civil.year) + days_before_month(civil.year, civil.month) +
                      civil.day - 1);
    return true;
}

bool date_of(struct civil civil, int32_t *date) { return count_days(civil, date); }

bool months_later(int32_t *date, int64_t months) {
    struct civil civil = civil_of(*date);
    if (__builtin_add_overflow(civil.year * 12 + civil.month - 1, months, &months) || months < 0)
        return false;
    civil.year = months / 12;
    civil.month = months % 12 + 1;
    civil.day = MIN(civil.day, days_in_month(civil.year, civil.month));
    return date_of(civil, date);
}

const struct time_unit *time_unit_named(rdd_bytes name) {
    /* clang-format off */
    static const struct time_unit units[] = {
        {"month", 1, 0}, {"day", 0, DAY_MICROS}, {"hour", 0, HOUR_MICROS}, {"year", 12, 0},
        {"week", 0, 7 * DAY_MICROS}, {"minute", 0, MINUTE_MICROS}, {"second", 0, SECOND_MICROS},
        {"quarter", 3, 0}, {"millisecond", 0, 1000}, {"microsecond", 0, 1},
        {"yyyy", 12, 0}, {"yy", 12, 0}, {"mon", 1, 0}, {"mm", 1, 0}, {"dd", 0, DAY_MICROS},
    };
    /* clang-format on */
    name.size -= name.size && (name.data[name.size - 1] | 32) == 's';
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (is_word(name, units[i].name)) return &units[i];
    return NULL;
}

int32_t period_start(int32_t date, const struct time_unit *unit) {
    if (!unit->months) return date - days_since_monday(date);
    struct civil civil = civil_of(date);
    uint32_t month = (uint32_t)civil.month, first = month - (month - 1) % (uint32_t)unit->months;
    return date - (int32_t)(days_before_month(civil.year, month) -
                            days_before_month(civil.year, first) + civil.day - 1);
}

bool take_digits(rdd_bytes *text, size_t least, size_t most, int64_t *number) {
    size_t size = 0;
    for (*number = 0; size < MIN(most, text->size); size++) {
        unsigned digit = (unsigned)(text->data[size] - '0');
        if (digit > 9) break;
        *number = *number * 10 + digit;
    }
    *text = (rdd_bytes){text->data + size, text->size - size};
    return size >= least;
}

bool skip_byte(rdd_bytes *text, char byte) {
    if (!text->size || text->data[0] != byte) return false;
    *text = (rdd_bytes){text->data + 1, text->size - 1};
    return true;
}

/* Reads the usual form, YYYY-MM-DD, with its first eight bytes checked at once. */
static bool parse_full_date(const char *text, struct civil *civil) {
    uint64_t word;
    memcpy(&word, text, sizeof word);
    word ^= 0x2d30302d30303030U; /* "0000-00-" */
    uint8_t digit[8];
    memcpy(digit, &word, sizeof digit);
    unsigned tens = (unsigned)(text[8] - '0'), ones = (unsigned)(text[9] - '0');
    *civil = (struct civil){((digit[0] * 10 + digit[1]) * 10 + digit[2]) * 10 + digit[3],
                            digit[5] * 10 + digit[6], tens * 10 + ones};
    /* Adding 0x76 carries a byte over 9 into its top bit, and adding 0x7f one over 0. */
    return !(((word + 0x7f76767f76767676U) | word) & 0x8080808080808080U) && tens < 10 && ones < 10;
}

bool parse_date(rdd_bytes text, int32_t *date) {
    struct civil civil;
    if (text.size == 10) return parse_full_date(text.data, &civil) && count_days(civil, date);
    return take_digits(&text, 4, 4, &civil.year) && skip_byte(&text, '-') &&
           take_digits(&text, 1, 2, &civil.month) && skip_byte(&text, '-') &&
           take_digits(&text, 1, 2, &civil.day) && !text.size && date_of(civil, date);
}

bool take_fraction(rdd_bytes *text, size_t most, int64_t *micros) {
    size_t before = text->size;
    int64_t dropped;
    if (!take_digits(text, 1, MIN(most, 6), micros)) return false;
    for (size_t taken = before - text->size; taken < 6; taken++) *micros *= 10;
    return most <= 6 || take_digits(text, 0, most - 6, &dropped);
}

static bool take_name(rdd_bytes *text, const char *name) {
    rdd_bytes rest = *text;
    while (*name && skip_byte(&rest, *name)) name++;
    if (!*name) *text = rest;
    return !*name;
}

bool take_offset(rdd_bytes *text, int64_t *offset) {
    enum { MAX_OFFSET_HOURS = 18 };
    *offset = 0;
    if (skip_byte(text, 'Z')) return true;
    bool named = take_name(text, "UTC") || take_name(text, "GMT") || take_name(text, "UT");
    bool west = skip_byte(text, '-');
    if (!west && !skip_byte(text, '+')) return named;
    int64_t hours, minutes = 0, seconds = 0;
    if (!take_digits(text, 1, 2, &hours)) return false;
    if (!skip_byte(text, ':')) {
        take_digits(text, 0, 2, &minutes);
    } else if (!take_digits(text, 1, 2, &minutes) ||
               (skip_byte(text, ':') && !take_digits(text, 2, 2, &seconds))) {
        return false;
    }
    int64_t size = hours * HOUR_MICROS + minutes * MINUTE_MICROS + seconds * SECOND_MICROS;
    *offset = west ? -size : size;
    return minutes < 60 && seconds < 60 && size <= MAX_OFFSET_HOURS * HOUR_MICROS;
}

static bool take_time(rdd_bytes *text, int64_t *time) {
    int64_t hour, minute = 0, second = 0, micros = 0;
    if (!take_digits(text, 1, 2, &hour)) return false;
    if (skip_byte(text, ':') && !take_digits(text, 1, 2, &minute)) return false;
    if (skip_byte(text, ':') && !take_digits(text, 1, 2, &second)) return false;
    if (skip_byte(text, '.')) take_fraction(text, 18, &micros);
    *time = hour * HOUR_MICROS + minute * MINUTE_MICROS + second * SECOND_MICROS + micros;
    return hour < 24 && minute < 60 && second < 60;
}

bool parse_timestamp(rdd_bytes text, int64_t *timestamp) {
    size_t size = MIN(text.size, sizeof "YYYY-M-D" - 1);
    while (size < text.size && text.data[size] != ' ' && text.data[size] != 'T') size++;
    int32_t date;
    if (!parse_date((rdd_bytes){text.data, size}, &date)) return false;
    int64_t time = 0, offset = 0;
    if (size < text.size) {
        text = (rdd_bytes){text.data + size + 1, text.size - size - 1};
        if (!take_time(&text, &time)) return false;
        skip_byte(&text, ' ');
        if (text.size && (!take_offset(&text, &offset) || text.size)) return false;
    }
    *timestamp = date * DAY_MICROS + time - offset;
    return is_timestamp(*timestamp);
}

/* Writes `digits` over the zeros of `layout`, and copies its other bytes. */
static size_t fill_layout(char *to, const char *layout, int64_t digits) {
    size_t size = strlen(layout);
    for (size_t at = size; at-- > 0;) {
        to[at] = (char)(layout[at] + (layout[at] == '0' ? digits % 10 : 0));
        if (layout[at] == '0') digits /= 10;
    }
    return size;
}

rdd_bytes date_text(int32_t date, char *to) {
    struct civil civil = civil_of(date);
    int64_t digits = civil.year * 10000 + civil.month * 100 + civil.day;
    return (rdd_bytes){to, fill_layout(to, "0000-00-00", digits)};
}

rdd_bytes timestamp_text(int64_t timestamp, char to[TIMESTAMP_TEXT_SIZE]) {
    int64_t time = time_of_day(timestamp), micros = time % SECOND_MICROS;
    size_t size = date_text(date_at(timestamp), to).size;
    size += fill_layout(to + size, " 00:00:00",
                        time / HOUR_MICROS * 10000 + time / MINUTE_MICROS % 60 * 100 +
                            time / SECOND_MICROS % 60);
    if (micros) size += fill_layout(to + size, ".000000", micros);
    while (micros && to[size - 1] == '0') size--;
    return (rdd_bytes){to, size};
}
