#include "runtime/base/error.h"

#include <stdio.h>

void error_vset(struct error *error, const char *format, va_list arguments) {
    struct error fresh;
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    *error = fresh;
}

void error_set(struct error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, format, arguments);
    va_end(arguments);
}
