#include "storage/formats/writer.h"

#include "runtime/base/alloc.h"
#include "runtime/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define COMPRESSED_BYTES (128 * KIB)

bool file_create(struct file_writer *writer, const char *path, enum compression compression) {
    *writer = (struct file_writer){0};
    if (compression) writer->compressor = compression_format_of(compression)->compressor_new();
    writer->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return writer->descriptor >= 0;
}

static bool write_stored(struct file_writer *writer, rdd_bytes bytes) {
    writer->size += bytes.size;
    return write_all_at(writer->descriptor, bytes.data, bytes.size, writer->size - bytes.size);
}

static bool write_compressed(struct file_writer *writer, rdd_bytes bytes, bool last) {
    struct buffer *compressed = &writer->compressed;
    buffer_reserve(compressed, COMPRESSED_BYTES);
    enum transcoder_status status = TRANSCODER_FULL;
    while (status == TRANSCODER_FULL) {
        compressed->size = 0;
        status =
            writer->compressor->run(writer->compressor, &bytes, last, compressed, COMPRESSED_BYTES);
        if (!write_stored(writer, buffer_bytes(compressed))) return false;
    }
    if (status == TRANSCODER_FAILED) errno = ENOMEM; /* any bytes can be compressed */
    return status != TRANSCODER_FAILED;
}

bool file_write(struct file_writer *writer, rdd_bytes bytes) {
    if (!bytes.size) return true;
    return writer->compressor ? write_compressed(writer, bytes, false)
                              : write_stored(writer, bytes);
}

bool file_finish(struct file_writer *writer, enum file_ending ending) {
    bool ok = ending != FILE_ABANDONED;
    if (ok && writer->compressor) ok = write_compressed(writer, rdd_text(""), true);
    /* Some file systems cannot sync, which is no reason to refuse them. */
    if (ok && ending == FILE_SYNCED) ok = fsync(writer->descriptor) == 0 || errno == EINVAL;
    int reason = errno;
    if (writer->compressor) writer->compressor->release(writer->compressor);
    buffer_fini(&writer->compressed);
    /* A network file system may report a failed write only now. */
    if (writer->descriptor >= 0 && close(writer->descriptor) != 0 && ok) return false;
    errno = reason;
    return ok;
}

bool folder_sync(const char *path) {
    struct file_writer folder = {.descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (folder.descriptor < 0) return errno == EACCES; /* it may be written to, but not read */
    return file_finish(&folder, FILE_SYNCED);
}
