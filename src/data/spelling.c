/* Keys that are equal for two spellings of a word. */
#include "data/spelling.h"
#include "base/memory.h"
#include <string.h>

enum { LONGEST_WORD = 200, KEY_SIZE = 2 * LONGEST_WORD, MOST_NOTES = 3 };

/* U+00E0 to U+00FF as a letter and a combining accent, as macOS stores them; a dot has no such form. The
 * accent is U+0300 plus the second byte. */
static const char plain_letters[] = "aaaaaa.ceeeeiiii.nooooo..uuuuy.y";
static const unsigned char accents[] = {0, 1, 2, 3, 8, 10, 0, 0x27, 0, 1, 2, 8, 0, 1, 2, 8,
                                        0, 3, 0, 1, 2, 3,  8, 0,    0, 0, 1, 2, 8, 1, 0, 8};

/* Writes the key of the UTF-8 character at `text`, and returns the bytes that it took. */
static size_t fold_character(const unsigned char *text, size_t left, char *key, size_t *length)
{
    size_t size = 1;
    unsigned plain = text[0];
    if (left >= 2 && text[0] == 0xc3 && text[1] != 0x9f && plain_letters[text[1] & 0x1f] != '.') {
        key[(*length)++] = plain_letters[text[1] & 0x1f];
        key[(*length)++] = '\xcc';
        key[(*length)++] = (char)(0x80 + accents[text[1] & 0x1f]);
        return 2;
    }
    unsigned point = left >= 3 && text[0] == 0xef ? 0xf000U | (text[1] & 0x3fU) << 6 | (text[2] & 0x3fU) : 0;
    if (point >= 0xff01 && point <= 0xff5e) { /* the wide forms of ASCII */
        plain = point - 0xfee0;
        size = 3;
    } else if (left >= 2 && text[0] == 0xc2 && text[1] == 0xa0) {
        plain = ' ';
        size = 2;
    }
    if (plain != ' ' || !*length || key[*length - 1] != ' ')
        key[(*length)++] = (char)(plain >= 'A' && plain <= 'Z' ? plain | 0x20 : plain);
    return size;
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

/* The index holds each key, with the number of its most used word in place of the uses. */
easgd_status spellings_index(const dictionary *words, dictionary *index, error *err)
{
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
    for (size_t i = 0, notes = 0; i < words->count && !failed(err); i++) {
        int64_t at = find_key(&index, dictionary_text(words, i), words->words[i].length);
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
    int64_t number = dictionary_find(words, text, length),
            at = number < 0 ? find_key(index, text, length) : -1;
    return at < 0 ? number : index->words[at].uses;
}
