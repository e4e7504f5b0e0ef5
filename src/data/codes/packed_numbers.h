/* Numbers in narrow types, as whole multiples of a power of ten. */
#pragma once

#include "data/number_extent.h"

/* Narrowest first. */
typedef enum packed_type {
    PACKED_U8,
    PACKED_U16,
    PACKED_I16,
    PACKED_I32,
    PACKED_F64,
    PACKED_TYPES
} packed_type;

/* A number is held times 10^decimals. With `gaps`, NaN is held as an integer type's largest value. */
typedef struct packed_form {
    packed_type type;
    int decimals;
    bool gaps;
} packed_form;

size_t packed_size(packed_type type);

/* The narrowest that gives back all such numbers exactly, but for the sign of zero. */
packed_form packed_form_for(number_extent extent, bool gaps);

/* The numbers are `stride` doubles apart, and their packed forms `step` bytes. */
void packed_store(packed_form form, size_t count, const double *from, size_t stride, char *to, size_t step);
void packed_load(packed_form form, size_t count, const char *from, size_t step, double *to, size_t stride);
