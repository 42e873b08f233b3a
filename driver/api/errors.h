/* The errors of failed actions. Each is kept for its thread until rdd_error returns it, and
 * rdd_stop prints those that were never asked for. Any thread. */
#ifndef DRIVER_API_ERRORS_H
#define DRIVER_API_ERRORS_H

#include "driver/api/handle.h"

/* Records an action's failure for rdd_error, and returns false. */
bool context_fail(rdd_context *context, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Prints every error that the program has not seen, frees them all, and says if there was one. */
bool context_print_unhandled(rdd_context *context);

#endif
