/* Lists of layers: the sizes and parameters that they come to, and those that are refused. */
#include "base/memory.h"
#include "model/plan.h"
#include "support/harness.h"
#include <stdio.h>
#include <string.h>

static network_plan plan;

static error make_plan(const char *layers, volume image)
{
    layer_list list;
    error err = {0};
    if (layer_list_parse(layers, &list, &err) == EASGD_OK)
        network_plan_make(&list, &(network_request){image, .outputs = 2}, &plan, &err);
    return err;
}

typedef struct example {
    const char *layers;
    volume image;
    const char *expected;
} example;

/* Each layer's output, with a star if it is activated. */
static const example shapes[] = {
    {"", {4, 5, 3}, "1x1x2 "},
    {" Dense7 , dropout", {4, 5, 3}, "1x1x7* 1x1x7 1x1x2 "},
    {"conv4,pool,conv6k5s2", {15, 12, 1}, "7x6x4* 4x3x6* 1x1x2 "},
    {"conv4,norm,pool3s2,avgpool2x1", {9, 8, 1}, "9x8x4 9x8x4 4x3x4* 2x3x4 1x1x2 "},
    {"conv1d4k4s3,pool,globalmax", {1, 20, 2}, "1x3x4* 1x1x4 1x1x2 "},
    {"conv4,globalavg,dense3,layernorm", {3, 3, 1}, "3x3x4* 1x1x4 1x1x3 1x1x3* 1x1x2 "},
    {"res5", {1, 1, 3}, "1x1x5 1x1x5 1x1x5* 1x1x5* 1x1x5 1x1x2 "},
    {"pool,res", {4, 4, 3}, "2x2x3 2x2x3 2x2x3 2x2x3* 2x2x3 2x2x3* 2x2x3 1x1x2 "},
};

START_TEST(layers_get_their_sizes_and_activations)
{
    char found[256] = "";
    error err = make_plan(shapes[_i].layers, shapes[_i].image);
    assert_ok(err);
    for (const planned_layer *each = plan.layers; each < plan.layers + plan.count; each++)
        snprintf(found + strlen(found), sizeof found - strlen(found), "%zux%zux%zu%s ", each->out.height,
                 each->out.width, each->out.channels, each->activates ? "*" : "");
    ck_assert_str_eq(found, shapes[_i].expected);
}
END_TEST

START_TEST(parameters_are_named_and_shaped_by_their_layers)
{
    char found[512] = "";
    error err = make_plan("conv4k3x5,norm,conv6,pool,layernorm", (volume){4, 6, 3});
    assert_ok(err);
    FOR_EACH_PARAMETER (each, &plan.parameters)
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s %zux%zu, ", each->name, each->rows,
                 each->columns);
    ck_assert_str_eq(found, "conv1.weights 4x45, norm1.scales 4x1, norm1.offsets 4x1, norm1.means 4x1, "
                            "norm1.variances 4x1, conv2.weights 6x36, conv2.biases 6x1, layernorm1.scales "
                            "6x1, layernorm1.offsets 6x1, dense1.weights 2x36, dense1.biases 2x1, ");
    ck_assert_double_eq(plan.products, 24 * (4 * 45 + 6 * 36) + 2 * 36);
}
END_TEST

START_TEST(an_even_kernel_has_its_spare_padding_after_the_image)
{
    error err = make_plan("conv1k4x5", (volume){6, 6, 1});
    assert_ok(err);
    ck_assert(plan.layers->window.before[0] == 1 && plan.layers->window.before[1] == 2);
}
END_TEST

static const example refusals[] = {
    {"dense8,relu", {1, 1, 3}, "layer 2, 'relu', is none of denseN"},
    {"dense8,,dense8", {1, 1, 3}, "layer 2, '', is none of"},
    {"dense", {1, 1, 3}, "layer 1, 'dense', cannot be read; write it like dense128"},
    {"dense0", {1, 1, 3}, "'dense0', cannot be read"},
    {"dense-4", {1, 1, 3}, "'dense-4', cannot be read"},
    {"dense99999999999999999999999", {1, 1, 3}, "cannot be read"},
    {"norm,conv8k", {5, 5, 3}, "layer 2, 'conv8k', cannot be read"},
    {"conv8k3x", {5, 5, 3}, "'conv8k3x', cannot be read"},
    {"conv8s0", {5, 5, 3}, "'conv8s0', cannot be read"},
    {"pool0", {5, 5, 3}, "'pool0', cannot be read"},
    {"norm2", {5, 5, 3}, "'norm2', cannot be read"},
    {"dropout1", {5, 5, 3}, "with a rate below 1"},
    {"dropoutnan", {5, 5, 3}, "with a rate below 1"},
    {"dropout0.500000000000000000000000e9", {5, 5, 3}, "layer 1, 'dropout0.5"},
    {"dense16 32", {1, 1, 3}, "layer 1, 'dense16 32', cannot be read"},
    {"dense8,conv4", {5, 5, 3}, "layer 2, 'conv4', cannot take 1 x 1 x 8 values: a dense layer"},
    {"conv1d4", {5, 6, 3}, "layer 1, 'conv1d4', cannot take 5 x 6 x 3 values: they have two axes"},
    {"pool,conv4k9", {6, 20, 3}, "layer 2, 'conv4k9', cannot take 3 x 10 x 3 values: its kernel"},
    {"conv4,pool,pool,pool", {5, 5, 3}, "layer 4, 'pool', cannot take 1 x 1 x 4 values: there is no image"},
    {"conv4,avgpool6", {5, 7, 3}, "layer 2, 'avgpool6', cannot take 5 x 7 x 4 values: its window is larger"},
    {"globalmax",
     {256, 256, 1},
     "layer 1, 'globalmax', cannot take 256 x 256 x 1 values: its window has over"},
    {"conv1,layernorm", {5, 5, 3}, "layer 2, 'layernorm', cannot take 5 x 5 x 1 values"},
    {"conv1000000", {50, 50, 3}, "layer 1, 'conv1000000', cannot take 50 x 50 x 3 values: it would put out"},
};

START_TEST(a_refusal_names_the_layer_and_its_sizes)
{
    error err = make_plan(refusals[_i].layers, refusals[_i].image);
    assert_failed(err, EASGD_ERR_INPUT, refusals[_i].expected);
}
END_TEST

static error make_repeated(const char *word, size_t count)
{
    char text[1024] = "";
    while (count-- > 0)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s", word, count ? "," : "");
    return make_plan(text, (volume){1, 1, 3});
}

START_TEST(too_many_layers_are_refused)
{
    error err = make_repeated("norm", MOST_LISTED_LAYERS);
    assert_ok(err);
    err = make_repeated("norm", MOST_LISTED_LAYERS + 1);
    assert_failed(err, EASGD_ERR_INPUT, "there are over");
    err = make_repeated("res", MOST_LISTED_LAYERS);
    assert_failed(err, EASGD_ERR_INPUT, "with its residual blocks written out");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, layers_get_their_sizes_and_activations, 0, COUNT_OF(shapes));
    tcase_add_test(tests, parameters_are_named_and_shaped_by_their_layers);
    tcase_add_test(tests, an_even_kernel_has_its_spare_padding_after_the_image);
    tcase_add_loop_test(tests, a_refusal_names_the_layer_and_its_sizes, 0, COUNT_OF(refusals));
    tcase_add_test(tests, too_many_layers_are_refused);
}
