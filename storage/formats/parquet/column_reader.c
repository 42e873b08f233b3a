#include "storage/formats/parquet/column_reader.h"

#include "runtime/base/assert.h"

/* One read of the file covers many small pages. */
#define READ_AHEAD (64 * KIB)
/* A header holds little but two statistics, which writers keep short. */
#define MAX_HEADER_BYTES (16 * MIB)
/* Old versions of parquet-mr left the dictionary page's header out of a chunk's size. */
enum { UNCOUNTED_HEADER_BYTES = 100 };

static bool damaged(struct column_reader *reader, const char *part) {
    return file_refuse(reader->file, "it is damaged: %s of column %s is not valid", part,
                       reader->column->name);
}

static bool is_all_null(const struct column_reader *reader) {
    return !reader->column || reader->column->type.sql == RDD_VOID;
}

bool column_reader_start(struct column_reader *reader, const struct row_group *group) {
    reader->rows = is_all_null(reader) ? (uint64_t)group->num_rows : 0;
    if (is_all_null(reader)) return true;
    const struct column_chunk *chunk = &group->columns.items[reader->column->leaf];
    const char *name = reader->column->name, *codec = unsupported_codec(chunk->meta_data.codec);
    if (chunk->present & HAS_CRYPTO_METADATA)
        return file_refuse(reader->file, "column %s is encrypted; select the others", name);
    if (chunk->file_path.size)
        return file_refuse(reader->file, "it only lists other files; read their folder instead");
    if (codec)
        return file_refuse(reader->file,
                           "column %s is compressed with %s; use snappy, zstd, gzip or LZ4", name,
                           codec);
    reader->chunk = &chunk->meta_data;
    reader->offset = chunk_offset(reader->chunk);
    uint64_t size = (uint64_t)reader->chunk->total_compressed_size, limit = reader->file->file.size;
    if (!(chunk->present & HAS_META_DATA) || reader->chunk->type != reader->column->type.physical ||
        reader->chunk->num_values != group->num_rows || reader->offset > limit ||
        size > limit - reader->offset)
        return damaged(reader, "the description");
    reader->end = MIN(reader->offset + size + UNCOUNTED_HEADER_BYTES, limit);
    reader->stored.size = reader->consumed = 0;
    reader->dictionary.loaded = false;
    return true;
}

/* ---- Pages ---- */

/* Gives the chunk's next bytes: at least `wanted`, unless it ends first. */
static bool peek(struct column_reader *reader, size_t wanted, struct reader *input) {
    struct buffer *stored = &reader->stored;
    size_t held = stored->size - reader->consumed;
    if (held < wanted && reader->offset < reader->end) {
        size_t more = MIN(MAX(wanted - held + KIB, READ_AHEAD), reader->end - reader->offset);
        if (held) memmove(stored->data, stored->data + reader->consumed, held);
        stored->size = held;
        reader->consumed = 0;
        if (!file_read_stored(reader->file, reader->offset, buffer_extend(stored, more), more))
            return false;
        reader->offset += more;
        held += more;
    }
    *input = (struct reader){.rest = {held ? stored->data + reader->consumed : "", held}};
    return true;
}

/* A header does not give its own size, so this offers it more bytes until it parses. */
static bool read_header(struct column_reader *reader, struct page_header *header) {
    struct reader input;
    for (size_t wanted = 256; wanted <= MAX_HEADER_BYTES; wanted *= 16) {
        if (!peek(reader, wanted, &input)) return false;
        *header = (struct page_header){0};
        thrift_read(&input, &PAGE_HEADER, header, NULL);
        if (input.failed) continue;
        reader->consumed = reader->stored.size - input.rest.size;
        if ((uint64_t)header->compressed_page_size > INT32_MAX ||
            (uint64_t)header->uncompressed_page_size > INT32_MAX ||
            header->uncompressed_page_size > reader->chunk->total_uncompressed_size)
            break;
        return true;
    }
    return damaged(reader, "a page header");
}

static bool read_body(struct column_reader *reader, const struct page_header *header,
                      rdd_bytes *body) {
    struct reader input;
    if (!peek(reader, (size_t)header->compressed_page_size, &input)) return false;
    *body = read_span(&input, (size_t)header->compressed_page_size);
    reader->consumed += body->size;
    if (input.failed) return damaged(reader, "the size of a page");
    if (header->present & HAS_CRC && page_checksum(*body) != (uint32_t)header->crc)
        return damaged(reader, "the checksum of a page");
    return true;
}

/* Leaves `size` bytes in `to`, and points `body` at them. */
static bool decompress(struct column_reader *reader, bool compressed, rdd_bytes *body, size_t size,
                       struct buffer *to) {
    enum parquet_codec codec = (enum parquet_codec)reader->chunk->codec;
    if (!compressed || codec == PARQUET_UNCOMPRESSED) {
        memcpy(buffer_reset(to, body->size), body->data, body->size);
    } else if (!page_decompress(reader->codecs, codec, *body, buffer_reset(to, size), size)) {
        return damaged(reader, "a compressed page");
    }
    *body = buffer_bytes(to);
    return true;
}

static bool decode(struct column_reader *reader, struct value_decoder *decoder, uint32_t count,
                   struct converted *memory, rdd_column *values) {
    if (!value_decoder_next(decoder, count, values)) return damaged(reader, "a value");
    return parquet_convert(&reader->column->type, reader->type, values, count, memory) ||
           file_refuse(reader->file, "column %s has a value outside the range of %s",
                       reader->column->name, rdd_sql_type_name(reader->type));
}

static bool load_dictionary(struct column_reader *reader, const struct page_header *header,
                            rdd_bytes body) {
    struct dictionary *dictionary = &reader->dictionary;
    const struct parquet_type *type = &reader->column->type;
    if (!decompress(reader, true, &body, (size_t)header->uncompressed_page_size, &dictionary->page))
        return false;
    uint64_t count = (uint64_t)header->dictionary.num_values;
    if (!(header->present & HAS_DICTIONARY) || count > body.size + 2)
        return damaged(reader, "the dictionary");
    dictionary->count = (uint32_t)count;
    dictionary->loaded = true;
    value_decoder_start(&dictionary->decoder, PARQUET_PLAIN, type->physical, type->width, body);
    return decode(reader, &dictionary->decoder, dictionary->count, &dictionary->converted,
                  &dictionary->values);
}

/* The obsolete BIT_PACKED levels have the first row in each byte's highest bit. With the bits
 * reversed they are one bit-packed run of the usual encoding. */
static rdd_bytes convert_bit_packed_levels(struct column_reader *reader, struct reader *input) {
    rdd_bytes packed = read_span(input, divide_up(reader->rows, 8));
    struct buffer *run = &reader->levels_page;
    run->size = 0;
    write_varint(run, packed.size * 2 + 1);
    for (size_t i = 0; i < packed.size; i++) {
        uint8_t reversed = 0;
        for (int bit = 0; bit < 8; bit++)
            reversed |= (uint8_t)(((uint8_t)packed.data[i] >> bit & 1) << (7 - bit));
        buffer_append(run, &reversed, 1);
    }
    return buffer_bytes(run);
}

/* In version 1 the levels are compressed with the values, and in version 2 they come before them
 * uncompressed. A flat column has only definition levels: 0 for NULL, and otherwise 1. */
static bool split_data_page(struct column_reader *reader, const struct page_header *header,
                            rdd_bytes *levels, rdd_bytes *body) {
    size_t size = (size_t)header->uncompressed_page_size;
    if (header->type == PAGE_DATA && !decompress(reader, true, body, size, &reader->page))
        return false;
    struct reader input = {.rest = *body};
    const struct page_contents *second = &header->data_v2;
    if (header->type == PAGE_DATA_V2) {
        read_span(&input, (uint64_t)second->repetition_levels_byte_length);
        *levels = read_span(&input, (uint64_t)second->definition_levels_byte_length);
    } else if (reader->column->optional) {
        *levels = header->data.definition_level_encoding == PARQUET_BIT_PACKED
                      ? convert_bit_packed_levels(reader, &input)
                      : read_span(&input, read_u32(&input));
    }
    size_t level_bytes = body->size - input.rest.size;
    if (input.failed || level_bytes > size) return damaged(reader, "a page");
    *body = input.rest;
    bool compressed = !(second->present & HAS_IS_COMPRESSED) || second->is_compressed;
    return header->type == PAGE_DATA ||
           decompress(reader, compressed, body, size - level_bytes, &reader->page);
}

static bool start_data_page(struct column_reader *reader, const struct page_header *header,
                            rdd_bytes body) {
    const struct page_contents *contents =
        header->type == PAGE_DATA ? &header->data : &header->data_v2;
    if (!contents->present || (uint64_t)contents->num_values > (uint64_t)reader->chunk->num_values)
        return damaged(reader, "a page header");
    reader->rows = (uint64_t)contents->num_values;
    rdd_bytes levels = {"", 0};
    if (!split_data_page(reader, header, &levels, &body)) return false;
    reader->levels = rle_decoder(levels, 1);
    int64_t encoding = contents->encoding;
    if (encoding > PARQUET_BYTE_STREAM_SPLIT)
        return file_refuse(reader->file,
                           "column %s uses encoding %lld, which is newer than this reader; save "
                           "it again with the writer's default encodings",
                           reader->column->name, (long long)encoding);
    /* A page of only NULLs may have no values at all, not even their header. */
    if (body.size == 0) encoding = PARQUET_PLAIN;
    reader->uses_dictionary =
        encoding == PARQUET_RLE_DICTIONARY || encoding == PARQUET_PLAIN_DICTIONARY;
    if (reader->uses_dictionary) {
        reader->indexes =
            rle_decoder((rdd_bytes){body.data + 1, body.size - 1}, (uint8_t)*body.data);
        return reader->dictionary.loaded || damaged(reader, "the dictionary");
    }
    const struct parquet_type *type = &reader->column->type;
    return value_decoder_start(&reader->decoder, encoding, type->physical, type->width, body) ||
           damaged(reader, "the encoding");
}

bool column_reader_fill(struct column_reader *reader) {
    while (reader->rows == 0) {
        struct page_header header;
        rdd_bytes body;
        if (!read_header(reader, &header) || !read_body(reader, &header, &body)) return false;
        if (header.type == PAGE_DICTIONARY && !load_dictionary(reader, &header, body)) return false;
        if ((header.type == PAGE_DATA || header.type == PAGE_DATA_V2) &&
            !start_data_page(reader, &header, body))
            return false;
    }
    return true;
}

/* ---- Batches ---- */

/* Fills `nulls` unless there are none, and counts the other rows. */
static bool read_nulls(struct column_reader *reader, uint32_t count, uint32_t *scratch,
                       uint8_t *nulls, uint32_t *present) {
    *present = count;
    if (!reader->column->optional || rle_skip_repeats(&reader->levels, 1, count)) return true;
    if (!rle_decode(&reader->levels, scratch, count)) return damaged(reader, "a page");
    uint32_t absent = 0;
    for (uint32_t i = 0; i < count; i++) absent += nulls[i] = scratch[i] == 0;
    *present -= absent;
    return true;
}

static bool read_indexes(struct column_reader *reader, uint32_t *indexes, uint32_t count) {
    if (!rle_decode(&reader->indexes, indexes, count)) return damaged(reader, "a value");
    uint32_t outside = 0, limit = reader->dictionary.count;
    for (uint32_t i = 0; i < count; i++) outside |= indexes[i] >= limit;
    return !outside || damaged(reader, "a dictionary index");
}

/* Picks each row's value from `source`. A position of RDD__SKIP gives zeros or an empty string. */
static rdd_column gather(struct column_reader *reader, const rdd_column *source,
                         const uint32_t *positions, uint32_t count) {
    if (reader->type != RDD_STRING) {
        uint32_t width = column_type(reader->type)->size;
        char *data = buffer_reset(&reader->gathered, (size_t)count * width);
        gather_fixed(data, source->data, positions, count, width);
        return (rdd_column){.data = data, .width = width};
    }
    /* With a gap before them, the ends are never taken for those of a dense column. */
    uint32_t *starts = buffer_reset(&reader->gathered, (2 * (size_t)count + 1) * sizeof *starts);
    uint32_t *ends = starts + count + 1;
    gather_fixed((char *)starts, (const char *)source->starts, positions, count, sizeof *starts);
    gather_fixed((char *)ends, (const char *)source->ends, positions, count, sizeof *ends);
    return (rdd_column){.data = source->data, .starts = starts, .ends = ends};
}

bool column_reader_next(struct column_reader *reader, uint32_t count, rdd_column *values) {
    static const uint32_t ZEROS[PADDING];
    ASSERT(count <= reader->rows && count <= BATCH_ROWS);
    reader->rows -= count;
    uint32_t *positions = buffer_reset(&reader->positions, count * sizeof *positions), present = 0;
    uint8_t *nulls = memset(buffer_reset(&reader->nulls, count), 1, count);
    if (!is_all_null(reader) && !read_nulls(reader, count, positions, nulls, &present))
        return false;
    rdd_column source = {(const char *)ZEROS, ZEROS, .ends = ZEROS};
    if (present && reader->uses_dictionary) {
        if (!read_indexes(reader, positions, present)) return false;
        source = reader->dictionary.values;
    } else if (present) {
        if (!decode(reader, &reader->decoder, present, &reader->converted, &source)) return false;
        *values = source;
        if (present == count) return true;
        for (uint32_t i = 0; i < present; i++) positions[i] = i;
    }
    /* The values move out to their rows, last first, so that none is overwritten too soon. */
    for (uint32_t row = count, left = present; row > left;) {
        row--;
        positions[row] = nulls[row] ? RDD__SKIP : positions[--left];
    }
    *values = gather(reader, &source, positions, count);
    if (present < count) values->nulls = nulls;
    return true;
}

void column_reader_fini(struct column_reader *reader) {
    struct buffer *buffers[] = {&reader->stored,    &reader->dictionary.page, &reader->page,
                                &reader->positions, &reader->levels_page,     &reader->nulls,
                                &reader->gathered};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_fini(buffers[i]);
    value_decoder_fini(&reader->dictionary.decoder);
    value_decoder_fini(&reader->decoder);
    converted_fini(&reader->dictionary.converted);
    converted_fini(&reader->converted);
}
