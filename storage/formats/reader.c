#include "storage/formats/reader.h"

#include "runtime/base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { LONGEST_MARK = 10, GZIP_WINDOW = 16 + MAX_WBITS };

struct inflater {
    z_stream stream;
    bool in_member;
    unsigned char input[64 * KIB];
};

#define CONVERT "convert it to UTF-8, as with iconv"
#define UNPACK "unpack it, or use gzip"

/* '?' stands for any byte. */
static const struct foreign_format {
    const char *mark;
    size_t size;
    const char *name;
    const char *remedy;
} foreign_formats[] = {
    {"\xff\xfe\0\0", 4, "UTF-32 text", CONVERT},
    {"\0\0\xfe\xff", 4, "UTF-32 text", CONVERT},
    {"\xff\xfe", 2, "UTF-16 text", CONVERT},
    {"\xfe\xff", 2, "UTF-16 text", CONVERT},
    {"\x1f\x8b\x08", 3, "compressed with gzip", "give it a name that ends in .gz"},
    {"BZh?1AY&SY", 10, "compressed with bzip2", UNPACK},
    {"\3757zXZ\0", 6, "compressed with xz", UNPACK},
    {"\x28\xb5\x2f\xfd", 4, "compressed with zstd", UNPACK},
    {"\x04\x22\x4d\x18", 4, "compressed with LZ4", UNPACK},
    {"PK\3\4", 4, "a zip archive", UNPACK},
    {"PAR1\x15", 5, "a Parquet file", "export it as text"},
    {"RDDF\1\0", 6, "a saved dataset", "read it with rdd_load"},
};

#define refuse(reader, error, ...) ((reader)->bad_input = true, fail(error, __VA_ARGS__))

static bool check_text(struct file_reader *reader, const char *start, size_t size,
                       struct error *error) {
    for (size_t i = 0; i < COUNT_OF(foreign_formats); i++) {
        const struct foreign_format *format = &foreign_formats[i];
        size_t same = 0;
        while (same < MIN(size, format->size) &&
               (format->mark[same] == start[same] || format->mark[same] == '?'))
            same++;
        if (same == format->size)
            return refuse(reader, error, "cannot read %s as text: it is %s; %s", reader->file.path,
                          format->name, format->remedy);
    }
    return true;
}

static bool fail_to_read(struct file_reader *reader, struct error *error) {
    reader->bad_input = errno == EACCES;
    return fail(error, "cannot read %s: %s", reader->file.path, strerror(errno));
}

static bool refuse_changed(struct file_reader *reader, struct error *error) {
    return refuse(reader, error,
                  "%s has changed since it was listed; call rdd_refresh on its source, or run "
                  "REFRESH TABLE",
                  reader->file.path);
}

static bool check_unchanged(struct file_reader *reader, struct error *error) {
    struct stat status;
    if (fstat(reader->descriptor, &status) != 0) return fail_to_read(reader, error);
    return ((uint64_t)status.st_size == reader->file.size &&
            modified_time(&status) == reader->file.modified) ||
           refuse_changed(reader, error);
}

/* Checks after reading, so that no byte of a changed file is ever passed on. */
static bool read_stored(struct file_reader *reader, void *to, size_t size, size_t *got,
                        struct error *error) {
    size = MIN(size, reader->file.size - MIN(reader->offset, reader->file.size));
    for (*got = 0; *got < size;) {
        ssize_t count =
            pread(reader->descriptor, (char *)to + *got, size - *got, (off_t)reader->offset);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return fail_to_read(reader, error);
        if (count == 0) return refuse_changed(reader, error);
        *got += (size_t)count;
        reader->offset += (size_t)count;
    }
    return (size == 0 && reader->started) || check_unchanged(reader, error);
}

static bool refuse_gzip(struct file_reader *reader, const char *reason, struct error *error) {
    return refuse(reader, error, "cannot read %s as gzip: %s", reader->file.path, reason);
}

static bool read_gzip(struct file_reader *reader, char *to, size_t size, size_t *got,
                      struct error *error) {
    struct inflater *inflater = reader->inflater;
    z_stream *stream = &inflater->stream;
    for (*got = 0; *got < size;) {
        if (stream->avail_in == 0) {
            size_t stored;
            if (!read_stored(reader, inflater->input, sizeof inflater->input, &stored, error))
                return false;
            if (stored == 0 && !inflater->in_member) return true;
            stream->next_in = inflater->input;
            stream->avail_in = (uInt)stored;
        }
        if (!inflater->in_member && *stream->next_in == 0 && stream->total_in > 0) {
            stream->next_in++; /* tapes pad the last member with zeros */
            stream->avail_in--;
            continue;
        }
        if (!inflater->in_member) inflateReset(stream);
        stream->next_out = (Bytef *)to + *got;
        stream->avail_out = (uInt)MIN(size - *got, GIB);
        int result = inflate(stream, Z_NO_FLUSH);
        *got = (size_t)((char *)stream->next_out - to);
        inflater->in_member = result != Z_STREAM_END;
        if (result == Z_BUF_ERROR) return refuse_gzip(reader, "it is truncated", error);
        if (result != Z_OK && result != Z_STREAM_END)
            return refuse_gzip(reader, stream->msg ? stream->msg : zError(result), error);
    }
    return true;
}

bool file_read(struct file_reader *reader, void *to, size_t size, size_t *got,
               struct error *error) {
    if (!(reader->inflater ? read_gzip(reader, to, size, got, error)
                           : read_stored(reader, to, size, got, error)))
        return false;
    bool first = !reader->started;
    reader->started = true;
    return !first || reader->content != FILE_TEXT || check_text(reader, to, *got, error);
}

bool file_open(struct file_reader *reader, const struct pinned_file *file, uint64_t offset,
               enum file_content content, struct error *error) {
    *reader = (struct file_reader){.file = *file, .content = content};
    /* Without O_NONBLOCK, a pipe put in the file's place would hang this call. */
    reader->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (reader->descriptor < 0 && errno == ENOENT)
        return refuse(reader, error,
                      "%s is gone, or this host cannot see it; keep input where every executor "
                      "can read it, and call rdd_refresh or run REFRESH TABLE after it changes",
                      file->path);
    if (reader->descriptor < 0) return fail_to_read(reader, error);
    if (file->gzip) {
        reader->inflater = xmalloc(sizeof *reader->inflater);
        reader->inflater->stream = (z_stream){0};
        reader->inflater->in_member = false;
        if (inflateInit2(&reader->inflater->stream, GZIP_WINDOW) != Z_OK)
            out_of_memory(sizeof *reader->inflater);
    }
    /* Every range names a foreign format, rather than only the first. */
    char start[LONGEST_MARK];
    size_t got;
    if (offset > 0 && content == FILE_TEXT && !file_read(reader, start, sizeof start, &got, error))
        return false;
    reader->offset = offset;
    return true;
}

void file_close(struct file_reader *reader) {
    if (reader->inflater) inflateEnd(&reader->inflater->stream);
    free(reader->inflater);
    if (reader->descriptor >= 0) close(reader->descriptor);
    reader->inflater = NULL;
    reader->descriptor = -1;
}
