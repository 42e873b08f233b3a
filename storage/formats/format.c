#include "storage/formats/format.h"

#include "runtime/base/assert.h"

#define FORMAT_ENTRY(constant, definition) [constant] = &(definition),

const struct file_format *file_format_of(enum format_id id) {
    static const struct file_format *const formats[FORMAT_COUNT] = {FILE_FORMATS(FORMAT_ENTRY)};
    ASSERT(id < FORMAT_COUNT);
    return formats[id];
}
