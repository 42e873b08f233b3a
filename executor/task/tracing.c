#include "executor/task/tracing.h"

#include "runtime/launch/crash.h"
#include "runtime/text/render.h"
#include "runtime/text/utf8.h"

/* Attempts count from 0, and the driver gives a crashing task four. */
enum { TRACED_ATTEMPT = 3 };
enum { SHOWN_CHARACTERS = 60 };

_Static_assert(4 * SHOWN_CHARACTERS + sizeof "..." <= sizeof crash_context.record, "in UTF-8");

static void record_in_crash_context(const struct invocation *invocation, const rdd_batch *record) {
    struct buffer line = {0}, shown = {0};
    for (uint32_t i = 0; i < record->column_count; i++) {
        rdd_batch value = batch_columns(record, i, 1);
        render_lines(&value, (struct schema){invocation->function->code->in[i], 1}, &line);
        line.size--; /* the line's end */
        buffer_printf(&line, "%s", i + 1 < record->column_count ? ", " : "");
    }
    utf8_append(&shown, line.data, SHOWN_CHARACTERS, CONTROLS_REPLACED);
    buffer_printf(&shown, "%s", shown.size < line.size ? "..." : "");
    for (size_t i = 0; i <= shown.size; i++) crash_context.record[i] = shown.data[i];
    crash_context.record_node = invocation->step->node->id;
    buffer_fini(&line);
    buffer_fini(&shown);
}

bool next_call(struct calls_on *calls) {
    struct invocation *invocation = calls->invocation;
    bool traced = invocation->step->task->head.attempt >= TRACED_ATTEMPT &&
                  invocation->function->code->per_record;
    if (traced) crash_context.record_node = 0;
    if (calls->batch) calls->first_row += calls->batch->count;
    if (calls->first_row == calls->whole->count || invocation->handle.stopped) return false;
    calls->batch = traced ? batch_view_slice(&invocation->traced, calls->whole, calls->first_row, 1)
                          : calls->whole;
    if (traced) record_in_crash_context(invocation, calls->batch);
    invocation->batch = calls->batch;
    invocation->handle.record = UINT32_MAX; /* stays so in a per-batch function */
    return true;
}
