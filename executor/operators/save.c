/* OP_SAVE: each attempt writes a file of its own and reports it. The driver commits one of them. */
#include "executor/task/task.h"
#include "runtime/base/system.h"
#include "runtime/text/render.h"
#include "storage/codec/frame.h"
#include "storage/formats/parameters.h"
#include "storage/formats/writer.h"

#include <errno.h>
#include <unistd.h>

struct saver {
    struct sink sink;
    const struct step *step;
    const struct save_parameters *parameters;
    struct schema schema;
    struct file_writer writer;
    struct frame_encoder encoder;
    struct buffer pending;
    struct saved_part part;
    char padding[PADDING];
};

static bool fail_to_save(const struct saver *saver) {
    int reason = errno;
    const char *folder = placed_data(saver->parameters, saver->parameters->folder);
    bool is_full = reason == ENOSPC || reason == EDQUOT || reason == EFBIG;
    return task_fail(saver->step->task, is_full || reason == ENOENT ? TASK_REFUSED : TASK_FAILED,
                     "cannot save to %s: %s; %s", folder, strerror(reason),
                     is_full ? "free some space there, or save elsewhere"
                             : "choose a place that every executor can write to");
}

static bool write_pending(struct saver *saver) {
    rdd_bytes bytes = buffer_bytes(&saver->pending);
    saver->pending.size = 0;
    return file_write(&saver->writer, bytes) || fail_to_save(saver);
}

static bool save_batch(struct sink *sink, const rdd_batch *batch) {
    struct saver *saver = (struct saver *)sink;
    if (saver->parameters->format == SAVE_DATASET)
        saver->part.digest =
            digest_add(saver->part.digest, frame_encode(&saver->encoder, batch, &saver->pending));
    else
        render_lines(batch, saver->schema, &saver->pending);
    return saver->pending.size < BATCH_BYTES || write_pending(saver);
}

static bool write_part(struct saver *saver, const char *path) {
    rdd_bytes header = placed_bytes(saver->parameters, saver->parameters->header);
    if (header.size) {
        buffer_append(&saver->pending, header.data, header.size);
        buffer_append(&saver->pending, "\n", 1);
    }
    uint64_t format = saver->parameters->format;
    bool written =
        (file_create(&saver->writer, path, format == SAVE_GZIP) || fail_to_save(saver)) &&
        step_read(saver->step, 0, &saver->sink) && write_pending(saver) &&
        (format != SAVE_DATASET || file_sync(&saver->writer) || fail_to_save(saver));
    return file_finish(&saver->writer, written) || (written && fail_to_save(saver));
}

bool run_save(const struct step *step, struct sink *sink) {
    const struct node *parent = step_parent(step, 0);
    if (!parent) return false;
    const struct save_parameters *parameters = PARAMETERS(step->node, struct save_parameters);
    struct saver saver = {.sink.push = save_batch,
                          .step = step,
                          .parameters = parameters,
                          .schema = parent->schema,
                          .encoder.compress = true,
                          .part.attempt = unique_token()};
    char *path = xformat(ATTEMPT_PATH, (const char *)placed_data(parameters, parameters->attempts),
                         (unsigned long long)saver.part.attempt);
    bool ok = write_part(&saver, path);
    if (!ok) unlink(path);
    free(path);
    buffer_fini(&saver.pending);
    frame_encoder_fini(&saver.encoder);
    node_release(parent);
    saver.part.size = saver.writer.size;
    rdd_column column = {.data = (const char *)&saver.part, .width = sizeof saver.part};
    return ok && sink->push(sink, &(rdd_batch){.count = 1, .column_count = 1, .columns = &column});
}
