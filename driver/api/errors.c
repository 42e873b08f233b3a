#include "driver/api/errors.h"

#include <stdio.h>

/* A program that ignores failures in a loop keeps only the latest. */
enum { MAX_KEPT_ERRORS = 64 };

bool context_print_unhandled(rdd_context *context) {
    bool any = false;
    array_each (error, &context->errors) {
        if (!error->handled) fprintf(stderr, "rdd: %s\n", error->message);
        any |= !error->handled;
        free(error->message);
    }
    array_fini(&context->errors);
    for (const rdd *handle = context->rdds; handle; handle = handle->next) {
        if (!handle->error || handle->reported) continue;
        fprintf(stderr, "rdd: %s\n", handle->error);
        any = true;
    }
    return any;
}

static void forget_error(rdd_context *context, size_t index) {
    struct thread_error *gap = context->errors.items + index;
    free(gap->message);
    memmove(gap, gap + 1, (--context->errors.count - index) * sizeof *gap);
}

/* Drops this thread's unhandled error with the same text. At the limit, drops its oldest. */
static void drop_redundant_error(rdd_context *context, const char *message) {
    for (size_t i = 0; i < context->errors.count; i++) {
        const struct thread_error *error = &context->errors.items[i];
        if (error->handled || !pthread_equal(error->thread, pthread_self())) continue;
        if (context->errors.count < MAX_KEPT_ERRORS && strcmp(error->message, message) != 0)
            continue;
        forget_error(context, i);
        return;
    }
}

bool context_fail(rdd_context *context, const char *format, ...) {
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&error, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&context->lock);
    drop_redundant_error(context, error.message);
    array_push(&context->errors,
               (struct thread_error){pthread_self(), xstrdup(error.message), false});
    for (rdd *handle = context->rdds; handle; handle = handle->next)
        handle->reported |= handle->error && strstr(error.message, handle->error);
    pthread_mutex_unlock(&context->lock);
    return false;
}

const char *rdd_error(rdd_context *context) {
    const char *message = NULL;
    pthread_mutex_lock(&context->lock);
    for (size_t i = context->errors.count; i-- > 0;) {
        struct thread_error *error = &context->errors.items[i];
        if (!pthread_equal(error->thread, pthread_self())) continue;
        if (error->handled) {
            forget_error(context, i);
        } else if (!message) {
            error->handled = true;
            message = error->message;
        }
    }
    pthread_mutex_unlock(&context->lock);
    return message;
}
