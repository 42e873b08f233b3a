#include "storage/formats/parquet/column_writer.h"

#include "storage/formats/parquet/encodings.h"

#include <math.h>
#include <xxhash.h>

enum { PAGE_ROWS = 10 * BATCH_ROWS, LONGEST_STATISTIC = 256 };
/* What the hash map takes for a dictionary entry, at worst. */
#define BYTES_PER_ENTRY (4 * sizeof(struct map_entry))

/* A boolean is already a single bit, and wide decimals, such as sums, seldom repeat. */
static bool suits_dictionary(const struct parquet_type *type) {
    return type->sql != RDD_BOOLEAN && !is_wide(type->sql);
}

struct column_writer column_writer(struct page_compressor *compressor,
                                   const struct schema_element *element, size_t page_bytes) {
    struct column_writer writer = {.compressor = compressor, .page_bytes = page_bytes};
    parquet_type_of(element, &writer.type);
    writer.plain = !suits_dictionary(&writer.type);
    return writer;
}

static size_t word_count(const struct buffer *words) { return words->size / sizeof(uint32_t); }
static const uint32_t *words_of(const struct buffer *words) { return (const void *)words->data; }

static inline void push_word(struct buffer *words, uint32_t word) {
    memcpy(buffer_extend(words, sizeof word), &word, sizeof word);
}

/* The plain encoding of a value as a column holds it, without a string's length. */
static inline void append_value(const struct parquet_type *type, rdd_bytes cell,
                                struct buffer *to) {
    if (type->physical == PHYSICAL_FIXED_LEN_BYTE_ARRAY) {
        uint64_t words[2];
        memcpy(words, cell.data, sizeof words);
        write_u64(to, __builtin_bswap64(words[0]));
        write_u64(to, __builtin_bswap64(words[1]));
    } else {
        size_t size = type->width ? type->width : cell.size;
        copy_padded(buffer_extend(to, size), cell.data, size);
    }
}

static inline void append_plain(const struct parquet_type *type, rdd_bytes cell,
                                struct buffer *to) {
    if (!type->width) push_word(to, (uint32_t)cell.size);
    append_value(type, cell, to);
}

/* ---- Pages ---- */

static void append_page(struct column_writer *writer, struct page_header header, rdd_bytes page,
                        struct buffer *to) {
    struct page_compressor *compressor = writer->compressor;
    page_compress(&compressor->codecs, compressor->codec, page, &compressor->compressed);
    rdd_bytes stored = buffer_bytes(&compressor->compressed);
    header.present |= HAS_CRC;
    header.uncompressed_page_size = (int64_t)page.size;
    header.compressed_page_size = (int64_t)stored.size;
    header.crc = (int32_t)page_checksum(stored);
    size_t before = to->size;
    thrift_write(to, &PAGE_HEADER, &header);
    writer->uncompressed_bytes += to->size - before + page.size;
    buffer_append(to, stored.data, stored.size);
}

static void append_booleans(struct buffer *to, const uint32_t *flags, size_t count) {
    uint8_t *bits = memset(buffer_extend(to, divide_up(count, 8)), 0, divide_up(count, 8));
    for (size_t i = 0; i < count; i++) bits[i / 8] |= (uint8_t)(flags[i] << i % 8);
}

static void end_page(struct column_writer *writer) {
    size_t rows = word_count(&writer->levels), entries = word_count(&writer->starts);
    if (rows == 0) return;
    struct buffer *page = &writer->compressor->page, *values = &writer->values;
    buffer_reset(page, sizeof(uint32_t));
    rle_encode(page, words_of(&writer->levels), rows, 1);
    memcpy(page->data, &(uint32_t){(uint32_t)(page->size - sizeof(uint32_t))}, sizeof(uint32_t));
    bool indexed = !writer->plain && entries > 0;
    if (indexed) {
        uint8_t bits = (uint8_t)(64 - __builtin_clzll((entries - 1) | 1));
        buffer_append(page, &bits, 1);
        rle_encode(page, words_of(values), word_count(values), bits);
    } else if (writer->type.sql == RDD_BOOLEAN) {
        append_booleans(page, words_of(values), word_count(values));
    } else {
        buffer_append(page, values->data, values->size);
    }
    struct page_contents contents = {.num_values = (int64_t)rows,
                                     .encoding = indexed ? PARQUET_RLE_DICTIONARY : PARQUET_PLAIN,
                                     .definition_level_encoding = PARQUET_RLE,
                                     .repetition_level_encoding = PARQUET_RLE};
    append_page(writer, (struct page_header){HAS_DATA, PAGE_DATA, .data = contents},
                buffer_bytes(page), &writer->pages);
    writer->levels.size = values->size = 0;
}

/* ---- The dictionary ---- */

static rdd_bytes entry_at(const struct column_writer *writer, size_t index) {
    const uint32_t *starts = words_of(&writer->starts);
    size_t end = index + 1 < word_count(&writer->starts) ? starts[index + 1] : writer->entries.size;
    return (rdd_bytes){writer->entries.data + starts[index], end - starts[index]};
}

/* If no page refers to the dictionary yet, this page becomes plain and the dictionary goes. */
static void stop_dictionary(struct column_writer *writer) {
    if (writer->pages.size > 0) {
        end_page(writer);
    } else {
        struct buffer indexes = writer->values;
        writer->values = (struct buffer){0};
        for (size_t i = 0; i < word_count(&indexes); i++) {
            rdd_bytes entry = entry_at(writer, words_of(&indexes)[i]);
            buffer_append(&writer->values, entry.data, entry.size);
        }
        buffer_fini(&indexes);
        writer->entries.size = writer->starts.size = 0;
    }
    writer->plain = true;
    map_fini(&writer->index_of);
    writer->index_of = (struct map){0};
}

/* Finds or adds the value. False if the dictionary is full, or has another value with its hash. */
static inline bool find_index(struct column_writer *writer, rdd_bytes cell, uint32_t *index,
                              bool *is_new) {
    uint32_t width = writer->type.width;
    uint64_t key = 0;
    if (width == 8)
        memcpy(&key, cell.data, 8);
    else if (width == 4)
        memcpy(&key, cell.data, 4);
    else
        key = XXH3_64bits(cell.data, cell.size);
    uintptr_t found = (uintptr_t)map_get(&writer->index_of, key);
    *is_new = !found;
    *index = (uint32_t)(found ? found - 1 : word_count(&writer->starts));
    if (found) {
        if (width) return true;
        rdd_bytes entry = entry_at(writer, *index);
        return rdd_equal((rdd_bytes){entry.data + 4, entry.size - 4}, cell);
    }
    if (writer->entries.size + cell.size + *index * BYTES_PER_ENTRY / 4 > writer->page_bytes)
        return false;
    map_put(&writer->index_of, key, (void *)((uintptr_t)*index + 1));
    push_word(&writer->starts, (uint32_t)writer->entries.size);
    append_plain(&writer->type, cell, &writer->entries);
    return true;
}

/* ---- Statistics ---- */

static inline bool is_less(const rdd_value *a, const rdd_value *b) {
    switch (rdd_sql_kind(a->type)) {
    case RDD_BOOLEAN: return a->boolean < b->boolean;
    case RDD_DATE: return a->date < b->date;
    case RDD_DOUBLE: return a->real < b->real;
    case RDD_STRING: return compare_text(a->string, b->string) < 0;
    case RDD_DECIMAL: return unscaled_of(a) < unscaled_of(b);
    default: return a->bigint < b->bigint;
    }
}

/* Keeps one byte more of a string than a statistic may have, to show that it is too long. */
static void keep_extreme(rdd_value *extreme, struct buffer *text, rdd_value value) {
    *extreme = value;
    if (value.type != RDD_STRING) return;
    size_t size = MIN(value.string.size, (size_t)LONGEST_STATISTIC + 1);
    extreme->string = (rdd_bytes){memcpy(buffer_reset(text, size), value.string.data, size), size};
}

static inline void update_extremes(struct column_writer *writer, rdd_value value) {
    if (value.type == RDD_DOUBLE && isnan(value.real)) return;
    bool first = writer->least.type == RDD_VOID;
    if (first || is_less(&value, &writer->least))
        keep_extreme(&writer->least, &writer->least_text, value);
    if (first || is_less(&writer->greatest, &value))
        keep_extreme(&writer->greatest, &writer->greatest_text, value);
}

/* `zero` is the zero to write, since the format wants -0.0 as a least and 0.0 as a greatest. */
static rdd_bytes statistic(const struct column_writer *writer, rdd_value value, double zero,
                           struct arena *arena) {
    if (value.type == RDD_DOUBLE && value.real == 0) value.real = zero;
    struct buffer padded = {0}, plain = {0};
    rdd_bytes cell = value_cell(&value);
    memcpy(buffer_reset(&padded, cell.size), cell.data, cell.size);
    append_value(&writer->type, buffer_bytes(&padded), &plain);
    rdd_bytes kept = {arena_copy(arena, plain.data, plain.size), plain.size};
    buffer_fini(&padded);
    buffer_fini(&plain);
    return kept;
}

static struct parquet_statistics statistics_of(const struct column_writer *writer,
                                               struct arena *arena) {
    struct parquet_statistics made = {HAS_NULL_COUNT, .null_count = (int64_t)writer->nulls,
                                      .nan_count = (int64_t)writer->nans};
    if (writer->type.sql == RDD_DOUBLE) made.present |= HAS_NAN_COUNT;
    /* Some readers would skip a chunk that has NaN by the extremes of its other values. */
    if (writer->least.type == RDD_VOID || writer->nans) return made;
    made.min_value = statistic(writer, writer->least, -0.0, arena);
    made.max_value = statistic(writer, writer->greatest, 0.0, arena);
    if (MAX(made.min_value.size, made.max_value.size) <= LONGEST_STATISTIC)
        made.present |= HAS_MIN_VALUE | HAS_MAX_VALUE;
    return made;
}

/* ---- Chunks ---- */

static inline void add_value(struct column_writer *writer, const rdd_column *column, uint32_t row) {
    rdd_sql_type type = writer->type.sql;
    rdd_bytes cell = rdd_cell(column, row);
    uint32_t index;
    bool is_new = true;
    if (!writer->plain && !find_index(writer, cell, &index, &is_new)) {
        stop_dictionary(writer);
        is_new = true;
    }
    if (!writer->plain)
        push_word(&writer->values, index);
    else if (type == RDD_BOOLEAN)
        push_word(&writer->values, cell.data[0] != 0);
    else
        append_plain(&writer->type, cell, &writer->values);
    writer->nans += type == RDD_DOUBLE && isnan(rdd__get_f64(column, row));
    if (is_new) update_extremes(writer, value_in(column, row, type));
}

void column_writer_add(struct column_writer *writer, const rdd_column *column, uint32_t count) {
    for (uint32_t row = 0; row < count; row++) {
        bool present = writer->type.sql != RDD_VOID && !column_is_null(column, row);
        if (present) add_value(writer, column, row);
        writer->nulls += !present;
        push_word(&writer->levels, present);
        if (word_count(&writer->levels) < PAGE_ROWS && writer->values.size < writer->page_bytes)
            continue;
        bool hardly_repeats = word_count(&writer->starts) > word_count(&writer->values) * 3 / 4;
        if (!writer->plain && writer->pages.size == 0 && hardly_repeats) stop_dictionary(writer);
        end_page(writer);
    }
    writer->rows += count;
}

size_t column_writer_bytes(const struct column_writer *writer) {
    return writer->pages.size + writer->values.size + writer->levels.size + writer->entries.size +
           writer->index_of.count * BYTES_PER_ENTRY;
}

struct column_metadata column_writer_finish(struct column_writer *writer, struct buffer *to,
                                            uint64_t offset, struct arena *arena) {
    static const int64_t ENCODINGS[] = {PARQUET_PLAIN, PARQUET_RLE, PARQUET_RLE_DICTIONARY};
    end_page(writer);
    size_t start = to->size, entries = word_count(&writer->starts);
    struct column_metadata chunk = {
        .present = HAS_STATISTICS | (entries ? HAS_DICTIONARY_PAGE_OFFSET : 0),
        .type = writer->type.physical,
        .encodings = {(void *)arena_copy(arena, ENCODINGS, sizeof ENCODINGS), entries ? 3 : 2},
        .codec = writer->compressor->codec,
        .num_values = (int64_t)writer->rows,
        .dictionary_page_offset = (int64_t)(offset + start),
        .statistics = statistics_of(writer, arena)};
    struct page_header header = {HAS_DICTIONARY, PAGE_DICTIONARY,
                                 .dictionary = {.num_values = (int64_t)entries}};
    if (entries) append_page(writer, header, buffer_bytes(&writer->entries), to);
    chunk.data_page_offset = (int64_t)(offset + to->size);
    buffer_append(to, writer->pages.data, writer->pages.size);
    chunk.total_compressed_size = (int64_t)(to->size - start);
    chunk.total_uncompressed_size = (int64_t)writer->uncompressed_bytes;

    struct column_writer next = {writer->compressor, writer->type, writer->page_bytes,
                                 .plain = !suits_dictionary(&writer->type)};
    column_writer_fini(writer);
    *writer = next;
    return chunk;
}

void column_writer_fini(struct column_writer *writer) {
    struct buffer *buffers[] = {&writer->pages,  &writer->least_text, &writer->greatest_text,
                                &writer->starts, &writer->entries,    &writer->levels,
                                &writer->values};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_fini(buffers[i]);
    map_fini(&writer->index_of);
}
