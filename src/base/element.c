/* Sizes of, names for and conversion between number types. */
#include "base/element.h"

#include <stdint.h>
#include <string.h>

static const struct {
    size_t size;
    const char *name;
} elements[] = {
    [ELEMENT_F32] = {4, "float32"}, [ELEMENT_F64] = {8, "float64"}, [ELEMENT_U8] = {1, "uint8"},
    [ELEMENT_I32] = {4, "int32"},   [ELEMENT_I64] = {8, "int64"},
};

size_t element_size(element_type type) { return elements[type].size; }

const char *element_name(element_type type) { return elements[type].name; }

#define COPY(from_name, to_name)                                                                             \
    for (size_t i = 0; i < n; i++)                                                                           \
    ((to_name *)to)[i] = (to_name)((const from_name *)from)[i]

#define COPY_FROM(from_name)                                                                                 \
    if (to_type == ELEMENT_F32)                                                                              \
        COPY(from_name, float);                                                                              \
    else if (to_type == ELEMENT_F64)                                                                         \
        COPY(from_name, double);                                                                             \
    else if (to_type == ELEMENT_U8)                                                                          \
        COPY(from_name, uint8_t);                                                                            \
    else if (to_type == ELEMENT_I32)                                                                         \
        COPY(from_name, int32_t);                                                                            \
    else                                                                                                     \
        COPY(from_name, int64_t)

void elements_convert(size_t n, element_type from_type, const void *from, element_type to_type, void *to)
{
    if (n == 0)
        return;
    if (from_type == to_type) {
        memcpy(to, from, n * element_size(to_type));
    } else if (from_type == ELEMENT_F32) {
        COPY_FROM(float);
    } else if (from_type == ELEMENT_F64) {
        COPY_FROM(double);
    } else if (from_type == ELEMENT_U8) {
        COPY_FROM(uint8_t);
    } else if (from_type == ELEMENT_I32) {
        COPY_FROM(int32_t);
    } else {
        COPY_FROM(int64_t);
    }
}

int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}
