#include "storage/formats/file_set.h"

/* Opening a file costs about as much as reading this many bytes. */
#define OPEN_COST (16 * KIB)
/* A partition smaller than this costs more to schedule than a second thread saves. */
#define SMALLEST_SPLIT (256 * KIB)

/* One for each file follows the struct file_set. Then come each file's block marks, record marks
 * and path, padded to 8 bytes. It has no padding of its own, since it is sent and fingerprinted. */
struct entry {
    uint64_t size;
    int64_t modified;
    uint64_t length;
    uint64_t weight_before;
    uint64_t rest; /* the offset of its marks and path from the set's start */
    uint32_t block_count, record_count;
    uint32_t root;
    uint16_t compression, splittable;
};

void file_list_fini(struct file_list *list) {
    array_fini(&list->files);
    arena_fini(&list->arena);
}

const struct file_set *file_set_pack(const struct pinned_file *files, size_t count,
                                     struct buffer *to) {
    struct file_set set = {.count = count};
    buffer_reset(to, sizeof set + count * sizeof(struct entry));
    for (size_t i = 0; i < count; i++) {
        const struct pinned_file *file = &files[i];
        struct entry entry = {.size = file->size,
                              .modified = file->modified,
                              .length = file->length,
                              .weight_before = set.weight,
                              .rest = to->size,
                              .block_count = (uint32_t)file->blocks.count,
                              .record_count = (uint32_t)file->records.count,
                              .root = file->root,
                              .compression = (uint16_t)file->compression,
                              .splittable = file->splittable};
        memcpy(to->data + sizeof set + i * sizeof entry, &entry, sizeof entry);
        buffer_append(to, file->blocks.items, entry.block_count * sizeof(struct file_mark));
        buffer_append(to, file->records.items, entry.record_count * sizeof(struct file_mark));
        size_t padded = round_up(strlen(file->path) + 1, 8);
        strncpy(buffer_extend(to, padded), file->path, padded);
        set.splittable_count += file->splittable;
        set.compressed_count += file->compression != COMPRESSION_NONE;
        set.length += file->length;
        set.weight += file->length + OPEN_COST;
    }
    return memcpy(to->data, &set, sizeof set);
}

static const struct entry *entries_of(const struct file_set *set) {
    return (const struct entry *)(set + 1);
}

struct pinned_file file_set_get(const struct file_set *set, uint64_t index) {
    const struct entry *entry = entries_of(set) + index;
    const struct file_mark *blocks = (const void *)((const char *)set + entry->rest);
    const struct file_mark *records = blocks + entry->block_count;
    return (struct pinned_file){.path = (const char *)(records + entry->record_count),
                                .size = entry->size,
                                .modified = entry->modified,
                                .length = entry->length,
                                .root = entry->root,
                                .compression = entry->compression,
                                .splittable = entry->splittable,
                                .blocks = {blocks, entry->block_count},
                                .records = {records, entry->record_count}};
}

uint32_t file_set_partitions(const struct file_set *set, struct split_request request) {
    uint64_t count = request.partitions;
    if (count == 0) {
        uint64_t split = MIN(MAX(request.memory / 16, 16 * MIB), 256 * MIB);
        count = round_up(divide_up(set->weight, split), MAX(request.threads, 1));
        count = MIN(count, divide_up(set->weight, SMALLEST_SPLIT));
    }
    if (!set->splittable_count) count = MIN(count, set->count);
    return (uint32_t)MIN(MAX(count, 1), UINT32_MAX);
}

static uint64_t weight_before(const struct file_set *set, uint64_t index) {
    return index < set->count ? entries_of(set)[index].weight_before : set->weight;
}

/* If no file can be split and there are partitions enough, each file gets one of its own. */
static uint64_t share_start(const struct file_set *set, uint32_t partition, uint32_t partitions) {
    return !set->splittable_count && partitions >= set->count
               ? weight_before(set, partition)
               : share_boundary(set->weight, partition, partitions);
}

struct file_walk file_walk(const struct file_set *set, uint32_t partition, uint32_t partitions) {
    struct file_walk walk = {.set = set,
                             .low = share_start(set, partition, partitions),
                             .high = share_start(set, partition + 1, partitions)};
    const struct {
        const struct entry *items;
        size_t count;
    } entries = {entries_of(set), set->count};
    walk.next = array_partition_point(entry, &entries,
                                      entry->weight_before + entry->length + OPEN_COST <= walk.low);
    return walk;
}

/* A file's bytes are spread evenly over its weight, so that even a tiny file splits evenly. */
static uint64_t offset_at(uint64_t point, uint64_t from, uint64_t to, uint64_t length) {
    __extension__ unsigned __int128 within = MIN(MAX(point, from), to) - from;
    return (uint64_t)(within * length / (to - from));
}

bool file_walk_next(struct file_walk *walk, struct file_range *range) {
    const struct file_set *set = walk->set;
    while (walk->next < set->count && weight_before(set, walk->next) < walk->high) {
        const struct entry *entry = entries_of(set) + walk->next;
        uint64_t from = entry->weight_before, to = weight_before(set, walk->next + 1);
        *range = (struct file_range){walk->next++, 0, END_OF_FILE};
        if (!entry->splittable || entry->length == 0) {
            uint64_t middle = from + (to - from) / 2;
            if (middle >= walk->low && middle < walk->high) return true;
            continue;
        }
        range->start = offset_at(walk->low, from, to, entry->length);
        range->end = offset_at(walk->high, from, to, entry->length);
        if (range->start < range->end) return true;
    }
    return false;
}
