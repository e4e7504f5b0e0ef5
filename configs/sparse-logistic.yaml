# L2-regularised logistic regression on sparse rows of length 1, such as the words of texts.
#
#   easgd generate sparse --rows 500000 --out words.h5
#   easgd train configs/sparse-logistic.yaml words.h5
model: logistic
scale: none
l2: 2e-6
holdout: 0.1
