/* An open-addressing hash table over one growing array of bytes. */
#include "data/dictionary.h"
#include "base/memory.h"
#include "base/random.h"
#include <string.h>
#include <xxhash.h>

enum { SHORT_WORD = 16 };

static uint64_t four_bytes(const unsigned char *at)
{
    uint32_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Most words are short. Overlapping loads cover such a word without a loop, so with its length its key is the
 * word. A longer one has a hash for its key. */
static inline dictionary_key key_of(const unsigned char *word, size_t length)
{
    if (length > SHORT_WORD || !length)
        return (dictionary_key){XXH3_64bits(word, length), 0};
    if (length < 4)
        return (dictionary_key){word[0] | (uint64_t)word[length / 2] << 8, word[length - 1]};
    size_t inner = length / 8 * 4, last = length - 4;
    return (dictionary_key){four_bytes(word) << 32 | four_bytes(word + inner),
                            four_bytes(word + last) << 32 | four_bytes(word + last - inner)};
}

static inline size_t find_slot(const dictionary *words, const void *word, size_t length)
{
    dictionary_key key = key_of(word, length);
    size_t mask = words->slot_count - 1,
           slot = random_mix(key.front * 0x9e3779b97f4a7c15U + key.back + length) & mask;
    for (; words->slots[slot]; slot = (slot + 1) & mask) {
        size_t number = words->slots[slot] - 1;
        const dictionary_word *held = &words->words[number];
        if (held->key.front == key.front && held->key.back == key.back && held->length == length &&
            (length <= SHORT_WORD || !memcmp(dictionary_text(words, number), word, length)))
            break;
    }
    return slot;
}

int64_t dictionary_find(const dictionary *words, const void *word, size_t length)
{
    return words->count ? (int64_t)words->slots[find_slot(words, word, length)] - 1 : -1;
}

static bool index_words(dictionary *words, size_t slot_count, error *err)
{
    uint32_t *slots = allocate(slot_count, sizeof *slots, err);
    if (!slots)
        return false;
    free(words->slots);
    words->slots = slots;
    words->slot_count = slot_count;
    for (size_t i = 0; i < words->count; i++)
        slots[find_slot(words, dictionary_text(words, i), words->words[i].length)] = (uint32_t)i + 1;
    return true;
}

int64_t dictionary_add(dictionary *words, const void *word, size_t length, int64_t uses, error *err)
{
    if (2 * words->count >= words->slot_count && !index_words(words, MAX(32, 2 * words->slot_count), err))
        return -1;
    uint32_t *slot = &words->slots[find_slot(words, word, length)];
    if (!*slot) {
        if (!reserve(&words->words, &words->capacity, words->count + 1, sizeof *words->words, err) ||
            !reserve(&words->bytes, &words->bytes_capacity, words->bytes_used + length + 1, 1, err))
            return -1;
        memcpy(words->bytes + words->bytes_used, word, length);
        words->bytes[words->bytes_used + length] = '\0';
        words->words[words->count++] =
            (dictionary_word){.offset = words->bytes_used, .length = length, .key = key_of(word, length)};
        words->bytes_used += length + 1;
        *slot = (uint32_t)words->count;
    }
    words->words[*slot - 1].uses += uses;
    return *slot - 1;
}

static int compare_words(const void *a, const void *b, void *bytes)
{
    const dictionary_word *left = a, *right = b;
    return strcmp((const char *)bytes + left->offset, (const char *)bytes + right->offset);
}

easgd_status dictionary_sort(dictionary *words, error *err)
{
    if (words->count > 1) {
        qsort_r(words->words, words->count, sizeof *words->words, compare_words, words->bytes);
        index_words(words, words->slot_count, err);
    }
    return err->status;
}

void dictionary_free(dictionary *words)
{
    free(words->words);
    free(words->bytes);
    free(words->slots);
    *words = (dictionary){0};
}
