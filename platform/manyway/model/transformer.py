"""The Transformer: each layer reads along the sentence by self-attention."""

from manyway.model.context import Context, X
from manyway.model.layer import Layer
from manyway.model.network import Network


class TransformerLayer(Layer):
    def build_reader(self) -> None:
        self.query_key_value = self.entry(3 * self.shape.width)
        self.attention_out = self.exit(self.shape.width, self.has_residual)

    def read(self, context: Context[X], x: X, residual: X | None) -> X:
        query_key_value = self.query_key_value(context, x)
        if self.shape.positions == "rotary":
            query_key_value = context.rotate(query_key_value)
        return self.attention_out(context, context.attend(self.index, query_key_value), residual)


class Transformer(Network):
    layer = TransformerLayer
