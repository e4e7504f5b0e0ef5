/* Solving with a bidiagonal triangle, and what that shows. */
#include "solve/iterative/bidiagonal.h"

#include "base/random.h"
#include <math.h>

/* work = R^-T work / divisor. */
static void divide_transposed(bidiagonal_entry *r, size_t count, double divisor)
{
    for (size_t k = 0; k < count; k++)
        r[k].work = (r[k].work / divisor - (k > 0 ? r[k - 1].theta * r[k - 1].work : 0)) / r[k].rho;
}

/* work = R^-1 work. Returns its length. */
static double divide_by_triangle(bidiagonal_entry *r, size_t count)
{
    double squares = 0;
    for (size_t k = count; k-- > 0;) {
        r[k].work = (r[k].work - (k + 1 < count ? r[k].theta * r[k + 1].work : 0)) / r[k].rho;
        squares += r[k].work * r[k].work;
    }
    return sqrt(squares);
}

double bidiagonal_amplification(bidiagonal_entry *r, size_t count)
{
    double squares = 0;
    for (size_t k = 0; k < count; k++)
        r[k].work = k == 0;
    divide_transposed(r, count, 1);
    divide_by_triangle(r, count);
    divide_transposed(r, count, 1);
    for (size_t k = 0; k < count; k++)
        squares += r[k].work * r[k].work;
    return sqrt(squares);
}

/* By inverse iteration. */
double bidiagonal_smallest(bidiagonal_entry *r, size_t count)
{
    double growth = 1;
    random_stream draws = random_start(0, "inverse iteration", 0);
    for (size_t k = 0; k < count; k++)
        r[k].work = random_uniform(&draws) - 0.5;
    for (int round = 0; round < 16 && count > 0; round++) {
        divide_transposed(r, count, growth);
        growth = divide_by_triangle(r, count);
    }
    return 1 / sqrt(growth);
}
