#include "storage/formats/dataset.h"

#include "runtime/plan/node.h"
#include "storage/codec/frame.h"

#include <xxhash.h>

enum { MANIFEST_MAGIC = 0x53444452 /* "RDDS" */, MANIFEST_VERSION = 1 };

void manifest_encode(const struct manifest *manifest, struct buffer *to) {
    size_t start = to->size;
    write_u32(to, MANIFEST_MAGIC);
    write_u32(to, MANIFEST_VERSION);
    write_bytes(to, manifest->signature);
    write_bytes(to, manifest->types);
    write_bytes(to, manifest->parts);
    write_u64(to, XXH3_64bits(to->data + start, to->size - start));
}

bool manifest_decode(rdd_bytes bytes, struct manifest *manifest, struct error *error) {
    struct reader from = {.rest = bytes};
    if (read_u32(&from) != MANIFEST_MAGIC) return fail(error, "it was not written by rdd_save");
    uint32_t version = read_u32(&from);
    if (version > MANIFEST_VERSION)
        return fail(error, "it has format version %u, and this librdd reads version %d; upgrade it",
                    version, MANIFEST_VERSION);
    manifest->signature = read_bytes(&from);
    manifest->types = read_bytes(&from);
    manifest->parts = read_bytes(&from);
    uint64_t checksum = XXH3_64bits(bytes.data, bytes.size - from.rest.size);
    size_t parts = manifest->parts.size / sizeof(struct manifest_part);
    if (read_u64(&from) != checksum || from.failed || from.rest.size || version == 0 ||
        parts == 0 || parts > MAX_PARTITIONS ||
        parts * sizeof(struct manifest_part) != manifest->parts.size)
        return fail(error, "it is corrupt; save the dataset again");
    return true;
}

/* ---- Parts ---- */

static bool refuse_corrupt(struct file_reader *reader, const char *reason) {
    return fail(reader->error, "cannot load %s: it is corrupt (%s); save the dataset again",
                reader->file.path, reason);
}

static bool read_frame(struct file_reader *reader, struct buffer *frame) {
    struct frame_head head;
    size_t got;
    uint64_t left = reader->file.size - reader->position;
    if (left < sizeof head) return refuse_corrupt(reader, "it ends inside a frame");
    if (!file_read(reader, &head, sizeof head, &got)) return false;
    if (!frame_head_check(&head, reader->error))
        return refuse_corrupt(reader, reader->error->message);
    if (head.size > left) return refuse_corrupt(reader, "it ends inside a frame");
    char *data = memcpy(buffer_reset(frame, head.size), &head, sizeof head);
    return file_read(reader, data + sizeof head, head.size - sizeof head, &got) &&
           (frames_verify(buffer_bytes(frame), reader->error) ||
            refuse_corrupt(reader, reader->error->message));
}

static bool read_part(struct file_scan *scan, struct sink *sink) {
    struct file_reader *reader = &scan->reader;
    struct buffer frame = {0};
    struct frame_decoder decoder = {0};
    uint64_t digest = 0;
    bool ok = true;
    while (ok && reader->position < reader->file.size && (ok = read_frame(reader, &frame))) {
        const struct frame_head *head = (const void *)frame.data;
        const rdd_batch *batch = frame_decode(&decoder, head, NULL, reader->error);
        digest = digest_add(digest, head->content);
        if (!batch)
            ok = refuse_corrupt(reader, reader->error->message);
        else if (!batch_is_sound(batch, &scan->schema))
            ok = refuse_corrupt(reader, "its records do not fit their types");
        else
            ok = sink->push(sink, batch);
    }
    frame_decoder_fini(&decoder);
    buffer_fini(&frame);
    return ok && (digest == SETTINGS(scan, struct manifest_part)[scan->range.file].digest ||
                  refuse_corrupt(reader, "it is not the part that was saved"));
}

static bool begin_part(struct file_output *output) {
    output->state =
        xmemdup(&(struct frame_encoder){.compress = true}, sizeof(struct frame_encoder));
    return true;
}

/* The summary is the part's digest. */
static bool write_frame(struct file_output *output, const rdd_batch *batch) {
    output->summary =
        digest_add(output->summary, frame_encode(output->state, batch, &output->pending));
    return true;
}

static bool end_part(struct file_output *output, bool complete) {
    frame_encoder_fini(output->state);
    free(output->state);
    return complete;
}

const struct file_format dataset_format = {.name = "dataset",
                                           .suffix = ".rdd",
                                           .content = CONTENT_RAW,
                                           .reads_whole_files = true,
                                           .durable = true,
                                           .read = read_part,
                                           .write_begin = begin_part,
                                           .write = write_frame,
                                           .write_end = end_part};
