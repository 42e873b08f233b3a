#include "runtime/plan/address.h"

#include "runtime/base/alloc.h"

#include <link.h>
#include <string.h>
#include <xxhash.h>

struct search {
    struct portable_address portable;
    uintptr_t address;
};

rdd_bytes module_note(const struct dl_phdr_info *module, const char *owner, uint32_t type) {
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type != PT_NOTE) continue;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const char *notes = (const char *)(module->dlpi_addr + segment->p_vaddr);
        size_t alignment = MAX(segment->p_align, 4);
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(notes + at);
            size_t body = round_up(at + sizeof *note + note->n_namesz, alignment);
            if (note->n_type == type && note->n_namesz == strlen(owner) + 1 &&
                memcmp(note + 1, owner, note->n_namesz) == 0)
                return (rdd_bytes){notes + body, note->n_descsz};
            at = round_up(body + note->n_descsz, alignment);
        }
    }
    return (rdd_bytes){0};
}

/* A module that was linked without a build id is known by its path. */
static uint64_t module_id(const struct dl_phdr_info *module) {
    rdd_bytes id = module_note(module, "GNU", NT_GNU_BUILD_ID);
    if (!id.data) id = rdd_text(module->dlpi_name);
    return XXH64(id.data, id.size, 0) | 1;
}

static bool holds(const struct dl_phdr_info *module, uintptr_t offset) {
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz) return true;
    }
    return false;
}

static int match_address(struct dl_phdr_info *module, size_t size, void *state) {
    (void)size;
    struct search *search = state;
    uintptr_t offset = search->address - module->dlpi_addr;
    if (!holds(module, offset)) return 0;
    search->portable = (struct portable_address){module_id(module), offset};
    return 1;
}

static int match_module(struct dl_phdr_info *module, size_t size, void *state) {
    (void)size;
    struct search *search = state;
    if (!holds(module, search->portable.offset) || module_id(module) != search->portable.module)
        return 0;
    search->address = module->dlpi_addr + search->portable.offset;
    return 1;
}

bool address_export(uintptr_t address, struct portable_address *portable) {
    struct search search = {.address = address};
    bool found = !address || dl_iterate_phdr(match_address, &search);
    *portable = search.portable;
    return found;
}

bool address_import(struct portable_address portable, uintptr_t *address) {
    struct search search = {.portable = portable};
    bool found = !portable.module || dl_iterate_phdr(match_module, &search);
    *address = search.address;
    return found;
}
