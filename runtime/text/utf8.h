/* Makes users' text, which may be any bytes, fit for places that need valid UTF-8. Any thread. */
#ifndef RUNTIME_TEXT_UTF8_H
#define RUNTIME_TEXT_UTF8_H

#include "runtime/base/buffer.h"

enum utf8_controls { CONTROLS_KEPT, CONTROLS_REPLACED };

/* Appends up to `limit` characters of `text`, with U+FFFD for each byte that is not valid. */
void utf8_append(struct buffer *to, const char *text, size_t limit, enum utf8_controls controls);

#endif
