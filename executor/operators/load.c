#include "executor/operators/load.h"

#include "executor/task/task.h"
#include "storage/formats/parameters.h"

static bool refuse_corrupt(struct file_reader *reader, const char *reason, struct error *error) {
    reader->bad_input = true;
    return fail(error, "cannot load %s: it is corrupt (%s); save the dataset again",
                reader->file.path, reason);
}

static bool read_frame(struct file_reader *reader, struct buffer *frame, struct error *error) {
    struct frame_head head;
    size_t got;
    uint64_t left = reader->file.size - reader->offset;
    if (left < sizeof head) return refuse_corrupt(reader, "it ends inside a frame", error);
    if (!file_read(reader, &head, sizeof head, &got, error)) return false;
    if (!frame_head_check(&head, error)) return refuse_corrupt(reader, error->message, error);
    if (head.size > left) return refuse_corrupt(reader, "it ends inside a frame", error);
    char *data = memcpy(buffer_reset(frame, head.size), &head, sizeof head);
    return file_read(reader, data + sizeof head, head.size - sizeof head, &got, error) &&
           (frames_verify(buffer_bytes(frame), error) ||
            refuse_corrupt(reader, error->message, error));
}

bool part_replay(struct file_reader *reader, struct schema schema, uint64_t digest,
                 struct sink *sink, struct error *error) {
    struct buffer frame = {0};
    struct frame_decoder decoder = {0};
    uint64_t found = 0;
    bool ok = true;
    while (ok && reader->offset < reader->file.size && (ok = read_frame(reader, &frame, error))) {
        const struct frame_head *head = (const void *)frame.data;
        const rdd_batch *batch = frame_decode(&decoder, head, NULL, error);
        found = digest_add(found, head->content);
        if (!batch)
            ok = refuse_corrupt(reader, error->message, error);
        else if (!batch_is_sound(batch, &schema))
            ok = refuse_corrupt(reader, "its records do not fit their types", error);
        else
            ok = sink->push(sink, batch);
    }
    frame_decoder_fini(&decoder);
    buffer_fini(&frame);
    return ok &&
           (found == digest || refuse_corrupt(reader, "it is not the part that was saved", error));
}

bool run_load(const struct step *step, struct sink *sink) {
    const struct load_parameters *parameters = PARAMETERS(step->node, struct load_parameters);
    const struct loaded_part *parts = placed_data(parameters, parameters->parts);
    const struct loaded_part *part = &parts[step->partition];
    char *path = xformat(PART_PATH, (const char *)placed_data(parameters, parameters->folder),
                         step->partition, DATASET_SUFFIX);
    struct pinned_file file = {.path = path, .size = part->size, .modified = part->modified};
    struct file_reader reader;
    struct error error = {0};
    bool ok = file_open(&reader, &file, 0, FILE_BINARY, &error) &&
              part_replay(&reader, step->node->schema, part->digest, sink, &error);
    if (error_is_set(&error))
        task_fail(step->task, reader.bad_input ? TASK_REFUSED : TASK_FAILED, "%s", error.message);
    file_close(&reader);
    free(path);
    return ok;
}
