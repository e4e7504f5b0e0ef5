/* Predicts each row of numbers on standard input, without MPI:  echo 0.5 1.2 | ./predict_rows run.h5 */
#include <easgd_model.h>
#include <stdio.h>
#include <stdlib.h>

static int read_row(size_t count, double *row)
{
    char word[64];
    size_t got = 0;
    while (got < count && scanf("%63s", word) == 1)
        row[got++] = strtod(word, NULL);
    return got == count;
}

int main(int argc, char **argv)
{
    easgd_model *model = NULL;
    int status = easgd_model_load(argc > 1 ? argv[1] : "run.h5", &model);
    if (status == 0) {
        size_t inputs = easgd_model_inputs(model), outputs = easgd_model_outputs(model);
        double *x = calloc(inputs + outputs, sizeof *x);
        while (x && read_row(inputs, x) && (status = easgd_model_predict(model, 1, x, x + inputs)) == 0)
            for (size_t k = 0; k < outputs; k++)
                printf("%.9g%c", x[inputs + k], k + 1 < outputs ? ' ' : '\n');
        free(x);
    }
    if (status != 0)
        fprintf(stderr, "predict_rows: %s\n", easgd_model_message());
    easgd_model_free(model);
    return status != 0;
}
