/* Keys that are equal for two spellings of a word. */
#include "data/spelling.h"
#include "base/memory.h"
#include <string.h>
#include <utf8proc.h>

enum { LONGEST_WORD = 200, KEY_SIZE = 2 * LONGEST_WORD, MOST_NOTES = 3 };

/* Latin-1's letters, the no-break space and the wide forms of ASCII. To fold more would merge levels that
 * stored runs keep apart, and those could then not resume. */
static bool is_folded(utf8proc_int32_t point)
{
    return point == 0xa0 || (point >= 0xc0 && point <= 0xff) || (point >= 0xff01 && point <= 0xff5e);
}

/* Writes the key of the UTF-8 character at `text`, and returns the bytes that it took. */
static size_t fold_character(const unsigned char *text, size_t left, char *key, size_t *length)
{
    utf8proc_int32_t point = -1, parts[2] = {text[0]}; /* a letter, and its combining accent */
    utf8proc_ssize_t size = text[0] < 0x80 ? 1 : utf8proc_iterate(text, (utf8proc_ssize_t)left, &point);
    if (is_folded(point))
        utf8proc_decompose_char(point, parts, COUNT_OF(parts), UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, NULL);
    if (parts[0] >= 0x80) {
        key[(*length)++] = (char)text[0];
        return 1;
    }
    if (parts[0] != ' ' || !*length || key[*length - 1] != ' ')
        key[(*length)++] = (char)(parts[0] >= 'A' && parts[0] <= 'Z' ? parts[0] | 0x20 : parts[0]);
    if (parts[1])
        *length += (size_t)utf8proc_encode_char(parts[1], (utf8proc_uint8_t *)key + *length);
    return (size_t)size;
}

/* In a short word the letter case has a meaning, as in "a" and "A" or "Co" and "CO", so it is its own key. */
static size_t make_key(const char *text, size_t length, char key[KEY_SIZE])
{
    size_t key_length = 0;
    for (size_t at = 0; at < length;)
        at += fold_character((const unsigned char *)text + at, length - at, key, &key_length);
    key_length -= key_length > 2 && key[key_length - 1] == '.';
    if (key_length > 2 || (key_length == 2 && !strncmp(key, "no", 2)))
        return key_length;
    memcpy(key, text, length);
    return length;
}

static int64_t find_key(const dictionary *index, const char *text, size_t length)
{
    char key[KEY_SIZE];
    return length > LONGEST_WORD ? -1 : dictionary_find(index, key, make_key(text, length, key));
}

static bool are_own_keys(const dictionary *words)
{
    for (size_t i = 0; i < words->count; i++) {
        char key[KEY_SIZE];
        const char *text = dictionary_text(words, i);
        size_t length = words->words[i].length;
        if (length <= LONGEST_WORD &&
            (make_key(text, length, key) != length || memcmp(key, text, length) != 0))
            return false;
    }
    return true;
}

/* The index holds each key, with the number of its most used word in place of the uses. Words that are all
 * their own keys, as identifiers mostly are, need none. */
easgd_status spellings_index(const dictionary *words, dictionary *index, error *err)
{
    if (are_own_keys(words))
        return err->status;
    for (size_t i = 0; i < words->count && !failed(err); i++) {
        const dictionary_word *word = &words->words[i];
        const char *text = dictionary_text(words, i);
        char key[KEY_SIZE];
        int64_t at = find_key(index, text, word->length);
        if (at < 0 && word->length <= LONGEST_WORD)
            dictionary_add(index, key, make_key(text, word->length, key), (int64_t)i, err);
        if (at < 0)
            continue;
        size_t rival = (size_t)index->words[at].uses;
        if (word->uses > words->words[rival].uses ||
            (word->uses == words->words[rival].uses && strcmp(text, dictionary_text(words, rival)) < 0))
            index->words[at].uses = (int64_t)i;
    }
    return err->status;
}

easgd_status spellings_merge(const dictionary *words, const char *origin, const logger *logs, dictionary *out,
                             error *err)
{
    dictionary index = {0};
    spellings_index(words, &index, err);
    dictionary_reserve(out, index.count ? index.count : words->count, err);
    for (size_t i = 0, notes = 0; i < words->count && !failed(err); i++) {
        int64_t at = index.count ? find_key(&index, dictionary_text(words, i), words->words[i].length) : -1;
        size_t usual = at < 0 ? i : (size_t)index.words[at].uses;
        dictionary_add(out, dictionary_text(words, usual), words->words[usual].length, words->words[i].uses,
                       err);
        if (usual != i && notes++ < MOST_NOTES)
            log_note(logs, "%s: '%.60s' is taken for '%.60s'", origin, dictionary_text(words, i),
                     dictionary_text(words, usual));
    }
    dictionary_free(&index);
    return err->status;
}

int64_t spelling_find(const dictionary *words, const dictionary *index, const char *text, size_t length)
{
    int64_t number = dictionary_find(words, text, length);
    if (number >= 0)
        return number;
    int64_t at = find_key(index->count ? index : words, text, length);
    return at < 0 || !index->count ? at : index->words[at].uses;
}
