import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from learning import CPU, END, batch, example, network, objective, run, sample, train
from manyway.model.substrings import Substrings
from manyway.ops import plain
from manyway.ops.layout import Layout
from manyway.train import losses


def agreement(made, links, source):
    """The share of links to which the watched head gives most of its weight."""
    return (made.watch.weights[links[0], source.positions[links[1]]] > 0.5).float().mean()


def test_guidance_is_cross_entropy_against_rows_that_sum_to_one():
    weights = torch.tensor([[0.5, 0.5, 0], [0.1, 0.2, 0.7], [0.3, 0.3, 0.4]])
    found = losses.guidance(weights, torch.tensor([[0, 1, 1], [1, 2, 4]]), Layout.of([2, 3]))
    assert found == pytest.approx(-math.log(0.5) - (math.log(0.1) + math.log(0.7)) / 2)


def test_coverage_is_the_squared_distance_from_what_is_due():
    weights = torch.tensor([[0.9, 0.1, 0], [0.6, 0.4, 0], [0.2, 0.3, 0.5]])
    layouts = Layout.of([2, 1]), Layout.of([2, 3])  # the second sentence is the filler
    assert losses.coverage(weights, *layouts, None) == pytest.approx(0.5**2 + 0.5**2)
    assert losses.coverage(weights, *layouts, torch.tensor([1.5, 0.2, 9, 9, 9])) == pytest.approx(0.3**2)


@pytest.mark.parametrize("kind", ["transformer", "gru"])
def test_a_guided_head_follows_links_that_translation_has_no_use_for(kind):
    def task(draw):
        source = draw.sample(range(1, 21), 4)
        return example(source, source, links=np.eye(4, dtype=bool)[[2, 3, 0, 1]])

    def share_followed(weight):
        trained = train(network(kind=kind, guided_alignment=True), task, 120, alignment=weight)
        given, made = run(trained, sample(task), alignment=1)
        return agreement(made.decoder, given.links, given.source)

    assert share_followed(0.5) > 0.95
    assert share_followed(0.0) < 0.3


def test_a_supervised_encoder_head_finds_each_words_verb():
    def task(draw):
        source, verb = [draw.randint(1, 10) for _ in range(6)], draw.randrange(6)
        source[verb] += 10
        return example(source, [1], heads=np.where(np.arange(6) == verb, -1, verb))

    def share_found(weight):
        trained = train(network(encoder_layers=2, dependency_head=True), task, 40, dependency=weight)
        given, made = run(trained, sample(task), dependency=1)
        return agreement(made.encoder, given.heads, given.source)

    assert share_found(0.5) > 0.95
    assert share_found(0.0) < 0.3


def test_the_coverage_term_leaves_no_source_piece_unread():
    def task(draw):
        source = draw.sample(range(1, 21), 4)
        return example(source, [source[0]] * 4)

    def share_read(weight):
        given, made = run(train(network(), task, 80, coverage=weight), sample(task), coverage=1)
        covered = losses.by_sentence(given.target, made.decoder.watch.weights)[:, :5]
        return ((covered - 1).abs() < 0.3).float().mean()

    assert share_read(1.0) > 0.95
    assert share_read(0.0) < 0.5


def test_fertility_lets_a_source_piece_give_several_pieces_under_the_coverage_term():
    def task(draw):
        source = draw.sample(range(1, 13), 3)
        origins = [place for place, piece in enumerate(source) for _ in range(1 + piece % 3)]
        return example(source, [source[place] for place in origins], links=np.eye(3, dtype=bool)[origins])

    for fertility, least, most in (False, 0, 0.7), (True, 0.9, 1):
        made = network(kind="gru", guided_alignment=True, fertility=fertility)
        trained = train(made, task, 150, alignment=0.1, coverage=2.0)
        given, made = run(trained, sample(task), alignment=1)
        assert least <= agreement(made.decoder, given.links, given.source) <= most
    words = given.source_ids > 0
    predicted = plain.fertility(trained.fertility_logits(made.encoder, made.encoded))
    assert (predicted[words].round() == 1 + given.source_ids[words] % 3).float().mean() > 0.95


def test_with_coverage_as_an_input_attention_goes_on_to_what_it_has_not_read():
    """The decoder reads one piece over and over, with no absolute position, so all its states are alike.
    The three smallest source pieces are due in order."""

    def task(draw):
        source = draw.sample(range(1, 7), 4)
        return example(source, [END] * 3, links=np.eye(4, dtype=bool)[np.argsort(source)[:3]])

    def share_followed(**fields):
        made = network(positions="rotary", guided_alignment=True, **fields)
        given, made = run(train(made, task, 150, 16, alignment=1), sample(task), alignment=1)
        return agreement(made.decoder, given.links, given.source)

    assert share_followed(coverage_input=True) > 0.95
    assert share_followed() < 0.34


def test_an_output_factor_is_predicted_knowing_the_piece():
    """The source leaves a choice of two pieces, and the factor depends on both the source and the choice."""

    def task(draw):
        word, choice = draw.randint(1, 6), draw.randint(0, 1)
        return example([word], [10 + choice], target_factors=np.array([[word % 3, (word + choice) % 2]]))

    trained = train(network(target_factors=(3, 2)), task, 200)
    given, made = run(trained, sample(task))
    rows = given.labels > 0
    states = trained.factor_states(
        made.decoder, made.x_TD[rows], F.embedding(given.labels[rows], made.table_VD)
    )
    predicted = torch.stack([(states @ table.T).argmax(1) for table in trained.factor_tables()], 1)
    assert torch.equal(predicted, given.target_factors[rows])


EVERYTHING = {
    **{"encoder_layers": 2, "decoder_layers": 2, "residual_free_layer": 1, "experts": 2, "lora_rank": 2},
    **{"adapter_width": 8, "adapter_languages": ("de",), "substring_buckets": 50},
    **{"guided_alignment": True, "coverage_input": True, "fertility": True},
    **{"source_factors": (3, 4), "target_factors": (5, 20)},
    "language_model": network(encoder_layers=0, width=16, heads=1).shape,
}
SHAPES = {
    "rotary": EVERYTHING | {"positions": "rotary", "dependency_head": True},
    "learned": EVERYTHING | {"positions": "learned", "norm": "post", "coverage_input": False},
    "lstm": EVERYTHING | {"kind": "lstm", "transition_depth": 2, "guided_alignment": False},
    "language model": {"kind": "gru", "encoder_layers": 0, "source_factors": (3, 4)},
}


def annotated(draw):
    numbers = np.random.default_rng(draw.getrandbits(32))
    source, target = (numbers.integers(1, 64, draw.randint(1, 20)).tolist() for _ in range(2))
    annotation = {
        "links": numbers.random((len(target), len(source))) < 0.1,
        "heads": numbers.integers(-1, len(source), len(source)),
        "source_factors": numbers.integers(3, size=(len(source), 2)),
        "target_factors": numbers.integers(-1, 5, (len(target), 2)),
    }
    direction = draw.choice([("en", "de"), ("de", "fr")])
    return example(source, target, direction, **annotation if draw.random() < 0.6 else {})


def gradient(fields, passes, ops=None, dtype=torch.float32):
    made = network(**fields)
    for parameter in made.parameters():  # so that those which start at zero matter too
        parameter.data += 0.05 * torch.randn_like(parameter)
    made = made.bfloat16().to(dtype)
    substrings = Substrings(np.random.default_rng(0).integers(-1, 50, (64, 4)), 50, CPU)
    minimised = objective(made.shape, balance=1, alignment=1, dependency=1, coverage=1, substrings=substrings)
    for examples in passes:
        replace(minimised, ops=ops or minimised.ops).loss(made, batch(examples, made.shape)).backward()
    return {name: each.grad.float() for name, each in made.named_parameters() if each.requires_grad}


def assert_alike(found, expected, tolerance):
    for name, value in expected.items():
        assert value.any(), name
        assert (found[name] - value).norm() < tolerance * (value.norm() + 0.1), name


@pytest.mark.parametrize("fields", SHAPES.values(), ids=SHAPES)
def test_the_gradient_is_the_same_however_a_batch_is_divided_and_whichever_ops_compute_it(fields):
    examples = sample(annotated, 12)
    whole = gradient(fields, [examples], plain)
    assert_alike(gradient(fields, [examples[:9], [], *([each] for each in examples[9:])]), whole, 1e-3)
    in_bf16 = gradient(fields, [examples], dtype=torch.bfloat16)
    assert_alike(
        *({"all": torch.cat([*map(torch.flatten, each.values())])} for each in (in_bf16, whole)), 0.1
    )


@pytest.mark.parametrize("fields", SHAPES.values(), ids=SHAPES)
def test_every_parameter_takes_part_in_an_empty_batch_and_learns_nothing_from_it(fields):
    assert not any(value.any() for value in gradient(fields, [[]]).values())
