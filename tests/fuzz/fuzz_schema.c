/* Reads the input as a stored schema. One that is accepted must survive being stored again. */
#include "data/schema.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *stored = json_loadb((const char *)data, size, 0, NULL);
    schema data_schema, copy = {0};
    error err = {0};
    if (!schema_from_json(stored, &data_schema, &err) &&
        (schema_copy(&data_schema, &copy, &err) || copy.width != data_schema.width))
        abort();
    schema_free(&copy);
    schema_free(&data_schema);
    json_decref(stored);
    return 0;
}
