/* The number types that arrays are stored in. Arithmetic is in ELEMENT_F32 or ELEMENT_F64. */
#pragma once

#include <stddef.h>

typedef enum element_type { ELEMENT_F32, ELEMENT_F64, ELEMENT_U8, ELEMENT_I32, ELEMENT_I64 } element_type;

size_t element_size(element_type type);

/* "float32", "float64", "uint8", "int32" or "int64". */
const char *element_name(element_type type);

/* Copies n numbers as a C cast would. The arrays do not overlap. */
void elements_convert(size_t n, element_type from_type, const void *from, element_type to_type, void *to);

/* For qsort: doubles, or structs that begin with one, in rising order. */
int compare_doubles(const void *a, const void *b);
