/* Convolutions, pooling, normalisation and residual blocks, against the reference and finite differences. */
#include "base/memory.h"
#include "base/random.h"
#include "support/harness.h"
#include "support/network_checks.h"
#include "support/reference.h"
#include <math.h>
#include <stdio.h>
#include <string.h>

#define CLASSES(count, rows) count, rows, LOSS_SOFTMAX, ELEMENT_F32

/* In float32, oneDNN takes the convolutions of 8 or more channels. A layer that follows another one has its
 * way back tested too. */
static const trial trials[] = {
    /* Convolutions */
    {"conv5", {7, 6, 1}, CLASSES(3, 1), SMOOTH},
    {"conv3,conv7k5,conv2k1", {9, 11, 3}, CLASSES(3, 7), GELU, SMOOTH},
    {"conv8,conv16,conv32", {6, 6, 8}, CLASSES(3, 9), GELU, SMOOTH},
    {"conv9,conv19,conv35k1,conv3", {5, 7, 11}, CLASSES(2, 5), .activation = ACTIVATION_SILU, SMOOTH},
    {"conv3k2,conv9k4,conv5k2", {6, 7, 2}, CLASSES(3, 5), .activation = ACTIVATION_TANH, SMOOTH},
    {"conv4k1x3,conv10k5x2,conv6k2x5", {7, 5, 1}, CLASSES(3, 4), GELU, SMOOTH},
    {"conv3,conv9k3s2,conv17k5s2", {12, 9, 2}, CLASSES(3, 6), GELU, SMOOTH},
    {"conv3k1s2,conv9k2s3,conv7k1s2", {23, 20, 2}, CLASSES(3, 6), GELU, SMOOTH},
    {"conv9,conv5k3s4,conv9k2s2", {13, 10, 1}, CLASSES(3, 3), GELU, SMOOTH},
    {"conv4k7,conv9k5x7,conv4k8", {3, 3, 2}, CLASSES(3, 5), GELU, SMOOTH},
    {"conv1d6k5,conv1d12k4s2,conv1d9k7", {1, 61, 2}, 4, 7, LOSS_SQUARED, ELEMENT_F64, GELU, SMOOTH},
    {"conv1d9,conv1d5k4s3,avgpool", {37, 1, 1}, CLASSES(3, 7), GELU, SMOOTH},
    {"conv2,conv8k1,conv3,globalavg", {31, 30, 1}, CLASSES(3, 3), GELU, SMOOTH},
    {"conv67,conv195k1,conv9k1", {3, 2, 9}, CLASSES(3, 3), GELU, SMOOTH},
    {"conv8,conv3,dense17", {3, 3, 1}, CLASSES(3, 301), GELU, SMOOTH},
    {"conv9,conv12,dense40", {5, 5, 3}, CLASSES(17, 35), KINKED},
    {"conv5,conv4", {6, 5, 3}, 3, 5, LOSS_SOFTMAX, ELEMENT_U8, GELU, .channels_first = true, SMOOTH},
    {"conv5", {2, 1, 3}, 3, 5, LOSS_SOFTMAX, ELEMENT_F64, GELU, .channels_first = true, SMOOTH},

    /* Pooling: within a convolution, and as a layer */
    {"conv16,pool,conv32,pool", {8, 8, 1}, CLASSES(3, 18), KINKED},
    {"conv16,pool,conv8,pool", {11, 7, 3}, CLASSES(3, 17), GELU},
    {"conv16,pool,conv8", {11, 7, 3}, CLASSES(3, 17), GELU, SMOOTH},
    {"conv7,conv9k5,pool4", {9, 8, 2}, CLASSES(3, 19), GELU, SMOOTH},
    {"conv5,pool3s2,conv19,pool2x3s1", {11, 13, 2}, CLASSES(3, 5), GELU},
    {"conv9,conv70,pool4", {9, 8, 16}, CLASSES(3, 5), GELU, KINKED},
    {"conv7k4,pool5", {10, 15, 7}, CLASSES(3, 7), GELU, SMOOTH},
    {"conv3,pool2s3,conv16,pool,pool", {14, 13, 1}, CLASSES(3, 3), RELU},
    {"conv16,norm,pool,conv5,norm,pool3s1", {9, 8, 1}, CLASSES(3, 5), GELU},
    {"conv1d8,pool,conv1d5,pool3s2", {1, 41, 1}, CLASSES(3, 5), RELU},
    {"pool,avgpool,conv3", {9, 9, 3}, CLASSES(3, 5), GELU, .channels_first = true, SMOOTH},
    {"conv19,avgpool3s2,conv3,avgpool2x1s3", {11, 9, 2}, CLASSES(3, 5), GELU, SMOOTH},
    {"conv21,globalmax", {5, 6, 2}, CLASSES(3, 5), RELU},
    {"conv21,globalavg,dense5", {5, 6, 2}, CLASSES(3, 5), GELU, SMOOTH},

    /* Normalisation */
    {"norm,dense21,norm,dense5,norm", {1, 1, 7}, CLASSES(3, 33), RELU},
    {"dense300,norm", {1, 1, 40}, CLASSES(3, 21), GELU, SMOOTH},
    {"dense5,norm", {1, 1, 3}, CLASSES(3, 1100), GELU},
    {"norm,conv3,norm,conv17,norm", {13, 11, 2}, CLASSES(3, 4), GELU, SMOOTH},
    {"conv9,pool,norm,conv9,norm,globalavg", {6, 6, 1}, CLASSES(3, 20), RELU},
    {"layernorm,dense37,layernorm,dense5,layernorm", {1, 1, 9}, CLASSES(3, 7), GELU},
    {"dense16,layernorm", {1, 1, 3}, CLASSES(3, 1030), RELU},
    {"conv7,layernorm,conv19,layernorm", {4, 5, 2}, CLASSES(3, 5), GELU, SMOOTH},

    /* Embeddings: of numbers, with trends and categories, and of a category alone */
    {"embed,dense9", {1, 1, 5}, CLASSES(3, 7), GELU},
    {"embed1,dense20", {1, 1, 37}, 2, 9, LOSS_SQUARED, ELEMENT_F64, GELU},
    {"embed5,dense9", {1, 1, 16}, CLASSES(3, 7), RELU},
    {"embed0", {1, 1, 1}, CLASSES(3, 7), GELU},
    {"embed2,dense9", {1, 1, 29}, CLASSES(3, 33), GELU, .codes = 3},
    {"embed0,dropout,dense17", {1, 1, 4}, 3, 1030, LOSS_SOFTMAX, ELEMENT_U8, GELU, .codes = 40},
    {"embed,dense5", {1, 1, 1}, 1, 20, LOSS_LOGISTIC, ELEMENT_F64, GELU, .codes = 1000},

    /* Dropout and residual blocks */
    {"dropout,dense70,dropout0.5,dense9,dropout0", {1, 1, 67}, CLASSES(3, 9), RELU},
    {"dense9,dropout0.4", {1, 1, 5}, CLASSES(3, 1030), GELU},
    {"conv9,dropout0.3,conv4,dropout0.8", {5, 5, 2}, CLASSES(3, 6), GELU, SMOOTH},
    {"res,res", {1, 1, 11}, CLASSES(3, 7), RELU},
    {"dense35,res,res21,dropout", {1, 1, 6}, CLASSES(3, 18), GELU, SMOOTH},
    {"res40", {1, 1, 90}, CLASSES(3, 18), GELU, .zeros = 0.8, .sparse = true, SMOOTH},
    {"res,conv9,res,res5,globalavg", {5, 6, 3}, CLASSES(3, 7), GELU, SMOOTH},
    {"conv8,pool,res,pool", {8, 8, 1}, CLASSES(3, 5), RELU},
};

/* Batch normalisation sums all its rows in the working precision, hence the slack. */
START_TEST(matches_the_reference) { check_against_reference(&trials[_i], 4); }
END_TEST

START_TEST(gradient_matches_finite_differences) { check_finite_differences(&trials[_i]); }
END_TEST

static size_t draw(random_stream *stream, size_t least, size_t most)
{
    return least + random_below(stream, most - least + 1);
}

static void draw_word(random_stream *stream, char *word)
{
    static const char *const plain[] = {"norm", "layernorm", "dropout0.3", "res",
                                        "res6", "globalavg", "globalmax"};
    size_t kind = draw(stream, 0, 11), units = draw(stream, 3, 20), stride = draw(stream, 2, 6) / 2;
    size_t height = draw(stream, 1, 4), width = draw(stream, 1, 4);
    if (kind < 5)
        snprintf(word, LAYER_WORD_SIZE, "conv%dk%dx%ds%d", (int)units, (int)height, (int)width, (int)stride);
    else if (kind < 7)
        snprintf(word, LAYER_WORD_SIZE, "%spool%dx%ds%d", kind == 5 ? "max" : "avg", (int)height, (int)width,
                 (int)stride);
    else if (kind == 7)
        snprintf(word, LAYER_WORD_SIZE, "dense%d", 3 * (int)units);
    else
        snprintf(word, LAYER_WORD_SIZE, "%s", plain[draw(stream, 0, COUNT_OF(plain) - 1)]);
}

/* Up to so many layers: those that the plan refuses are left out. */
static void draw_layers(random_stream *stream, size_t most, volume image, char *text)
{
    static network_plan plan;
    for (size_t used = 0; most-- > 0; text[used] = 0) {
        layer_list list;
        error err = {0};
        text[used] = ',';
        draw_word(stream, text + used + (used > 0));
        layer_list_parse(text, &list, &err);
        assert_ok(err);
        if (network_plan_make(&list, &(network_request){image, .outputs = 1}, &plan, &err) == EASGD_OK)
            used = strlen(text);
    }
}

/* Normalising a few values can magnify rounding errors some hundred times, hence the slack. */
START_TEST(a_random_network_matches_the_reference)
{
    enum { MOST_WORDS = 6 };
    static const element_type types[] = {ELEMENT_U8, ELEMENT_F32, ELEMENT_F64};
    random_stream stream = random_start(1, "layers", (uint64_t)_i);
    char layers[MOST_WORDS * LAYER_WORD_SIZE] = "";
    trial asked = {.layers = layers};
    asked.image.height = draw(&stream, 1, 8);
    asked.image.width = draw(&stream, 1, 8);
    asked.image.channels = draw(&stream, 1, 10);
    asked.loss = draw(&stream, 0, 1) ? LOSS_SOFTMAX : LOSS_HUBER;
    asked.outputs = draw(&stream, 2, 18);
    asked.rows = draw(&stream, 1, 12);
    asked.rows_type = types[draw(&stream, 0, COUNT_OF(types) - 1)];
    asked.activation = (activation_kind)draw(&stream, 0, ACTIVATION_KINDS - 1);
    asked.channels_first = draw(&stream, 0, 1);
    draw_layers(&stream, draw(&stream, 2, MOST_WORDS), asked.image, layers);
    check_against_reference(&asked, 100);
}
END_TEST

/* Over several chunks only the first normalisation can be exact, since the others follow its chunks' moments.
 */
static const trial measured[] = {
    {"conv9,norm,dropout0.5,conv3,norm,dense7,norm", {5, 4, 2}, CLASSES(3, 40), GELU},
    {"dropout0.5,conv5,pool,norm", {4, 5, 2}, CLASSES(3, 333), RELU},
    {"dense19,norm", {1, 1, 6}, CLASSES(3, 701), .bias = 100},
};

START_TEST(measuring_finds_the_moments_of_the_rows_and_changes_nothing_else)
{
    problem *p = problem_create(&measured[_i], 0);
    double *expected =
        memcpy(test_zeros(p->stored_size, sizeof(double)), p->stored, p->stored_size * sizeof(double));
    reference_result unused = reference_run(&p->spec, REFERENCE_MEASURING, &p->rows, 0, expected);
    p->spec.largest_batch = 0;
    for (instruction_set set = 0; set < ISA_COUNT && isa_use(set); set++)
        for (element_type type = ELEMENT_F32; type <= ELEMENT_F64; type++) {
            model *net = problem_model(p, type);
            void *x = problem_parameters(p, net);
            model_measure(net, &(batch){&p->block, NULL, 3}, x); /* to be forgotten */
            model_measure(net, &p->rows, x);
            double *found = stored_doubles(net, x);
            FOR_EACH_PARAMETER (each, &p->plan.parameters) {
                double gap =
                    relative_gap(parameter_size(each), found + each->offset, expected + each->offset);
                ck_assert_msg(gap < (type == ELEMENT_F32 ? 1e-4 : 1e-10), "%s is off by %g", each->name, gap);
            }
            free(found);
            free(x);
            model_free(net);
        }
    reference_result_free(&unused);
    free(expected);
    problem_free(p);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, matches_the_reference, 0, COUNT_OF(trials));
    tcase_add_loop_test(tests, gradient_matches_finite_differences, 0, COUNT_OF(trials));
    tcase_add_loop_test(tests, a_random_network_matches_the_reference, 0, 40);
    tcase_add_loop_test(tests, measuring_finds_the_moments_of_the_rows_and_changes_nothing_else, 0,
                        COUNT_OF(measured));
}
