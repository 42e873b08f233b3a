/* Opens a saved dataset on the driver, for loading, checkpoints and refreshing. Any thread. */
#ifndef DRIVER_API_FILES_LOAD_H
#define DRIVER_API_FILES_LOAD_H

#include "driver/api/results.h"

struct dataset {
    struct buffer parameters; /* OP_LOAD's; the caller finishes it whatever the result */
    uint32_t partitions;
    uint64_t bytes;
};

/* Checks the manifest against `schema`, and pins each part. `dataset` is zeroed. */
bool dataset_open(struct dataset *dataset, const char *folder, struct schema schema,
                  struct error *error);

#endif
