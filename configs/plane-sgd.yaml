# Plain SGD, one row at a time, on unscaled data, with the error and the weights recorded at every step.
#
#   easgd generate linear --coefficients 5,3 --intercept 8 --uniform 0,10 --noise 0.5 --out plane.h5
#   easgd train configs/plane-sgd.yaml plane.h5
#
# Add --min-change 0.05 to stop once the mean loss of 1,000 steps is within 5% of that of the 1,000 before.
model: linear
scale: none
precondition: none
optimizer: sgd
lr: 0.01
schedule: constant
batch: 1
steps: 10000
eval-every: 1
trace-parameters: true
