# The search for Adam's rate, for softmax regression on Fashion-MNIST.
#
#   mpirun -np 2 easgd search configs/fashion-search.yaml train/ --validate test/
model: softmax
optimizer: adam
epochs: 20
