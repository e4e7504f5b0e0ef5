# A 784-256-128-10 network for Fashion-MNIST. The optimizer, the rate and the batch are chosen automatically.
#
#   mpirun --oversubscribe -np 3 easgd train configs/fashion-mlp.yaml train/ --validate test/
model: mlp
hidden: 256,128
epochs: 3
