/* Records as lines of text, for saving and for pipes. Any thread. */
#ifndef RUNTIME_TEXT_RENDER_H
#define RUNTIME_TEXT_RENDER_H

#include "runtime/data/batch.h"
#include "runtime/data/schema.h"

/* Appends a line per record. Tabs separate columns; commas the items of a list; and spaces the
 * elements of an array or the fields of a struct. An absent value is empty. */
void render_lines(const rdd_batch *batch, struct schema schema, struct buffer *to);

#endif
