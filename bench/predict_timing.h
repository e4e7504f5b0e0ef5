/* The timing that predict_easgd.c and peers/predict_onnxruntime.c share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef int predict_fn(void *model, size_t rows, const float *x, float *out);

static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Prints the mean seconds of a call after a warm-up, and the mean square of the predictions, which shows that
 * two sides computed the same. Returns 0 on success. */
static inline int time_predictions(predict_fn *predict, void *model, size_t rows, size_t inputs,
                                   size_t outputs)
{
    static const double spells[] = {0.05, 0.3}; /* seconds: the warm-up, and the timing */
    float *x = calloc(rows * (inputs + outputs), sizeof *x);
    if (!x)
        return 1;
    float *out = x + rows * inputs;
    for (size_t i = 0; i < rows * inputs; i++)
        x[i] = (float)((i + 1) * 2654435761U % 1000) / 1000;
    double seconds = 0, squares = 0;
    int status = 0;
    for (size_t spell = 0; spell < 2; spell++) {
        double began = now();
        for (long calls = 1; !status && (calls == 1 || now() - began < spells[spell]); calls++) {
            status = predict(model, rows, x, out);
            seconds = (now() - began) / (double)calls;
        }
    }
    for (size_t i = 0; i < rows * outputs; i++)
        squares += (double)out[i] * out[i];
    printf("{\"seconds\": %.6g, \"quality\": %.9g}\n", seconds, squares / (double)(rows * outputs));
    free(x);
    return status;
}
