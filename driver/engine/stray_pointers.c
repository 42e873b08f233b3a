/* Nothing tells a pointer from a number, so values travel as they are, and a pointer shows itself
 * only by a crash. The address that was touched then lies in one of the driver's mappings, and so
 * does the pointer. Of the words that were sent and point into that mapping, the culprit is the
 * nearest one below the address, since code mostly adds to a pointer. */
#include "driver/engine/stray_pointers.h"

#include "runtime/base/page_watch.h"

/* How far code may reach below a pointer, as `free` does. */
enum { MOST_BYTES_BELOW = 64 };

struct search {
    struct address_range mapping;
    uintptr_t address;
    uintptr_t distance; /* of the best pointer so far; UINTPTR_MAX if there is none */
    struct error *explanation;
};

/* The offset of a pointer in `value` that is better than all so far, or SIZE_MAX. */
static size_t find_better_pointer(struct search *search, rdd_bytes value) {
    size_t found = SIZE_MAX;
    for (size_t at = 0; at + sizeof(uintptr_t) <= value.size; at += sizeof(uintptr_t)) {
        uintptr_t word;
        memcpy(&word, value.data + at, sizeof word);
        if (word < search->mapping.start || word >= search->mapping.end ||
            word > search->address + MOST_BYTES_BELOW)
            continue;
        uintptr_t distance = word > search->address ? word - search->address + MOST_BYTES_BELOW
                                                    : search->address - word;
        if (distance >= search->distance) continue;
        search->distance = distance;
        found = at;
    }
    return found;
}

static void search_variable(void *state, const struct variable *variable, const char *address,
                            rdd_bytes value) {
    struct search *search = state;
    size_t at = find_better_pointer(search, value);
    if (at == SIZE_MAX) return;
    error_set(search->explanation,
              "%s holds a pointer to the driver's memory, which means nothing on an executor; keep "
              "the data itself in a global array or a broadcast, or set the pointer before "
              "rdd_start, or mark it RDD_PER_PROCESS if each process sets its own",
              variable_describe(variable, address + at).text);
}

static void search_function(struct search *search, const struct core *core,
                            const struct inputs *inputs, const struct function *function) {
    static const char remedy[] = "holds a pointer to the driver's memory, which means nothing on "
                                 "an executor; put the data itself in it, or in a broadcast of "
                                 "its own";
    size_t at = find_better_pointer(search, function->env);
    if (at != SIZE_MAX)
        error_set(search->explanation, "the environment of %s, at byte %zu, %s",
                  function->code->name, at, remedy);
    for (uint32_t i = 0; i < function->broadcast_count; i++) {
        const struct node *broadcast = core_node(core, function->broadcasts[i]);
        at = broadcast ? find_better_pointer(search, inputs_broadcast_value(inputs, broadcast))
                       : SIZE_MAX;
        if (at != SIZE_MAX)
            error_set(search->explanation, "broadcast %u of %s, at byte %zu, %s", i,
                      function->code->name, at, remedy);
    }
}

bool stray_pointer_explain(struct globals *globals, const struct core *core,
                           const struct inputs *inputs, uint32_t node, uintptr_t address,
                           struct error *explanation) {
    const struct node *crashed = core_node(core, node);
    struct address_ranges mappings = {0};
    find_mappings(&mappings);
    const struct address_range *mapping = ranges_find(&mappings, address);
    struct search search = {
        .address = address, .distance = UINTPTR_MAX, .explanation = explanation};
    if (crashed && mapping) {
        search.mapping = *mapping;
        for (size_t i = 0; i < NODE_FUNCTIONS; i++)
            search_function(&search, core, inputs, &crashed->functions[i]);
        globals_visit_changed(globals, search_variable, &search);
    }
    array_fini(&mappings.list);
    return search.distance != UINTPTR_MAX;
}
