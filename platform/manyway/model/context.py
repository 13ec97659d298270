"""What a network asks of whoever runs it.

Values are flat `[tokens, width]`. A network never looks inside one, so a context may hand it tensors,
buffers or the nodes of a trace.
"""

from typing import TYPE_CHECKING, Protocol, TypeVar

from manyway.spec.architecture import Architecture

if TYPE_CHECKING:
    from manyway.model.network import Network
    from manyway.model.parts import Branches, Norm, Projection, Recurrence

X = TypeVar("X")


class Context(Protocol[X]):
    """The ops of one stack, on one batch: packed sentences, or one cached step of decoding."""

    def embed(self, network: "Network", ids: X) -> X:
        """The ids' rows of the embedding, times its scale, plus `network.added` for their places."""
        ...

    def norm(self, norm: "Norm", x: X) -> X: ...

    def project(self, projection: "Projection", x: X, residual: X | None) -> X:
        """residual + activation(linear(x)), with the projection's norm on its input or on that result."""
        ...

    def attend(self, layer: int, query_key_value: X) -> X:
        """Self-attention; causal in a decoder's context."""
        ...

    def rotate(self, query_key_value: X) -> X:
        """The queries and keys turned by their positions, as `plain.rotate` does."""
        ...

    def recur(self, recurrence: "Recurrence", inputs: X) -> X:
        """Each token's output, where `plain.advance` takes the state, at first zero, from token to token."""
        ...

    def attend_source(self, layer: int, query: X, key_value: X) -> X: ...

    def attend_covered(self, layer: int, query: X, key_value: X, sensitivity: X, counted: int) -> X:
        """`attend_source` with `plain.covered_weights`.

        Coverage is the sum, over the earlier tokens, of the mean weights of the first `counted` heads.
        """
        ...

    def branch(self, branches: "Branches", x: X) -> X:
        """x + the gated sum of out(activation(in(norm(x)))) over each token's chosen branches."""
        ...

    def gate(self, gates: X, x: X) -> X:
        """sigmoid(gates) * x"""
        ...

    def beside(self, shape: Architecture) -> "Context[X]":
        """The context of a fused language model: the same tokens, with state of its own."""
        ...
