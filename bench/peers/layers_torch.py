"""The network that easgd's --layers describes, in PyTorch. It takes rows x height x width x channels."""

import re
from collections import Counter
from functools import partial
from typing import Any

import torch
from torch import nn

ACTIVATIONS = {"relu": partial(nn.ReLU, inplace=True), "gelu": partial(nn.GELU, approximate="tanh"),
               "silu": nn.SiLU, "tanh": nn.Tanh}
WORD = re.compile(r"(?P<kind>conv1d|[a-z]+)(?P<number>[\d.]+)?(k(?P<kernel>\d+))?(x(?P<across>\d+))?"
                  r"(s(?P<stride>\d+))?")
MAXIMA = ("pool", "maxpool")
NORMS = ("norm", "layernorm")
LAYOUT_NAMES = {nn.Linear: "dense", nn.Conv2d: "conv", nn.BatchNorm1d: "norm", nn.BatchNorm2d: "norm",
                nn.LayerNorm: "layernorm"}


class Apply(nn.Module):  # type: ignore[misc]
    """function(x, *inner) as a layer."""

    def __init__(self, function: Any, *inner: Any) -> None:
        super().__init__()
        self.function, self.inner = function, nn.ModuleList(inner)

    def forward(self, x: Any) -> Any:
        return self.function(x, *self.inner)


class Builder:
    """Between layers, an image is rows x channels x height x width, with its channels last in memory."""

    def __init__(self, shape: tuple[int, ...], activation: str) -> None:
        self.height, self.width, self.channels = shape
        self.activation = ACTIVATIONS[activation]
        self.layers: list[Any] = [Apply(lambda x: x.movedim(-1, 1))]
        self.flat = False

    def window(self, size: int, across: str | None = None) -> tuple[int, int]:
        """A window of one size is square, but for an axis that has no length."""
        if across:
            return size, int(across)
        return size if self.height > 1 else 1, size if self.width > 1 else 1

    def flatten(self) -> None:
        if not self.flat:
            self.layers.append(Apply(lambda x: x.movedim(1, -1).flatten(1)))
        self.height, self.width, self.channels = 1, 1, self.height * self.width * self.channels
        self.flat = True

    def dense(self, units: int) -> None:
        self.flatten()
        self.layers.append(nn.Linear(self.channels, units))
        self.channels = units

    def convolution(self, units: int, window: tuple[int, int], stride: int = 1, biases: bool = True) -> None:
        """Padded so that only the stride shrinks the image. An even kernel has its extra zeros at the end."""
        if not all(size % 2 for size in window):
            self.layers.append(nn.ZeroPad2d((0, 1 - window[1] % 2, 0, 1 - window[0] % 2)))
        padding = [(size - 1) // 2 for size in window]
        self.layers.append(nn.Conv2d(self.channels, units, window, stride, padding, bias=biases))
        self.height, self.width = ((side - 1) // stride + 1 for side in (self.height, self.width))
        self.channels = units

    def pooling(self, kind: Any, window: tuple[int, int], stride: int = 0) -> None:
        strides = (stride, stride) if stride else window
        self.layers.append(kind(window, strides))
        self.height, self.width = ((side - size) // step + 1
                                   for side, size, step in zip((self.height, self.width), window, strides))

    def batch_norm(self) -> None:
        self.layers.append((nn.BatchNorm1d if self.flat else nn.BatchNorm2d)(self.channels))

    def residual_block(self, units: int) -> None:
        spatial = self.height * self.width > 1
        if not spatial:
            self.flatten()
        if units != self.channels and spatial:
            self.convolution(units, (1, 1))
        elif units != self.channels:
            self.dense(units)
        start = len(self.layers)
        for _ in range(2):
            if spatial:
                self.convolution(units, self.window(3), biases=False)
                self.batch_norm()
            else:
                self.dense(units)
            self.layers.append(self.activation())
        self.layers[start:] = [Apply(lambda x, branch: x + branch(x), nn.Sequential(*self.layers[start:]))]

    def add(self, word: re.Match[str], following: list[str]) -> None:
        """`following` holds the kinds of the later words."""
        kind, number, stride = word["kind"], word["number"], int(word["stride"] or 0)
        pool = nn.AvgPool2d if "avg" in kind else nn.MaxPool2d
        if kind == "dense":
            self.dense(int(number))
        elif kind in ("conv", "conv1d"):
            normalised = following[:1] == ["norm"] or any(following[:2] == [one, "norm"] for one in MAXIMA)
            window = self.window(int(word["kernel"] or 3), word["across"])
            self.convolution(int(number), window, stride or 1, biases=not normalised)
        elif kind in (*MAXIMA, "avgpool"):
            self.pooling(pool, self.window(int(number or 2), word["across"]), stride)
        elif kind in ("globalmax", "globalavg"):
            self.pooling(pool, (self.height, self.width))
        elif kind == "norm":
            self.batch_norm()
        elif kind == "layernorm":
            self.layers.append(Apply(lambda x, norm: norm(x.movedim(1, -1)).movedim(-1, 1),
                                     nn.LayerNorm(self.channels)))
        elif kind == "dropout":
            self.layers.append(nn.Dropout(float(number or 0.2)))
        elif kind == "res":
            self.residual_block(int(number or self.channels))
        else:
            raise ValueError(f"there is no layer '{word[0]}'")


def read_word(text: str) -> re.Match[str]:
    if word := WORD.fullmatch(text):
        return word
    raise ValueError(f"the layer '{text}' cannot be read")


def build_network(layers: str, shape: tuple[int, ...], outputs: int, activation: str) -> Any:
    """The activation follows a product together with its maximum pooling and its normalisation."""
    words = [read_word(text) for text in layers.split(",")]
    kinds = [word["kind"] for word in words]
    builder, activation_due = Builder(shape, activation), False
    if not any(re.search("conv|pool|global", kind) for kind in kinds):
        builder.flatten()
    for place, word in enumerate(words):
        following = kinds[place + 1:]
        builder.add(word, following)
        activation_due |= word["kind"] in ("dense", "conv", "conv1d")
        if activation_due and not (following and following[0] in MAXIMA + NORMS):
            builder.layers.append(builder.activation())
            activation_due = False
    builder.dense(outputs)
    return nn.Sequential(*builder.layers).to(memory_format=torch.channels_last)


def named_as_in_layout(network: Any) -> dict[str, Any]:
    """The trained parameters, by their names in a run's /model/layout."""
    counts: Counter[str] = Counter()
    named: dict[str, torch.Tensor] = {}
    for layer in network.modules():
        if kind := LAYOUT_NAMES.get(type(layer)):
            counts[kind] += 1
            roles = ("scales", "offsets") if kind in NORMS else ("weights", "biases")
            named |= {f"{kind}{counts[kind]}.{role}": part for role, part in zip(roles, layer.parameters())}
    return named
