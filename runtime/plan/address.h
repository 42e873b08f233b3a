/* Addresses of code and static data, in a form that means the same in every process of a job,
 * although each loads its modules at other places. A module is the program or a shared library. */
#ifndef RUNTIME_PLAN_ADDRESS_H
#define RUNTIME_PLAN_ADDRESS_H

#include <rdd/records.h>
#include <stdbool.h>
#include <stdint.h>

struct portable_address {
    uint64_t module; /* a hash of its build id; 0 for NULL */
    uint64_t offset;
};

/* False if the address lies in no loaded module, as heap and stack memory do. */
bool address_export(uintptr_t address, struct portable_address *portable);
/* False if this process has not loaded the same build of the module. */
bool address_import(struct portable_address portable, uintptr_t *address);

struct dl_phdr_info;

/* The contents of the module's first ELF note with that owner and type. `data` is NULL if it has
 * none. */
rdd_bytes module_note(const struct dl_phdr_info *module, const char *owner, uint32_t type);

#endif
