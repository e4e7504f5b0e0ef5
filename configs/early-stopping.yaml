# A small network for a table, trained until the rows held out stop improving. The best model is the one kept.
#
#   easgd train configs/early-stopping.yaml table.csv --target COLUMN
model: mlp
hidden: 64
optimizer: adam
holdout: 0.2
epochs: 200
patience: 10
