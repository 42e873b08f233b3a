/* Memory for bulk data, counted against the process's one budget. Freed pages are kept for
 * reuse, because faulting in fresh ones costs more than filling them. They are joined with their
 * free neighbours and split again on demand, so what one operator frees serves the next whatever
 * sizes it asks for. Small sizes too are cut from huge pages, which take far fewer faults. Free
 * pages count against the budget too, and are unmapped as it fills. Any thread. */
#ifndef RUNTIME_BASE_PAGES_H
#define RUNTIME_BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Frees at least `bytes` of pages if it can. Runs on the allocating thread, and may write to disk.
 */
typedef void pages_reclaimer(void *owner, size_t bytes);

/* The budget starts unlimited. Call before other threads allocate. */
void pages_set_budget(size_t bytes, pages_reclaimer *reclaim, void *owner);

/* What an allocation of `size` really gets, and is counted as. */
size_t pages_size(size_t size);
/* Allocates working memory. It never fails, and evicts cached blocks to stay within the budget,
 * so the caller must hold no storage lock. The contents are undefined, and aligned to 16 bytes. */
void *pages_new(size_t size);
/* The same without reclaiming, for the network thread, whose buffers the budget leaves room for. */
void *pages_new_reserved(size_t size);
/* Allocates without evicting. NULL if that would exceed the budget. */
void *pages_try_new(size_t size);
void pages_free(void *pages, size_t size);
/* A mapping outside the budget, for munmap to free. */
void *pages_map(size_t size);

/* Frees pages whose contents may be of use again, and leaves them under `name` in place of any
 * others. They are dropped, oldest first, as the budget fills, and so never cause an eviction. */
void pages_keep(uint64_t name, void *pages, size_t size);
/* Takes back what was kept under `name`, to free or keep again. NULL if there is nothing. */
void *pages_take_kept(uint64_t name);
/* How many bytes may be kept in all, for now. */
size_t pages_keepable(void);

/* The size to give a growing buffer: more than `size` if such free pages exist and the budget
 * has room, which saves the copying at each doubling on the way. */
size_t pages_roomy_size(size_t size);

/* What pages_try_new could still take. */
size_t pages_available(void);
size_t pages_in_use(void);
/* Returns idle and kept pages to the system. */
void pages_trim(void);
/* For the child of a fork, in which another thread may have been changing the pool. The child has
 * no budget, and leaves the pages that it inherited alone. */
void pages_reset_after_fork(void);

#endif
