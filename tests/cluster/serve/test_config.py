import json

import pytest
import yaml
from ray.serve.schema import ServeDeploySchema

import toy
from manyway.cli import main
from manyway.cluster.serve.config import IMPORT_PATH, Config
from manyway.errors import UserError
from manyway.spec.profile import Profile
from manyway.spec.serving import ServeSpec
from ray_head import REPOSITORY

SHIPPED = sorted(
    set((REPOSITORY / "serve_configs").glob("*.yaml")) - {REPOSITORY / "serve_configs/kustomization.yaml"}
)


def as_ray_reads(path):
    (application,) = ServeDeploySchema.model_validate(yaml.safe_load(path.read_text())).applications
    return ServeSpec.parse(application.args)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_ray_and_manyway_read_a_shipped_config_alike(path):
    assert as_ray_reads(path) == ServeSpec.parse(Config.read(path).args)


def test_a_written_config_has_a_pool_for_each_language_of_the_model(tmp_path):
    manifest = toy.bundle(tmp_path / "model", languages=("en", "de", "fr")) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text().replace('"fr"', '"no"'))))
    path = tmp_path / "serve.yaml"
    main(["serve", str(manifest.parent), "beam=2", "--port", "9000", "--write-config", str(path)])
    config = Config.read(path)
    assert [
        pool["languages"] for pool in yaml.safe_load(path.read_text())["applications"][0]["args"]["pools"]
    ] == [["de"], ["en"], ["no"]]
    assert as_ray_reads(path) == ServeSpec.parse(config.args)
    assert (config.args["beam"], config.host, config.port) == (2, "127.0.0.1", 9000)


def test_a_profiles_file_is_served_with_full_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, other = toy.bundle(tmp_path / "model"), toy.bundle(tmp_path / "run" / "model")
    (tmp_path / "best.yaml").write_text("model: model\nrerank: run\nunder_penalty: 1")
    main(["serve", "best.yaml", "profile.under_penalty=2", "--write-config", "serve.yaml"])
    spec = as_ray_reads(tmp_path / "serve.yaml")
    wanted = Profile(model=model, rerank=other, under_penalty=2)
    assert {spec.profile_of(pool) for pool in spec.pools} == {wanted}


@pytest.mark.parametrize(
    ("application", "more", "cause"),
    [
        ({"import_path": "other:app"}, {}, "must hold one application"),
        ({"runtime_env": {}}, {}, "sets runtime_env"),
        ({"route_prefix": "/mt"}, {}, "sets route_prefix"),
        ({}, {"http_options": {"ssl_keyfile": "key"}}, "sets ssl_keyfile"),
        ({}, {"http_options": {"port": "eighty"}}, "port"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(tmp_path, application, more, cause):
    content = {"applications": [{"import_path": IMPORT_PATH, "args": {"model": "m"}, **application}], **more}
    (tmp_path / "serve.yaml").write_text(yaml.safe_dump(content))
    with pytest.raises(UserError, match=cause):
        Config.read(tmp_path / "serve.yaml")
