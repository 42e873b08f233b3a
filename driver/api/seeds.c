#include "driver/api/seeds.h"

#include "runtime/base/alloc.h"
#include "runtime/base/random.h"

#include <stdlib.h>
#include <xxhash.h>

static bool has_function(const struct node *node) { return node->functions[0].code != NULL; }

/* Labels and names are used, and not the operator's number, so that seeds outlast new versions. */
static uint64_t own_hash(const struct node *node) {
    uint64_t hash = node->label ? XXH64(node->label, strlen(node->label), 0) : 0;
    for (size_t i = 0; i < NODE_FUNCTIONS; i++) {
        const rdd_code *code = node->functions[i].code;
        if (code && code->name) hash = XXH64(code->name, strlen(code->name), hash);
    }
    if (node->op == OP_RANGE) hash = XXH64(node->parameters.data, node->parameters.size, hash);
    return hash;
}

uint64_t ancestry_of(const struct node *node, uint64_t parents_ancestry) {
    /* Shuffles and the like are left out, since they come and go with the partition counts. */
    if (node->parent_count && !has_function(node)) return parents_ancestry;
    uint64_t hash = own_hash(node);
    return parents_ancestry | (uint64_t)1 << hash % 64 | (uint64_t)1 << hash / 64 % 64;
}

uint64_t seeds_next(struct seeds *seeds, const struct node *node, uint64_t ancestry) {
    if (!has_function(node)) return 0;
    uint64_t kind = random_stream(own_hash(node), ancestry);
    uint64_t *count = map_get(&seeds->counts, kind);
    if (!count) map_put(&seeds->counts, kind, count = xcalloc(1, sizeof *count));
    return random_stream(kind, (*count)++);
}

void seeds_fini(struct seeds *seeds) {
    map_each (entry, &seeds->counts) free(entry->value);
    map_fini(&seeds->counts);
}
