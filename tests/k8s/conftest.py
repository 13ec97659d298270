"""A real API server on loopback, with no nodes and no operator. `.ci/kubernetes` installs its programs."""

import os
import secrets
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ray_head import free_ports, wait_until


@pytest.fixture(scope="session")
def kubectl(tmp_path_factory):
    if not (programs := os.environ.get("MANYWAY_KUBERNETES_BIN")):
        pytest.skip("run .ci/kubernetes for the checks that need kube-apiserver")
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (folder / "key").write_bytes(rsa.generate_private_key(65537, 2048).private_bytes(*pem))
    store, peers, api = free_ports(3)
    servers = [
        f"etcd --data-dir etcd --listen-client-urls http://127.0.0.1:{store}"
        f" --advertise-client-urls http://127.0.0.1:{store} --listen-peer-urls http://127.0.0.1:{peers}"
        f" --initial-advertise-peer-urls http://127.0.0.1:{peers}"
        f" --initial-cluster default=http://127.0.0.1:{peers}",
        f"kube-apiserver --etcd-servers http://127.0.0.1:{store} --secure-port {api} --cert-dir ."
        " --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none"
        " --token-auth-file tokens --authorization-mode RBAC --service-cluster-ip-range 10.0.0.0/24"
        " --service-account-key-file key --service-account-signing-key-file key"
        " --service-account-issuer https://127.0.0.1",
    ]
    client = f"--server https://127.0.0.1:{api} --token {token} --certificate-authority apiserver.crt"

    def run(*arguments, input=None):
        command = [Path(programs, "kubectl"), *client.split(), *arguments]
        # With no settings of the user's own, so that it cannot reach any other cluster.
        alone = {"HOME": str(folder)}
        return subprocess.run(command, input=input, cwd=folder, env=alone, capture_output=True, text=True)

    with ExitStack() as stack:
        for program, *arguments in map(str.split, servers):
            log = stack.enter_context((folder / f"{program}.log").open("w"))
            server = subprocess.Popen(
                [Path(programs, program), *arguments], cwd=folder, stdout=log, stderr=log
            )
            stack.enter_context(server)
            stack.callback(server.kill)
        wait_until(lambda: run("get", "--raw", "/readyz").returncode == 0, f"kube-apiserver; see {folder}")
        yield run
