"""Settings of an engine, and of one search in it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from manyway.spec.base import Spec

Precision = Literal["fp32", "bf16", "fp16", "int8"]


class EngineSpec(Spec):
    precision: Precision | None = None
    """Default: the bundle's choice on a CPU, 16 bits on a GPU."""
    threads: int | None = Field(None, ge=1, le=1024)
    """Default: as many as torch uses, which is the process's cores or `OMP_NUM_THREADS`."""
    shortlist: bool | None = None
    """Default: the bundle's choice."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU where there is one, unless the precision is int8."""

    @model_validator(mode="after")
    def _check_device(self) -> Self:
        if self.device == "cuda" and self.precision == "int8":
            raise ValueError("precision int8 runs on a CPU, and device is cuda")
        return self


class SearchSpec(Spec):
    beam: int = Field(4, ge=1, le=32)
    n_best: int = Field(1, ge=1, le=32)
    length_penalty: float = Field(1.0, ge=0, le=5)
    """Finished hypotheses are ranked by log-probability / length ** length_penalty."""
    min_length: int = Field(0, ge=0, le=4096)
    max_length: int | None = Field(None, ge=1, le=4096)
    """Bounds on the pieces that the search adds. Default: at most three times the source's, and ten more. In
    characters, or in a language that a parent gained, two for each byte of the source if that is more."""
    sample: bool = False
    """Draw `n_best` samples in place of a beam search."""
    top_k: int | None = Field(None, ge=1, le=1 << 24)
    top_p: float = Field(1.0, gt=0, le=1)
    temperature: float = Field(1.0, ge=0.01, le=100)
    seed: int = Field(0, ge=0)
    """With the sentence's own text and languages, fixes what is sampled."""
    lm_weight: float | None = Field(None, ge=0, le=5)
    """Shallow fusion adds this times the language model's log-probabilities. Default: 0.1, given a model."""
    over_penalty: float | None = Field(None, ge=0, le=10)
    """Taken off the log-probability for each unit of attention that a source piece gets beyond its due."""
    under_penalty: float | None = Field(None, ge=0, le=10)
    """The same for each unit that it lacks at the end. Its due is 1, or its predicted fertility."""
    align: bool = False
    """Give each hypothesis its attention, from which word alignments and uncovered source words are read."""
