/* Reads the input as a config of `train`. */
#include "input.h"
#include "options/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static settings options;
    settings_start(&options, FOR_TRAIN);
    config_read(&options, input_as_file(data, size), &(error){0});
    settings_free(&options);
    return 0;
}
