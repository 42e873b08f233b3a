#include "storage/formats/parquet/footer.h"

#include "runtime/data/schema.h"

/* Enough for millions of column chunks. */
#define MAX_FOOTER_BYTES (256 * MIB)

struct trailer {
    uint32_t footer_size;
    char magic[PARQUET_MAGIC_SIZE];
};

static bool read_footer_size(struct file_reader *reader, uint32_t *size) {
    char magic[PARQUET_MAGIC_SIZE];
    struct trailer trailer;
    uint64_t frame = sizeof magic + sizeof trailer, file_size = reader->file.size;
    if (file_size < frame) return file_refuse(reader, "it is too short to be a Parquet file");
    if (!file_read_stored(reader, file_size - sizeof trailer, &trailer, sizeof trailer))
        return false;
    if (memcmp(trailer.magic, "PARE", sizeof magic) == 0)
        return file_refuse(reader, "it is encrypted; save it again without encryption");
    if (memcmp(trailer.magic, PARQUET_MAGIC, sizeof magic) != 0) {
        if (!file_read_stored(reader, 0, magic, sizeof magic)) return false;
        return file_refuse(reader,
                           memcmp(magic, PARQUET_MAGIC, sizeof magic) == 0
                               ? "it is a Parquet file that is cut off, or still being written"
                               : "it is not a Parquet file");
    }
    *size = trailer.footer_size;
    if (*size > file_size - frame) return file_refuse(reader, "its Parquet footer is damaged");
    return *size <= MAX_FOOTER_BYTES ||
           file_refuse(reader, "its Parquet footer is over 256 MiB; use larger row groups");
}

static bool is_leaf(const struct schema_element *element) {
    return element->present & HAS_TYPE && element->num_children == 0;
}

/* Moves `at` past one subtree of the schema, and counts its leaves. */
static bool pass_subtree(const struct file_metadata *metadata, size_t *at, size_t *leaves) {
    for (uint64_t pending = 1; pending > 0; pending--) {
        if (*at == metadata->schema.count) return false;
        const struct schema_element *element = &metadata->schema.items[(*at)++];
        if ((uint64_t)element->num_children > metadata->schema.count) return false;
        pending += (uint64_t)element->num_children;
        *leaves += is_leaf(element);
    }
    return true;
}

static struct parquet_column column_of(const struct schema_element *element, size_t leaf,
                                       struct arena *arena) {
    struct parquet_column column = {.name =
                                        arena_copy(arena, element->name.data, element->name.size),
                                    .optional = element->repetition_type == REPETITION_OPTIONAL,
                                    .leaf = leaf};
    if (!is_leaf(element) || element->repetition_type == REPETITION_REPEATED)
        column.problem = "is a list, map or struct, and nested types are not supported; select "
                         "the other columns";
    else if (!parquet_type_of(element, &column.type))
        column.problem =
            "has a type that is not valid, or a decimal of more than 38 digits; select "
            "the other columns";
    if (column.problem) column.type = (struct parquet_type){.sql = RDD_STRING};
    return column;
}

static bool list_columns(struct parquet_footer *footer, struct arena *arena) {
    const struct file_metadata *metadata = &footer->metadata;
    footer->columns = ARENA_ARRAY(arena, struct parquet_column, footer->column_count);
    size_t at = 1, leaves = 0;
    for (uint32_t i = 0; i < footer->column_count; i++) {
        size_t first = at, leaf = leaves;
        if (!pass_subtree(metadata, &at, &leaves)) return false;
        footer->columns[i] = column_of(&metadata->schema.items[first], leaf, arena);
    }
    uint64_t rows = 0;
    for (size_t i = 0; i < metadata->row_groups.count; i++) {
        const struct row_group *group = &metadata->row_groups.items[i];
        if (group->columns.count != leaves || group->num_rows < 0) return false;
        /* A count of rows reads no page, so the chunks must confirm the number. */
        for (size_t leaf = 0; leaf < leaves; leaf++) {
            const struct column_chunk *chunk = &group->columns.items[leaf];
            if (chunk->present & HAS_META_DATA && chunk->meta_data.num_values < group->num_rows)
                return false;
        }
        rows += (uint64_t)group->num_rows;
    }
    /* Some writers leave the total at 0. */
    return at == metadata->schema.count && (leaves || !rows) &&
           (!metadata->num_rows || rows == (uint64_t)metadata->num_rows);
}

bool parquet_footer_read(struct file_reader *reader, struct arena *arena,
                         struct parquet_footer *footer) {
    uint32_t size;
    if (!read_footer_size(reader, &size)) return false;
    char *bytes = arena_zeroed(arena, size + PADDING);
    if (!file_read_stored(reader, reader->file.size - sizeof(struct trailer) - size, bytes, size))
        return false;
    *footer = (struct parquet_footer){0};
    struct reader input = {.rest = {bytes, size}};
    thrift_read(&input, &FILE_METADATA, &footer->metadata, arena);
    if (!input.failed && footer->metadata.schema.count > 0) {
        int64_t count = footer->metadata.schema.items[0].num_children;
        if (count > MAX_COLUMNS && (uint64_t)count < footer->metadata.schema.count)
            return file_refuse(reader, "it has more than %d columns", MAX_COLUMNS);
        footer->column_count = (uint32_t)MIN((uint64_t)count, MAX_COLUMNS);
        if (list_columns(footer, arena)) return true;
    }
    return file_refuse(reader, "its Parquet footer is damaged");
}

uint64_t chunk_offset(const struct column_metadata *chunk) {
    /* Some writers give an offset of 0 for a page that is not there. */
    int64_t dictionary = chunk->dictionary_page_offset, data = chunk->data_page_offset;
    return (uint64_t)(dictionary > 0 && (dictionary < data || data == 0) ? dictionary : data);
}
