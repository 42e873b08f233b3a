/* Asks the kernel which pages of this process were written, so that large memory need not be read
 * to learn that it is unchanged. One thread at a time. */
#ifndef RUNTIME_BASE_PAGE_WATCH_H
#define RUNTIME_BASE_PAGE_WATCH_H

#include "runtime/base/array.h"

#include <stdbool.h>

struct address_range {
    uintptr_t start;
    uintptr_t end;
};

struct address_ranges {
    ARRAY(struct address_range) list;
};

/* Adds the parts of `range` that may hold anything but zeros: all but the anonymous pages that
 * were never touched. */
void find_used_pages(struct address_range range, struct address_ranges *used);

/* The process's mappings, in order of address. */
void find_mappings(struct address_ranges *mappings);
/* NULL if none of the ranges, which are in order, holds the address. */
const struct address_range *ranges_find(const struct address_ranges *ranges, uintptr_t address);

struct page_watch {
    struct address_range pages;
    int faults; /* a userfaultfd, or -1 if the kernel cannot watch the pages */
    int pagemap;
};

void page_watch_init(struct page_watch *watch, struct address_range range);
/* Adds every page that was written since the last call, or since page_watch_init, and perhaps
 * others. Writes by the kernel count, as for read(2). */
void page_watch_collect(struct page_watch *watch, struct address_ranges *written);
void page_watch_fini(struct page_watch *watch);

#endif
