/* Addresses of code and static data, in a form that means the same in every process of a job. */
#ifndef RUNTIME_PLAN_ADDRESS_H
#define RUNTIME_PLAN_ADDRESS_H

#include <stdbool.h>
#include <stdint.h>

struct portable_address {
    uint64_t module; /* a hash of its build id; 0 for NULL */
    uint64_t offset;
};

/* False if the address lies in no loaded module, as heap and stack memory do. */
bool address_export(uintptr_t address, struct portable_address *portable);
/* False if this process has not loaded that very build of the module. */
bool address_import(struct portable_address portable, uintptr_t *address);

#endif
