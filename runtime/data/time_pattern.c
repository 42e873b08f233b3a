#include "runtime/data/time_pattern.h"

#include "runtime/data/value.h"

static const char *const HALVES[] = {"AM", "PM"};
enum { SHORT_NAME = 3 };

/* ---- Compiling ---- */

/* 0 for a letter that means nothing. */
static size_t most_repeats(char letter) {
    static const char *const letters[] = {"a[]", "dHhKkmsV", "D", "MLEQqzG", "XxZ",
                                          "y",   "",         "",  "S"};
    for (size_t i = 0; i < COUNT_OF(letters); i++)
        if (strchr(letters[i], letter)) return i + 1;
    return 0;
}

static const char *hint_for(char letter) {
    if (letter == 'Y') return "; the year is yyyy";
    return most_repeats(letter) ? "" : "; put plain text between single quotes";
}

bool time_pattern_compile(struct time_pattern *pattern, rdd_bytes text, struct error *error) {
    *pattern = (struct time_pattern){0};
    bool quoted = false;
    for (size_t at = 0, size; at < text.size; at += size) {
        char byte = text.data[at];
        bool bracket = byte == '[' || byte == ']';
        struct pattern_item item = {0, (uint8_t)byte};
        for (size = 1; at + size < text.size && text.data[at + size] == byte;) size++;
        if (byte == '\'' && size == 1) {
            quoted = !quoted;
            continue;
        }
        if (quoted || bracket || (byte | 32) < 'a' || (byte | 32) > 'z') {
            size = byte == '\'' ? 2 : 1;
            if (bracket && !quoted) item.letter = byte;
        } else if (size <= most_repeats(byte)) {
            item = (struct pattern_item){byte, (uint8_t)size};
        } else {
            return fail(error, "%.*s is not supported in a date or time pattern%s",
                        (int)MIN(size, 20), text.data + at, hint_for(byte));
        }
        if (pattern->count == MAX_PATTERN_ITEMS)
            return fail(error, "a date or time pattern may have at most %d parts",
                        MAX_PATTERN_ITEMS);
        pattern->items[pattern->count++] = item;
    }
    return !quoted || fail(error, "a quote in a date or time pattern is never closed");
}

/* ---- Parsing ---- */

enum { ABSENT = -1 };

struct reading {
    rdd_bytes text; /* what is left */
    int64_t year, month, day, day_of_year, weekday, hour, hour_of_half, half, minute, second;
    int64_t micros, offset;
};

/* Gives the index of the name, in any letter case. Fewer than four letters mean short names. */
static bool take_one_of(rdd_bytes *text, const char *const *names, int64_t count, size_t repeats,
                        int64_t *index) {
    for (*index = 0; *index < count; ++*index) {
        char name[sizeof "September"] = "";
        size_t size = MIN(strlen(names[*index]), repeats > SHORT_NAME ? SIZE_MAX : SHORT_NAME);
        memcpy(name, names[*index], size);
        if (size > text->size || !is_word((rdd_bytes){text->data, size}, name)) continue;
        *text = (rdd_bytes){text->data + size, text->size - size};
        return true;
    }
    return false;
}

static bool take_between(rdd_bytes *text, size_t repeats, int64_t least, int64_t most,
                         int64_t *number) {
    size_t digits = most > 999 ? 4 : most > 99 ? 3 : 2;
    return take_digits(text, repeats, MAX(repeats, digits), number) && *number >= least &&
           *number <= most;
}

static bool take_year(rdd_bytes *text, size_t repeats, int64_t *year) {
    if (repeats != 2) return take_between(text, repeats, 1, 9999, year);
    bool found = take_digits(text, 2, 2, year);
    *year += 2000;
    return found;
}

static bool take_month(rdd_bytes *text, size_t repeats, int64_t *month) {
    if (repeats < SHORT_NAME) return take_between(text, repeats, 1, 12, month);
    bool found = take_one_of(text, MONTH_NAMES, COUNT_OF(MONTH_NAMES), repeats, month);
    ++*month;
    return found;
}

static bool take_item(struct reading *read, struct pattern_item item) {
    rdd_bytes *text = &read->text;
    size_t repeats = item.repeats;
    switch (item.letter) {
    case 0: return skip_byte(text, (char)item.repeats);
    case 'y': return take_year(text, repeats, &read->year);
    case 'M':
    case 'L': return take_month(text, repeats, &read->month);
    case 'd': return take_between(text, repeats, 1, 31, &read->day);
    case 'D': return take_between(text, repeats, 1, 366, &read->day_of_year);
    case 'E':
        return take_one_of(text, WEEKDAY_NAMES, COUNT_OF(WEEKDAY_NAMES), repeats, &read->weekday);
    case 'a': return take_one_of(text, HALVES, COUNT_OF(HALVES), repeats, &read->half);
    case 'H': return take_between(text, repeats, 0, 23, &read->hour);
    case 'k': return take_between(text, repeats, 1, 24, &read->hour);
    case 'K': return take_between(text, repeats, 0, 11, &read->hour_of_half);
    case 'h': return take_between(text, repeats, 1, 12, &read->hour_of_half);
    case 'm': return take_between(text, repeats, 0, 59, &read->minute);
    case 's': return take_between(text, repeats, 0, 59, &read->second);
    case 'S': return take_fraction(text, repeats, &read->micros);
    case 'G': return skip_byte(text, 'A') && skip_byte(text, 'D');
    case 'Q':
    case 'q': return false;
    default: return take_offset(text, &read->offset);
    }
}

/* Reads the items from `*at` to the bracket that closes their section, or to the end. Either way it
 * leaves `*at` there. A section between brackets that does not match is passed over. */
static bool take_section(const struct time_pattern *pattern, size_t *at, struct reading *read) {
    bool matches = true;
    for (; *at < pattern->count && pattern->items[*at].letter != ']'; ++*at) {
        if (pattern->items[*at].letter != '[') {
            matches = matches && take_item(read, pattern->items[*at]);
            continue;
        }
        struct reading attempt = *read;
        ++*at;
        if (take_section(pattern, at, &attempt)) *read = attempt;
    }
    return matches;
}

/* A day of the year and a weekday must agree with the other fields. */
static bool date_read(const struct reading *read, int32_t *date) {
    struct civil civil = {read->year, MAX(read->month, 1), MAX(read->day, 1)};
    if (read->day_of_year == ABSENT) {
        if (!date_of(civil, date)) return false;
    } else {
        date_of((struct civil){read->year, 1, 1}, date);
        *date += (int32_t)read->day_of_year - 1;
        civil = civil_of(*date);
    }
    return civil.year == read->year && (read->month == ABSENT || read->month == civil.month) &&
           (read->day == ABSENT || read->day == civil.day) &&
           (read->weekday == ABSENT || read->weekday == days_since_monday(*date));
}

static bool parse_fields(const struct time_pattern *pattern, rdd_bytes text, struct reading *read,
                         int32_t *date) {
    *read = (struct reading){text,           .year = 1970,          .month = ABSENT,
                             .day = ABSENT,  .day_of_year = ABSENT, .weekday = ABSENT,
                             .hour = ABSENT, .half = ABSENT};
    size_t at = 0;
    if (!take_section(pattern, &at, read) || at < pattern->count || read->text.size) return false;
    if (read->hour == ABSENT) read->hour = read->hour_of_half % 12 + (read->half == 1 ? 12 : 0);
    read->hour %= 24;
    return (read->half == ABSENT || read->half == read->hour / 12) && date_read(read, date);
}

bool time_pattern_parse_date(const struct time_pattern *pattern, rdd_bytes text, int32_t *date) {
    struct reading read;
    return parse_fields(pattern, text, &read, date);
}

bool time_pattern_parse(const struct time_pattern *pattern, rdd_bytes text, int64_t *timestamp) {
    struct reading read;
    int32_t date;
    if (!parse_fields(pattern, text, &read, &date)) return false;
    *timestamp = date * DAY_MICROS + read.hour * HOUR_MICROS + read.minute * MINUTE_MICROS +
                 read.second * SECOND_MICROS + read.micros - read.offset;
    return is_timestamp(*timestamp);
}

/* ---- Formatting ---- */

static void put_number(struct buffer *to, int64_t number, size_t least_digits) {
    size_t size = 1;
    while (size < least_digits || number >= POWERS_OF_TEN[size]) size++;
    for (char *digits = buffer_extend(to, size); size; number /= 10)
        digits[--size] = (char)('0' + number % 10);
}

static void put_name(struct buffer *to, const char *name, size_t repeats) {
    buffer_append(to, name, MIN(strlen(name), repeats > SHORT_NAME ? SIZE_MAX : SHORT_NAME));
}

/* The text of an item that is the same for every time, or nearly so. NULL for the others. */
static const char *fixed_text(struct pattern_item item, int64_t month) {
    static const char *const offsets[] = {"+00", "+0000", "+00:00", "+0000", "+00:00"};
    static const char *const quarters[][4] = {
        {"Q1", "Q2", "Q3", "Q4"}, {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}};
    bool full = item.repeats > SHORT_NAME;
    switch (item.letter) {
    case '[':
    case ']': return "";
    case 'G': return full ? "Anno Domini" : "AD";
    case 'X': return "Z";
    case 'x': return offsets[item.repeats - 1];
    case 'Z': return !full ? "+0000" : item.repeats == 4 ? "GMT" : "Z";
    case 'V': return "UTC";
    case 'z': return full ? "Coordinated Universal Time" : "UTC";
    case 'Q':
    case 'q': return item.repeats < SHORT_NAME ? NULL : quarters[full][(month - 1) / 3];
    default: return NULL;
    }
}

static int64_t number_for(struct pattern_item item, struct civil civil, int64_t timestamp) {
    int64_t time = time_of_day(timestamp), hour = time / HOUR_MICROS;
    int32_t new_year = 0;
    switch (item.letter) {
    case 'y': return item.repeats == 2 ? civil.year % 100 : civil.year;
    case 'Q':
    case 'q': return (civil.month + 2) / 3;
    case 'd': return civil.day;
    case 'D':
        date_of((struct civil){civil.year, 1, 1}, &new_year);
        return date_at(timestamp) - new_year + 1;
    case 'H': return hour;
    case 'k': return (hour + 23) % 24 + 1;
    case 'K': return hour % 12;
    case 'h': return (hour + 11) % 12 + 1;
    case 'm': return time / MINUTE_MICROS % 60;
    case 's': return time / SECOND_MICROS % 60;
    case 'S': return time % SECOND_MICROS * 1000 / (int64_t)POWERS_OF_TEN[9 - item.repeats];
    default: return civil.month;
    }
}

void time_pattern_format(const struct time_pattern *pattern, int64_t timestamp, struct buffer *to) {
    struct civil civil = civil_of(date_at(timestamp));
    for (size_t i = 0; i < pattern->count; i++) {
        struct pattern_item item = pattern->items[i];
        const char *text = fixed_text(item, civil.month);
        if (!item.letter)
            buffer_append(to, &item.repeats, 1);
        else if (text)
            buffer_append(to, text, strlen(text));
        else if (item.letter == 'a')
            put_name(to, HALVES[time_of_day(timestamp) >= DAY_MICROS / 2], item.repeats);
        else if (item.letter == 'E')
            put_name(to, WEEKDAY_NAMES[days_since_monday(date_at(timestamp))], item.repeats);
        else if ((item.letter == 'M' || item.letter == 'L') && item.repeats >= SHORT_NAME)
            put_name(to, MONTH_NAMES[civil.month - 1], item.repeats);
        else
            put_number(to, number_for(item, civil, timestamp), item.repeats);
    }
}
