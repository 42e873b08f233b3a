/* The contents of a compressed or re-encoded file, in chunks. For reader.c alone. */
#ifndef STORAGE_FORMATS_DECODER_H
#define STORAGE_FORMATS_DECODER_H

#include "storage/formats/reader.h"

/* Starts at a stored offset: 0, or that of a BGZF block. */
struct file_decoder *file_decoder_new(const struct file_reader *reader, uint64_t offset);
void file_decoder_free(struct file_decoder *decoder);
/* Borrows up to `size` of the next bytes until the next call; none only at the end. A failure is
 * reported through `reader`. */
bool file_decoder_next(struct file_decoder *decoder, struct file_reader *reader, size_t size,
                       rdd_bytes *bytes);

#endif
