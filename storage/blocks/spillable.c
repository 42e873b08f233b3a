#include "storage/blocks/spillable.h"

#include "runtime/base/assert.h"
#include "runtime/base/cpu.h"

void spillable_init(struct spillable *spillable, struct disk_file *file, bool in_memory) {
    *spillable = (struct spillable){.in_memory = in_memory,
                                    .on_disk = !in_memory,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .file = file};
}

static void leave_memory(struct spillable *spillable) {
    array_each (page, &spillable->pages) page_release(*page);
    array_fini(&spillable->pages);
    spillable->in_memory = false;
    spillable->memory_bytes = 0;
}

void spillable_fini(struct spillable *spillable) {
    leave_memory(spillable);
    array_fini(&spillable->extents);
    disk_file_release(spillable->file);
}

/* Finds a place in the file for the spillable's next `size` bytes, which begin at `start`. */
static uint64_t add_extent(struct spillable *spillable, uint64_t start, uint64_t size) {
    struct extent extent = {start, disk_file_extend(spillable->file, size)};
    const struct extent *last = spillable->extents.count ? &array_last(&spillable->extents) : NULL;
    if (!last || extent.offset - last->offset != extent.start - last->start)
        array_push(&spillable->extents, extent);
    return extent.offset;
}

static void advance(rdd_bytes *rest, size_t size) {
    *rest = (rdd_bytes){rest->data + size, rest->size - size};
}

/* A page is not in the processor's cache. Asking for its lines ahead is quicker than memcpy. */
WIDER_VECTORS static void copy_to_cold(char *to, const char *from, size_t size) {
    enum { LINE = 64, AHEAD = 32 * LINE };
    size_t done = 0;
    for (; done + AHEAD < size; done += LINE) {
        __builtin_prefetch(to + done + AHEAD, 1);
        memcpy(to + done, from + done, LINE);
    }
    memcpy(to + done, from + done, size - done);
}

static size_t fill_page(struct page *page, rdd_bytes *rest) {
    size_t size = MIN(rest->size, page_room(page));
    copy_to_cold(page->data + page->filled, rest->data, size);
    page->filled += size;
    advance(rest, size);
    return size;
}

bool spillable_append(struct spillable *spillable, rdd_bytes *rest, struct error *error) {
    pthread_mutex_lock(&spillable->lock);
    bool kept = spillable->in_memory || spillable->on_disk;
    if (spillable->on_disk) {
        kept = disk_file_write(spillable->file, add_extent(spillable, spillable->size, rest->size),
                               *rest, error);
        spillable->size += rest->size;
        advance(rest, rest->size);
    } else if (spillable->pages.count) {
        spillable->size += fill_page(array_last(&spillable->pages), rest);
    }
    pthread_mutex_unlock(&spillable->lock);
    return kept;
}

static void link_page(struct spillable *spillable, struct page *page, uint64_t start) {
    page->start = start;
    array_push(&spillable->pages, page);
    spillable->memory_bytes += page->size;
}

void spillable_add_page(struct spillable *spillable, struct page *page) {
    pthread_mutex_lock(&spillable->lock);
    if (spillable->in_memory)
        link_page(spillable, page, spillable->size);
    else
        page_release(page);
    pthread_mutex_unlock(&spillable->lock);
}

static void trim_last_page(struct spillable *spillable, size_t spare) {
    struct page *last = array_last(&spillable->pages);
    if (page_room(last) <= spare || pool_fitted_size(last->pool, last->filled) == last->size)
        return;
    spillable->pages.count--;
    spillable->memory_bytes -= last->size;
    for (rdd_bytes rest = {last->data, last->filled}; rest.size;) {
        struct page *page = page_new(last->pool, pool_fitted_size(last->pool, rest.size));
        link_page(spillable, page, spillable->size - rest.size);
        fill_page(page, &rest);
    }
    page_release(last);
}

bool spillable_seal(struct spillable *spillable, size_t spare) {
    pthread_mutex_lock(&spillable->lock);
    if (spillable->pages.count) trim_last_page(spillable, spare);
    spillable->sealed = spillable->in_memory || spillable->on_disk;
    pthread_mutex_unlock(&spillable->lock);
    return spillable->sealed;
}

static bool write_pages(struct spillable *spillable, struct error *error) {
    spillable->extents.count = 0;
    uint64_t offset = add_extent(spillable, 0, spillable->size);
    array_each (item, &spillable->pages) {
        rdd_bytes bytes = {(*item)->data, (*item)->filled};
        if (!disk_file_write(spillable->file, offset + (*item)->start, bytes, error)) return false;
    }
    return true;
}

bool spillable_spill(struct spillable *spillable, struct error *error) {
    pthread_mutex_lock(&spillable->lock);
    if (!spillable->on_disk)
        spillable->on_disk = spillable->in_memory && write_pages(spillable, error);
    if (spillable->on_disk) leave_memory(spillable);
    pthread_mutex_unlock(&spillable->lock);
    return spillable->on_disk;
}

void spillable_abandon(struct spillable *spillable) {
    pthread_mutex_lock(&spillable->lock);
    if (!spillable->sealed) leave_memory(spillable);
    pthread_mutex_unlock(&spillable->lock);
}

void spillable_share_disk(struct spillable *spillable, const struct spillable *spilled) {
    ASSERT(spillable->sealed && spilled->on_disk && spillable->size == spilled->size);
    pthread_mutex_lock(&spillable->lock);
    if (!spillable->on_disk) {
        disk_file_release(spillable->file);
        spillable->file = disk_file_retain(spilled->file);
        spillable->extents.count = 0;
        array_each (extent, &spilled->extents) array_push(&spillable->extents, *extent);
        spillable->on_disk = true;
    }
    pthread_mutex_unlock(&spillable->lock);
}

/* The retained page that holds `offset`; NULL if the spillable is not in memory. */
static struct page *find_page(struct spillable *spillable, uint64_t offset) {
    pthread_mutex_lock(&spillable->lock);
    size_t after = array_partition_point(page, &spillable->pages, (*page)->start <= offset);
    struct page *page = after ? page_retain(spillable->pages.items[after - 1]) : NULL;
    pthread_mutex_unlock(&spillable->lock);
    return page;
}

bool spillable_copy(struct spillable *spillable, uint64_t offset, char *to, size_t size) {
    for (size_t done = 0; done < size;) {
        struct page *page = find_page(spillable, offset + done);
        if (!page) return false;
        size_t skip = offset + done - page->start;
        size_t piece = MIN(size - done, page->filled - skip);
        memcpy(to + done, page->data + skip, piece);
        page_release(page);
        done += piece;
    }
    return true;
}

bool spillable_crosses_page(struct spillable *spillable, uint64_t offset, size_t size) {
    struct page *page = find_page(spillable, offset);
    bool crosses = page && offset + size > page->start + page->filled;
    page_release(page);
    return crosses;
}

static bool keep_open(struct spillable_reader *reader, struct disk_file *file,
                      struct error *error) {
    array_each (open, &reader->open_files)
        if (*open == file) return true;
    if (!disk_file_open(file, error)) return false;
    array_push(&reader->open_files, disk_file_retain(file));
    return true;
}

/* Needs no lock: only appending changes the extents of a spillable on disk. */
static bool copy_from_disk(const struct spillable *spillable, uint64_t offset, char *to,
                           size_t size, struct error *error) {
    size_t next = array_partition_point(extent, &spillable->extents, extent->start <= offset);
    for (size_t done = 0; done < size; next++) {
        const struct extent *extent = &spillable->extents.items[next - 1];
        uint64_t end = next < spillable->extents.count ? extent[1].start : UINT64_MAX;
        size_t piece = MIN(size - done, end - offset - done);
        uint64_t from = extent->offset + (offset + done - extent->start);
        if (!disk_file_read(spillable->file, from, to + done, piece, error)) return false;
        done += piece;
    }
    return true;
}

bool spillable_read(struct spillable *spillable, uint64_t offset, size_t size,
                    struct spillable_reader *reader, rdd_bytes *bytes, struct error *error) {
    ASSERT(offset + size <= spillable->size);
    page_release(reader->page);
    struct page *page = reader->page = find_page(spillable, offset);
    reader->from_disk = false;
    if (page && offset + size <= page->start + page->filled) {
        *bytes = (rdd_bytes){page->data + (offset - page->start), size};
        return true;
    }
    page_release(page);
    reader->page = NULL;
    char *to = buffer_reset(&reader->copy, size);
    *bytes = (rdd_bytes){to, size};
    if (spillable_copy(spillable, offset, to, size)) return true;
    reader->from_disk = true;
    if (!spillable->on_disk) return fail(error, "its bytes have been given up");
    return keep_open(reader, spillable->file, error) &&
           copy_from_disk(spillable, offset, to, size, error);
}

void spillable_reader_fini(struct spillable_reader *reader) {
    page_release(reader->page);
    array_each (file, &reader->open_files) {
        disk_file_close(*file);
        disk_file_release(*file);
    }
    array_fini(&reader->open_files);
    buffer_fini(&reader->copy);
    reader->page = NULL;
}
