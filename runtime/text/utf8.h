/* Reading and writing UTF-8 in users' text, which may hold any bytes. Any thread. */
#ifndef RUNTIME_TEXT_UTF8_H
#define RUNTIME_TEXT_UTF8_H

#include "runtime/base/buffer.h"

#include <rdd/records.h>

/* Takes one character off the front of `text`, which is not empty. If the text does not start with
 * a valid one, takes one byte and returns -1. */
int32_t next_character(rdd_bytes *text);
void append_character(struct buffer *to, int32_t code);

enum utf8_controls { CONTROLS_KEPT, CONTROLS_REPLACED };

/* Appends up to `limit` characters of `text`, with U+FFFD for each byte that is not valid. */
void utf8_append(struct buffer *to, const char *text, size_t limit, enum utf8_controls controls);

#endif
