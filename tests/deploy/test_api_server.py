"""Install, upgrade and uninstall against a real kube-apiserver that enforces the restricted level.

There is no kubelet, so pods are admitted and then stay Pending. test_pods.py runs them.
"""

import json
import os
import secrets
from contextlib import ExitStack

import pytest

from contextloop._local.process import Child, free_ports
from tests.deploy.chart import CHART, SETUPS, run, template, values
from tests.support.kafka import wait_until
from tests.support.programs import server

# These definitions take any fields: they show that the objects can be created, not that they are right.
CUSTOM_KINDS = {
    "ServiceMonitor": "monitoring.coreos.com/v1",
    "PrometheusRule": "monitoring.coreos.com/v1",
    "ScaledObject": "keda.sh/v1alpha1",
    "TriggerAuthentication": "keda.sh/v1alpha1",
}
PODS = {
    "plain": ["bridge-prices", "fast", "fast", "gateway", "slow", "topics"],
    "trial": ["fast", "gateway", "kafka", "slow", "topics"],
    "secured": ["fast", "gateway", "slow", "topics"],
}


def definition(kind, api):
    (group, version), plural = api.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def start_api_server(stack, directory, token):
    client, peer, port = free_ports(3)
    etcd, peers, api = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}", f"https://127.0.0.1:{port}"
    key, tokens = directory / "accounts.key", directory / "tokens.csv"
    run("openssl", "genrsa", "-out", key, 2048)
    tokens.write_text(f"{token},admin,1,system:masters\n")
    etcd_options = {
        "data-dir": directory / "etcd",
        "listen-client-urls": etcd,
        "advertise-client-urls": etcd,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    api_options = {
        "etcd-servers": etcd,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": port,
        "cert-dir": directory,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/24",
        "authorization-mode": "RBAC",
        "token-auth-file": tokens,
        "service-account-issuer": api,
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
    }
    for program, options, listens in (("etcd", etcd_options, client), ("kube-apiserver", api_options, port)):
        arguments = [f"--{name}={value}" for name, value in options.items()]
        stack.enter_context(server(program, arguments, listens, directory))
    return api


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Runs kubectl or helm against a fresh control plane, in the namespace `agents`."""
    directory, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    config = directory / "kubeconfig"
    environment = {**os.environ, "KUBECONFIG": str(config), "HOME": str(directory)}

    def call(program, *arguments, **options):
        return run(program, "--namespace=agents", *arguments, env=environment, **options)

    with ExitStack() as stack:
        api = start_api_server(stack, directory, token)
        authority = f"--certificate-authority={directory / 'apiserver.crt'}"
        call("kubectl", "config", "set-cluster", "test", f"--server={api}", authority)
        call("kubectl", "config", "set-credentials", "admin", f"--token={token}")
        call("kubectl", "config", "set-context", "test", "--cluster=test", "--user=admin")
        call("kubectl", "config", "use-context", "test")
        wait_until(lambda: not call("kubectl", "get", "--raw=/readyz", check=False).returncode, interval=0.5)
        controllers = "--controllers=statefulset,deployment,replicaset,job,serviceaccount"
        manager = [
            "kube-controller-manager",
            f"--kubeconfig={config}",
            "--secure-port=0",
            "--leader-elect=false",
        ]
        stack.callback(Child([*manager, controllers], directory / "controllers.log").kill)
        kinds = "\n".join(json.dumps(definition(*each)) for each in CUSTOM_KINDS.items())
        call("kubectl", "create", "--filename=-", input=kinds)
        call("kubectl", "create", "namespace", "agents")
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        call("kubectl", "label", "namespace", "agents", *levels)
        call("kubectl", "wait", "--for=create", "serviceaccount/default", "--timeout=60s")
        yield call


def dry_run(cluster, manifests, **options):
    strict = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    return cluster("kubectl", "apply", *strict, "--filename=-", input=manifests, **options)


@pytest.mark.parametrize("setup", SETUPS)
def test_install_upgrade_and_uninstall(cluster, setup):
    def components(kinds):
        listing = cluster("kubectl", "get", kinds, f"--selector=app.kubernetes.io/instance={setup}", "-ojson")
        items = json.loads(listing.stdout)["items"]
        return sorted(each["metadata"]["labels"]["app.kubernetes.io/component"] for each in items)

    dry_run(cluster, template(*values(setup), release=setup).stdout)
    notes = cluster("helm", "install", setup, CHART, *values(setup)).stdout
    assert "emit fact doc/pricing" in notes
    wait_until(lambda: components("pods") == PODS[setup], "the pods to be admitted", interval=0.5)

    changed = values(setup, "image.tag=next", "slow.replicas=2", "fast.cacheMb=64", "logLevel=debug")
    cluster("helm", "upgrade", setup, CHART, *changed)
    wait_until(lambda: components("pods").count("slow") == 2, "the new pod to be admitted", interval=0.5)
    assert components("jobs") == ["topics"]

    cluster("helm", "uninstall", setup)
    assert components("statefulsets,deployments,jobs,services,poddisruptionbudgets") == []


def test_the_cluster_would_refuse_a_pod_that_broke_the_level(cluster):
    manifests = template(*values("plain")).stdout.replace("runAsNonRoot: true", "runAsNonRoot: false")
    refused = dry_run(cluster, manifests, check=False)
    assert refused.returncode and "restricted" in refused.stderr
