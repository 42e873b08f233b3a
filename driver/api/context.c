/* The job as a whole: starting, stopping, errors, executors and accumulators. */
#include "driver/api/context.h"

#include "executor/executor.h"
#include "runtime/base/pages.h"

#include <stdio.h>

/* A program that ignores failures in a loop keeps only the latest. */
enum { MAX_KEPT_ERRORS = 64 };

rdd_context *rdd_start(int *argc, char ***argv) {
    struct error error;
    struct launch *launch = launch_start(argc, argv, executor_serve, &error);
    if (!launch) {
        fprintf(stderr, "rdd: %s\n", error.message);
        exit(EXIT_FAILURE);
    }
    struct engine *engine = engine_new(launch, &error);
    if (!engine) launch_abort(launch, error.message);
    rdd_context *context = xmalloc(sizeof *context);
    *context = (rdd_context){.launch = launch,
                             .engine = engine,
                             .capacity = engine_capacity(engine),
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    return context;
}

static bool print_unhandled(rdd_context *context) {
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

int rdd_stop(rdd_context *context) {
    for (struct attachment *attachment; (attachment = context->attachments);) {
        context->attachments = attachment->next;
        attachment->release(attachment);
    }
    engine_free(context->engine);
    bool failed = print_unhandled(context);
    context_free_handles(context);
    launch_finish(context->launch);
    free(context);
    pages_trim();
    return failed;
}

struct attachment *context_attachment(rdd_context *context, void (*release)(struct attachment *),
                                      struct attachment *(*make)(rdd_context *)) {
    /* Not the context's lock, since `make` may use the API. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct attachment *found = context->attachments;
    while (found && found->release != release) found = found->next;
    if (!found) {
        found = make(context);
        *found = (struct attachment){.release = release, .next = context->attachments};
        context->attachments = found;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static void forget_error(rdd_context *context, size_t index) {
    struct thread_error *gap = context->errors.items + index;
    free(gap->message);
    memmove(gap, gap + 1, (--context->errors.count - index) * sizeof *gap);
}

/* Makes room for `message`: drops this thread's unhandled twin of it, or at the limit its oldest.
 */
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

void rdd_cancel(rdd_context *context) { engine_cancel(context->engine); }

uint32_t rdd_default_parallelism(rdd_context *context) { return context->capacity.threads; }

uint32_t rdd_executors(rdd_context *context, rdd_executor *executors, uint32_t capacity) {
    return engine_executors(context->engine, executors, capacity);
}

rdd_accumulator rdd_accumulator_new(rdd_context *context) {
    return (rdd_accumulator){atomic_fetch_add(&context->last_accumulator, 1) + 1};
}

int64_t rdd_accumulator_i64(rdd_context *context, rdd_accumulator accumulator) {
    return engine_accumulator_total(context->engine, accumulator.id).integer;
}

double rdd_accumulator_f64(rdd_context *context, rdd_accumulator accumulator) {
    return engine_accumulator_total(context->engine, accumulator.id).real;
}
