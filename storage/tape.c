#include "tape.h"

void tape_init(struct tape *tape, struct disk_file *file, bool in_memory) {
    *tape = (struct tape){.in_memory = in_memory,
                          .on_disk = !in_memory,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .file = file};
}

static void leave_memory(struct tape *tape) {
    array_each (page, &tape->pages) page_release(*page);
    array_fini(&tape->pages);
    tape->in_memory = false;
    tape->memory_bytes = 0;
}

void tape_fini(struct tape *tape) {
    leave_memory(tape);
    array_fini(&tape->runs);
    disk_file_release(tape->file);
}

/* Finds a place in the file for the tape's next `size` bytes, which begin at `start`. */
static uint64_t add_run(struct tape *tape, uint64_t start, uint64_t size) {
    struct run run = {start, disk_file_extend(tape->file, size)};
    const struct run *last = tape->runs.count ? &array_last(&tape->runs) : NULL;
    if (!last || run.offset - last->offset != run.start - last->start) array_push(&tape->runs, run);
    return run.offset;
}

static void advance(rdd_bytes *rest, size_t size) {
    *rest = (rdd_bytes){rest->data + size, rest->size - size};
}

static size_t fill_page(struct page *page, rdd_bytes *rest) {
    size_t size = MIN(rest->size, page_room(page));
    memcpy(page->data + page->filled, rest->data, size);
    page->filled += size;
    advance(rest, size);
    return size;
}

bool tape_append(struct tape *tape, rdd_bytes *rest, struct error *error) {
    pthread_mutex_lock(&tape->lock);
    bool kept = tape->in_memory || tape->on_disk;
    if (tape->on_disk) {
        kept = disk_file_write(tape->file, add_run(tape, tape->size, rest->size), *rest, error);
        tape->size += rest->size;
        advance(rest, rest->size);
    } else if (tape->pages.count) {
        tape->size += fill_page(array_last(&tape->pages), rest);
    }
    pthread_mutex_unlock(&tape->lock);
    return kept;
}

static void link_page(struct tape *tape, struct page *page, uint64_t start) {
    page->start = start;
    array_push(&tape->pages, page);
    tape->memory_bytes += page->size;
}

void tape_add_page(struct tape *tape, struct page *page) {
    pthread_mutex_lock(&tape->lock);
    if (tape->in_memory)
        link_page(tape, page, tape->size);
    else
        page_release(page);
    pthread_mutex_unlock(&tape->lock);
}

static void trim_last_page(struct tape *tape, size_t spare) {
    struct page *loose = array_last(&tape->pages);
    if (page_room(loose) <= spare || pool_fitted_size(loose->pool, loose->filled) == loose->size)
        return;
    tape->pages.count--;
    tape->memory_bytes -= loose->size;
    for (rdd_bytes rest = {loose->data, loose->filled}; rest.size;) {
        struct page *page = page_new(loose->pool, pool_fitted_size(loose->pool, rest.size));
        link_page(tape, page, tape->size - rest.size);
        fill_page(page, &rest);
    }
    page_release(loose);
}

bool tape_seal(struct tape *tape, size_t spare) {
    pthread_mutex_lock(&tape->lock);
    if (tape->pages.count) trim_last_page(tape, spare);
    tape->sealed = tape->in_memory || tape->on_disk;
    pthread_mutex_unlock(&tape->lock);
    return tape->sealed;
}

static bool write_pages(struct tape *tape, struct error *error) {
    tape->runs.count = 0;
    uint64_t offset = add_run(tape, 0, tape->size);
    array_each (item, &tape->pages) {
        rdd_bytes bytes = {(*item)->data, (*item)->filled};
        if (!disk_file_write(tape->file, offset + (*item)->start, bytes, error)) return false;
    }
    return true;
}

bool tape_spill(struct tape *tape, struct error *error) {
    pthread_mutex_lock(&tape->lock);
    if (!tape->on_disk) tape->on_disk = tape->in_memory && write_pages(tape, error);
    if (tape->on_disk) leave_memory(tape);
    pthread_mutex_unlock(&tape->lock);
    return tape->on_disk;
}

void tape_abandon(struct tape *tape) {
    pthread_mutex_lock(&tape->lock);
    if (!tape->sealed) leave_memory(tape);
    pthread_mutex_unlock(&tape->lock);
}

void tape_share_disk(struct tape *tape, const struct tape *spilled) {
    pthread_mutex_lock(&tape->lock);
    if (!tape->on_disk) {
        disk_file_release(tape->file);
        tape->file = disk_file_retain(spilled->file);
        tape->runs.count = 0;
        array_each (run, &spilled->runs) array_push(&tape->runs, *run);
        tape->on_disk = true;
    }
    pthread_mutex_unlock(&tape->lock);
}

/* The retained page that holds `offset`; NULL if the tape is not in memory. */
static struct page *find_page(struct tape *tape, uint64_t offset) {
    pthread_mutex_lock(&tape->lock);
    size_t after = array_partition_point(page, &tape->pages, (*page)->start <= offset);
    struct page *page = after ? page_retain(tape->pages.items[after - 1]) : NULL;
    pthread_mutex_unlock(&tape->lock);
    return page;
}

static bool copy_from_memory(struct tape *tape, uint64_t offset, char *to, size_t size) {
    for (size_t done = 0; done < size;) {
        struct page *page = find_page(tape, offset + done);
        if (!page) return false;
        size_t skip = offset + done - page->start;
        size_t piece = MIN(size - done, page->filled - skip);
        memcpy(to + done, page->data + skip, piece);
        page_release(page);
        done += piece;
    }
    return true;
}

static bool keep_open(struct tape_reader *reader, struct disk_file *file, struct error *error) {
    array_each (open, &reader->open_files)
        if (*open == file) return true;
    if (!disk_file_open(file, error)) return false;
    array_push(&reader->open_files, disk_file_retain(file));
    return true;
}

/* Needs no lock: only appending changes the runs of a tape on disk. */
static bool copy_from_disk(const struct tape *tape, uint64_t offset, char *to, size_t size,
                           struct error *error) {
    size_t next = array_partition_point(run, &tape->runs, run->start <= offset);
    for (size_t done = 0; done < size; next++) {
        const struct run *run = &tape->runs.items[next - 1];
        uint64_t end = next < tape->runs.count ? run[1].start : UINT64_MAX;
        size_t piece = MIN(size - done, end - offset - done);
        uint64_t from = run->offset + (offset + done - run->start);
        if (!disk_file_read(tape->file, from, to + done, piece, error)) return false;
        done += piece;
    }
    return true;
}

bool tape_read(struct tape *tape, uint64_t offset, size_t size, struct tape_reader *reader,
               rdd_bytes *bytes, struct error *error) {
    page_release(reader->page);
    struct page *page = reader->page = find_page(tape, offset);
    reader->from_disk = false;
    if (page && offset + size <= page->start + page->filled) {
        *bytes = (rdd_bytes){page->data + (offset - page->start), size};
        return true;
    }
    page_release(page);
    reader->page = NULL;
    char *to = buffer_reset(&reader->copy, size);
    *bytes = (rdd_bytes){to, size};
    if (copy_from_memory(tape, offset, to, size)) return true;
    reader->from_disk = true;
    if (!tape->on_disk) return fail(error, "its bytes have been given up");
    return keep_open(reader, tape->file, error) && copy_from_disk(tape, offset, to, size, error);
}

void tape_reader_fini(struct tape_reader *reader) {
    page_release(reader->page);
    array_each (file, &reader->open_files) {
        disk_file_close(*file);
        disk_file_release(*file);
    }
    array_fini(&reader->open_files);
    buffer_fini(&reader->copy);
    reader->page = NULL;
}
