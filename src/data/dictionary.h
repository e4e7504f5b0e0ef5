/* Distinct byte strings, numbered in the order of their arrival and found by hashing. */
#pragma once

#include "base/error.h"
#include <stdint.h>

typedef struct dictionary_key {
    uint64_t front, back;
} dictionary_key;

typedef struct dictionary_word {
    uint32_t offset, length;
    int64_t uses;
    dictionary_key key;
} dictionary_word;

/* Starts zeroed. */
typedef struct dictionary {
    size_t count, capacity;
    dictionary_word *words;
    char *bytes;
    size_t bytes_used, bytes_capacity;
    uint32_t *slots; /* zero, or a word's number plus one, and above the bits of a slot's number those of its
                        hash */
    size_t slot_count;
} dictionary;

/* The word's number, or -1. */
int64_t dictionary_find(const dictionary *words, const void *word, size_t length);

/* The same for many words within one text, after which 16 more bytes can be read. */
void dictionary_find_each(const dictionary *words, const char *text, size_t count, const uint32_t *starts,
                          const uint32_t *lengths, int32_t *numbers);

/* Makes room for so many words in all, which spares growing in steps. False when memory is short. */
bool dictionary_reserve(dictionary *words, size_t count, error *err);

/* Adds to the uses of a word, which may be new. Returns its number, or -1 with err set. */
int64_t dictionary_add(dictionary *words, const void *word, size_t length, int64_t uses, error *err);

/* Followed by a zero byte, and valid until the next addition. */
static inline const char *dictionary_text(const dictionary *words, size_t number)
{
    return words->bytes + words->words[number].offset;
}

/* Renumbers the words in the order of their bytes, which for UTF-8 is that of code points. */
easgd_status dictionary_sort(dictionary *words, error *err);

void dictionary_free(dictionary *words);
