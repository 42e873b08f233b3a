/* Regular expressions, on PCRE2. Patterns and text are UTF-8, and bytes of the text that are not
 * valid match nothing. As in Java, \w, \d and \s match only ASCII characters. */
#include "executor/expressions/rowwise.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#ifndef PCRE2_MATCH_INVALID_UTF /* Before PCRE2 10.34, such text is an error. */
#define PCRE2_MATCH_INVALID_UTF 0
#endif

/* With PCRE2's own limit on steps, this makes an error of a pattern that would run away. */
#define MAX_BACKTRACKING_BYTES (32 * MIB)

struct regexp {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    uint32_t group_count;
};

static const char *report(struct error *error, const char *what, int code) {
    PCRE2_UCHAR message[200];
    pcre2_get_error_message(code, message, sizeof message);
    error_set(error, "%s: %s", what, (const char *)message);
    return error->message;
}

static void *regexp_new(rdd_bytes pattern, struct error *error) {
    int problem;
    PCRE2_SIZE offset;
    struct regexp made = {
        .code = pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size,
                              PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C,
                              &problem, &offset, NULL)};
    if (!made.code) {
        report(error, "the regular expression is not valid", problem);
        return NULL;
    }
    pcre2_jit_compile(made.code, PCRE2_JIT_COMPLETE); /* If this fails, matching is only slower. */
    pcre2_pattern_info(made.code, PCRE2_INFO_CAPTURECOUNT, &made.group_count);
    made.match = pcre2_match_data_create_from_pattern(made.code, NULL);
    made.limits = pcre2_match_context_create(NULL);
    if (!made.match || !made.limits) out_of_memory(pattern.size);
    pcre2_set_heap_limit(made.limits, MAX_BACKTRACKING_BYTES / KIB);
    return xmemdup(&made, sizeof made);
}

static void regexp_free(void *state) {
    struct regexp *regexp = state;
    pcre2_match_data_free(regexp->match);
    pcre2_match_context_free(regexp->limits);
    pcre2_code_free(regexp->code);
    free(regexp);
}

/* The matches of one pattern in one text, from left to right. */
struct search {
    struct call *call;
    const struct regexp *regexp;
    rdd_bytes text;
    size_t next;         /* where the next match may start */
    const char *problem; /* why the search ended early, if it did */
};

/* The text is the first argument, and the pattern the second. */
static struct search search_of(struct call *call, const rdd_value *in) {
    const struct regexp *regexp = call_compiled(call, in[1].string, regexp_new, regexp_free);
    return (struct search){call, regexp, in[0].string, 0, regexp ? NULL : call->error->message};
}

/* A group of the latest match. One that took no part in it is empty. */
static rdd_bytes group_of(const struct search *search, size_t group) {
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(search->regexp->match) + 2 * group;
    if (ends[0] > ends[1] || ends[0] == PCRE2_UNSET) return (rdd_bytes){search->text.data, 0};
    return (rdd_bytes){search->text.data + ends[0], ends[1] - ends[0]};
}

static int match_with(const struct search *search, uint32_t options) {
    return pcre2_match(search->regexp->code, (PCRE2_SPTR)search->text.data, search->text.size,
                       search->next, options, search->regexp->match, search->regexp->limits);
}

static bool next_match(struct search *search) {
    if (search->problem || search->next > search->text.size) return false;
    int outcome = match_with(search, 0);
    /* Compiled code has a small stack, and the interpreter uses the heap. */
    if (outcome == PCRE2_ERROR_JIT_STACKLIMIT) outcome = match_with(search, PCRE2_NO_JIT);
    if (outcome < 0) {
        if (outcome != PCRE2_ERROR_NOMATCH)
            search->problem = report(search->call->error, "the regular expression failed", outcome);
        return false;
    }
    const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(search->regexp->match);
    bool empty = ends[1] <= MAX(ends[0], search->next);
    rdd_bytes rest = {search->text.data + ends[1], search->text.size - ends[1]};
    search->next = ends[1] + (empty ? MAX(character_offset(rest, 1), 1) : 0);
    return true;
}

KERNEL(is_match, RDD_BOOLEAN, RDD_STRING, RDD_STRING) {
    struct search search = search_of(call, in);
    out->boolean = next_match(&search);
    return search.problem;
}

KERNEL(count_matches, RDD_BIGINT, RDD_STRING, RDD_STRING) {
    struct search search = search_of(call, in);
    for (out->bigint = 0; next_match(&search);) out->bigint++;
    return search.problem;
}

static const char NO_SUCH_GROUP[] = "the pattern has no such group; 0 is the whole match";

KERNEL(extract, SLICE, RDD_STRING, RDD_STRING, RDD_BIGINT) {
    struct search search = search_of(call, in);
    out->string = (rdd_bytes){in[0].string.data, 0};
    if (!next_match(&search)) return search.problem;
    if (in[2].bigint < 0 || in[2].bigint > search.regexp->group_count) return NO_SUCH_GROUP;
    out->string = group_of(&search, (size_t)in[2].bigint);
    return NULL;
}

/* As in Java, $1 stands for a group, with as many digits as still name one, and a backslash makes
 * the next byte stand for itself. */
static const char *put_replacement(const struct search *search, rdd_bytes replacement) {
    while (replacement.size) {
        rdd_bytes part;
        int64_t group, digit;
        if (skip_byte(&replacement, '$')) {
            if (!take_digits(&replacement, 1, 1, &group))
                return "a $ in the replacement needs a group's number; write \\\\$ for a dollar";
            for (rdd_bytes rest = replacement; take_digits(&rest, 1, 1, &digit) &&
                                               group * 10 + digit <= search->regexp->group_count;
                 replacement = rest)
                group = group * 10 + digit;
            if (group > search->regexp->group_count) return NO_SUCH_GROUP;
            part = group_of(search, (size_t)group);
        } else {
            if (skip_byte(&replacement, '\\') && !replacement.size)
                return "the replacement ends with a backslash that escapes nothing";
            part = (rdd_bytes){replacement.data, 1};
            skip_byte(&replacement, replacement.data[0]);
        }
        if (put_text(search->call, part)) return TOO_MUCH_TEXT;
    }
    return NULL;
}

KERNEL(replace, RDD_STRING, RDD_STRING, RDD_STRING, RDD_STRING) {
    struct search search = search_of(call, in);
    const char *copied = search.text.data, *end = copied + search.text.size;
    while (next_match(&search)) {
        rdd_bytes match = group_of(&search, 0);
        if (match.data > copied &&
            put_text(call, (rdd_bytes){copied, (size_t)(match.data - copied)}))
            return TOO_MUCH_TEXT;
        search.problem = put_replacement(&search, in[2].string);
        copied = match.data + match.size;
    }
    return search.problem ? search.problem
                          : put_text(call, (rdd_bytes){copied, (size_t)(end - copied)});
}

const struct operation regexp_operations[] = {
    ENTRY("rlike", is_match, FALLIBLE | TEXT_OF_ANYTHING),
    ENTRY("regexp_count", count_matches, FALLIBLE | TEXT_OF_ANYTHING),
    ENTRY("regexp_extract", extract, FALLIBLE | TEXT_OF_ANYTHING),
    ENTRY("regexp_replace", replace, FALLIBLE | TEXT_OF_ANYTHING),
    {0},
};
