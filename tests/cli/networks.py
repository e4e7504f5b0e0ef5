"""Rows for networks, and a forward pass in NumPy that knows only what docs/run-file.md says of a run file."""

import json
import re

import h5py
import numpy as np
import scipy.special

ACTIVATIONS = {"relu": lambda v: np.maximum(v, 0), "tanh": np.tanh,
               "silu": lambda v: v * scipy.special.expit(v),
               "gelu": lambda v: v * (1 + np.tanh(np.sqrt(2 / np.pi) * (v + 0.044715 * v**3))) / 2}


def bars(rows=240, side=8, channels=1, seed=0):
    """Noisy images of a bar that lies (class 0) or stands (class 1), anywhere."""
    random = np.random.default_rng(seed)
    x, y = random.normal(0, 0.3, (rows, side, side, channels)), random.integers(2, size=rows)
    for image, label, place in zip(x, y, random.integers(1, side - 1, size=rows)):
        (image.swapaxes(0, 1) if label else image)[place] += 2
    return x.astype(np.float32), y


def waves(rows=240, length=48, channels=2, seed=0):
    """Noisy signals of a low (class 0) or a high frequency, in any phase."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    angles = (0.3 + y[:, None, None]) * np.arange(length)[:, None] + 7 * random.random((rows, 1, channels))
    return (np.sin(angles) + random.normal(0, 0.2, angles.shape)).astype(np.float32), y


def stored_model(path="run.h5"):
    """The schema, and the parameters by name."""
    with h5py.File(path) as run:
        schema, layout = (json.loads(run[f"model/{name}"][()]) for name in ("schema", "layout"))
        values = run["model/parameters"][:].astype(float)
    assert sum(np.prod(each["shape"]) for each in layout) == len(values)
    return schema, {each["name"]: values[each["offset"]:][:np.prod(each["shape"])].reshape(each["shape"])
                    for each in layout}


def windows(v, size, stride):
    """rows x down x across x channels x the window's two axes"""
    view = np.lib.stride_tricks.sliding_window_view(v, size, axis=(1, 2))
    return view[:, ::stride[0], ::stride[1]]


class Forward:
    """Takes rows x height x width x channels through the words of --layers."""

    def __init__(self, parameters, activation, member=""):
        self.parameters, self.activate, self.counts = parameters, ACTIVATIONS[activation], {}
        self.member = member

    def take(self, kind):
        self.counts[kind] = self.counts.get(kind, 0) + 1
        prefix = f"{self.member}{kind}{self.counts[kind]}."
        return {name[len(prefix):]: v for name, v in self.parameters.items() if name.startswith(prefix)}

    def dense(self, v):
        own = self.take("dense")
        return (v.reshape(len(v), -1) @ own["weights"].T + own["biases"])[:, None, None]

    def conv(self, v, stride=1):
        own = self.take("conv")
        size = own["weights"].shape[1:3]
        v = np.pad(v, [(0, 0), *(((k - 1) // 2, k // 2) for k in size), (0, 0)])
        return np.einsum("nijcab,oabc->nijo", windows(v, size, (stride, stride)), own["weights"]) + own.get(
            "biases", 0)

    def norm(self, v, kind="norm"):
        own = self.take(kind)
        mean, variance = own.get("means", v.mean(3, keepdims=True)), own.get("variances", v.var(3)[..., None])
        return (v - mean) / np.sqrt(variance + 1e-5) * own["scales"] + own["offsets"]

    def embed(self, v, codes):
        """For rows without dates. `codes` has their number for each category, and 0 for each number."""
        own, v = self.take("embed"), v[:, 0, 0]
        z = v[:, codes == 0] / np.hypot(1, v[:, codes == 0] / 3)
        turns = np.tile(z, len(own["phases"]) // max(z.shape[1], 1)) * own["frequencies"] + own["phases"]
        vectors = own["vectors"][(v + np.cumsum(codes) - codes)[:, codes > 0].astype(int)]
        ungated = np.c_[np.sin(2 * np.pi * turns), z, vectors.reshape(len(v), -1)]
        return (ungated * own["gates"])[:, None, None]

    def res(self, v, units):
        spatial = v.shape[1] * v.shape[2] > 1
        if units and units != v.shape[3]:
            v = self.conv(v) if spatial else self.dense(v)
        inner = v
        for _ in range(2):
            inner = self.activate(self.norm(self.conv(inner)) if spatial else self.dense(inner))
        return v + inner

    def scores(self, v, layers, codes):
        due = False
        for word in filter(None, layers.split(",")):
            kind, number, across, stride = re.fullmatch(
                r"(conv1d|[a-z]+)([\d.]*)(?:k\d+)?(?:x(\d+))?(?:s(\d+))?", word).groups()
            if due and kind not in ("pool", "maxpool", "norm", "layernorm"):
                v, due = self.activate(v), False
            if kind in ("dense", "conv", "conv1d"):
                v, due = self.dense(v) if kind == "dense" else self.conv(v, int(stride or 1)), True
            elif kind.endswith("pool"):
                size = ((int(number), int(across)) if across
                        else [int(number or 2) if length > 1 else 1 for length in v.shape[1:3]])
                reduce = np.mean if kind == "avgpool" else np.max
                v = reduce(windows(v, size, [int(stride)] * 2 if stride else size), axis=(4, 5))
            elif kind.startswith("global"):
                v = (np.mean if kind == "globalavg" else np.max)(v, axis=(1, 2), keepdims=True)
            elif kind.endswith("norm"):
                v = self.norm(v, kind)
            elif kind == "embed":
                v = self.embed(v, codes)
            elif kind == "res":
                v = self.res(v, int(number or 0))
        return self.dense(self.activate(v) if due else v)[:, 0, 0]


def code_counts(schema):
    if not schema.get("coded"):
        return np.zeros(schema["width"], int)
    return np.array([len(column["levels"]) + 1 if column["role"] == "category" else 0
                     for column in schema["table"]["columns"] if column["role"] in ("number", "category")])


def forward(x, path="run.h5"):
    """The probability of each class, or the predicted targets."""
    schema, parameters = stored_model(path)
    model, scaling = schema["model"], schema["scaling"]
    v = (x.reshape(len(x), -1) - np.array(scaling["shift"] or 0.0)) * np.array(scaling["factor"] or 1.0)
    height, width, channels = model["shape"]
    v = (v.reshape(-1, channels, height, width).transpose(0, 2, 3, 1) if model["channels_first"]
         else v.reshape(-1, height, width, channels))
    if model["name"] != "cnn":
        v = (v.transpose(0, 3, 1, 2) if model["channels_first"] else v).reshape(len(x), 1, 1, -1)
    members = [f"member{m + 1}." for m in range(model["members"])] if "members" in model else [""]
    networks = [Forward(parameters, model["activation"], member) for member in members]
    scores = np.mean([each.scores(v, model["layers"], code_counts(schema)) for each in networks], axis=0)
    if "targets" not in scaling:
        return scipy.special.softmax(np.c_[0 * scores, scores] if scores.shape[1] == 1 else scores, axis=1)
    for column, target in zip(scores.T, scaling["targets"]):
        value = column / target["factor"] + target["shift"]
        column[:] = np.exp(value) if target["logarithmic"] else np.maximum(value, target["floor"] or -np.inf)
    return scores


def predicted(easgd, data, run="run.h5"):
    """The same by the program, and its figures."""
    figures = easgd.json("predict", run, data, "--out", "predicted.h5", "--force")
    with h5py.File("predicted.h5") as file:
        return file["probability" if "probability" in file else "prediction"][:], figures


def stop_midway(easgd, job, ranks=0):
    """Leaves run.h5 stopped after some of its steps. A launch may end before its first."""
    for _ in range(20):
        result = easgd.json(*job, "--resume", "--max-time", 1e-6, ranks=ranks)
        if result["steps"] > 0:
            break
    assert result["status"] == "stopped" and result["steps"] > 0
    return result
