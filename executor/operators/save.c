/* OP_SAVE: each attempt writes files of its own and reports them. The driver commits those of one
 * attempt for each partition. */
#include "executor/operators/save.h"

#include "executor/task/invocation.h"
#include "runtime/base/system.h"
#include "storage/formats/folder_keys.h"
#include "storage/formats/parameters.h"
#include "storage/formats/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct saver {
    struct sink sink;
    const struct step *step;
    struct save_plan plan;
    const struct file_format *format;
    const rdd_table_column *columns; /* the keys, and then those that the format writes */
    struct schema schema;
    struct builder reports;
    struct batch_view slice;
    struct error error;

    /* The file that is being written, if `path` is not NULL. */
    char *path;
    struct file_writer writer;
    struct file_output output;
    struct saved_part part;
    struct buffer folders, next_folders; /* its key=value folders, and those of a later row */
};

static bool fail_to_write(struct task *task, const char *target) {
    int reason = errno;
    bool is_full = reason == ENOSPC || reason == EDQUOT || reason == EFBIG;
    return task_fail(task, is_full || reason == ENOENT ? TASK_REFUSED : TASK_FAILED,
                     "cannot save to %s: %s; %s", target, strerror(reason),
                     is_full ? "free some space there, or save elsewhere"
                             : "choose a place that every executor can write to");
}

/* Passes on the result of one of the format's functions. */
static bool format_succeeded(struct saver *saver, bool ok) {
    if (ok || !error_is_set(&saver->error)) return ok;
    return task_fail(saver->step->task, TASK_REFUSED, "cannot save to %s: %s", saver->plan.target,
                     saver->error.message);
}

static bool drain(struct saver *saver) {
    rdd_bytes bytes = buffer_bytes(&saver->output.pending);
    saver->output.drained += bytes.size;
    saver->output.pending.size = 0;
    return file_write(&saver->writer, bytes) ||
           fail_to_write(saver->step->task, saver->plan.target);
}

/* Call close_part whatever the result. */
static bool open_part(struct saver *saver) {
    const struct save_plan *plan = &saver->plan;
    saver->output =
        (struct file_output){.pending = saver->output.pending,
                             .schema = schema_from(saver->schema, plan->key_count),
                             .columns = saver->columns ? saver->columns + plan->key_count : NULL,
                             .settings = plan->settings,
                             .codec = plan->codec,
                             .working_memory = saver->step->task->executor->working_memory,
                             .continues_file = plan->one_file && saver->part.partition > 0,
                             .error = &saver->error};
    saver->path = attempt_path(plan->attempts, &saver->part);
    bool created = file_create(&saver->writer, saver->path, plan->compression) ||
                   fail_to_write(saver->step->task, plan->target);
    return format_succeeded(saver, !saver->format->write_begin ||
                                       saver->format->write_begin(&saver->output)) &&
           created;
}

static bool report_part(struct saver *saver) {
    struct buffer record = {0};
    saver->part.size = saver->writer.size;
    saver->part.summary = saver->output.summary;
    buffer_append(&record, &saver->part, sizeof saver->part);
    buffer_append(&record, saver->folders.data, saver->folders.size);
    bool ok = builder_add_cells(&saver->reports, &(rdd_bytes){record.data, record.size});
    buffer_fini(&record);
    saver->part.index++;
    saver->part.records = 0;
    return ok;
}

static bool close_part(struct saver *saver, bool complete) {
    if (!saver->path) return complete;
    const struct file_format *format = saver->format;
    if (format->write_end)
        complete = format_succeeded(saver, format->write_end(&saver->output, complete)) && complete;
    complete = complete && drain(saver);
    enum file_ending ending = !complete         ? FILE_ABANDONED
                              : format->durable ? FILE_SYNCED
                                                : FILE_COMPLETE;
    bool ok = file_finish(&saver->writer, ending) ||
              (complete && fail_to_write(saver->step->task, saver->plan.target));
    if (!ok) unlink(saver->path);
    free(saver->path);
    saver->path = NULL;
    return ok && report_part(saver);
}

static bool write_rows(struct saver *saver, const rdd_batch *batch) {
    saver->part.records += batch->count;
    return format_succeeded(saver, saver->format->write(&saver->output, batch)) &&
           (saver->output.pending.size < BATCH_BYTES || drain(saver));
}

static bool have_equal_keys(const rdd_batch *batch, uint32_t key_count, uint32_t a, uint32_t b) {
    for (const rdd_column *key = batch->columns; key < batch->columns + key_count; key++)
        if (column_is_null(key, a) != column_is_null(key, b) ||
            !rdd_equal(rdd_cell(key, a), rdd_cell(key, b)))
            return false;
    return true;
}

/* Makes the open file one for the keys of `row`. */
static bool open_part_for(struct saver *saver, const rdd_batch *batch, uint32_t row) {
    struct buffer *next = &saver->next_folders;
    next->size = 0;
    for (uint32_t i = 0; i < saver->plan.key_count; i++)
        folder_key_append(next, saver->columns[i].name,
                          value_at(&batch->columns[i], row, saver->columns[i].type));
    if (rdd_equal(buffer_bytes(next), buffer_bytes(&saver->folders))) return true;
    if (!close_part(saver, true)) return false;
    memcpy(buffer_reset(&saver->folders, next->size), next->data, next->size);
    return open_part(saver);
}

static bool save_batch(struct sink *sink, const rdd_batch *batch) {
    struct saver *saver = (struct saver *)sink;
    uint32_t key_count = saver->plan.key_count;
    if (!key_count) return write_rows(saver, batch);
    rdd_batch values = batch_columns(batch, key_count, batch->column_count - key_count);
    for (uint32_t first = 0, end; first < batch->count; first = end) {
        for (end = first + 1; end < batch->count && have_equal_keys(batch, key_count, first, end);)
            end++;
        if (!open_part_for(saver, batch, first) ||
            !write_rows(saver, batch_view_slice(&saver->slice, &values, first, end - first)))
            return false;
    }
    return true;
}

bool run_save(const struct step *step, struct sink *sink) {
    const struct node *parent = step_parent(step, 0);
    if (!parent) return false;
    struct arena arena = {0};
    struct saver saver = {.sink.push = save_batch,
                          .step = step,
                          .plan = save_plan_decode(step->node->parameters),
                          .schema = parent->schema,
                          .part = {.attempt = unique_token(), .partition = step->partition}};
    saver.format = file_format_of(saver.plan.format);
    if (saver.plan.table.size)
        saver.columns = table_request_decode(saver.plan.table, &arena).columns;
    builder_init(&saver.reports, step->node->schema, sink);
    bool ok = (saver.plan.key_count || open_part(&saver)) && step_read(step, 0, &saver.sink);
    ok = step_finish(step, &saver.reports, close_part(&saver, ok));
    buffer_fini(&saver.output.pending);
    buffer_fini(&saver.folders);
    buffer_fini(&saver.next_folders);
    batch_view_fini(&saver.slice);
    arena_fini(&arena);
    node_release(parent);
    return ok;
}

/* ---- Joining parts into one file ---- */

/* Tasks write whole units of the file. Two NFS clients that share a page can undo each other. */
#define JOIN_UNIT MIB

struct joiner {
    struct task *task;
    const char *target;
    int descriptor;
    struct buffer bytes;
};

/* Copies the bytes [start, end) of a part that begins at `offset` in the file. */
static bool copy_part(struct joiner *joiner, const struct pinned_file *part, uint64_t offset,
                      uint64_t start, uint64_t end) {
    struct file_reader reader;
    struct error error = {0};
    bool ok = file_open(&reader, part, &error);
    for (uint64_t at = start; ok && at < end; at += joiner->bytes.size) {
        buffer_reset(&joiner->bytes, MIN(end - at, 2 * BATCH_BYTES));
        ok = !task_stopped(joiner->task) &&
             file_read_stored(&reader, at, joiner->bytes.data, joiner->bytes.size) &&
             (write_all_at(joiner->descriptor, joiner->bytes.data, joiner->bytes.size,
                           offset + at) ||
              fail_to_write(joiner->task, joiner->target));
    }
    file_close(&reader);
    if (error_is_set(&error))
        task_fail(joiner->task, TASK_FAILED, "cannot save to %s: %s", joiner->target,
                  error.message);
    return ok;
}

/* Every attempt writes the same bytes in the same places, so one may be repeated at any time. */
static void join_parts(RDD__UNUSED rdd_input *const *inputs, RDD__UNUSED rdd_out *out,
                       rdd_task *handle) {
    const struct step *step = invocation_of(handle)->step;
    struct reader from = {.rest = step->node->functions[0].env};
    struct joiner joiner = {.task = step->task, .target = read_aligned(&from).data};
    joiner.descriptor = open(read_aligned(&from).data, O_WRONLY | O_CLOEXEC);
    const struct file_set *parts = (const void *)read_aligned(&from).data;
    uint64_t units = divide_up(parts->length, JOIN_UNIT), offset = 0;
    uint64_t low = share_boundary(units, step->partition, step->node->partitions) * JOIN_UNIT;
    uint64_t high = share_boundary(units, step->partition + 1, step->node->partitions) * JOIN_UNIT;
    bool ok = joiner.descriptor >= 0 || fail_to_write(step->task, joiner.target);
    for (uint64_t i = 0; ok && i < parts->count && offset < high; i++) {
        struct pinned_file part = file_set_get(parts, i);
        if (offset + part.size > low)
            ok = copy_part(&joiner, &part, offset, MAX(low, offset) - offset,
                           MIN(high - offset, part.size));
        offset += part.size;
    }
    if (joiner.descriptor >= 0 && close(joiner.descriptor) != 0)
        fail_to_write(step->task, joiner.target);
    buffer_fini(&joiner.bytes);
    handle->stopped |= task_stopped(step->task);
}

static const rdd_code join_parts_code = {"join_parts", RDD_ROLE_STREAM,
                                         .run = (void (*)(void))join_parts};
const rdd_fn join_parts_step = {.code = &join_parts_code};
