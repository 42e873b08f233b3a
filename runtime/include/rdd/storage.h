/* Storage levels, and where blocks are. Part of <rdd.h>; include that instead. */
#ifndef RDD_STORAGE_H
#define RDD_STORAGE_H

#include "records.h"

RDD__BEGIN

typedef struct rdd rdd;

/* Flags plus a copy count. Build your own as RDD_USE_DISK | RDD_COPIES(4). */
typedef uint32_t rdd_level;

#define RDD_COPIES(count) ((count) << 8)

enum {
    RDD_USE_MEMORY = 1,
    RDD_USE_DISK = 2,
    RDD_USE_OFF_HEAP = 4, /* instead of RDD_USE_MEMORY; always serialized */
    RDD_SERIALIZED = 8,
    RDD_AUTOMATIC = 16, /* with memory and disk: the runtime chooses for each block */
    RDD_MAX_COPIES = 16,

    RDD_NONE = 0,
    RDD_MEMORY_ONLY = RDD_USE_MEMORY | RDD_COPIES(1),
    RDD_MEMORY_ONLY_2 = RDD_USE_MEMORY | RDD_COPIES(2),
    RDD_MEMORY_ONLY_SER = RDD_MEMORY_ONLY | RDD_SERIALIZED,
    RDD_MEMORY_ONLY_SER_2 = RDD_MEMORY_ONLY_2 | RDD_SERIALIZED,
    RDD_MEMORY_AND_DISK = RDD_MEMORY_ONLY | RDD_USE_DISK,
    RDD_MEMORY_AND_DISK_2 = RDD_MEMORY_ONLY_2 | RDD_USE_DISK,
    RDD_MEMORY_AND_DISK_SER = RDD_MEMORY_AND_DISK | RDD_SERIALIZED,
    RDD_MEMORY_AND_DISK_SER_2 = RDD_MEMORY_AND_DISK_2 | RDD_SERIALIZED,
    RDD_DISK_ONLY = RDD_USE_DISK | RDD_COPIES(1),
    RDD_DISK_ONLY_2 = RDD_USE_DISK | RDD_COPIES(2),
    RDD_DISK_ONLY_3 = RDD_USE_DISK | RDD_COPIES(3),
    RDD_OFF_HEAP = RDD_USE_OFF_HEAP | RDD_USE_DISK | RDD_SERIALIZED | RDD_COPIES(1),
    /* Each block is kept in place, compressed, on disk or not at all, whichever saves most time. */
    RDD_AUTO = RDD_MEMORY_AND_DISK | RDD_AUTOMATIC,
    RDD_AUTO_2 = RDD_MEMORY_AND_DISK_2 | RDD_AUTOMATIC,

    RDD_NAMED_LEVEL_COUNT = 13
};

RDD__INLINE uint32_t rdd_level_copies(rdd_level level) { return level >> 8; }
/* Spark's levels, RDD_NONE first, for an index below RDD_NAMED_LEVEL_COUNT. Not RDD_AUTO. */
RDD_API rdd_level rdd_named_level(uint32_t index);
/* "MEMORY_ONLY" and so on, or "CUSTOM". */
RDD_API const char *rdd_level_name(rdd_level level);
/* Takes a name in any letter case. False if no level has it. */
RDD_API bool rdd_parse_level(const char *name, rdd_level *level);

/* Keeps each partition when an action first computes it. Returns `source`, or an RDD that carries
 * an error if `source` already has another level. */
RDD_API rdd *rdd_persist(rdd *source, rdd_level level);
/* Persists at RDD_MEMORY_ONLY. */
RDD_API rdd *rdd_cache(rdd *source);
/* Drops the blocks; any level is then accepted again. Returns `source`. */
RDD_API rdd *rdd_unpersist(rdd *source);
RDD_API rdd_level rdd_get_level(rdd *source);
/* Computes `source` now, keeps it in memory or on disk on two executors, and cuts its lineage
 * there, so that its ancestors can be released. Returns `source`, whose level can no longer be
 * changed. If every copy of a partition is lost, the actions that need it fail. */
RDD_API rdd *rdd_local_checkpoint(rdd *source);

/* How a task got a partition. */
typedef enum rdd_access {
    RDD_NOT_READ,
    RDD_COMPUTED,
    RDD_FROM_MEMORY,
    RDD_FROM_DISK,
    RDD_FROM_PEER
} rdd_access;

typedef struct rdd_copy {
    uint32_t executor;
    uint64_t memory_bytes;
    uint64_t off_heap_bytes;
    uint64_t disk_bytes;
} rdd_copy;

typedef struct rdd_block {
    uint32_t copy_count; /* that exist now */
    const rdd_copy *copies;
    uint32_t times_computed; /* since it was persisted */
    rdd_access last_access;
    uint32_t last_executor; /* which ran that task */
} rdd_block;

typedef struct rdd_storage {
    rdd_level level;
    uint32_t partitions;
    const rdd_block *blocks; /* one per partition */
    uint32_t cached_partitions;
    uint64_t times_computed;
    uint64_t memory_bytes; /* all copies, off-heap included */
    uint64_t disk_bytes;
} rdd_storage;

/* A snapshot in one allocation: pass it to free(). NULL if `source` carries an error. */
RDD_API rdd_storage *rdd_storage_status(rdd *source);
/* Waits until every stored block has all the copies its level asks for. False on time-out. */
RDD_API bool rdd_await_copies(rdd *source, double seconds);

RDD__END

#endif
