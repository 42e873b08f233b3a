#include "lines.h"

void fail_at(rdd_task *task, const char *expected, rdd_bytes text) {
    rdd_fail(task, "expected %s, not \"%.*s\"", expected, text.size < 60 ? (int)text.size : 60,
             text.data);
}

static bool has_blank(rdd_bytes text) {
    return memchr(text.data, ' ', text.size) || memchr(text.data, '\t', text.size);
}

bool has_comma_separated_fields(rdd_task *task, rdd_bytes line) {
    /* Spreadsheets pad short and empty rows with commas. */
    while (line.size && line.data[line.size - 1] == ',')
        line = rdd_trim((rdd_bytes){line.data, line.size - 1});
    if (line.size == 0 || !memchr(line.data, ',', line.size)) return line.size > 0;
    if (line.data[0] != ',' && !has_blank(line) && !memmem(line.data, line.size, ",,", 2))
        return true;
    for (rdd_bytes rest = line, field; rdd_split(&rest, ',', &field);) {
        field = rdd_trim(field);
        if (field.size > 0 && !has_blank(field)) continue;
        fail_at(task,
                field.size ? "decimal points, and either commas or blanks between numbers"
                           : "a number before each comma",
                line);
        return false;
    }
    return true;
}
