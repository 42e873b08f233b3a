/* Writes are tracked by userfaultfd's asynchronous write protection, which Linux has from 6.7 on.
 * The kernel itself resolves each fault and marks the page, so unlike mprotect it needs no signal
 * handler, and system calls can still write to the pages. One ioctl lists the marked pages and
 * protects them again. Without it, every page in use is reported as written. */
#include "runtime/base/page_watch.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's interface, which the headers of older systems lack. */
enum { USER_MODE_ONLY = 1, PROTECT_UNPOPULATED = 1 << 13, PROTECT_ASYNCHRONOUSLY = 1 << 15 };
enum { REGISTER_FOR_WRITES = 2 };
enum { SCAN_PROTECTS = 1, SCAN_NEEDS_ASYNCHRONOUS = 2, CATEGORY_WRITTEN = 2 };

struct scan_region {
    uint64_t start, end, categories;
};

struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, required, any_of, reported;
};

#define SCAN_PAGES _IOWR('f', 16, struct scan_request)
#define PAGE_IS_PRESENT_OR_SWAPPED ((uint64_t)3 << 62)

static uintptr_t page_size(void) { return (uintptr_t)sysconf(_SC_PAGESIZE); }

static int open_pagemap(void) { return open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC); }

static void add_range(struct address_ranges *ranges, uintptr_t start, uintptr_t end) {
    if (ranges->list.count && array_last(&ranges->list).end == start)
        array_last(&ranges->list).end = end;
    else if (start < end)
        array_push(&ranges->list, (struct address_range){start, end});
}

/* Either list may be NULL. `anonymous` gets the mappings that no file backs. */
static void read_mappings(struct address_ranges *all, struct address_ranges *anonymous) {
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;) {
        char *rest;
        struct address_range range = {.start = strtoull(line, &rest, 16)};
        range.end = strtoull(rest + 1, &rest, 16);
        if (all) array_push(&all->list, range);
        if (anonymous && strstr(rest, " 00:00 0 ")) array_push(&anonymous->list, range);
    }
    free(line);
    if (maps) fclose(maps);
}

void find_mappings(struct address_ranges *mappings) { read_mappings(mappings, NULL); }

const struct address_range *ranges_find(const struct address_ranges *ranges, uintptr_t address) {
    size_t at = array_partition_point(range, &ranges->list, range->end <= address);
    bool found = at < ranges->list.count && ranges->list.items[at].start <= address;
    return found ? &ranges->list.items[at] : NULL;
}

void find_used_pages(struct address_range range, struct address_ranges *used) {
    struct address_ranges anonymous = {0};
    read_mappings(NULL, &anonymous);
    int pagemap = open_pagemap();
    uintptr_t page = page_size();
    uint64_t entries[1024];
    for (uintptr_t at = range.start / page * page; at < range.end;) {
        bool known = pread(pagemap, entries, sizeof entries,
                           (off_t)(at / page * sizeof *entries)) == sizeof entries;
        for (size_t i = 0; i < COUNT_OF(entries) && at < range.end; i++, at += page)
            if (!known || entries[i] & PAGE_IS_PRESENT_OR_SWAPPED || !ranges_find(&anonymous, at))
                add_range(used, at, at + page);
    }
    if (pagemap >= 0) close(pagemap);
    array_fini(&anonymous.list);
}

/* `written` may be NULL. */
static bool scan(const struct page_watch *watch, struct address_ranges *written) {
    struct scan_region regions[256];
    struct scan_request request = {.size = sizeof request,
                                   .flags = SCAN_PROTECTS | SCAN_NEEDS_ASYNCHRONOUS,
                                   .start = watch->pages.start,
                                   .end = watch->pages.end,
                                   .regions = (uintptr_t)regions,
                                   .region_count = COUNT_OF(regions),
                                   .required = CATEGORY_WRITTEN,
                                   .reported = CATEGORY_WRITTEN};
    for (; request.start < request.end; request.start = request.walk_end) {
        int count = ioctl(watch->pagemap, SCAN_PAGES, &request);
        if (count < 0) return false;
        for (int i = 0; written && i < count; i++)
            add_range(written, regions[i].start, regions[i].end);
    }
    return true;
}

void page_watch_init(struct page_watch *watch, struct address_range range) {
    range = (struct address_range){range.start / page_size() * page_size(),
                                   round_up(range.end, page_size())};
    *watch =
        (struct page_watch){.pages = range,
                            .faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY),
                            .pagemap = open_pagemap()};
    struct uffdio_api api = {UFFD_API, .features = PROTECT_UNPOPULATED | PROTECT_ASYNCHRONOUSLY};
    struct uffdio_register registration = {{range.start, range.end - range.start},
                                           .mode = REGISTER_FOR_WRITES};
    if (ioctl(watch->faults, UFFDIO_API, &api) != 0 ||
        ioctl(watch->faults, UFFDIO_REGISTER, &registration) != 0 || !scan(watch, NULL))
        page_watch_fini(watch);
}

void page_watch_collect(struct page_watch *watch, struct address_ranges *written) {
    if (watch->faults < 0 || !scan(watch, written)) find_used_pages(watch->pages, written);
}

void page_watch_fini(struct page_watch *watch) {
    if (watch->faults >= 0) close(watch->faults);
    if (watch->pagemap >= 0) close(watch->pagemap);
    watch->faults = watch->pagemap = -1;
}
