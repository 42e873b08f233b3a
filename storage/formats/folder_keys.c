#include "storage/formats/folder_keys.h"

#include <ctype.h>
#include <rdd/text.h>

#define NULL_FOLDER "__HIVE_DEFAULT_PARTITION__"

static rdd_bytes unescape(rdd_bytes text, struct arena *arena) {
    char *plain = arena_zeroed(arena, text.size + 1);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *at = text.data + i;
        bool escaped =
            *at == '%' && i + 2 < text.size && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]);
        plain[size++] = (char)(escaped ? strtol((char[]){at[1], at[2], 0}, NULL, 16) : *at);
        if (escaped) i += 2;
    }
    return (rdd_bytes){plain, size};
}

uint32_t folder_keys_of(const struct pinned_file *file, struct arena *arena,
                        struct folder_key **keys) {
    rdd_bytes rest = rdd_text(file->path + file->root), folder, name;
    *keys = ARENA_ARRAY(arena, struct folder_key, rest.size / 3 + 1);
    uint32_t count = 0;
    while (rdd_split(&rest, '/', &folder) && rest.data) {
        if (!rdd_split(&folder, '=', &name) || !name.size || !folder.data) continue;
        (*keys)[count++] = (struct folder_key){
            unescape(name, arena).data,
            rdd_equal(folder, rdd_text(NULL_FOLDER)) ? (rdd_bytes){0} : unescape(folder, arena)};
    }
    return count;
}

bool folder_value(const struct pinned_file *file, rdd_table_column column, struct arena *arena,
                  rdd_value *value) {
    struct folder_key *keys;
    *value = rdd_null();
    for (uint32_t i = folder_keys_of(file, arena, &keys); i-- > 0;)
        if (is_word(rdd_text(keys[i].name), column.name))
            return !keys[i].value.data || parse_value(keys[i].value, column.type, value);
    return false;
}

/* `escapes_first` keeps a name from hiding its folder, and a value from passing for NULL. */
static void append_escaped(struct buffer *to, rdd_bytes text, bool escapes_first) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < ' ' || strchr("\"#%'*/:=?\\\x7f{[]^", byte) || (i == 0 && escapes_first))
            buffer_printf(to, "%%%02X", byte);
        else
            buffer_append(to, &byte, 1);
    }
}

void folder_key_append(struct buffer *to, const char *name, rdd_value value) {
    char spare[VALUE_TEXT_SIZE];
    bool null = value.type == RDD_VOID;
    rdd_bytes text = null ? rdd_text(NULL_FOLDER) : value_text(&value, spare);
    append_escaped(to, rdd_text(name), name[0] == '.');
    buffer_printf(to, "=");
    append_escaped(to, text, !null && rdd_equal(text, rdd_text(NULL_FOLDER)));
    buffer_printf(to, "/");
}
