/* What the examples' input files share: a record a line, with fields separated by spaces, tabs or
 * commas, and comment lines that start with '#'. */
#ifndef COMMON_LINES_H
#define COMMON_LINES_H

#include <rdd.h>

/* Fails the task, quoting the start of `text`. */
void fail_at(rdd_task *task, const char *expected, rdd_bytes text);
/* has_fields, for a line that is not a comment and has a comma. */
bool has_comma_separated_fields(rdd_task *task, rdd_bytes line);

/* False for a comment, and for a line with only separators. Also false, after failing the task, if
 * the line's commas leave a field empty or may be decimal commas. */
static inline bool has_fields(rdd_task *task, rdd_bytes line) {
    line = rdd_trim(line);
    if (line.size == 0 || line.data[0] == '#') return false;
    return !memchr(line.data, ',', line.size) || has_comma_separated_fields(task, line);
}

#endif
