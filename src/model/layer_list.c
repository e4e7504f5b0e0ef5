/* Reads a list of layers such as conv32k5s2,pool,norm,dropout0.2,dense128. */
#include "model/layer_list.h"

#include "base/memory.h"
#include "base/text.h"
#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_SIZE = 1000000, USUAL_WAVES = 3, MOST_WAVES = 64 };
static const double USUAL_DROPOUT = 0.2;

/* Each reads what follows a layer's name, and returns where it stopped: NULL at something wrong. */
typedef const char *detail_reader(const char *at, listed_layer *out);

static const char *read_size(const char *at, size_t *out)
{
    char *end = NULL;
    *out = at && isdigit((unsigned char)*at) ? strtoul(at, &end, 10) : 0;
    return *out >= 1 && *out <= LARGEST_SIZE ? end : NULL;
}

static const char *read_marked_size(const char *at, char mark, size_t *out)
{
    return at && *at == mark ? read_size(at + 1, out) : at;
}

static const char *read_window(const char *at, listed_layer *out)
{
    at = read_size(at, &out->window[0]);
    return read_marked_size(at, 'x', &out->window[1]);
}

static const char *read_units(const char *at, listed_layer *out) { return read_size(at, &out->units); }

static const char *read_optional_units(const char *at, listed_layer *out)
{
    return *at ? read_units(at, out) : at;
}

static const char *read_waves(const char *at, listed_layer *out)
{
    at = *at == '0' ? (out->units = 0, at + 1) : read_optional_units(at, out);
    return out->units <= MOST_WAVES ? at : NULL;
}

static const char *read_convolution(const char *at, listed_layer *out)
{
    at = read_units(at, out);
    at = at && *at == 'k' ? read_window(at + 1, out) : at;
    return read_marked_size(at, 's', &out->stride);
}

static const char *read_pooling(const char *at, listed_layer *out)
{
    at = isdigit((unsigned char)*at) ? read_window(at, out) : at;
    return read_marked_size(at, 's', &out->stride);
}

static const char *read_rate(const char *at, listed_layer *out)
{
    char *end = NULL;
    out->rate = *at ? number_parse(at, &end) : USUAL_DROPOUT;
    return !*at ? at : out->rate >= 0 && out->rate < 1 ? end : NULL;
}

/* A name that another starts with comes after it. */
static const struct layer_name {
    const char *name, *usage;
    detail_reader *read;
    listed_layer usual;
} names[] = {
    {"dense", "dense128", read_units, {.kind = LAYER_DENSE}},
    {"conv1d",
     "conv1d32 or conv1d32k5s2",
     read_convolution,
     {.kind = LAYER_CONVOLUTION, .one_dimensional = true}},
    {"conv", "conv32, conv32k5, conv32k3x5 or conv32k5s2", read_convolution, {.kind = LAYER_CONVOLUTION}},
    {"pool", "pool, pool3 or pool3s2", read_pooling, {.kind = LAYER_MAX_POOL}},
    {"maxpool", "maxpool, maxpool3 or maxpool3s2", read_pooling, {.kind = LAYER_MAX_POOL}},
    {"avgpool", "avgpool, avgpool3 or avgpool3s2", read_pooling, {.kind = LAYER_AVERAGE_POOL}},
    {"globalmax", "globalmax", NULL, {.kind = LAYER_MAX_POOL, .global = true}},
    {"globalavg", "globalavg", NULL, {.kind = LAYER_AVERAGE_POOL, .global = true}},
    {"norm", "norm", NULL, {.kind = LAYER_BATCH_NORM}},
    {"layernorm", "layernorm", NULL, {.kind = LAYER_NORM}},
    {"dropout", "dropout or dropout0.3, with a rate below 1", read_rate, {.kind = LAYER_DROPOUT}},
    {"res", "res or res64", read_optional_units, {.kind = LAYER_BRANCH}},
    {"embed", "embed, or embed0 to embed64", read_waves, {.kind = LAYER_EMBEDDING, .units = USUAL_WAVES}},
};

static void parse_word(const char *word, size_t number, listed_layer *out, error *err)
{
    for (const struct layer_name *each = names; each < names + COUNT_OF(names); each++) {
        if (strncmp(word, each->name, strlen(each->name)) != 0)
            continue;
        *out = each->usual;
        snprintf(out->word, sizeof out->word, "%s", word);
        const char *rest = word + strlen(each->name), *end = each->read ? each->read(rest, out) : rest;
        if (!end || *end)
            fail(err, EASGD_ERR_INPUT, "layer %zu, '%s', cannot be read; write it like %s", number, word,
                 each->usage);
        return;
    }
    fail(err, EASGD_ERR_INPUT,
         "layer %zu, '%s', is none of denseN, convN, conv1dN, pool, avgpool, globalmax, globalavg, norm, "
         "layernorm, dropout, res and embed; the activation is set by --activation",
         number, word);
}

/* Up to the next comma, which it returns, in lower case and without the spaces around it. A word that is too
 * long ends in dots, which no layer's does. */
static const char *copy_word(const char *at, char word[LAYER_WORD_SIZE])
{
    while (isspace((unsigned char)*at))
        at++;
    const char *end = at + strcspn(at, ",");
    size_t length = (size_t)(end - at), kept = 0;
    while (length > 0 && isspace((unsigned char)at[length - 1]))
        length--;
    for (; kept < MIN(length, LAYER_WORD_SIZE - 1); kept++)
        word[kept] = (char)tolower((unsigned char)at[kept]);
    word[kept] = '\0';
    if (kept < length)
        memset(word + kept - 3, '.', 3);
    return end;
}

easgd_status layer_list_parse(const char *text, layer_list *out, error *err)
{
    out->count = 0;
    for (const char *at = text; *at && !failed(err); at += *at == ',') {
        char word[LAYER_WORD_SIZE];
        at = copy_word(at, word);
        if (out->count == MOST_LISTED_LAYERS)
            return fail(err, EASGD_ERR_INPUT, "there are over %d layers", MOST_LISTED_LAYERS);
        parse_word(word, out->count + 1, &out->items[out->count], err);
        out->count++;
    }
    return err->status;
}

bool layer_list_is_spatial(const layer_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].kind >= LAYER_CONVOLUTION && list->items[i].kind <= LAYER_AVERAGE_POOL)
            return true;
    return false;
}
