# The ground on which the distributed methods are compared. Workers take turns, so the load of the machine
# does not change the result.
#
#   mpirun --oversubscribe -np 5 easgd train configs/fashion-methods.yaml train/ --validate test/ \
#       --method local --tau 16 --lr 0.1
model: mlp
hidden: 256,128
epochs: 3
batch: 32
optimizer: nesterov
deterministic: true
