"""Matrix factorisation with biases, by Surprise's SGD. The files are lines of user, item and rating."""

import argparse
import json
import time

from surprise import SVD, Dataset, Reader

parser = argparse.ArgumentParser()
parser.add_argument("train")
parser.add_argument("test")
parser.add_argument("--rank", type=int, required=True)
parser.add_argument("--epochs", type=int, required=True)
parser.add_argument("--lr", type=float, required=True)
parser.add_argument("--l2", type=float, required=True)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

reader = Reader(line_format="user item rating", sep=",", skip_lines=1)
rows = Dataset.load_from_file(options.train, reader).build_full_trainset()
model = SVD(n_factors=options.rank, n_epochs=options.epochs, lr_all=options.lr, reg_all=options.l2,
            init_std_dev=0.02, random_state=options.seed)
began = time.perf_counter()
model.fit(rows)
seconds = time.perf_counter() - began
tests = Dataset.load_from_file(options.test, reader).raw_ratings
squares = [(model.predict(user, item).est - rating) ** 2 for user, item, rating, _ in tests]
print(json.dumps({"seconds": seconds, "quality": (sum(squares) / len(squares)) ** 0.5}))
