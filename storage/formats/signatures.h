/* Recognises files that are being read as something that they are not. Any thread. */
#ifndef STORAGE_FORMATS_SIGNATURES_H
#define STORAGE_FORMATS_SIGNATURES_H

#include "storage/formats/reader.h"

/* Refuses contents whose first bytes, a few hundred if there are that many, show another format,
 * and says how to read that. CONTENT_RAW is never refused. */
bool check_signature(struct file_reader *reader, rdd_bytes first_bytes, enum file_content content);

#endif
