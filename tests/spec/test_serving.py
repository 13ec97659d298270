import pytest
import yaml

from manyway.errors import UserError
from manyway.spec.serving import PoolSpec, ServeSpec


@pytest.mark.parametrize(("written", "read"), [("[en, no, de]", ("en", "no", "de")), ("no", ("no",))])
def test_norwegian_survives_the_yaml_that_ray_reads(written, read):
    assert PoolSpec.parse(yaml.safe_load(f"languages: {written}")).languages == read


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pools": [{"languages": ["de"]}, {"languages": ["fr", "deu"]}]}, "de is given to more than one"),
        ({"pools": [{}, {}]}, "all the rest"),
        ({"pools": [{"min_replicas": 2}]}, "min_replicas=2 is above max_replicas=1"),
        ({"profile": {"model": "other"}}, "give model beside profile"),
    ],
)
def test_contradictions_are_refused(settings, cause):
    with pytest.raises(UserError, match=cause):
        ServeSpec.parse({"model": "m", **settings})


@pytest.mark.parametrize(
    ("pools", "threads"),
    [
        ([{}], [16]),
        ([{"languages": "de", "max_replicas": 3}, {}], [4, 4]),
        ([{"max_replicas": 20}], [1]),
        ([{"languages": "de", "cpus": 1.5}, {"cpus": 4, "engine": {"threads": 3}}], [2, 3]),
    ],
)
def test_replicas_share_the_cores(pools, threads):
    spec = ServeSpec.parse({"model": "m", "pools": pools})
    assert [spec.engine_of(pool, cores=16).threads for pool in spec.pools] == threads


def test_the_services_profile_goes_with_its_model():
    pools = [{"languages": "de", "profile": {"lm_weight": 0.3}}, {"languages": "ja", "model": "ja"}, {}]
    spec = ServeSpec.parse({"model": "m", "profile": {"lm": "lm", "lm_weight": 0.2}, "pools": pools})
    assert [(each.model, each.lm, each.lm_weight) for each in map(spec.profile_of, spec.pools)] == [
        ("m", "lm", 0.3),
        ("ja", None, None),
        ("m", "lm", 0.2),
    ]
