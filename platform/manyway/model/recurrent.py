"""The attentional recurrent network.

The encoder's first layer reads the source in both directions. Those above it read in one, by turns: right to
left, left to right, and so on. Each decoder layer reads the target so far, with a state that may pass through
several cells for one piece (deep transition), and then attends to the source with that state. So a layer
remembers what the layers below it attended to. One FFN, at the top, prepares the prediction.

Attention stays outside the loop over time. Only the product of the state with its own weights has to wait for
the step before; all else is computed for a whole batch at once.
"""

from torch import nn

from manyway.model.context import Context, X
from manyway.model.layer import Layer
from manyway.model.network import Network
from manyway.model.parts import Recurrence
from manyway.ops.plain import GATES


class Sweep(nn.Module):
    """One pass along each sentence, from its end if `reverse`: tokens to gates, the recurrence, and back."""

    def __init__(self, layer: Layer, reverse: bool) -> None:
        super().__init__()
        shape = layer.shape
        assert shape.kind != "transformer"
        depth = shape.transition_depth if layer.decodes else 1
        self.gates = layer.entry(GATES[shape.kind] * shape.width)
        self.recurrence = Recurrence(shape.kind, shape.width, layer.index, depth, reverse)
        self.out = layer.exit(shape.width, layer.has_residual)

    def forward(self, context: Context[X], x: X, residual: X | None) -> X:
        return self.out(context, self.recurrence(context, self.gates(context, x)), residual)


class RecurrentLayer(Layer):
    def build_reader(self) -> None:
        if self.decodes:
            directions = [False]
        elif self.index == 0:
            directions = [False, True]
        else:
            directions = [self.index % 2 == 1]
        self.sweeps = nn.ModuleList(Sweep(self, reverse) for reverse in directions)

    def read(self, context: Context[X], x: X, residual: X | None) -> X:
        for sweep in self.sweeps:
            total = residual = sweep(context, x, residual)
        return total

    @property
    def has_ffn(self) -> bool:
        return self.decodes and self.index == self.shape.decoder_layers - 1


class Recurrent(Network):
    layer = RecurrentLayer
