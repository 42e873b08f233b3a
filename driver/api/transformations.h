/* The transformations that the public calls and the SQL layer are built from, for use outside this
 * folder. Unlike the public calls, these `make_` functions take keys of several columns and schemas
 * known only at run time. Each returns a new handle, and passes on a source's error. `label` names
 * the user's call in messages. Any thread. */
#ifndef DRIVER_API_TRANSFORMATIONS_H
#define DRIVER_API_TRANSFORMATIONS_H

#include "driver/api/combine.h"
#include "driver/api/join.h"
#include "driver/api/narrow.h"
#include "driver/api/shuffle.h"
#include "driver/api/sort.h"
#include "driver/api/sources.h"

#endif
