import copy
import gzip
import json
import shlex
from importlib.metadata import version

import pytest
import yaml

from manyway.cluster.serve.run import TUNING
from manyway.spec.recipe import Recipe
from manyway.spec.serving import ServeSpec
from ray_head import REPOSITORY

CLUSTER_FIELDS = {"RayJob": "rayClusterSpec", "RayService": "rayClusterConfig"}
SERVE_CONFIGS = {"cpu": "cluster.yaml", "gpu": "gpu.yaml"}


def succeeds(done):
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def dry_run(kubectl, manifest):
    return kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", input=json.dumps(manifest))


@pytest.fixture(scope="module", params=SERVE_CONFIGS)
def overlay(request):
    return request.param


@pytest.fixture(scope="module")
def manifests(kubectl, overlay):
    """By kind. The namespace, which sets the security level, is made for real."""
    built = list(
        yaml.safe_load_all(succeeds(kubectl("kustomize", REPOSITORY / "k8s" / "overlays" / overlay)))
    )
    by_kind = {manifest["kind"]: manifest for manifest in built}
    assert len(by_kind) == len(built)
    account = {
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "metadata": {"name": "default", "namespace": "manyway"},
    }
    for manifest in (by_kind.pop("Namespace"), account):
        succeeds(kubectl("apply", "--validate=strict", "-f", "-", input=json.dumps(manifest)))
    return by_kind


@pytest.fixture(scope="module")
def kuberay(kubectl, real_data):
    for file in (real_data / "kuberay").glob("*.yaml.gz"):
        succeeds(
            kubectl("apply", "--server-side", "-f", "-", input=gzip.decompress(file.read_bytes()).decode())
        )
    succeeds(kubectl("wait", "--for=condition=Established", "crd", "--all"))


def clusters(manifests):
    return [
        manifests["RayCluster"]["spec"],
        *(manifests[kind]["spec"][key] for kind, key in CLUSTER_FIELDS.items()),
    ]


def pods(manifests):
    """The pods that the operator would make, each head with the autoscaler that it would add."""
    specs = [manifests["RayJob"]["spec"]["submitterPodTemplate"]["spec"]]
    for cluster in copy.deepcopy(clusters(manifests)):
        head, options = cluster["headGroupSpec"]["template"]["spec"], cluster["autoscalerOptions"]
        added = {key: options[key] for key in ("resources", "securityContext")}
        head["containers"].append({"name": "autoscaler", "image": head["containers"][0]["image"], **added})
        specs += [head, *(group["template"]["spec"] for group in cluster["workerGroupSpecs"])]
    metadata = {"name": "pod", "namespace": "manyway"}
    return [{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec} for spec in specs]


def test_the_server_accepts_the_standard_kinds(kubectl, manifests):
    standard = {kind: manifest for kind, manifest in manifests.items() if not kind.startswith("Ray")}
    assert set(standard) == {"NetworkPolicy", "PersistentVolumeClaim", "PodDisruptionBudget"}
    for manifest in standard.values():
        succeeds(dry_run(kubectl, manifest))


@pytest.mark.parametrize("kind", ["RayCluster", "RayJob", "RayService"])
def test_kuberays_definitions_accept_the_ray_kinds(kubectl, kuberay, manifests, kind):
    succeeds(dry_run(kubectl, manifests[kind]))
    misspelt = {**manifests[kind], "spec": {**manifests[kind]["spec"], "suspended": True}}
    assert "unknown field" in dry_run(kubectl, misspelt).stderr


def test_every_pod_meets_the_restricted_level(kubectl, manifests):
    """The level is enforced on pods only, so accepting a RayCluster says nothing about it."""
    for pod in pods(manifests):
        succeeds(dry_run(kubectl, pod))
        assert all(container["resources"]["limits"] for container in pod["spec"]["containers"])
        assert {container["image"] for container in pod["spec"]["containers"]} == {"manyway:0.1.0"}
    del pod["spec"]["securityContext"]
    assert 'violates PodSecurity "restricted' in dry_run(kubectl, pod).stderr


def test_what_the_definitions_leave_unchecked(manifests, overlay):
    for cluster in clusters(manifests):
        assert cluster["rayVersion"] == version("ray")
        assert (cluster["authOptions"], cluster["enableInTreeAutoscaling"]) == ({"mode": "token"}, True)
        (workers,) = cluster["workerGroupSpecs"]
        assert workers["minReplicas"] <= workers["maxReplicas"]
        (worker,) = workers["template"]["spec"]["containers"]
        assert {variable["name"]: variable["value"] for variable in worker["env"]} == TUNING
        assert ("nvidia.com/gpu" in worker["resources"]["limits"]) == (overlay == "gpu")
    assert [kind for kind, manifest in manifests.items() if "manyway-api-keys" in str(manifest)] == [
        "RayService"
    ]


def test_the_service_holds_the_shipped_config_and_room_for_its_rollout(manifests, overlay):
    service = manifests["RayService"]["spec"]
    assert service["serveConfigV2"] == (REPOSITORY / "serve_configs" / SERVE_CONFIGS[overlay]).read_text()
    (pool,) = ServeSpec.parse(yaml.safe_load(service["serveConfigV2"])["applications"][0]["args"]).pools
    (workers,) = service["rayClusterConfig"]["workerGroupSpecs"]
    limits = workers["template"]["spec"]["containers"][0]["resources"]["limits"]
    in_a_pod = int(limits["nvidia.com/gpu"]) // pool.gpus if pool.gpus else int(limits["cpu"]) // pool.cpus
    assert in_a_pod * workers["maxReplicas"] >= 1.25 * pool.max_replicas


def test_the_job_names_a_script_and_a_valid_recipe(manifests):
    _, script, *arguments = shlex.split(manifests["RayJob"]["spec"]["entrypoint"])
    assert (REPOSITORY / script.removeprefix("/app/")).is_file()
    assert Recipe.from_arguments(arguments).train.workers == 2
