/* Turns values from a file into printable text. */
#include "report/wording.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

json_t *printable(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return json_string("?");

    unsigned char *bytes = (unsigned char *)text;
    for (int i = 0; i < length; i++) {
        /* Terminals also obey U+0080 to U+009F, which UTF-8 writes as C2 80 to C2 9F. */
        if (bytes[i] == 0xc2 && bytes[i + 1] >= 0x80 && bytes[i + 1] < 0xa0)
            bytes[i] = bytes[i + 1] = '?';
        else if (bytes[i] < 0x20 || bytes[i] == 0x7f)
            bytes[i] = '?';
    }
    json_t *result = json_string(text);
    if (!result) {
        for (int i = 0; i < length; i++)
            if (bytes[i] >= 0x80)
                bytes[i] = '?';
        result = json_string(text);
    }
    free(text);
    return result;
}

void wording_append(json_t *object, const char *key, const char *separator, json_t *part)
{
    const char *before = member_text(object, key);
    json_object_set_new(object, key,
                        printable("%s%s%s", before, *before ? separator : "", json_string_value(part)));
    json_decref(part);
}

static json_t *real_wording(double value)
{
    return fabs(value) >= 1e5 && fabs(value) < 1e12 ? printable("%.0f", value) : printable("%.6g", value);
}

static json_t *list_wording(json_t *list)
{
    enum { MOST_ITEMS = 20 };
    json_t *holder = json_object();
    size_t count = json_array_size(list);
    for (size_t i = 0; i < count && i < MOST_ITEMS; i++)
        wording_append(holder, "text", json_is_number(json_array_get(list, i)) ? "," : ", ",
                       value_wording(json_array_get(list, i)));
    if (count > MOST_ITEMS)
        wording_append(holder, "text", " ", printable("and %zu more", count - MOST_ITEMS));
    json_t *result = printable("%s", member_text(holder, "text"));
    json_decref(holder);
    return result;
}

json_t *value_wording(json_t *value)
{
    if (json_is_string(value))
        return printable("%s", json_string_value(value));
    if (json_is_integer(value))
        return printable("%lld", (long long)json_integer_value(value));
    if (json_is_real(value))
        return real_wording(json_real_value(value));
    if (json_is_boolean(value))
        return json_string(json_is_true(value) ? "yes" : "no");
    if (json_is_array(value))
        return list_wording(value);
    char *text = json_is_object(value) ? json_dumps(value, JSON_REAL_PRECISION(6)) : NULL;
    json_t *result = printable("%s", text ? text : "-");
    free(text);
    return result;
}

json_t *key_wording(const char *key)
{
    char text[256];
    snprintf(text, sizeof text, "%s", key);
    for (char *c = strchr(text, '_'); c; c = strchr(c, '_'))
        *c = ' ';
    return printable("%s", text);
}

size_t text_characters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xc0) != 0x80;
    return count;
}

size_t text_columns(const char *text)
{
    size_t count = 0;
    while (*text) {
        utf8proc_int32_t character = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &character);
        count += size > 0 ? (size_t)utf8proc_charwidth(character) : 1;
        text += size > 0 ? size : 1;
    }
    return count;
}

bool list_holds(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *item = json_string_value(json_array_get(list, i));
        if (item && strcmp(item, text) == 0)
            return true;
    }
    return false;
}

const char *member_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double member_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}
