/* Writing JSON with the shortest exact numbers. */
#include "base/json_text.h"

#include <string.h>

static void print_real(double value, FILE *stream)
{
    char text[NUMBER_TEXT_SIZE];
    int digits = (int)strcspn(number_text(value, text), "e");
    /* Without a point, 3 would read back as an integer, and YAML 1.1 would take 1e-08 for text. */
    fprintf(stream, "%.*s%s%s", digits, text, strchr(text, '.') ? "" : ".0", text + digits);
}

void json_print(json_t *value, FILE *stream)
{
    const char *key, *separator = "";
    json_t *member;
    size_t index;
    if (json_is_object(value)) {
        fputc('{', stream);
        json_object_foreach (value, key, member) {
            json_t *name = json_string(key);
            fputs(separator, stream);
            json_print(name, stream);
            json_decref(name);
            fputs(": ", stream);
            json_print(member, stream);
            separator = ", ";
        }
        fputc('}', stream);
    } else if (json_is_array(value)) {
        fputc('[', stream);
        json_array_foreach (value, index, member) {
            fputs(index ? ", " : "", stream);
            json_print(member, stream);
        }
        fputc(']', stream);
    } else if (json_is_real(value)) {
        print_real(json_real_value(value), stream);
    } else {
        json_dumpf(value, stream, JSON_ENCODE_ANY);
    }
}

json_t *text_list_to_json(const text_list *texts)
{
    json_t *list = json_array();
    for (size_t i = 0; i < texts->count; i++)
        json_array_append_new(list, json_string(texts->items[i]));
    return list;
}
