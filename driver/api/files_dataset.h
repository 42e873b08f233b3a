/* Saved datasets on the driver: saving, loading and checkpoints. Any thread. */
#ifndef DRIVER_API_FILES_DATASET_H
#define DRIVER_API_FILES_DATASET_H

#include "driver/api/files_source.h"

/* In place of source_list: checks the manifest in the plan's folder against the source's schema,
 * pins each part, and sets the plan's settings and the partitions. */
bool dataset_pin(struct file_source *source, struct error *error);

#endif
