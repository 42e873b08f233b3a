#include "storage/formats/signatures.h"

#define CONVERT "convert it to UTF-8, as with iconv; a table takes the option encoding"
#define UNPACK "unpack it, or use gzip or zstd"

static const struct signature {
    const char *bytes; /* '?' stands for any byte */
    size_t size, offset;
    /* Binary records may start with anything, so there the file's name must end so too. It is empty
     * if the bytes are proof enough, and NULL if binary files are not to be refused. */
    const char *suffix;
    const char *name, *remedy;
} signatures[] = {
    {"\xff\xfe\0\0", 4, 0, NULL, "UTF-32 text", CONVERT},
    {"\0\0\xfe\xff", 4, 0, NULL, "UTF-32 text", CONVERT},
    {"\xff\xfe", 2, 0, NULL, "UTF-16 text", CONVERT},
    {"\xfe\xff", 2, 0, NULL, "UTF-16 text", CONVERT},
    {"\x1f\x8b\x08", 3, 0, NULL, "compressed twice", "unpack it once"},
    {"\x28\xb5\x2f\xfd", 4, 0, NULL, "compressed twice", "unpack it once"},
    {"BZh?1AY&SY", 10, 0, "", "compressed with bzip2", UNPACK},
    {"\3757zXZ\0", 6, 0, "", "compressed with xz", UNPACK},
    {"\x04\x22\x4d\x18", 4, 0, ".lz4", "compressed with LZ4", UNPACK},
    {"PK\3\4", 4, 0, ".npz", "a zip archive, as .npz and .xlsx files are", "unpack or export it"},
    {"PK\3\4", 4, 0, ".zip", "a zip archive", UNPACK},
    {"ustar\00000", 8, 257, "", "a tar archive", "unpack it, and read the folder"},
    {"ustar  \0", 8, 257, "", "a tar archive", "unpack it, and read the folder"},
    {"\x89HDF\r\n\x1a\n", 8, 0, "", "an HDF5 file", "export it as .npy or Parquet"},
    {"BAM\1", 4, 0, ".bam", "a BAM file", "convert it with samtools"},
    {"\x93NUMPY", 6, 0, "", "a NumPy array", "read it with rdd_npy_file"},
    {"PAR1\x15", 5, 0, ".parquet", "a Parquet file", "read it as a table, USING parquet"},
    {"RDDF\1\0", 6, 0, ".rdd", "a saved dataset", "read it with rdd_load"},
};

static bool matches(const struct signature *signature, rdd_bytes first_bytes) {
    if (first_bytes.size < signature->offset + signature->size) return false;
    for (size_t i = 0; i < signature->size; i++)
        if (signature->bytes[i] != '?' &&
            signature->bytes[i] != first_bytes.data[signature->offset + i])
            return false;
    return true;
}

bool check_signature(struct file_reader *reader, rdd_bytes first_bytes, enum file_content content) {
    for (size_t i = 0; content != CONTENT_RAW && i < COUNT_OF(signatures); i++) {
        const struct signature *signature = &signatures[i];
        bool applies = content == CONTENT_TEXT ||
                       (signature->suffix && has_suffix(reader->file.path, signature->suffix));
        if (applies && matches(signature, first_bytes))
            return fail(reader->error, "cannot read %s as %s: it is %s; %s", reader->file.path,
                        content == CONTENT_TEXT ? "text" : "binary records", signature->name,
                        signature->remedy);
    }
    return true;
}
