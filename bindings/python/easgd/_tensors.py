"""A PyTorch module's tensors as views of the one vector that the library exchanges."""

import io
from dataclasses import dataclass
from typing import Any, Optional

import numpy as np
import torch

from ._library import Array
from .errors import InputError


@dataclass
class Slot:
    """A place that holds a tensor. A module may put another tensor there at any step."""

    name: str
    table: Any  # a module's parameters or buffers, or an optimizer's list
    key: Any

    @property
    def tensor(self) -> Any:
        return self.table[self.key]


def find_slots(model: torch.nn.Module, optimizer: Any) -> tuple[list[Slot], list[Slot], list[Slot]]:
    """The parameters, with any that only the optimizer has; the buffers of the state; and the others."""
    parameters: list[Slot] = []
    buffers: list[Slot] = []
    transient: list[Slot] = []
    for prefix, module in model.named_modules():
        for table in module._parameters, module._buffers:
            for key in (key for key, tensor in table.items() if tensor is not None):
                found = (parameters if table is module._parameters else
                         transient if key in module._non_persistent_buffers_set else buffers)
                found.append(Slot(f"{prefix}.{key}".lstrip("."), table, key))
    known = {id(slot.tensor) for slot in parameters}
    optimized = [Slot(f"the optimizer's parameter {place}", group["params"], place)
                 for group in optimizer.param_groups for place in range(len(group["params"]))]
    if not any(id(slot.tensor) in known for slot in optimized):
        raise InputError("the optimizer has none of the model's parameters")
    parameters += [slot for slot in optimized if id(slot.tensor) not in known]
    for slot in parameters + buffers:
        if isinstance(slot.tensor, torch.nn.parameter.UninitializedTensorMixin):
            raise InputError(f"{slot.name} has no size yet; pass a batch through the model first")
    return parameters, buffers, transient


def is_dense_float(tensor: Any) -> bool:
    return bool(tensor.layout == torch.strided and tensor.is_floating_point())


def serialised(state: Any) -> bytes:
    stream = io.BytesIO()
    torch.save(state, stream)
    return stream.getvalue()


def deserialised(contents: bytes) -> Any:
    return torch.load(io.BytesIO(contents))


def assign(slots: list[Slot], tensors: list[Any]) -> None:
    if len(slots) != len(tensors):
        raise InputError("the model has other buffers than on another rank, or than in the saved run")
    for slot, tensor in zip(slots, tensors):
        slot.tensor.data = tensor.to(slot.tensor.device)


class Vector:
    """The parameters and then the buffers, each flattened, and tied ones once.

    A tensor in the CPU's memory and of the vector's type becomes a view of it. Any other is copied to and
    from it. Buffers that cannot be averaged, such as counts and masks with infinities, stay outside.
    """

    def __init__(self, model: torch.nn.Module, optimizer: Any) -> None:
        parameters, buffers, self.transient = find_slots(model, optimizer)
        for slot in parameters:
            if slot.tensor.requires_grad and not is_dense_float(slot.tensor):
                raise InputError(f"{slot.name} is complex or sparse; parameters must be dense and real")
            if slot.tensor.requires_grad and not torch.isfinite(slot.tensor).all():
                raise InputError(f"{slot.name} has NaN or infinity in it")
        self.inside: list[Slot] = []
        self.outside: list[Slot] = []
        for slot in parameters + buffers:
            averaged = is_dense_float(slot.tensor) and torch.isfinite(slot.tensor).all()
            (self.inside if averaged else self.outside).append(slot)

        offsets: dict[Any, int] = {}
        self.places: list[tuple[Any, Any, int]] = []  # the shape, strides and offset of each slot inside
        size = 0
        for tensor in (slot.tensor for slot in self.inside):
            identity = (tensor.data_ptr(), tensor.shape, tensor.stride())
            if identity not in offsets:
                offsets[identity], size = size, size + tensor.numel()
            # empty_like keeps an order such as channels last, but no gaps.
            self.places.append((tensor.shape, torch.empty_like(tensor).stride(), offsets[identity]))
        wide = any(slot.tensor.dtype == torch.float64 for slot in self.inside)
        self.flat = torch.empty(size, dtype=torch.float64 if wide else torch.float32, device="cpu")
        self.views = self.views_of(self.flat)
        self.copied: list[tuple[Slot, Any]] = []

    def views_of(self, flat: Any) -> list[Any]:
        return [flat.as_strided(*place) for place in self.places]

    def lower_bounds(self) -> Optional[Array]:
        """A late or rounded exchange could take a small variance below zero."""
        variances = [place for slot, place in zip(self.inside, self.places) if slot.key == "running_var"]
        if not variances:
            return None
        lower = np.full(len(self.flat), -np.inf)
        for shape, _, offset in variances:
            lower[offset:offset + shape.numel()] = 0
        return lower

    def gather(self) -> None:
        """Brings the vector up to date. For a tensor that is still its view there is nothing to do."""
        self.copied = []
        for slot, view in zip(self.inside, self.views):
            tensor = slot.tensor
            if tensor is not None and tensor.data_ptr() == view.data_ptr():
                continue
            if tensor is None or tensor.shape != view.shape:
                raise InputError(f"{slot.name} has changed its shape during the run")
            view.copy_(tensor.detach())
            if tensor.dtype == view.dtype and tensor.device == view.device:
                tensor.data = view
            else:
                self.copied.append((slot, view))

    def scatter(self) -> None:
        """Brings the tensors up to date, after the library may have changed the vector."""
        for slot, view in self.copied:
            slot.tensor.data.copy_(view)

    def show(self, flat: Any) -> None:
        """Gives the module the values of this vector or another."""
        for slot, view in zip(self.inside, self.views_of(flat)):
            slot.tensor.data = view.to(slot.tensor.device, slot.tensor.dtype)

    def release(self) -> None:
        """Gives each tensor memory of its own again, as tools that save them expect."""
        own: dict[Any, Any] = {}
        for slot, view, place in zip(self.inside, self.views, self.places):
            if slot.tensor is not None and slot.tensor.shape == view.shape:
                if place not in own:
                    own[place] = view.to(slot.tensor.device, slot.tensor.dtype, copy=True)
                slot.tensor.data = own[place]
