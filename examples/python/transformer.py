"""A transformer learns to sort digits, with PyTorch's AdamW on easgd's engine.

    python3 transformer.py
    mpirun -np 5 python3 transformer.py
    sbatch ../../slurm/python.sbatch transformer.py

Stopped or killed, it goes on from its checkpoint when it is started again.
"""

import argparse
from typing import Any

import easgd.torch
import torch
from torch import nn

DIGITS, LENGTH, WIDTH = 10, 6, 32


class Sorter(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.digits = nn.Embedding(DIGITS, WIDTH)
        self.places = nn.Parameter(torch.randn(LENGTH, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, nhead=2, dim_feedforward=64, dropout=0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, num_layers=2)
        self.scores = nn.Linear(WIDTH, DIGITS)

    def forward(self, digits: Any) -> Any:
        return self.scores(self.encoder(self.digits(digits) + self.places))


def loss_and_accuracy(model: Any, digits: Any) -> tuple[Any, Any]:
    scores, wanted = model(digits).flatten(0, 1), digits.sort().values.flatten()
    return nn.functional.cross_entropy(scores, wanted), (scores.argmax(1) == wanted).float().mean()


parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=float, default=2)
parser.add_argument("--out", default="sorter.h5")
arguments = parser.parse_args()

torch.manual_seed(1)  # every rank needs the same data
train, test = torch.randint(DIGITS, (16000, LENGTH)), torch.randint(DIGITS, (500, LENGTH))
model = Sorter()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)

with easgd.torch.Elastic(model, optimizer, rows=len(train), batch=64, epochs=arguments.epochs,
                         schedule="linear", validate=lambda center: loss_and_accuracy(center, test),
                         out=arguments.out, resume=True) as run:
    for rows in run:
        optimizer.zero_grad()
        loss, _ = loss_and_accuracy(model, train[rows])
        loss.backward()
        run.step(loss)

if run.rank == 0:
    print(f"{loss_and_accuracy(model.eval(), test)[1]:.3f} of the test digits are in their places")
    torch.save(model.state_dict(), "sorter.pt")
