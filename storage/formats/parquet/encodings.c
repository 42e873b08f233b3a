#include "storage/formats/parquet/encodings.h"

#include "storage/codec/bits.h"

/* Writers use blocks of 128 to 2,048 values. */
enum { MAX_DELTA_BLOCK = 1 << 20 };
/* A shorter run of one value is not worth ending a bit-packed run for. */
enum { SHORTEST_REPEAT = 24 };

/* The `bits` bits, up to 64, that start `position` bits into `packed`. */
static inline uint64_t unpack(const char *packed, uint64_t position, unsigned bits) {
    uint64_t low;
    memcpy(&low, packed + position / 8, sizeof low);
    low >>= position % 8;
    if (bits + 7 > 64 && position % 8)
        low |= (uint64_t)(uint8_t)packed[position / 8 + 8] << (64 - position % 8);
    return bits == 64 ? low : low & ((UINT64_C(1) << bits) - 1);
}

/* ---- Repeated and bit-packed runs ---- */

struct rle_decoder rle_decoder(rdd_bytes input, unsigned bits) {
    return (struct rle_decoder){.input = {input, .failed = bits > 32}, .bits = bits};
}

static bool start_run(struct rle_decoder *decoder) {
    struct reader *input = &decoder->input;
    uint64_t head = read_varint(input);
    if (input->failed || head > UINT32_MAX) return false;
    decoder->packed = NULL;
    decoder->position = decoder->value = 0;
    decoder->left = head & 1 ? head / 2 * 8 : head / 2;
    if (head & 1 && decoder->bits) {
        /* Some writers leave out the unused end of the last run. */
        rdd_bytes run = read_span(input, MIN(head / 2 * decoder->bits, input->rest.size));
        decoder->packed = run.data;
        decoder->left = run.size * 8 / decoder->bits;
    } else {
        read_into(input, &decoder->value, divide_up(decoder->bits, 8));
    }
    return !input->failed;
}

/* Unpacks numbers of up to 32 bits, of which the first starts `position` bits into `packed`. */
static void unpack_run(const char *packed, uint64_t position, unsigned bits, uint32_t *values,
                       uint32_t count) {
    enum { FEWEST_VECTORISED = 32, AT_ONCE = 512 };
    uint64_t wide[AT_ONCE];
    size_t done = 0;
    for (; done < count && (position % 8 || count < FEWEST_VECTORISED); done++, position += bits)
        values[done] = (uint32_t)unpack(packed, position, bits);
    for (; done < count; done += AT_ONCE, position += (uint64_t)AT_ONCE * bits) {
        size_t taken = MIN(count - done, AT_ONCE);
        bits_unpack(cpu_level(), packed + position / 8, taken, (struct bit_range){0, bits}, wide);
        for (size_t i = 0; i < taken; i++) values[done + i] = (uint32_t)wide[i];
    }
}

bool rle_decode(struct rle_decoder *decoder, uint32_t *values, uint32_t count) {
    while (count) {
        if (!decoder->left && !start_run(decoder)) return false;
        uint32_t taken = (uint32_t)MIN(count, decoder->left), value = decoder->value;
        if (decoder->packed)
            unpack_run(decoder->packed, decoder->position, MIN(decoder->bits, 32), values, taken);
        else
            for (uint32_t i = 0; i < taken; i++) values[i] = value;
        decoder->position += (uint64_t)taken * decoder->bits;
        decoder->left -= taken;
        values += taken;
        count -= taken;
    }
    return true;
}

bool rle_skip_repeats(struct rle_decoder *decoder, uint32_t value, uint32_t count) {
    if (!decoder->left && !start_run(decoder)) return false;
    if (decoder->packed || decoder->value != value || decoder->left < count) return false;
    decoder->left -= count;
    return true;
}

/* A bit-packed run holds a multiple of eight values, so only the last run may be padded. */
static void write_packed_run(struct buffer *to, const uint32_t *values, size_t count,
                             unsigned bits) {
    if (count == 0) return;
    size_t groups = divide_up(count, 8);
    write_varint(to, groups * 2 + 1);
    char *at = memset(buffer_extend(to, groups * bits + 8), 0, groups * bits + 8);
    to->size -= 8;
    uint64_t pending = 0;
    for (size_t i = 0, pending_bits = 0; i < count; i++) {
        pending |= (uint64_t)values[i] << pending_bits;
        memcpy(at, &pending, sizeof pending);
        pending_bits += bits;
        at += pending_bits / 8;
        pending >>= pending_bits / 8 * 8;
        pending_bits %= 8;
    }
}

void rle_encode(struct buffer *to, const uint32_t *values, size_t count, unsigned bits) {
    size_t written = 0;
    for (size_t at = 0; at < count;) {
        size_t end = at + 1;
        while (end < count && values[end] == values[at]) end++;
        if (end - at < SHORTEST_REPEAT) {
            at += 8;
            continue;
        }
        write_packed_run(to, values + written, at - written, bits);
        write_varint(to, (end - at) * 2);
        buffer_append(to, &values[at], divide_up(bits, 8));
        written = at = end;
    }
    write_packed_run(to, values + written, count - written, bits);
}

/* ---- Differences ---- */

static bool delta_start(struct delta_decoder *decoder, struct reader input) {
    uint64_t block_values = read_varint(&input);
    *decoder = (struct delta_decoder){.miniblocks = read_varint(&input)};
    decoder->left = read_varint(&input);
    decoder->last = (uint64_t)read_signed_varint(&input);
    decoder->input = input;
    if (input.failed || block_values > MAX_DELTA_BLOCK || !decoder->miniblocks) return false;
    decoder->miniblock_index = decoder->miniblock_values = block_values / decoder->miniblocks;
    return decoder->miniblock_values && decoder->miniblock_values % 8 == 0;
}

static bool start_miniblock(struct delta_decoder *decoder) {
    struct reader *input = &decoder->input;
    if (decoder->widths.size == 0) {
        decoder->least = (uint64_t)read_signed_varint(input);
        decoder->widths = read_span(input, decoder->miniblocks);
        if (input->failed) return false;
    }
    decoder->bits = (uint8_t)*decoder->widths.data++;
    decoder->widths.size--;
    /* Some writers leave out the unused end of the last miniblock. */
    size_t used = divide_up(MIN(decoder->left, decoder->miniblock_values) * decoder->bits, 8);
    size_t whole = decoder->miniblock_values / 8 * decoder->bits;
    decoder->packed = read_span(input, MAX(used, MIN(whole, input->rest.size))).data;
    decoder->miniblock_index = 0;
    return !input->failed && decoder->bits <= 64;
}

/* Sums wrap around, as they did in the writer. */
static bool delta_decode(struct delta_decoder *decoder, uint64_t *values, uint32_t count) {
    if (count > decoder->left) return false;
    uint32_t done = 0;
    if (count && !decoder->started) {
        decoder->started = true;
        decoder->left--;
        values[done++] = decoder->last;
    }
    while (done < count) {
        if (decoder->miniblock_index == decoder->miniblock_values && !start_miniblock(decoder))
            return false;
        uint64_t index = decoder->miniblock_index, last = decoder->last;
        uint64_t taken = MIN(count - done, decoder->miniblock_values - index);
        for (uint64_t end = index + taken; index < end; index++) {
            unsigned bits = decoder->bits;
            last += decoder->least + (bits ? unpack(decoder->packed, index * bits, bits) : 0);
            values[done++] = last;
        }
        decoder->last = last;
        decoder->miniblock_index = index;
        decoder->left -= taken;
    }
    return true;
}

/* Starts the decoder on a run of lengths at the front of `input`, and moves `input` past it. */
static bool delta_start_and_pass(struct delta_decoder *decoder, struct reader *input) {
    if (!delta_start(decoder, *input)) return false;
    struct delta_decoder ahead = *decoder;
    for (ahead.left -= ahead.left > 0; ahead.left;) {
        if (!start_miniblock(&ahead)) return false;
        ahead.left -= MIN(ahead.left, ahead.miniblock_values);
    }
    *input = ahead.input;
    return true;
}

/* ---- A page's values ---- */

bool value_decoder_start(struct value_decoder *decoder, int64_t encoding,
                         enum physical_type physical, uint32_t width, rdd_bytes input) {
    decoder->encoding = (enum parquet_encoding)encoding;
    decoder->physical = physical;
    decoder->width = width;
    decoder->input = (struct reader){.rest = input};
    decoder->position = decoder->previous.size = 0;
    struct reader *rest = &decoder->input;
    switch (encoding) {
    case PARQUET_PLAIN: return true;
    case PARQUET_RLE:
        decoder->booleans = rle_decoder(read_span(rest, read_u32(rest)), 1);
        return physical == PHYSICAL_BOOLEAN;
    case PARQUET_DELTA_BINARY_PACKED:
        return (physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64) &&
               delta_start(&decoder->numbers, *rest);
    case PARQUET_DELTA_LENGTH_BYTE_ARRAY:
        return physical == PHYSICAL_BYTE_ARRAY && delta_start_and_pass(&decoder->numbers, rest);
    case PARQUET_DELTA_BYTE_ARRAY:
        return physical >= PHYSICAL_BYTE_ARRAY && delta_start_and_pass(&decoder->prefixes, rest) &&
               delta_start_and_pass(&decoder->numbers, rest);
    case PARQUET_BYTE_STREAM_SPLIT:
        return physical != PHYSICAL_BOOLEAN && width && input.size % width == 0;
    default: return false;
    }
}

static uint64_t *next_numbers(struct value_decoder *decoder, uint32_t count, size_t lists) {
    uint64_t *numbers = buffer_reset(&decoder->numbers_out, lists * count * sizeof *numbers);
    return delta_decode(&decoder->numbers, numbers, count) ? numbers : NULL;
}

static bool next_booleans(struct value_decoder *decoder, uint32_t count, rdd_column *values) {
    uint8_t *flags = buffer_reset(&decoder->bytes, count);
    values->data = decoder->bytes.data;
    if (decoder->encoding == PARQUET_RLE) {
        uint32_t *wide = buffer_reset(&decoder->numbers_out, count * sizeof *wide);
        if (!rle_decode(&decoder->booleans, wide, count)) return false;
        for (uint32_t i = 0; i < count; i++) flags[i] = wide[i] & 1;
        return true;
    }
    if (divide_up(decoder->position + count, 8) > decoder->input.rest.size) return false;
    for (uint32_t i = 0; i < count; i++)
        flags[i] = (uint8_t)unpack(decoder->input.rest.data, decoder->position + i, 1);
    return true;
}

static bool next_deltas(struct value_decoder *decoder, uint32_t count, rdd_column *values) {
    const uint64_t *numbers = next_numbers(decoder, count, 1);
    values->data = (const char *)numbers;
    if (!numbers || decoder->physical == PHYSICAL_INT64) return numbers != NULL;
    uint32_t *narrow = buffer_reset(&decoder->bytes, count * sizeof *narrow);
    for (uint32_t i = 0; i < count; i++) narrow[i] = (uint32_t)numbers[i];
    values->data = decoder->bytes.data;
    return true;
}

/* The page holds every value's first byte, then every value's second, and so on. */
static bool next_split(struct value_decoder *decoder, uint32_t count, rdd_column *values) {
    size_t width = decoder->width, total = decoder->input.rest.size / width;
    if (decoder->position + count > total) return false;
    char *joined = buffer_reset(&decoder->bytes, count * width);
    for (size_t byte = 0; byte < width; byte++) {
        const char *stream = decoder->input.rest.data + byte * total + decoder->position;
        for (size_t i = 0; i < count; i++) joined[i * width + byte] = stream[i];
    }
    values->data = joined;
    return true;
}

/* Byte arrays that lie whole in the page, each after its length or all after their lengths. */
static bool next_in_place(struct value_decoder *decoder, uint32_t count, rdd_column *values) {
    rdd_bytes rest = decoder->input.rest;
    bool plain = decoder->encoding == PARQUET_PLAIN;
    if (plain && count > rest.size / sizeof(uint32_t)) return false;
    const uint64_t *lengths = plain ? NULL : next_numbers(decoder, count, 1);
    if (!plain && !lengths) return false;
    uint32_t *starts = buffer_reset(&decoder->offsets, (2 * (size_t)count + 1) * sizeof *starts);
    uint32_t *ends = starts + (plain ? count + 1 : 1);
    uint64_t at = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t size;
        if (plain) {
            memcpy(&size, rest.data + at, sizeof size);
            at += sizeof size;
        } else {
            size = (uint32_t)lengths[i];
        }
        starts[i] = (uint32_t)at;
        ends[i] = (uint32_t)(at += size);
        if (at > rest.size) return false;
    }
    read_span(&decoder->input, at);
    *values = (rdd_column){.data = rest.data, .starts = starts, .ends = ends};
    return true;
}

/* Each value is a prefix of the one before it, and then a suffix from the page. */
static bool next_prefixed(struct value_decoder *decoder, uint32_t count, rdd_column *values) {
    uint64_t *suffixes = next_numbers(decoder, count, 2);
    if (!suffixes || !delta_decode(&decoder->prefixes, suffixes + count, count)) return false;
    uint32_t *offsets = buffer_reset(&decoder->offsets, (count + 1) * sizeof *offsets);
    struct buffer *bytes = &decoder->bytes, *previous = &decoder->previous;
    buffer_reset(bytes, offsets[0] = 0);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t prefix = (uint32_t)suffixes[count + i];
        rdd_bytes suffix = read_span(&decoder->input, (uint32_t)suffixes[i]);
        if (prefix > previous->size || bytes->size + prefix + suffix.size > UINT32_MAX)
            return false;
        previous->size = prefix;
        buffer_append(previous, suffix.data, suffix.size);
        if (decoder->width && previous->size != decoder->width) return false;
        buffer_append(bytes, previous->data, previous->size);
        offsets[i + 1] = (uint32_t)bytes->size;
    }
    values->data = bytes->data;
    if (!decoder->width)
        *values = (rdd_column){bytes->data, .starts = offsets, .ends = offsets + 1};
    return true;
}

static bool next_values(struct value_decoder *decoder, uint32_t count, rdd_column *values) {
    if (decoder->physical == PHYSICAL_BOOLEAN) return next_booleans(decoder, count, values);
    switch (decoder->encoding) {
    case PARQUET_DELTA_BINARY_PACKED: return next_deltas(decoder, count, values);
    case PARQUET_DELTA_BYTE_ARRAY: return next_prefixed(decoder, count, values);
    case PARQUET_BYTE_STREAM_SPLIT: return next_split(decoder, count, values);
    default:
        if (!decoder->width) return next_in_place(decoder, count, values);
        values->data = read_span(&decoder->input, (uint64_t)count * decoder->width).data;
        return true;
    }
}

bool value_decoder_next(struct value_decoder *decoder, uint32_t count, rdd_column *values) {
    *values = (rdd_column){.width = decoder->width};
    bool decoded = next_values(decoder, count, values) && !decoder->input.failed;
    decoder->position += count;
    return decoded;
}

void value_decoder_fini(struct value_decoder *decoder) {
    buffer_fini(&decoder->bytes);
    buffer_fini(&decoder->numbers_out);
    buffer_fini(&decoder->offsets);
    buffer_fini(&decoder->previous);
}
