/* Frames: one batch with a checksum, as memory, disks, the wire and saved datasets hold it. An
 * encoder or decoder belongs to one thread.
 *
 * A frame is a frame_head, then a body. A plain body is the packed batch, and is read in place. A
 * compressed one is described in frame.c. The format is stored: changing it needs a new version. */
#ifndef STORAGE_CODEC_FRAME_H
#define STORAGE_CODEC_FRAME_H

#include "runtime/base/error.h"
#include "runtime/base/random.h"
#include "runtime/data/batch.h"

enum { FRAME_MAGIC = 0x46444452 /* "RDDF" */, FRAME_VERSION = 1 };

struct frame_head {
    uint32_t magic;
    uint16_t version;
    uint16_t compressed;
    uint64_t size;     /* of the whole frame, a multiple of 16 */
    uint64_t content;  /* hash of the packed batch, the same however it is framed */
    uint64_t checksum; /* of the body and the fields above */
};

/* Zero it, and set `compress` if wanted. It learns which coding suits each column, so give it
 * batches of one schema. Equal sequences of batches give equal bytes. */
struct frame_encoder {
    bool compress;
    const uint8_t *codings; /* for the cache, as in batch_pack_coded */
    uint32_t frames;
    ARRAY(uint8_t) codecs;
    struct buffer packed;
};

/* Appends a frame to `to`, whose size is a multiple of 16. Returns its `content`. */
uint64_t frame_encode(struct frame_encoder *encoder, const rdd_batch *batch, struct buffer *to);
/* The codings that a frame of this job was given, with which its batch has the same content again.
 */
const uint8_t *frame_codings(const struct frame_head *frame, struct buffer *memory);
void frame_encoder_fini(struct frame_encoder *encoder);

/* Whether a head is of this version and plausible, so that `size` says how much to read. Compare
 * that with what the source holds before allocating. */
bool frame_head_check(const struct frame_head *head, struct error *error);
/* Whether `frames` is whole frames with the right checksums. It is 16-aligned. */
bool frames_verify(rdd_bytes frames, struct error *error);

/* Takes the first of some verified frames. */
static inline const struct frame_head *frames_next(rdd_bytes *frames) {
    const struct frame_head *frame = (const void *)frames->data;
    *frames = (rdd_bytes){frames->data + frame->size, frames->size - frame->size};
    return frame;
}

/* A zeroed one is ready. */
struct frame_decoder {
    struct batch_view view;
    struct buffer packed, expanded;
};

/* The batch of a verified frame, which has PADDING after it. It borrows from the frame and the
 * decoder. Columns that `wanted` excludes may be empty; NULL wants all. Returns NULL if the body is
 * malformed. A batch from outside the job still needs batch_is_sound. */
const rdd_batch *frame_decode(struct frame_decoder *decoder, const struct frame_head *frame,
                              const bool *wanted, struct error *error);
void frame_decoder_fini(struct frame_decoder *decoder);

/* Appends the frames with the plain ones compressed, and marked so that frames_restore knows them.
 * The result is never larger. */
void frames_compress_for_transit(struct frame_encoder *encoder, rdd_bytes frames,
                                 struct buffer *to);
/* Points verified `frames` at the bytes that they had before frames_compress_for_transit, which may
 * replace the contents of `spare`. False if a frame is malformed. */
bool frames_restore(rdd_bytes *frames, struct buffer *spare);

/* The digest of a sequence of batches, from that of all but the last. It starts at 0. */
static inline uint64_t digest_add(uint64_t digest, uint64_t content) {
    return random_stream(digest, content);
}

#endif
