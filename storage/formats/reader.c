#include "storage/formats/reader.h"

#include "storage/formats/bgzf.h"
#include "storage/formats/decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

void file_report(struct file_reader *reader, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_vset(reader->error, format, arguments);
    va_end(arguments);
    error_set(reader->error, "cannot read %s: %s", reader->file.path, reader->error->message);
}

static bool fail_with_errno(struct file_reader *reader) {
    reader->may_retry = errno != EACCES;
    return file_refuse(reader, "%s", strerror(errno));
}

static bool refuse_changed(struct file_reader *reader) {
    return fail(reader->error,
                "%s has changed since it was listed; call rdd_refresh on its source, or run "
                "REFRESH TABLE",
                reader->file.path);
}

static bool check_unchanged(struct file_reader *reader) {
    struct stat status;
    if (fstat(reader->descriptor, &status) != 0) return fail_with_errno(reader);
    return ((uint64_t)status.st_size == reader->file.size &&
            modified_time(&status) == reader->file.modified) ||
           refuse_changed(reader);
}

bool file_open(struct file_reader *reader, const struct pinned_file *file, struct error *error) {
    *reader = (struct file_reader){.file = *file, .error = error};
    /* Without O_NONBLOCK, a pipe put in the file's place would hang this call. */
    reader->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    /* Any other file is checked when it is read. */
    if (reader->descriptor >= 0) return file->size > 0 || check_unchanged(reader);
    if (errno != ENOENT) return fail_with_errno(reader);
    return fail(error,
                "%s is gone, or this host cannot see it; keep input where every executor can read "
                "it, and call rdd_refresh or run REFRESH TABLE after it changes",
                file->path);
}

void file_close(struct file_reader *reader) {
    file_decoder_free(reader->decoder);
    if (reader->descriptor >= 0) close(reader->descriptor);
    reader->decoder = NULL;
    reader->descriptor = -1;
}

/* The file is checked after each read, so that no byte of a changed one is ever passed on. */
bool file_read_stored(struct file_reader *reader, uint64_t offset, void *to, size_t size) {
    if (reader->cancelled && atomic_load_explicit(reader->cancelled, memory_order_relaxed))
        return false;
    if (offset > reader->file.size || size > reader->file.size - offset)
        return file_refuse(reader, "it is truncated or corrupt");
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(reader->descriptor, (char *)to + done, size - done, (off_t)(offset + done));
        if (count == 0) return refuse_changed(reader);
        if (count < 0 && errno != EINTR) return fail_with_errno(reader);
        done += (size_t)MAX(count, 0);
    }
    return size == 0 || check_unchanged(reader);
}

static bool needs_decoder(const struct file_reader *reader) {
    return reader->file.compression || reader->encoding;
}

/* Discards the bytes if `to` is NULL. */
static bool read_decoded(struct file_reader *reader, char *to, size_t size, size_t *got) {
    if (!reader->decoder) reader->decoder = file_decoder_new(reader, 0);
    for (*got = 0; *got < size;) {
        rdd_bytes bytes;
        if (!file_decoder_next(reader->decoder, reader, size - *got, &bytes)) return false;
        if (!bytes.size) break;
        if (to) memcpy(to + *got, bytes.data, bytes.size);
        *got += bytes.size;
        reader->position += bytes.size;
    }
    return true;
}

bool file_read(struct file_reader *reader, void *to, size_t size, size_t *got) {
    if (needs_decoder(reader)) return read_decoded(reader, to, size, got);
    uint64_t offset = MIN(reader->position, reader->file.size);
    *got = MIN(size, reader->file.size - offset);
    reader->position += *got;
    return file_read_stored(reader, offset, to, *got);
}

bool file_seek(struct file_reader *reader, uint64_t position) {
    if (!needs_decoder(reader)) reader->position = position;
    if (position == reader->position) return true;
    struct file_mark block = {0};
    if (reader->file.splittable && !bgzf_find_block(reader, position, &block)) return false;
    if (position < reader->position || block.count > reader->position) {
        file_decoder_free(reader->decoder);
        reader->decoder = file_decoder_new(reader, block.offset);
        reader->position = block.count;
    }
    size_t skipped;
    return read_decoded(reader, NULL, position - reader->position, &skipped);
}
