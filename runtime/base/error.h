/* The error type. A function that can fail returns false or NULL and fills its `struct error`. */
#ifndef RUNTIME_BASE_ERROR_H
#define RUNTIME_BASE_ERROR_H

#include <stdarg.h>
#include <stdbool.h>

/* A zeroed one holds no error. The message says what failed, on what, and what to change. */
struct error {
    char message[1024];
};

/* Replaces the message, which may be among the arguments. */
void error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
void error_vset(struct error *error, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

static inline bool error_is_set(const struct error *error) { return error->message[0] != 0; }
static inline bool failure(void) { return false; }

/* For `return fail(error, "...")`. */
#define fail(error, ...) (error_set(error, __VA_ARGS__), failure())

#endif
