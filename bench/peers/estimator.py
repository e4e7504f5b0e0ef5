"""A ReLU classifier as a scikit-learn estimator: easgd's, or MLPClassifier until it is accurate enough."""

import json
import time

import h5py
from mlp_task import option_parser, standardise
from sklearn.neural_network import MLPClassifier

parser = option_parser()
parser.add_argument("--accuracy", type=float, help="for MLPClassifier, which stops there or after --epochs")
options = parser.parse_args()
hidden = [int(width) for width in options.hidden.split(",")]
with h5py.File(options.train) as train, h5py.File(options.test) as test:
    x, y, test_x, test_y = train["x"][:], train["y"][:], test["x"][:], test["y"][:]

if options.accuracy is None:
    from easgd import Classifier

    ours = Classifier(hidden=hidden, epochs=options.epochs, workers=options.replicas, seed=options.seed)
    began = time.perf_counter()
    ours.fit(x, y)
    seconds = time.perf_counter() - began
    accuracy = ours.score(test_x, test_y)
else:
    x, test_x = standardise(x, test_x, options.precision)
    theirs = MLPClassifier(hidden, batch_size=options.batch, learning_rate_init=options.lr,
                           random_state=options.seed)
    seconds = accuracy = 0
    for _ in range(int(options.epochs)):
        began = time.perf_counter()
        theirs.partial_fit(x, y, classes=range(10))
        seconds += time.perf_counter() - began
        if (accuracy := theirs.score(test_x, test_y)) >= options.accuracy:
            break
print(json.dumps({"seconds": seconds, "quality": accuracy}))
