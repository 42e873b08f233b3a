#include "storage/formats/writer.h"

#include "runtime/base/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
/* Two to four times as quick as zlib's default, for files under a fifth larger. */
enum { GZIP_LEVEL = 2 };

struct deflater {
    z_stream stream;
    char output[64 * KIB];
};

bool file_create(struct file_writer *writer, const char *path, bool gzip) {
    *writer = (struct file_writer){.descriptor =
                                       open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    if (writer->descriptor < 0) return false;
    if (!gzip) return true;
    writer->deflater = xcalloc(1, sizeof *writer->deflater);
    if (deflateInit2(&writer->deflater->stream, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory(sizeof *writer->deflater);
    return true;
}

static bool write_stored(struct file_writer *writer, const char *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(writer->descriptor, data + done, size - done);
        if (count < 0 && errno != EINTR) return false;
        done += (size_t)MAX(count, 0);
    }
    writer->size += size;
    return true;
}

static bool write_gzip(struct file_writer *writer, const char *data, size_t size, int flush) {
    struct deflater *deflater = writer->deflater;
    z_stream *stream = &deflater->stream;
    stream->next_in = (const Bytef *)data;
    stream->avail_in = (uInt)size;
    do {
        stream->next_out = (Bytef *)deflater->output;
        stream->avail_out = sizeof deflater->output;
        deflate(stream, flush);
        if (!write_stored(writer, deflater->output, sizeof deflater->output - stream->avail_out))
            return false;
    } while (stream->avail_out == 0);
    return true;
}

bool file_write(struct file_writer *writer, rdd_bytes bytes) {
    if (!writer->deflater) return write_stored(writer, bytes.data, bytes.size);
    for (size_t done = 0; done < bytes.size; done += GIB)
        if (!write_gzip(writer, bytes.data + done, MIN(bytes.size - done, GIB), Z_NO_FLUSH))
            return false;
    return true;
}

/* Some file systems cannot sync, which is no reason to refuse them. */
static bool sync_descriptor(int descriptor) { return fsync(descriptor) == 0 || errno == EINVAL; }

bool file_sync(struct file_writer *writer) { return sync_descriptor(writer->descriptor); }

bool folder_sync(const char *path) {
    struct file_writer folder = {.descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (folder.descriptor < 0) return errno == EACCES; /* it may be written to, but not read */
    return file_finish(&folder, file_sync(&folder));
}

bool file_finish(struct file_writer *writer, bool complete) {
    if (complete && writer->deflater) complete = write_gzip(writer, NULL, 0, Z_FINISH);
    int reason = errno;
    if (writer->deflater) deflateEnd(&writer->deflater->stream);
    free(writer->deflater);
    /* A network file system may report a failed write only now. */
    if (writer->descriptor >= 0 && close(writer->descriptor) != 0 && complete) return false;
    errno = reason;
    return complete;
}
