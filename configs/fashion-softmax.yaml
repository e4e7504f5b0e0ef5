# Softmax regression for Fashion-MNIST, with everything else chosen automatically.
#
#   easgd train configs/fashion-softmax.yaml train/ --validate test/
model: softmax
