/* Files in the executor's scratch folder. A file exists from its first write until its last
 * release, and has a descriptor only while it is in use. Any thread. */
#ifndef STORAGE_BLOCKS_DISK_H
#define STORAGE_BLOCKS_DISK_H

#include "runtime/base/error.h"
#include "storage/blocks/work_queue.h"

#include <rdd/records.h>
#include <stdatomic.h>

struct disk {
    char *folder;
    atomic_uint_fast64_t files_made;
    struct work_queue remover;
};

void disk_init(struct disk *disk, const char *folder);
/* After every file has been released. */
void disk_fini(struct disk *disk);

/* Names a new file, adding a serial number to the name. The first write creates it. */
struct disk_file *disk_file_new(struct disk *disk, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
struct disk_file *disk_file_retain(struct disk_file *file);
/* Never waits for the disk: another thread removes the file. */
void disk_file_release(struct disk_file *file);
const char *disk_file_path(const struct disk_file *file);

/* Reserves `size` bytes at the end of the file, and returns their offset. */
uint64_t disk_file_extend(struct disk_file *file, uint64_t size);
bool disk_file_write(struct disk_file *file, uint64_t offset, rdd_bytes bytes, struct error *error);

/* A file must be open while it is read. Opens are counted, and each needs a close. */
bool disk_file_open(struct disk_file *file, struct error *error);
void disk_file_close(struct disk_file *file);
bool disk_file_read(struct disk_file *file, uint64_t offset, char *to, size_t size,
                    struct error *error);

#endif
