/* Text is taken 64 bytes at a time, as bit masks. The parity of the quotes up to a byte says
 * whether it is quoted, which leaves a mask of the bytes that end fields. Their offsets go in one
 * list, and a row is whole if its line end has the place in that list that its number implies. */
#include "storage/formats/csv_block.h"

/* After a block of fewer rows than this, twice as many are read one by one. */
enum { FEW_ROWS = 8 };

/* What one piece of the text tells the next. */
struct carry {
    uint64_t quoted;       /* all ones if it ended inside quotes */
    uint64_t starts_field; /* 1 if it ended with a field's end */
};

/* Bit i of the result is the parity of bits 0 to i. */
ALWAYS_INLINE uint64_t running_parity(uint64_t bits) {
    for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
    return bits;
}

ALWAYS_INLINE uint64_t mask_of_byte(mask_finder *find, const char *at, char byte) {
    return find(at, byte, byte, byte);
}

/* For a piece with quotes or CRs. Takes quoted separators out of `stops`, and returns the bytes
 * that keep a row from being plain. */
ALWAYS_INLINE uint64_t find_oddities(mask_finder *find, const struct csv_dialect *dialect,
                                     const char *at, struct carry *carry, uint64_t *stops) {
    uint64_t odd = mask_of_byte(find, at, '\r') & ~mask_of_byte(find, at + 1, '\n');
    uint64_t quotes = dialect->quote ? mask_of_byte(find, at, dialect->quote) : 0;
    if (!quotes && !carry->quoted) return odd;
    uint64_t quoted = running_parity(quotes) ^ carry->quoted;
    carry->quoted = -(quoted >> 63);
    *stops &= ~quoted;
    odd |= quotes & quoted & ~(*stops << 1 | carry->starts_field);
    odd |= quotes & ~quoted & ~find(at + 1, dialect->separator, '\n', '\r');
    return odd | (quoted & find(at, (char)(dialect->escape ? dialect->escape : '\\'), '\n', '\r'));
}

/* Four at a time, since a loop that ended at the exact count would often be mispredicted. */
ALWAYS_INLINE uint32_t *list_bits(uint64_t bits, uint32_t base, uint32_t *to) {
    uint32_t *end = to + __builtin_popcountll(bits);
    do {
        for (int i = 0; i < 4; i++, bits &= bits - 1)
            *to++ = base + lowest_bit(bits | (uint64_t)1 << 63);
    } while (bits);
    return end;
}

/* Counts the rows in `text` that have the block's width, and of which the last starts before
 * `stop`. */
ALWAYS_INLINE uint32_t split_rows(mask_finder *find, struct csv_block *block,
                                  const struct csv_dialect *dialect, rdd_bytes text,
                                  uint64_t stop) {
    const char separator = dialect->separator,
               quote = (char)(dialect->quote ? dialect->quote : '\r');
    const size_t width = block->width;
    struct carry carry = {.starts_field = 1};
    uint32_t *listed = block->stops + 1, rows = 0;
    uint64_t odd = 0;
    for (uint32_t at = 0; !odd && listed <= block->stops + CSV_BLOCK_FIELDS; at += MASK_BYTES) {
        const char *piece = text.data + at;
        uint64_t line_ends = mask_of_byte(find, piece, '\n');
        uint64_t stops = mask_of_byte(find, piece, separator) | line_ends;
        if (find(piece, quote, '\r', '\r') | carry.quoted) {
            block->bare = false;
            odd = find_oddities(find, dialect, piece, &carry, &stops);
        }
        if (text.size - at < MASK_BYTES) odd |= (uint64_t)1 << (text.size - at);
        carry.starts_field = stops >> 63;
        listed = list_bits(stops, at, listed);
        for (line_ends &= (odd & -odd) - 1; line_ends; line_ends &= line_ends - 1) {
            size_t last = (rows + 1) * width, end = at + lowest_bit(line_ends);
            if (last >= (size_t)(listed - block->stops) || block->stops[last] != end) return rows;
            rows++;
            if (end + 1 >= stop) return rows;
        }
    }
    return rows;
}

FOR_AVX2 static uint32_t split_with_avx2(struct csv_block *block, const struct csv_dialect *dialect,
                                         rdd_bytes text, uint64_t stop) {
    return split_rows(mask_with_avx2, block, dialect, text, stop);
}

static bool suits_dialect(const struct csv_block *block, const struct csv_dialect *dialect,
                          uint32_t row) {
    if (dialect->comment[0] && block->text[csv_block_offset(block, row)] == dialect->comment[0])
        return false;
    return !dialect->ends_with_separator ||
           !csv_block_field(block, row, dialect->field_count).text.size;
}

bool csv_block_find(struct csv_block *block, const struct csv_reader *reader, uint64_t limit) {
    const struct csv_dialect *dialect = &reader->dialect;
    uint64_t position = scanner_position(&reader->scanner);
    if (block->resting) {
        block->resting--;
        return false;
    }
    /* With one field, a blank line may or may not be a row. */
    if (position >= limit || dialect->field_count < 2 || dialect->trims_start || dialect->trims_end)
        return false;
    rdd_bytes text = scanner_unread(&reader->scanner);
    block->text = text.data;
    block->width = dialect->field_count + dialect->ends_with_separator;
    block->quote = dialect->quote;
    block->bare = true;
    block->stops[0] = UINT32_MAX;
    uint32_t rows = cpu_level() >= CPU_AVX2
                        ? split_with_avx2(block, dialect, text, limit - position)
                        : split_rows(mask_of, block, dialect, text, limit - position);
    block->rows = dialect->comment[0] || dialect->ends_with_separator ? 0 : rows;
    while (block->rows < rows && suits_dialect(block, dialect, block->rows)) block->rows++;
    if (block->rows < FEW_ROWS) block->resting = 2 * FEW_ROWS;
    return block->rows > 0;
}
