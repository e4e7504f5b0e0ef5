/* An open-addressing hash table over one growing array of bytes. */
#include "data/dictionary.h"
#include "base/memory.h"
#include "data/hash.h"

/* Most words are short, and their first and last bytes tell them apart without a loop. */
static uint64_t hash_word(const unsigned char *word, size_t length)
{
    if (length > 8 || !length)
        return hash_bytes(0, word, length);
    uint32_t ends[2] = {word[0] | (uint32_t)word[length / 2] << 8, word[length - 1]};
    if (length >= 4) {
        memcpy(&ends[0], word, 4);
        memcpy(&ends[1], word + length - 4, 4);
    }
    return random_mix(((uint64_t)ends[0] << 32 | ends[1]) + length);
}

static size_t find_slot(const dictionary *words, const void *word, size_t length)
{
    size_t mask = words->slot_count - 1, slot = hash_word(word, length) & mask;
    for (; words->slots[slot]; slot = (slot + 1) & mask) {
        size_t number = words->slots[slot] - 1;
        if (words->words[number].length == length && !memcmp(dictionary_text(words, number), word, length))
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
        words->words[words->count++] = (dictionary_word){.offset = words->bytes_used, .length = length};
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
