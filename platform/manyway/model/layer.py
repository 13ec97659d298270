"""What the layers of Transformers and of recurrent networks share."""

from torch import nn

from manyway.model.context import Context, X
from manyway.model.parts import ENTRY_GAIN, Branches, Projection
from manyway.spec.architecture import Activation, Architecture


class Layer(nn.Module):
    """It reads along the sentence, in a subclass's way; attends to the source, in a decoder; and then passes
    each token through an FFN or experts, and an adapter. Each of these adds to its input."""

    def __init__(self, shape: Architecture, index: int, decodes: bool) -> None:
        super().__init__()
        self.shape, self.index, self.decodes = shape, index, decodes
        self.has_residual = decodes or shape.residual_free_layer != index + 1
        # Every residual branch starts small, so a deep stack starts close to the identity.
        self._exit_gain = (shape.encoder_layers + shape.decoder_layers) ** -0.5
        self.build_reader()
        self.sensitivity = self.experts = self.ffn_in = self.adapters = None
        if decodes and not shape.is_language_model:
            self.source_query = self.entry(shape.width)
            self.source_key_value = Projection(
                shape.width, 2 * shape.width, gain=ENTRY_GAIN, rank=shape.lora_rank
            )
            self.source_out = self.exit(shape.width)
            if shape.coverage_input and index == shape.alignment_layer:
                self.sensitivity = Projection(shape.width, shape.heads, gain=0.0)
        if shape.has_experts(index, shape.decoder_layers if decodes else shape.encoder_layers):
            self.experts = Branches(shape, shape.experts, shape.ffn, shape.experts_per_token, self._exit_gain)
        elif self.has_ffn:
            self.ffn_in = self.entry(shape.ffn, shape.activation)
            self.ffn_out = self.exit(shape.ffn)
        if shape.adapter_width:
            self.adapters = Branches(shape, len(shape.adapter_languages), shape.adapter_width, None, 0.0)

    def build_reader(self) -> None:
        """Make the modules that `read` needs."""
        raise NotImplementedError

    def read(self, context: Context[X], x: X, residual: X | None) -> X:
        """`residual` plus what each token learns from the others of its sentence."""
        raise NotImplementedError

    @property
    def has_ffn(self) -> bool:
        return True

    def entry(self, outputs: int, activation: Activation | None = None) -> Projection:
        """The start of a residual branch."""
        shape, pre = self.shape, self.shape.norm == "pre"
        return Projection(
            shape.width, outputs, "input" if pre else None, activation, ENTRY_GAIN, shape.lora_rank
        )

    def exit(self, inputs: int, has_residual: bool = True) -> Projection:
        shape, post = self.shape, self.shape.norm == "post"
        gain = self._exit_gain if has_residual else 1.0
        return Projection(inputs, shape.width, "output" if post else None, None, gain, shape.lora_rank)

    def forward(self, context: Context[X], x: X, source: X | None = None) -> X:
        x = self.read(context, x, x if self.has_residual else None)
        if source is not None:
            x = self.source_out(context, self._attend(context, self.source_query(context, x), source), x)
        if self.experts:
            x = self.experts(context, x)
        if self.ffn_in:
            x = self.ffn_out(context, self.ffn_in(context, x), x)
        return self.adapters(context, x) if self.adapters else x

    def _attend(self, context: Context[X], query: X, source: X) -> X:
        if not self.sensitivity:
            return context.attend_source(self.index, query, source)
        sensitivity = self.sensitivity(context, query)
        return context.attend_covered(self.index, query, source, sensitivity, self.shape.alignment_heads)
