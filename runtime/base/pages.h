/* Memory for bulk data, counted against the process's one budget. Freed pages are kept for reuse,
 * because faulting in fresh ones costs more than filling them. Any thread. */
#ifndef RUNTIME_BASE_PAGES_H
#define RUNTIME_BASE_PAGES_H

#include <stdbool.h>
#include <stddef.h>

/* Frees at least `bytes` of pages if it can. Runs on the allocating thread, and may write to disk.
 */
typedef void pages_reclaimer(void *owner, size_t bytes);

/* The budget starts unlimited. Call before other threads allocate. */
void pages_set_budget(size_t bytes, pages_reclaimer *reclaim, void *owner);

/* What an allocation of `size` really gets, and is counted as. */
size_t pages_size(size_t size);
/* Working memory: reclaims cache to stay in budget, and never fails. Hold no storage lock. The
 * contents are undefined, and aligned to 16 bytes. */
void *pages_new(size_t size);
/* The same without reclaiming, for the network thread, whose buffers the budget leaves room for. */
void *pages_new_reserved(size_t size);
/* NULL if it would exceed the budget. */
void *pages_try_new(size_t size);
void pages_free(void *pages, size_t size);
/* A mapping outside the budget, for munmap to free. */
void *pages_map(size_t size);

/* For a buffer that is growing: a larger size if pages of it lie idle and the budget is roomy,
 * which saves copying at each doubling on the way. */
size_t pages_roomy_size(size_t size);

/* What pages_try_new could still take. */
size_t pages_available(void);
size_t pages_in_use(void);
/* Returns idle pages to the system. */
void pages_trim(void);

#endif
