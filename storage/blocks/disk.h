/* Files in the executor's scratch folder. A file exists from its first write until its last
 * release, and has a descriptor only while it is in use. Any thread. */
#ifndef STORAGE_BLOCKS_DISK_H
#define STORAGE_BLOCKS_DISK_H

#include "runtime/base/error.h"
#include "storage/blocks/work_queue.h"

#include <rdd/records.h>
#include <stdatomic.h>

/* Recent totals of reads or writes. */
struct throughput {
    double nanoseconds;
    double bytes;
};

struct disk {
    char *folder;
    atomic_uint_fast64_t files_made;
    struct work_queue remover;

    pthread_mutex_t lock; /* guards the measurements below */
    struct throughput reads;
    struct throughput writes;
    uint64_t room_checked_at;
    bool nearly_full;
    uint64_t failing_until; /* for a while after a write has failed */
};

void disk_init(struct disk *disk, const char *folder);
/* After every file has been released. */
void disk_fini(struct disk *disk);

/* The costs are in nanoseconds a byte, as recently measured. They count the system's page cache, so
 * they rise once that is full. A disk that has not been used is assumed to be fast. */
struct disk_estimate {
    double read_cost;
    double write_cost;
    bool full; /* or failing; what room is left is for shuffle output and spills */
};

/* Never waits for the disk. */
struct disk_estimate disk_estimate(struct disk *disk);
/* Lets the measurements fade a little, so that a disk that was slow once is tried again. */
void disk_age_estimate(struct disk *disk);
/* Asks the file system, unless that was done just now. The disk counts as full once it has less
 * free than `reserve` bytes and less than a tenth of its size. */
void disk_check_room(struct disk *disk, uint64_t reserve);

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
