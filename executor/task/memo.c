#include "executor/task/memo.h"

#include "runtime/base/hash.h"
#include "runtime/base/pages.h"

struct memo_pages {
    size_t capacity; /* for entries; 0 if they have only been measured */
    size_t size;     /* of all the entries */
    char entries[];
};

struct entry {
    struct fingerprint keys;
    size_t size; /* of the whole */
    char contents[];
};

static struct fingerprint fingerprint_of(const rdd_column *keys, uint32_t count, uint64_t seed) {
    XXH128_hash_t parts[3] = {{seed, count}};
    if (column_is_dense(keys)) {
        parts[1] = bulk_hash128(rdd_cell(keys, 0).data, column_bytes(keys, count));
        parts[2] = bulk_hash128(keys->starts, keys->starts ? count * sizeof *keys->starts : 0);
    } else {
        struct buffer packed = {0};
        batch_pack_onto(&(rdd_batch){count, 1, .columns = keys}, &packed);
        parts[1] = bulk_hash128(packed.data, packed.size);
        buffer_fini(&packed);
    }
    XXH128_hash_t hash = bulk_hash128(parts, sizeof parts);
    return (struct fingerprint){hash.low64, hash.high64};
}

static struct entry *entry_at(const struct memo *memo, size_t position) {
    return (struct entry *)(void *)(memo->pages->entries + position);
}

static struct memo_pages *memo_pages_new(size_t capacity) {
    struct memo_pages *pages = pages_try_new(sizeof *pages + capacity);
    if (pages) *pages = (struct memo_pages){.capacity = capacity};
    return pages;
}

static void memo_pages_free(struct memo_pages *pages) {
    if (pages) pages_free(pages, sizeof *pages + pages->capacity);
}

static void open_memo(struct memo *memo) {
    memo->name = memo->last.low;
    struct memo_pages *found = pages_take_kept(memo->name);
    if (found && found->capacity) {
        memo->pages = found;
        memo->state = MEMO_REPLAYING;
        return;
    }
    /* One that would push out most others is unlikely to last until its next use. */
    if (found && found->size <= pages_keepable() / 2) memo->pages = memo_pages_new(found->size);
    memo->state = memo->pages ? MEMO_RECORDING : MEMO_MEASURING;
    memo_pages_free(found);
}

const void *memo_recall(struct memo *memo, const rdd_column *keys, uint32_t count) {
    if (!memo_wants_keys(memo)) return NULL;
    if (count == 0) {
        if (memo->state != MEMO_REPLAYING) memo_close(memo, false);
        return NULL;
    }
    memo->last = fingerprint_of(keys, count, memo->seed);
    if (memo->state == MEMO_UNOPENED) open_memo(memo);
    if (memo->state != MEMO_REPLAYING || memo->size == memo->pages->size) return NULL;
    const struct entry *entry = entry_at(memo, memo->size);
    if (entry->keys.low != memo->last.low || entry->keys.high != memo->last.high) return NULL;
    memo->size += entry->size;
    return entry->contents;
}

void *memo_add(struct memo *memo, size_t size) {
    size_t position = memo->size;
    size = sizeof(struct entry) + round_up(size, _Alignof(struct entry));
    memo->size += size;
    if (memo->state == MEMO_MEASURING) return NULL;
    if (memo->state != MEMO_RECORDING || memo->size > memo->pages->capacity) {
        memo_close(memo, false); /* the keys have changed since the last round */
        return NULL;
    }
    struct entry *entry = entry_at(memo, position);
    *entry = (struct entry){memo->last, size};
    return entry->contents;
}

const void *memo_next_recalled(const struct memo *memo, size_t *position) {
    if (memo->state != MEMO_REPLAYING || *position == memo->size) return NULL;
    const struct entry *entry = entry_at(memo, *position);
    *position += entry->size;
    return entry->contents;
}

void memo_close(struct memo *memo, bool keep) {
    if (keep && memo->state == MEMO_MEASURING) memo->pages = memo_pages_new(0);
    struct memo_pages *pages = memo->pages;
    if (keep && pages) {
        if (memo->state != MEMO_REPLAYING) pages->size = memo->size;
        pages_keep(memo->name, pages, sizeof *pages + pages->capacity);
    } else {
        memo_pages_free(pages);
    }
    *memo = (struct memo){.state = MEMO_OFF};
}
