/* An open-addressing hash table over one growing array of bytes. */
#include "data/dictionary.h"
#include "base/memory.h"
#include <endian.h>
#include <string.h>
#include <xxhash.h>

enum { SHORT_WORD = 16, SPARSE_SLOTS = 1 << 13, FETCHED_AT_ONCE = 128 };

static uint64_t four_bytes(const char *at)
{
    uint32_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return le32toh(bytes);
}

static uint64_t eight_bytes(const char *at) { return four_bytes(at) | four_bytes(at + 4) << 32; }

/* Most words are short, and their key is their bytes, with zeros after them. A longer one has a hash for its
 * key. Overlapping loads spare a loop. */
static inline dictionary_key key_of(const char *word, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)word;
    if (length > SHORT_WORD)
        return (dictionary_key){XXH3_64bits(word, length), 0};
    if (length > 8)
        return (dictionary_key){eight_bytes(word), eight_bytes(word + length - 8) >> 8 * (16 - length)};
    if (length >= 4)
        return (dictionary_key){four_bytes(word) | four_bytes(word + length - 4) << 8 * (length - 4), 0};
    return (dictionary_key){length ? bytes[0] | (uint64_t)bytes[length / 2] << 8 * (length / 2) |
                                         (uint64_t)bytes[length - 1] << 8 * (length - 1)
                                   : 0,
                            0};
}

/* The same without the branches on a length, which cannot be predicted. */
static inline dictionary_key key_of_padded(const char *word, size_t length)
{
    static const char ones[2 * SHORT_WORD] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    if (length > SHORT_WORD)
        return key_of(word, length);
    const char *mask = ones + SHORT_WORD - length;
    return (dictionary_key){eight_bytes(word) & eight_bytes(mask),
                            eight_bytes(word + 8) & eight_bytes(mask + 8)};
}

static inline uint32_t hash_of(dictionary_key key)
{
    uint64_t mixed = key.front * 0x9e3779b97f4a7c15U + key.back * 0xbf58476d1ce4e5b9U;
    return (uint32_t)((mixed ^ mixed >> 32) * 0x94d049bb133111ebU >> 32);
}

static inline int32_t number_in(const dictionary *words, size_t slot)
{
    return (int32_t)(words->slots[slot] & (words->slot_count - 1)) - 1;
}

/* The first slot from this one on that is empty, or whose word may have the hash. */
static inline size_t probe(const dictionary *words, uint32_t hash, size_t slot)
{
    size_t mask = words->slot_count - 1;
    while ((words->slots[slot & mask] ^ hash) > mask && words->slots[slot & mask])
        slot++;
    return slot & mask;
}

static inline bool is_word(const dictionary *words, size_t number, dictionary_key key, const void *word,
                           size_t length)
{
    const dictionary_word *held = &words->words[number];
    return held->key.front == key.front && held->key.back == key.back && held->length == length &&
           (length <= SHORT_WORD || !memcmp(dictionary_text(words, number), word, length));
}

/* The word's slot, or the empty one that it would take. */
static inline size_t find_slot(const dictionary *words, dictionary_key key, const void *word, size_t length)
{
    uint32_t hash = hash_of(key);
    size_t slot = probe(words, hash, hash);
    while (words->slots[slot] && !is_word(words, (size_t)number_in(words, slot), key, word, length))
        slot = probe(words, hash, slot + 1);
    return slot;
}

static void fill_slot(dictionary *words, size_t slot, size_t number)
{
    words->slots[slot] =
        (uint32_t)((hash_of(words->words[number].key) & ~(words->slot_count - 1)) | (number + 1));
}

int64_t dictionary_find(const dictionary *words, const void *word, size_t length)
{
    return words->count ? number_in(words, find_slot(words, key_of(word, length), word, length)) : -1;
}

/* In a large dictionary the slot and the word each miss the cache, so those of many words are asked for
 * first. */
static void find_far(const dictionary *words, const char *text, size_t count, const uint32_t *starts,
                     const uint32_t *lengths, int32_t *restrict numbers)
{
    dictionary_key keys[FETCHED_AT_ONCE];
    uint32_t hashes[FETCHED_AT_ONCE];
    for (size_t k = 0; k < count; k++) {
        hashes[k] = hash_of(keys[k] = key_of_padded(text + starts[k], lengths[k]));
        __builtin_prefetch(&words->slots[hashes[k] & (words->slot_count - 1)]);
    }
    for (size_t k = 0; k < count; k++) {
        numbers[k] = number_in(words, probe(words, hashes[k], hashes[k]));
        __builtin_prefetch(&words->words[MAX(numbers[k], 0)].length);
        __builtin_prefetch(&words->words[MAX(numbers[k], 0)].key.back);
    }
    for (size_t k = 0; k < count; k++)
        if (numbers[k] >= 0 && !is_word(words, (size_t)numbers[k], keys[k], text + starts[k], lengths[k]))
            numbers[k] = (int32_t)dictionary_find(words, text + starts[k], lengths[k]);
}

/* In a small one nearly every word has its first slot. */
static void find_near(const dictionary *words, const char *text, size_t count, const uint32_t *starts,
                      const uint32_t *lengths, int32_t *restrict numbers)
{
    const dictionary held = *words;
    for (size_t k = 0; k < count; k++) {
        dictionary_key key = key_of_padded(text + starts[k], lengths[k]);
        numbers[k] = number_in(&held, hash_of(key) & (held.slot_count - 1));
        if (__builtin_expect(
                numbers[k] >= 0 && !is_word(&held, (size_t)numbers[k], key, text + starts[k], lengths[k]), 0))
            numbers[k] = (int32_t)dictionary_find(words, text + starts[k], lengths[k]);
    }
}

void dictionary_find_each(const dictionary *words, const char *text, size_t count, const uint32_t *starts,
                          const uint32_t *lengths, int32_t *numbers)
{
    if (!words->count)
        memset(numbers, -1, count * sizeof *numbers);
    else if (words->slot_count <= SPARSE_SLOTS)
        find_near(words, text, count, starts, lengths, numbers);
    else
        for (size_t k = 0; k < count; k += FETCHED_AT_ONCE)
            find_far(words, text, MIN(count - k, FETCHED_AT_ONCE), starts + k, lengths + k, numbers + k);
}

static bool index_words(dictionary *words, size_t slot_count, error *err)
{
    uint32_t *slots = allocate(slot_count, sizeof *slots, err);
    if (!slots)
        return false;
    free(words->slots);
    words->slots = slots;
    words->slot_count = slot_count;
    for (size_t i = 0; i < words->count; i++) {
        size_t slot = hash_of(words->words[i].key) & (slot_count - 1);
        while (slots[slot])
            slot = (slot + 1) & (slot_count - 1);
        fill_slot(words, slot, i);
    }
    return true;
}

/* While it costs little room, collisions are kept rare: each is a mispredicted branch. */
static bool is_crowded(size_t count, size_t slot_count)
{
    return (slot_count < SPARSE_SLOTS ? 16 : 3) * count >= slot_count;
}

bool dictionary_reserve(dictionary *words, size_t count, error *err)
{
    size_t slot_count = MAX(32, words->slot_count);
    while (is_crowded(count, slot_count))
        slot_count *= 2;
    return !count || ((slot_count == words->slot_count || index_words(words, slot_count, err)) &&
                      reserve(&words->words, &words->capacity, count, sizeof *words->words, err));
}

int64_t dictionary_add(dictionary *words, const void *word, size_t length, int64_t uses, error *err)
{
    if ((words->count == words->capacity || is_crowded(words->count, words->slot_count)) &&
        !dictionary_reserve(words, words->count + 1, err))
        return -1;
    dictionary_key key = key_of(word, length);
    size_t slot = find_slot(words, key, word, length);
    if (!words->slots[slot]) {
        if (words->bytes_used + length >= UINT32_MAX) {
            fail(err, EASGD_ERR_MEMORY, "different words take more than 4 GiB, which is the limit");
            return -1;
        }
        if (!reserve(&words->bytes, &words->bytes_capacity, words->bytes_used + length + 1, 1, err))
            return -1;
        memcpy(words->bytes + words->bytes_used, word, length);
        words->bytes[words->bytes_used + length] = '\0';
        words->words[words->count++] =
            (dictionary_word){.offset = (uint32_t)words->bytes_used, .length = (uint32_t)length, .key = key};
        words->bytes_used += length + 1;
        fill_slot(words, slot, words->count - 1);
    }
    int32_t number = number_in(words, slot);
    words->words[number].uses += uses;
    return number;
}

static int compare_words(const void *a, const void *b, void *bytes)
{
    const dictionary_word *left = a, *right = b;
    if (left->length <= SHORT_WORD && right->length <= SHORT_WORD) {
        bool tied = left->key.front == right->key.front;
        uint64_t one = __builtin_bswap64(tied ? left->key.back : left->key.front),
                 other = __builtin_bswap64(tied ? right->key.back : right->key.front);
        return (one > other) - (one < other);
    }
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
