/* A compressed body is the packed batch's own head and column table, then each column's nulls,
 * offsets and values as three parts, any that are empty left out. With a coding, the last two
 * are the codes and the slots, or the base and the excesses. A part is a 64-bit number (its
 * coded size times 256, plus its codec) and the coded bytes. Zeros pad the body. */
#include "storage/codec/frame.h"

#include "runtime/base/hash.h"
#include "runtime/base/wire.h"
#include "runtime/data/narrow.h"
#include "storage/codec/codec.h"

enum { PARTS = 3 };
/* A value of `compressed` that is never stored. */
enum { COMPRESSED_IN_TRANSIT = 2 };
/* The data may change along a partition, so codecs are chosen again after this many frames. */
enum { FRAMES_PER_SAMPLE = 64 };

static uint64_t hash_bytes(rdd_bytes bytes) { return bulk_hash64(bytes.data, bytes.size); }

static rdd_bytes body_of(const struct frame_head *frame) {
    return (rdd_bytes){(const char *)(frame + 1), frame->size - sizeof *frame};
}

static uint64_t checksum_of(const struct frame_head *frame, uint64_t body_hash) {
    return XXH3_64bits_withSeed(frame, offsetof(struct frame_head, checksum), body_hash);
}

static size_t table_size(const struct packed_batch *packed) {
    return sizeof *packed + (size_t)packed->column_count * sizeof(struct packed_column);
}

static const struct packed_column *columns_of(const struct packed_batch *packed) {
    return (const void *)(packed + 1);
}

struct part {
    size_t size;
    uint32_t stride; /* bytes per record, or 0 if that varies */
};

/* False if the column is too small for the parts that its flags declare. */
static bool split_column(const struct packed_column *column, size_t count,
                         struct part parts[PARTS]) {
    bool varies = column->flags & PACKED_OFFSETS;
    size_t nulls = column->flags & PACKED_NULLS ? round_up(count, 16) : 0;
    size_t offsets = varies ? round_up((count + 1) * sizeof(uint32_t), 16) : 0;
    parts[0] = (struct part){nulls, 1};
    uint32_t stride = varies ? 0 : column->width;
    parts[1] = (struct part){offsets, sizeof(uint32_t)};
    if (column->flags & PACKED_DICTIONARY) parts[1] = (struct part){round_up(count, 16), 1};
    if (column->flags & PACKED_NARROW) {
        parts[1] = (struct part){NARROW_BASE_BYTES, 0};
        stride = column->flags >> PACKED_EXCESS_SHIFT;
    }
    parts[2] = (struct part){column->size - nulls - parts[1].size, stride};
    return nulls + parts[1].size <= column->size;
}

static void encode_part(rdd_bytes raw, uint32_t stride, enum codec codec, struct buffer *to) {
    size_t at = to->size;
    buffer_extend(to, sizeof(uint64_t));
    codec = codec_encode(codec, raw, stride, to);
    uint64_t label = (uint64_t)(to->size - at - sizeof label) << 8 | codec;
    memcpy(to->data + at, &label, sizeof label);
}

/* Appends the compressed body, unless that is not worth decoding later. */
static bool compress_body(struct frame_encoder *encoder, const struct packed_batch *packed,
                          struct buffer *to) {
    size_t start = to->size;
    size_t part_count = (size_t)packed->column_count * PARTS;
    bool sample = encoder->frames++ % FRAMES_PER_SAMPLE == 0;
    while (encoder->codecs.count < part_count) array_push(&encoder->codecs, CODEC_KINDS);

    buffer_append(to, packed, table_size(packed));
    const char *from = (const char *)packed + table_size(packed);
    uint8_t *codec = encoder->codecs.items;
    for (uint32_t column = 0; column < packed->column_count; column++) {
        struct part parts[PARTS];
        split_column(&columns_of(packed)[column], packed->count, parts);
        for (const struct part *part = parts; part < parts + PARTS; part++, codec++) {
            if (part->size == 0) continue;
            rdd_bytes raw = {from, part->size};
            if (sample || *codec == CODEC_KINDS) *codec = (uint8_t)codec_choose(raw, part->stride);
            encode_part(raw, part->stride, *codec, to);
            from += part->size;
        }
    }
    size_t padding = -to->size & 15;
    memset(buffer_extend(to, padding), 0, padding);
    if (to->size - start < packed->size - packed->size / 16) return true;
    to->size = start;
    return false;
}

uint64_t frame_encode(struct frame_encoder *encoder, const rdd_batch *batch, struct buffer *to) {
    struct frame_head head = {.magic = FRAME_MAGIC, .version = FRAME_VERSION};
    size_t start = to->size;
    buffer_extend(to, sizeof head);
    if (encoder->compress) {
        encoder->packed.size = 0;
        batch_pack_coded(batch, encoder->codings, &encoder->packed);
        head.compressed = compress_body(encoder, (const void *)encoder->packed.data, to);
        if (!head.compressed) buffer_append(to, encoder->packed.data, encoder->packed.size);
    } else {
        batch_pack_coded(batch, encoder->codings, to);
    }
    head.size = to->size - start;
    uint64_t body_hash =
        hash_bytes((rdd_bytes){to->data + start + sizeof head, head.size - sizeof head});
    head.content = head.compressed ? hash_bytes(buffer_bytes(&encoder->packed)) : body_hash;
    head.checksum = checksum_of(&head, body_hash);
    memcpy(to->data + start, &head, sizeof head);
    return head.content;
}

const uint8_t *frame_codings(const struct frame_head *frame, struct buffer *memory) {
    const struct packed_batch *packed = (const void *)(frame + 1);
    uint8_t *codings = buffer_reset(memory, packed->column_count);
    for (uint32_t i = 0; i < packed->column_count; i++)
        codings[i] = columns_of(packed)[i].flags & PACKED_CODINGS;
    return codings;
}

void frame_encoder_fini(struct frame_encoder *encoder) {
    array_fini(&encoder->codecs);
    buffer_fini(&encoder->packed);
}

bool frame_head_check(const struct frame_head *head, struct error *error) {
    if (head->magic != FRAME_MAGIC) return fail(error, "a frame does not start where it should");
    if (head->version != FRAME_VERSION)
        return fail(error, "a frame has format version %u, and this librdd reads version %d",
                    head->version, FRAME_VERSION);
    if (head->size % 16 || head->size < sizeof *head + sizeof(struct packed_batch))
        return fail(error, "a frame has an impossible size");
    return true;
}

bool frames_verify(rdd_bytes frames, struct error *error) {
    while (frames.size) {
        const struct frame_head *frame = (const void *)frames.data;
        if (frames.size < sizeof *frame) return fail(error, "a frame is cut short");
        if (!frame_head_check(frame, error)) return false;
        if (frames.size < frame->size) return fail(error, "a frame is cut short");
        if (frame->checksum != checksum_of(frame, hash_bytes(body_of(frame))))
            return fail(error, "a frame does not match its checksum");
        frames_next(&frames);
    }
    return true;
}

/* Checks the sizes that decompress_body allocates and writes by. */
static bool table_is_valid(rdd_bytes body) {
    const struct packed_batch *packed = (const void *)body.data;
    size_t total = table_size(packed);
    if (total > body.size || packed->size / CODEC_MAX_RATIO > body.size) return false;
    for (uint32_t column = 0; column < packed->column_count; column++)
        if (__builtin_add_overflow(total, columns_of(packed)[column].size, &total)) return false;
    return total == packed->size;
}

/* Rebuilds the packed batch, leaving the bodies of unwanted columns out of it. */
static bool decompress_body(rdd_bytes body, const bool *wanted, struct buffer *to) {
    if (!table_is_valid(body)) return false;
    const struct packed_batch *source = (const void *)body.data;
    struct packed_batch *packed = buffer_reset(to, source->size);
    struct reader from = {.rest = body};
    read_into(&from, packed, table_size(source));
    to->size = table_size(source);
    for (uint32_t index = 0; index < source->column_count; index++) {
        struct packed_column *column = (struct packed_column *)(packed + 1) + index;
        struct part parts[PARTS];
        if (!split_column(column, source->count, parts)) return false;
        bool skip = wanted && !wanted[index];
        if (skip) *column = (struct packed_column){0};
        for (const struct part *part = parts; part < parts + PARTS; part++) {
            if (part->size == 0) continue;
            uint64_t label = read_u64(&from);
            rdd_bytes coded = read_span(&from, label >> 8);
            if (from.failed) return false;
            if (skip) continue;
            char *raw = buffer_extend(to, part->size);
            if (!codec_decode(label & 255, coded, part->stride, raw, part->size)) return false;
        }
    }
    packed->size = to->size;
    return true;
}

const rdd_batch *frame_decode(struct frame_decoder *decoder, const struct frame_head *frame,
                              const bool *wanted, struct error *error) {
    rdd_bytes packed = body_of(frame);
    bool valid = !frame->compressed || decompress_body(packed, wanted, &decoder->packed);
    if (frame->compressed) packed = buffer_bytes(&decoder->packed);
    if (valid && batch_unpack_coded(&packed, wanted, &decoder->view, &decoder->expanded) &&
        packed.size == 0)
        return &decoder->view.batch;
    error_set(error, "a frame does not hold a batch");
    return NULL;
}

/* Fills in the head at `start`, for `frame`'s batch with the body that now ends `to`. */
static void finish_reframing(const struct frame_head *frame, uint16_t compressed, size_t start,
                             struct buffer *to) {
    struct frame_head head = *frame;
    head.compressed = compressed;
    head.size = to->size - start;
    rdd_bytes body = {to->data + start + sizeof head, head.size - sizeof head};
    head.checksum = checksum_of(&head, hash_bytes(body));
    memcpy(to->data + start, &head, sizeof head);
}

void frames_compress_for_transit(struct frame_encoder *encoder, rdd_bytes frames,
                                 struct buffer *to) {
    while (frames.size) {
        const struct frame_head *frame = frames_next(&frames);
        size_t start = to->size;
        buffer_extend(to, sizeof *frame);
        if (!frame->compressed && compress_body(encoder, (const void *)(frame + 1), to)) {
            finish_reframing(frame, COMPRESSED_IN_TRANSIT, start, to);
        } else {
            to->size = start;
            buffer_append(to, frame, frame->size);
        }
    }
}

bool frames_restore(rdd_bytes *frames, struct buffer *spare) {
    bool any = false, valid = true;
    for (rdd_bytes rest = *frames; rest.size;)
        any |= frames_next(&rest)->compressed == COMPRESSED_IN_TRANSIT;
    if (!any) return true;
    struct buffer packed = {0};
    spare->size = 0;
    while (valid && frames->size) {
        const struct frame_head *frame = frames_next(frames);
        size_t start = spare->size;
        if (frame->compressed != COMPRESSED_IN_TRANSIT) {
            buffer_append(spare, frame, frame->size);
        } else if ((valid = decompress_body(body_of(frame), NULL, &packed))) {
            buffer_extend(spare, sizeof *frame);
            buffer_append(spare, packed.data, packed.size);
            finish_reframing(frame, false, start, spare);
        }
    }
    buffer_fini(&packed);
    *frames = buffer_bytes(spare);
    return valid;
}

void frame_decoder_fini(struct frame_decoder *decoder) {
    batch_view_fini(&decoder->view);
    buffer_fini(&decoder->packed);
    buffer_fini(&decoder->expanded);
}
