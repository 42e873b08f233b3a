#include "driver/engine/resume/hashes.h"

#include "runtime/base/page_watch.h"
#include "runtime/base/random.h"

#include <unistd.h>
#include <xxhash.h>

enum { MOST_NAMES = 3 };
/* Mappings lie above this, except for a program without PIE and its heap. */
#define HIGH_ADDRESSES ((uint64_t)1 << 38)
#define LOW_ADDRESSES ((uint64_t)1 << 21)

struct address_filter {
    uintptr_t heap_end;
    struct address_ranges mappings; /* read when a word first looks like an address */
};

static struct address_filter filter_new(void) {
    return (struct address_filter){.heap_end = (uintptr_t)sbrk(0)};
}

static uint64_t without_address(struct address_filter *filter, uint64_t word) {
    bool is_low =
        filter->heap_end < HIGH_ADDRESSES && word >= LOW_ADDRESSES && word < filter->heap_end;
    if (!is_low && (word < HIGH_ADDRESSES || word >> 48)) return word;
    if (!filter->mappings.list.count) find_mappings(&filter->mappings);
    if (!ranges_find(&filter->mappings, word)) return word;
    struct portable_address place;
    return address_export(word, &place) ? random_stream(place.module, place.offset) : 1;
}

/* At most GLOBALS_CHUNK_BYTES. */
static uint64_t hash_chunk(struct address_filter *filter, rdd_bytes bytes, uint64_t seed) {
    uint64_t words[GLOBALS_CHUNK_WORDS];
    memcpy(words, bytes.data, bytes.size);
    for (size_t i = 0; i < bytes.size / 8; i++) words[i] = without_address(filter, words[i]);
    return XXH3_64bits_withSeed(words, bytes.size, seed);
}

static uint64_t hash_without_addresses(rdd_bytes bytes, uint64_t seed) {
    struct address_filter filter = filter_new();
    for (struct reader from = {.rest = bytes}; from.rest.size;)
        seed =
            hash_chunk(&filter, read_span(&from, MIN(from.rest.size, GLOBALS_CHUNK_BYTES)), seed);
    array_fini(&filter.mappings.list);
    return seed;
}

/* The node is hashed as it is encoded, so that any field that executors get counts, unless it is
 * cleared here. */
uint64_t hash_node(const struct node *node, const struct buffer *input) {
    struct node bare = *node;
    bare.id = bare.parent_count = bare.epoch = bare.globals = bare.globals_until =
        bare.cached_globals = 0;
    bare.level = RDD_NONE;
    bare.seed = 0;
    bare.name = bare.site = NULL;
    bare.resume = (struct node_resume){0};
    bare.parameters = (rdd_bytes){0};
    uint64_t hash = XXH3_64bits(node->parameters.data, node->parameters.size);
    for (struct function *each = bare.functions; each < bare.functions + NODE_FUNCTIONS; each++) {
        hash = hash_without_addresses(each->env, mix64(hash));
        each->env = (rdd_bytes){0};
        memset(each->broadcasts, 0, sizeof each->broadcasts);
    }
    for (uint32_t i = 0; input && i < node->partitions; i++)
        hash = XXH3_64bits_withSeed(input[i].data, input[i].size, hash);
    struct buffer encoded = {0};
    struct error ignored;
    node_encode(&bare, &encoded, &ignored);
    hash = XXH3_64bits_withSeed(encoded.data, encoded.size, hash);
    buffer_fini(&encoded);
    return hash;
}

/* ---- Globals ---- */

struct variable_sum {
    const struct variable *variable;
    uint64_t sum;
    bool named;
};

struct update {
    struct globals_hash *hash;
    struct address_filter filter;
    ARRAY(struct variable_sum *) changed;
};

static uint64_t place_of(const char *address) {
    struct portable_address place;
    address_export((uintptr_t)address, &place);
    return random_stream(place.module, place.offset);
}

static void *find_or_add(struct map *map, const char *address, size_t size) {
    void *entry = map_get(map, (uintptr_t)address);
    if (!entry) map_put(map, (uintptr_t)address, entry = xcalloc(1, size));
    return entry;
}

/* Zeros count as nothing, so that a chunk that was never visited equals one that was cleared. */
static void update_chunk(void *state, const struct variable *variable, const char *address,
                         rdd_bytes value) {
    struct update *update = state;
    bool is_zero = !value.data[0] && memcmp(value.data, value.data + 1, value.size - 1) == 0;
    uint64_t now = is_zero ? 0 : hash_chunk(&update->filter, value, place_of(address));
    uint64_t *before = find_or_add(&update->hash->chunks, address, sizeof *before);
    struct variable_sum *sum =
        find_or_add(&update->hash->variables, variable->address, sizeof *sum);
    sum->variable = variable;
    sum->sum += now - *before;
    update->hash->total += now - *before;
    *before = now;
    if (!update->changed.count || array_last(&update->changed) != sum)
        array_push(&update->changed, sum);
}

static void name_variable(struct globals_hash *hash, struct variable_sum *sum) {
    if (sum->named || hash->differing_count == MOST_NAMES) return;
    sum->named = true;
    error_set(&hash->differing, "%s%s%s", hash->differing.message,
              hash->differing_count++ ? " and " : "",
              variable_describe(sum->variable, sum->variable->address).text);
}

uint64_t globals_hash_update(struct globals_hash *hash, struct globals *globals, uint32_t version,
                             struct journal *journal) {
    if (hash->version == version) return hash->total;
    struct update update = {.hash = hash, .filter = filter_new()};
    globals_visit_difference(globals, hash->version, version, update_chunk, &update);
    hash->version = version;
    struct buffer fresh = {0};
    array_each (sum, &update.changed) {
        uint64_t value = random_stream((*sum)->sum, place_of((*sum)->variable->address));
        if (map_get(&journal_earlier(journal)->values, value)) continue;
        name_variable(hash, *sum);
        write_u64(&fresh, value);
    }
    if (fresh.size)
        journal_append(journal, STATE_GLOBALS, 0, 0, &(rdd_bytes){fresh.data, fresh.size}, 1);
    buffer_fini(&fresh);
    array_fini(&update.changed);
    array_fini(&update.filter.mappings.list);
    return hash->total;
}

void globals_hash_fini(struct globals_hash *hash) {
    map_each (entry, &hash->chunks) free(entry->value);
    map_each (entry, &hash->variables) free(entry->value);
    map_fini(&hash->chunks);
    map_fini(&hash->variables);
}
