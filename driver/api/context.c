#include "driver/api/context.h"

struct attachment *context_attachment(rdd_context *context, void (*release)(struct attachment *),
                                      struct attachment *(*make)(rdd_context *)) {
    /* The context's lock cannot serve here, since `make` may call the API. */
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

void context_release_attachments(rdd_context *context) {
    for (struct attachment *attachment; (attachment = context->attachments);) {
        context->attachments = attachment->next;
        attachment->release(attachment);
    }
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
