/* Choosing a narrow type, and the loops to and from each. */
#include "data/codes/packed_numbers.h"
#include <stdint.h>
#include <string.h>

static const struct packed_range {
    size_t size;
    double least, most;
} ranges[] = {[PACKED_U8] = {1, 0, UINT8_MAX},
              [PACKED_U16] = {2, 0, UINT16_MAX},
              [PACKED_I16] = {2, INT16_MIN, INT16_MAX},
              [PACKED_I32] = {4, INT32_MIN, INT32_MAX},
              [PACKED_F64] = {8, NAN, NAN}};

size_t packed_size(packed_type type) { return ranges[type].size; }

packed_form packed_form_for(number_extent extent, bool gaps)
{
    double unit = decimal_exact_powers[extent.decimals], least = round(extent.least * unit),
           most = round(extent.most * unit);
    for (packed_type type = 0; type < PACKED_F64 && extent.decimals <= MOST_DECIMALS; type++)
        if (least >= ranges[type].least && most + gaps <= ranges[type].most)
            return (packed_form){type, extent.decimals, gaps};
    return (packed_form){PACKED_F64, 0, gaps};
}

/* Adding 1.5 x 2^52 leaves the nearest whole number in the low bits. */
static inline void store(packed_type type, double value, char *to)
{
    uint64_t bits;
    memcpy(&bits, &(double){value + 0x1.8p52}, sizeof bits);
    if (type == PACKED_F64)
        memcpy(to, &value, sizeof value);
    else if (type == PACKED_I32)
        memcpy(to, &(uint32_t){(uint32_t)bits}, sizeof(uint32_t));
    else if (type == PACKED_U8)
        memcpy(to, &(uint8_t){(uint8_t)bits}, sizeof(uint8_t));
    else
        memcpy(to, &(uint16_t){(uint16_t)bits}, sizeof(uint16_t));
}

static inline double load(packed_type type, const char *from)
{
    union {
        uint8_t u8;
        uint16_t u16;
        int16_t i16;
        int32_t i32;
        double f64;
    } held;
    memcpy(&held, from, ranges[type].size);
    return type == PACKED_U8    ? held.u8
           : type == PACKED_U16 ? held.u16
           : type == PACKED_I16 ? held.i16
           : type == PACKED_I32 ? held.i32
                                : held.f64;
}

/* Calls a loop with the form's type as a constant, so that it is compiled for each. */
#define WITH_TYPE(loop, form, ...)                                                                           \
    ((form).type == PACKED_U8    ? loop(PACKED_U8, form, __VA_ARGS__)                                        \
     : (form).type == PACKED_U16 ? loop(PACKED_U16, form, __VA_ARGS__)                                       \
     : (form).type == PACKED_I16 ? loop(PACKED_I16, form, __VA_ARGS__)                                       \
     : (form).type == PACKED_I32 ? loop(PACKED_I32, form, __VA_ARGS__)                                       \
                                 : loop(PACKED_F64, form, __VA_ARGS__))

static inline __attribute__((always_inline)) void store_all(packed_type type, packed_form form, size_t count,
                                                            const double *restrict from, size_t stride,
                                                            char *restrict to, size_t step)
{
    double unit = decimal_exact_powers[form.decimals];
    for (size_t i = 0; i < count; i++)
        store(type, form.gaps && isnan(from[i * stride]) ? ranges[type].most : from[i * stride] * unit,
              to + i * step);
}

static inline __attribute__((always_inline)) void load_all(packed_type type, packed_form form, size_t count,
                                                           const char *restrict from, size_t step,
                                                           double *restrict to, size_t stride)
{
    double unit = decimal_exact_powers[form.decimals];
    for (size_t i = 0; i < count; i++) {
        double value = load(type, from + i * step);
        to[i * stride] = form.gaps && value == ranges[type].most ? NAN : form.decimals ? value / unit : value;
    }
}

void packed_store(packed_form form, size_t count, const double *from, size_t stride, char *to, size_t step)
{
    WITH_TYPE(store_all, form, count, from, stride, to, step);
}

void packed_load(packed_form form, size_t count, const char *from, size_t step, double *to, size_t stride)
{
    WITH_TYPE(load_all, form, count, from, step, to, stride);
}
