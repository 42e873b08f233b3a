/* The string functions. Positions and lengths count UTF-8 characters, from 1. */
#include "executor/expressions/rowwise.h"
#include "runtime/text/utf8.h"

#include <utf8proc.h>

static rdd_bytes after(rdd_bytes text, size_t size) {
    return (rdd_bytes){text.data + size, text.size - size};
}

static rdd_bytes leading(rdd_bytes text, int64_t characters) {
    return (rdd_bytes){text.data, character_offset(text, (uint64_t)MAX(characters, 0))};
}

typedef char sixteen __attribute__((vector_size(16), aligned(1), may_alias));

/* Looks for the part's first, middle and last bytes at sixteen places at once, and compares the
 * rest only where all are there. It may read into the PADDING. */
static size_t find_in_short(rdd_bytes text, rdd_bytes part) {
    size_t last = part.size - 1, places = text.size - last;
    for (size_t from = 0; from < places; from += sizeof(sixteen)) {
        sixteen fits = (*(const sixteen *)(text.data + from) == part.data[0]) &
                       (*(const sixteen *)(text.data + from + last / 2) == part.data[last / 2]) &
                       (*(const sixteen *)(text.data + from + last) == part.data[last]);
        uint64_t halves[2];
        memcpy(halves, &fits, sizeof halves);
        if (!(halves[0] | halves[1])) continue;
        for (size_t half = 0; half < 2; half++) {
            for (uint64_t bits = halves[half] & 0x0101010101010101U; bits; bits &= bits - 1) {
                size_t at = from + half * 8 + (size_t)__builtin_ctzll(bits) / 8;
                if (at < places && memcmp(text.data + at, part.data, last) == 0) return at;
            }
        }
    }
    return SIZE_MAX;
}

/* The offset of `part` in `text`, or SIZE_MAX. Long text goes to memmem, which takes linear time
 * whatever the bytes, but is slow to start. */
static size_t find(rdd_bytes text, rdd_bytes part) {
    enum { SHORT_TEXT = 512 };
    if (!part.size) return 0;
    if (text.size < part.size) return SIZE_MAX;
    if (text.size <= SHORT_TEXT) return find_in_short(text, part);
    const char *found = memmem(text.data, text.size, part.data, part.size);
    return found ? (size_t)(found - text.data) : SIZE_MAX;
}

static rdd_bytes substring(rdd_bytes text, int64_t position, int64_t length) {
    int64_t skipped =
        position < 0 ? (int64_t)character_count(text) + position : MAX(position, 1) - 1;
    if (skipped < 0 && length > 0) length += skipped;
    return leading(after(text, leading(text, skipped).size), length);
}

static rdd_bytes trim_left(rdd_bytes text) {
    while (text.size && text.data[0] == ' ') text = after(text, 1);
    return text;
}

static rdd_bytes trim_right(rdd_bytes text) {
    while (text.size && text.data[text.size - 1] == ' ') text.size--;
    return text;
}

/* Removes every character that is among `set` from the start, or from the end. */
static rdd_bytes trim_left_any(rdd_bytes text, rdd_bytes set) {
    while (text.size && find(set, leading(text, 1)) != SIZE_MAX)
        text = after(text, leading(text, 1).size);
    return text;
}

static rdd_bytes last_character(rdd_bytes text) {
    size_t start = text.size - 1;
    while (start && continues_character(text.data[start])) start--;
    return after(text, start);
}

static rdd_bytes trim_right_any(rdd_bytes text, rdd_bytes set) {
    while (text.size && find(set, last_character(text)) != SIZE_MAX)
        text.size -= last_character(text).size;
    return text;
}

static int64_t code_of(rdd_bytes text) { return text.size ? next_character(&text) : 0; }

static rdd_bytes trailing(rdd_bytes text, int64_t characters) {
    return after(text, leading(text, (int64_t)character_count(text) - MAX(characters, 0)).size);
}

static int64_t position_of(rdd_bytes text, rdd_bytes part) {
    size_t at = find(text, part);
    return at == SIZE_MAX ? 0 : 1 + (int64_t)character_count((rdd_bytes){text.data, at});
}

static bool has_prefix(rdd_bytes text, rdd_bytes part) {
    return text.size >= part.size && rdd_equal((rdd_bytes){text.data, part.size}, part);
}

static bool has_suffix(rdd_bytes text, rdd_bytes part) {
    return text.size >= part.size && rdd_equal(after(text, text.size - part.size), part);
}

/* The start of a LIKE pattern, up to its first wildcard or escape. */
static rdd_bytes plain_start(rdd_bytes pattern) {
    size_t size = 0;
    for (; size < pattern.size; size++) {
        char byte = pattern.data[size];
        if (byte == '%' || byte == '_' || byte == '\\') break;
    }
    return (rdd_bytes){pattern.data, size};
}

/* If the text starts with a match for the pattern up to its next %, takes both off. */
static bool take_match(rdd_bytes *text, rdd_bytes *pattern) {
    size_t at = 0, next = 0;
    for (; next < pattern->size && pattern->data[next] != '%'; next++) {
        if (at == text->size) return false;
        if (pattern->data[next] == '_') {
            at += character_offset(after(*text, at), 1);
            continue;
        }
        next += pattern->data[next] == '\\' && next + 1 < pattern->size;
        if (pattern->data[next] != text->data[at++]) return false;
    }
    *text = after(*text, at);
    *pattern = after(*pattern, next);
    return true;
}

/* The same, for the first match anywhere in the text. If no % follows, the match must end where
 * the text does. */
static bool take_first_match(rdd_bytes *text, rdd_bytes *pattern) {
    rdd_bytes plain = plain_start(*pattern);
    if (plain.size == pattern->size) {
        bool found = has_suffix(*text, plain);
        text->size = pattern->size = 0;
        return found;
    }
    for (size_t at; text->size && (at = find(*text, plain)) != SIZE_MAX;) {
        rdd_bytes rest = after(*text, at + plain.size), wanted = after(*pattern, plain.size);
        if (take_match(&rest, &wanted) && (wanted.size || !rest.size)) {
            *text = rest;
            *pattern = wanted;
            return true;
        }
        *text = after(*text, at + character_offset(after(*text, at), 1));
    }
    return false;
}

/* LIKE. Taking the earliest match for each part between two % leaves the most text for the later
 * parts, so there is never a need to go back. */
static bool matches(rdd_bytes text, rdd_bytes pattern) {
    if (!take_match(&text, &pattern)) return false;
    while (pattern.size) {
        while (pattern.size && pattern.data[0] == '%') pattern = after(pattern, 1);
        if (!pattern.size) return true;
        if (!take_first_match(&text, &pattern)) return false;
    }
    return !text.size;
}

/* clang-format off */
FORMULA(length, bigint, (int64_t)character_count(in[0].string), RDD_BIGINT, RDD_STRING)
FORMULA(instr, bigint, position_of(in[0].string, in[1].string), RDD_BIGINT, RDD_STRING, RDD_STRING)
FORMULA(locate, bigint, position_of(in[1].string, in[0].string), RDD_BIGINT, RDD_STRING, RDD_STRING)
FORMULA(tail, string, substring(in[0].string, in[1].bigint, INT64_MAX), SLICE, RDD_STRING, RDD_BIGINT)
FORMULA(middle, string, substring(in[0].string, in[1].bigint, in[2].bigint),
        SLICE, RDD_STRING, RDD_BIGINT, RDD_BIGINT)
FORMULA(left, string, leading(in[0].string, in[1].bigint), SLICE, RDD_STRING, RDD_BIGINT)
FORMULA(right, string, trailing(in[0].string, in[1].bigint), SLICE, RDD_STRING, RDD_BIGINT)
FORMULA(ltrim, string, trim_left(in[0].string), SLICE, RDD_STRING)
FORMULA(rtrim, string, trim_right(in[0].string), SLICE, RDD_STRING)
FORMULA(trim, string, trim_left(trim_right(in[0].string)), SLICE, RDD_STRING)
FORMULA(ltrim_any, string, trim_left_any(in[0].string, in[1].string), SLICE, RDD_STRING, RDD_STRING)
FORMULA(rtrim_any, string, trim_right_any(in[0].string, in[1].string), SLICE, RDD_STRING, RDD_STRING)
FORMULA(trim_any, string, trim_left_any(trim_right_any(in[0].string, in[1].string), in[1].string),
        SLICE, RDD_STRING, RDD_STRING)
FORMULA(byte_count, bigint, (int64_t)in[0].string.size, RDD_BIGINT, RDD_STRING)
FORMULA(first_code, bigint, code_of(in[0].string), RDD_BIGINT, RDD_STRING)
FORMULA(contains, boolean, find(in[0].string, in[1].string) != SIZE_MAX,
        RDD_BOOLEAN, RDD_STRING, RDD_STRING)
FORMULA(starts_with, boolean, has_prefix(in[0].string, in[1].string), RDD_BOOLEAN, RDD_STRING, RDD_STRING)
FORMULA(ends_with, boolean, has_suffix(in[0].string, in[1].string), RDD_BOOLEAN, RDD_STRING, RDD_STRING)
FORMULA(like, boolean, matches(in[0].string, in[1].string), RDD_BOOLEAN, RDD_STRING, RDD_STRING)
/* clang-format on */

/* Some text that every match must contain, if all rows have one pattern that starts with %. It is
 * short, so that a search for it takes linear time. */
static rdd_bytes required_text(const rdd_column *patterns, uint32_t count) {
    enum { LONGEST = 16 };
    rdd_bytes pattern = rdd_cell(patterns, 0), none = {0};
    if (!patterns->starts || !pattern.size || pattern.data[0] != '%') return none;
    uint32_t differences = 0;
    for (size_t row = 0; row < count; row++)
        differences |= (patterns->starts[row] ^ patterns->starts[0]) |
                       (patterns->ends[row] ^ patterns->ends[0]);
    rdd_bytes plain = plain_start(after(pattern, 1));
    return differences ? none : (rdd_bytes){plain.data, MIN(plain.size, LONGEST)};
}

/* Searches strings that lie side by side as one text, and tries the pattern only on those in which
 * the search stops. */
static bool like_in_column(struct call *call) {
    const rdd_column *texts = call->in[0];
    rdd_bytes part = required_text(call->in[1], call->count);
    if (part.size < 2 || !texts->starts || !column_is_dense(texts)) return like(call);
    bool *out = memset(call->out->values, false, call->count);
    const uint32_t *starts = texts->starts;
    for (uint32_t row = 0; row < call->count; row++) {
        rdd_bytes rest = {texts->data + starts[row], starts[call->count] - starts[row]};
        size_t found = rest.size < part.size ? SIZE_MAX : find_in_short(rest, part);
        if (found == SIZE_MAX) break;
        for (found += starts[row]; starts[row + 1] <= found;) row++;
        out[row] = matches(rdd_cell(texts, row), rdd_cell(call->in[1], 0));
    }
    return true;
}

/* As in Spark, the code is taken modulo 256. */
KERNEL(from_code, RDD_STRING, RDD_BIGINT) {
    if (in[0].bigint >= 0) append_character(&call->out->text, (int32_t)(in[0].bigint % 256));
    return call->out->text.size > call->text_room ? TOO_MUCH_TEXT : NULL;
}

KERNEL(concat, RDD_STRING, RDD_STRING, RDD_STRING) {
    const char *problem = put_text(call, in[0].string);
    return problem ? problem : put_text(call, in[1].string);
}

static const char *replaced(struct call *call, rdd_bytes text, rdd_bytes old, rdd_bytes fresh) {
    for (size_t at; old.size && (at = find(text, old)) != SIZE_MAX;) {
        if (put_text(call, (rdd_bytes){text.data, at}) || put_text(call, fresh))
            return TOO_MUCH_TEXT;
        text = after(text, at + old.size);
    }
    return put_text(call, text);
}

KERNEL(erase, RDD_STRING, RDD_STRING, RDD_STRING) {
    return replaced(call, in[0].string, in[1].string, rdd_text(""));
}

KERNEL(replace, RDD_STRING, RDD_STRING, RDD_STRING, RDD_STRING) {
    return replaced(call, in[0].string, in[1].string, in[2].string);
}

static const char *repeated(struct call *call, rdd_bytes text, int64_t times) {
    if (!text.size || times <= 0) return NULL;
    if ((uint64_t)times > call->text_room / text.size) return TOO_MUCH_TEXT;
    while (times--)
        if (put_text(call, text)) return TOO_MUCH_TEXT;
    return NULL;
}

KERNEL(repeat, RDD_STRING, RDD_STRING, RDD_BIGINT) {
    return repeated(call, in[0].string, in[1].bigint);
}

static const char *padded(struct call *call, const rdd_value *in, rdd_bytes pad, bool at_left) {
    rdd_bytes text = leading(in[0].string, in[1].bigint);
    if (!pad.size) return put_text(call, text);
    int64_t missing = MAX(in[1].bigint, 0) - (int64_t)character_count(text);
    int64_t unit = (int64_t)character_count(pad);
    bool failed = (!at_left && put_text(call, text)) || repeated(call, pad, missing / unit) ||
                  put_text(call, leading(pad, missing % unit)) || (at_left && put_text(call, text));
    return failed ? TOO_MUCH_TEXT : NULL;
}

KERNEL(lpad, RDD_STRING, RDD_STRING, RDD_BIGINT) { return padded(call, in, rdd_text(" "), true); }
KERNEL(rpad, RDD_STRING, RDD_STRING, RDD_BIGINT) { return padded(call, in, rdd_text(" "), false); }

KERNEL(lpad_with, RDD_STRING, RDD_STRING, RDD_BIGINT, RDD_STRING) {
    return padded(call, in, in[2].string, true);
}

KERNEL(rpad_with, RDD_STRING, RDD_STRING, RDD_BIGINT, RDD_STRING) {
    return padded(call, in, in[2].string, false);
}

KERNEL(reverse, RDD_STRING, RDD_STRING) {
    for (rdd_bytes text = in[0].string; text.size; text.size -= last_character(text).size)
        if (put_text(call, last_character(text))) return TOO_MUCH_TEXT;
    return NULL;
}

/* Takes the text up to the next separator. False if that was the last part. */
static bool take_part(rdd_bytes *text, rdd_bytes separator, rdd_bytes *part) {
    size_t at = separator.size ? find(*text, separator) : SIZE_MAX;
    *part = (rdd_bytes){text->data, MIN(at, text->size)};
    if (at != SIZE_MAX) *text = after(*text, at + separator.size);
    return at != SIZE_MAX;
}

KERNEL(split_part, SLICE, RDD_STRING, RDD_STRING, RDD_BIGINT) {
    int64_t wanted = in[2].bigint;
    if (wanted == 0) return "parts are numbered from 1, or from -1 at the end";
    rdd_bytes text = in[0].string;
    if (wanted < 0) {
        for (wanted += 2; take_part(&text, in[1].string, &out->string);) wanted++;
        text = in[0].string;
    }
    bool more = wanted > 0;
    for (; more && wanted > 1; wanted--) more = take_part(&text, in[1].string, &out->string);
    out->string = (rdd_bytes){text.data, 0};
    if (more) take_part(&text, in[1].string, &out->string);
    return NULL;
}

static const char *recased_unicode(struct call *call, rdd_bytes text, bool upper) {
    enum { SHARP_S = 0xdf };
    struct buffer *to = &call->out->text;
    while (text.size) {
        const char *start = text.data;
        int32_t code = next_character(&text);
        if (code < 0)
            buffer_append(to, start, (size_t)(text.data - start));
        else if (upper && code == SHARP_S)
            buffer_append(to, "SS", 2);
        else
            append_character(to, upper ? utf8proc_toupper(code) : utf8proc_tolower(code));
    }
    return to->size > call->text_room ? TOO_MUCH_TEXT : NULL;
}

ALWAYS_INLINE const char *recased(struct call *call, rdd_bytes text, bool upper) {
    struct buffer *to = &call->out->text;
    if (to->size + text.size > call->text_room) return TOO_MUCH_TEXT;
    uint8_t *letters = buffer_extend(to, text.size), seen = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        seen |= byte;
        letters[i] = (uint8_t)(byte - (upper ? 'a' : 'A')) < 26 ? byte ^ 32 : byte;
    }
    if (seen < 0x80) return NULL;
    to->size -= text.size;
    return recased_unicode(call, text, upper);
}

KERNEL(upper, RDD_STRING, RDD_STRING) { return recased(call, in[0].string, true); }
KERNEL(lower, RDD_STRING, RDD_STRING) { return recased(call, in[0].string, false); }

/* clang-format off */
#define STRING_ENTRY(text, name) ENTRY(text, name, TEXT_OF_ANYTHING)

const struct operation string_operations[] = {
    STRING_ENTRY("length", length), STRING_ENTRY("instr", instr), STRING_ENTRY("locate", locate),
    STRING_ENTRY("substring", tail), STRING_ENTRY("substring", middle),
    STRING_ENTRY("left", left), STRING_ENTRY("right", right),
    STRING_ENTRY("ltrim", ltrim), STRING_ENTRY("rtrim", rtrim), STRING_ENTRY("trim", trim),
    STRING_ENTRY("contains", contains),
    {"like", like_in_column, RDD_BOOLEAN, {RDD_STRING, RDD_STRING}, TEXT_OF_ANYTHING, NULL},
    STRING_ENTRY("startswith", starts_with), STRING_ENTRY("endswith", ends_with),
    STRING_ENTRY("concat", concat), STRING_ENTRY("repeat", repeat), STRING_ENTRY("reverse", reverse),
    STRING_ENTRY("replace", erase), STRING_ENTRY("replace", replace),
    STRING_ENTRY("lpad", lpad), STRING_ENTRY("lpad", lpad_with),
    STRING_ENTRY("rpad", rpad), STRING_ENTRY("rpad", rpad_with),
    ENTRY("split_part", split_part, FALLIBLE | TEXT_OF_ANYTHING),
    STRING_ENTRY("upper", upper), STRING_ENTRY("lower", lower),
    STRING_ENTRY("trim_leading", ltrim_any), STRING_ENTRY("trim_trailing", rtrim_any),
    STRING_ENTRY("btrim", trim_any), STRING_ENTRY("octet_length", byte_count),
    STRING_ENTRY("ascii", first_code), STRING_ENTRY("chr", from_code),
    {0},
};
/* clang-format on */
