#include "runtime/base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void out_of_memory(size_t size) {
    fprintf(stderr, "rdd: out of memory asking for %zu bytes; lower RDD_MEMORY\n", size);
    abort();
}

void *xmalloc(size_t size) { return xrealloc(NULL, size); }

void *xcalloc(size_t count, size_t size) {
    void *memory = calloc(MAX(count, 1), MAX(size, 1));
    if (!memory) out_of_memory(count * size);
    return memory;
}

void *xrealloc(void *memory, size_t size) {
    memory = realloc(memory, MAX(size, 1));
    if (!memory) out_of_memory(size);
    return memory;
}

void *xmemdup(const void *data, size_t size) {
    void *copy = xmalloc(size);
    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text) { return xmemdup(text, strlen(text) + 1); }

char *xformat(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) out_of_memory(strlen(format));
    return text;
}
