/* BGZF, the gzip of bgzip and samtools: members of up to 64 KiB, called blocks, that each state
 * their own size. A survey marks some of the blocks with their positions in the inflated contents.
 * After that a reader can seek, so every format splits such a file as it does a plain one. */
#ifndef STORAGE_FORMATS_BGZF_H
#define STORAGE_FORMATS_BGZF_H

#include "storage/formats/reader.h"

bool is_bgzf(rdd_bytes first_bytes);
/* Finds the block that holds a position of the contents, in a file whose `blocks` are marked. */
bool bgzf_find_block(struct file_reader *reader, uint64_t position, struct file_mark *block);

#endif
