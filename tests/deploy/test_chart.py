"""What the chart renders and refuses, and the files in deploy/."""

import pytest
import yaml

from contextloop._cli.main import main
from contextloop._wire.settings import Settings
from tests.deploy.chart import CHART, ROOT, SETUPS, find, render, run, template, values
from tests.wire.secured import documented_acls


@pytest.mark.parametrize("setup", SETUPS)
def test_the_chart_lints(setup):
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, *values(setup)).stdout


@pytest.mark.parametrize(
    ("setup", "setting", "cure"),
    [
        ("plain", "image.repository=", "build deploy/Dockerfile"),
        ("plain", "kafka.brokers=", "set kafka.brokers"),
        ("plain", "trialKafka.enabled=true", "remove one"),
        ("plain", "kafka.sasl.mechanism=PLAIN", "kafka.sasl.existingSecret"),
        ("plain", "kafka.tls.ca.existingSecret=ca", "kafka.tls.enabled=true"),
        ("plain", "gateway.auth.existingSecret=", "gateway.auth.enabled=false"),
        ("plain", "fast.replicas=3", "lower fast.replicas"),
        ("plain", "slow.standbys=1", "raise slow.replicas"),
        ("plain", "bridges.b.sources[0].stream=s", "bridges.b.redis.existingSecret"),
        ("plain", "app.python=x", "app.stat(...)"),
        ("plain", "registry.existingSecret=r", "set registry.url"),
        ("trial", "gateway.service.type=LoadBalancer", "open outside the cluster"),
        ("trial", "topics.replicas=3", "one broker"),
        ("secured", "kafka.sasl.mechanism=OAUTHBEARER", "tokenUrl"),
        ("secured", "gateway.ingress.host=", "gateway.ingress.host"),
        ("plain", "fast.replica=1", "replica"),
        ("plain", "fast.persistence.size=1GB", "size"),
        ("plain", "kafka.namespace=a.b", "namespace"),
    ],
)
def test_bad_values_are_refused_by_name(setup, setting, cure):
    refused = template(*values(setup, setting), check=False)
    assert refused.returncode and cure in refused.stderr


def test_an_autoscaled_loop_leaves_its_replicas_to_keda():
    objects = render(*values("secured"))
    fast = find(objects, "StatefulSet", "fast")
    assert "replicas" not in fast["spec"] and "INSTANCE_ID" not in str(fast)
    (trigger,) = find(objects, "ScaledObject")["spec"]["triggers"]
    assert (trigger["metadata"]["consumerGroup"], trigger["metadata"]["topic"]) == (
        "contextloop.fast",
        "contextloop.events",
    )
    references = find(objects, "TriggerAuthentication")["spec"]["secretTargetRef"]
    assert [each["parameter"] for each in references] == ["username", "password", "ca"]


def test_keda_is_given_the_namespace_of_a_bare_service():
    def brokers(*arguments):
        scaled = find(render(*arguments, "--set=fast.autoscaling.enabled=true"), "ScaledObject")
        return scaled["spec"]["triggers"][0]["metadata"]["bootstrapServers"]

    strimzi = ["--values", ROOT / "deploy/strimzi/values.yaml", "--set=image.repository=registry.example/c"]
    assert brokers(*strimzi) == "context-kafka-bootstrap.agents.svc:9093"
    several = values("secured", r"kafka.brokers=a:1\,b.example:2\,10.0.0.1:3")
    assert brokers(*several) == "a.agents.svc:1,b.example:2,10.0.0.1:3"


def test_the_ingress_takes_the_gateways_largest_body_unless_told_otherwise():
    def size(*settings):
        annotations = find(render(*values("secured", *settings)), "Ingress")["metadata"]["annotations"]
        return annotations["nginx.ingress.kubernetes.io/proxy-body-size"]

    assert size() == "32m"
    assert size(r"gateway.ingress.annotations.nginx\.ingress\.kubernetes\.io/proxy-body-size=2m") == "2m"


def test_the_other_kinds_of_credentials_are_settings_that_exist():
    objects = render(
        *values(
            "secured",
            "kafka.sasl.mechanism=OAUTHBEARER,kafka.sasl.oauth.tokenUrl=https://login.example/token",
            "kafka.sasl.oauth.scope=kafka,kafka.tls.client.existingSecret=me",
            "registry.url=https://registry.example,registry.existingSecret=r,registry.ca.existingSecret=rca",
        )
    )
    pod = find(objects, "Job")["spec"]["template"]["spec"]
    names = {each["name"].removeprefix("CONTEXTLOOP_").lower() for each in pod["containers"][0]["env"]}
    assert names - set(Settings.__dataclass_fields__) == {"home", "tmpdir", "log_level"}
    assert {"oauth_client_secret", "tls_key_file", "registry_password", "registry_ca_file"} <= names
    assert len(pod["volumes"][1]["projected"]["sources"]) == 4


def test_an_app_reaches_the_loops_and_the_job_whole_and_a_change_rolls_them():
    def pods(objects):
        kinds = [("StatefulSet", "fast"), ("StatefulSet", "slow"), ("Job", "")]
        return [find(objects, *kind)["spec"]["template"] for kind in kinds]

    files = [ROOT / "examples" / "apps" / name for name in ("spend_limit.py", "deploy_errors.py")]
    first, second = (render(*values("trial"), f"--set-file=app.python={file}") for file in files)
    assert find(first, "ConfigMap", "app")["data"] == {"app.py": files[0].read_text()}
    for pod, changed in zip(pods(first), pods(second), strict=True):
        assert "--app=/etc/contextloop/app/app.py" in pod["spec"]["containers"][0]["command"]
        assert pod["metadata"]["annotations"] != changed["metadata"]["annotations"]
    assert "--app" not in str(render(*values("trial", "app=null")))


def test_a_long_release_name_gives_names_that_fit():
    names = [each["metadata"]["name"] for each in render(*values("plain"), release="r" * 53)]
    assert max(map(len, names)) <= 63
    assert all(len(name) <= 52 for name in names if name.endswith(("fast", "slow")))


def test_it_works_as_a_subchart():
    assert render(*values("plain", "global.anything=1"))


@pytest.mark.parametrize("example", ["strimzi", "hosted"])
def test_the_example_values_render(example):
    objects = render("--values", ROOT / "deploy" / example / "values.yaml", "--set=image.repository=r")
    assert "CONTEXTLOOP_SASL_PASSWORD" in str(find(objects, "StatefulSet", "fast"))


def test_the_strimzi_users_have_the_documented_acls():
    users = list(yaml.safe_load_all((ROOT / "deploy" / "strimzi" / "users.yaml").read_text()))
    assert len(users) == 3
    for user in users:
        role = user["metadata"]["name"].removeprefix("contextloop-")
        granted = {
            (
                acl["resource"]["type"].replace("Id", " id"),
                acl["resource"]["name"].removeprefix("contextloop.")
                + "*" * (acl["resource"]["patternType"] == "prefix"),
                operation,
            )
            for acl in user["spec"]["authorization"]["acls"]
            for operation in acl["operations"]
        }
        assert granted - {("topic", "receipts", "Read")} == set(documented_acls(role))


def test_the_compose_file_runs_commands_that_exist():
    services = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())["services"]
    commands = [service["command"] for service in services.values() if "build" in service]
    assert len(commands) == 4
    for name, *arguments in commands:
        assert main.get_command(None, name).make_context(name, arguments).params
