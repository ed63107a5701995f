import dataclasses
import re
from pathlib import Path

import pytest

from contextloop._errors import InvalidSetting
from contextloop._wire import clients
from contextloop._wire.aiokafka_options import consumer_options
from contextloop._wire.settings import Settings, variable

SECRETS = {
    "sasl_mechanism": "PLAIN",
    "sasl_username": "ann",
    "sasl_password": "hush 1",
    "tls_key_password": "hush2",
    "oauth_client_secret": "hush3",
    "registry_username": "ann",
    "registry_password": "hush4",
    "registry_token": "hush5",
    "kafka_properties": {"client.id": "hush 6='x'"},
}


def test_an_argument_beats_its_variable_which_beats_the_default():
    environ = {"CONTEXTLOOP_BROKERS": "a:1", "CONTEXTLOOP_NAMESPACE": "from-env", "CONTEXTLOOP_TLS": ""}
    loaded = Settings.load(environ, brokers="b:2", namespace=None)
    assert (loaded.brokers, loaded.namespace, loaded.tls) == ("b:2", "from-env", False)


def test_values_are_read_as_people_type_and_mount_them():
    environ = {
        "CONTEXTLOOP_BROKERS": " a:1, b ,[::1]:3,",
        "CONTEXTLOOP_TLS": "True\n",
        "CONTEXTLOOP_SASL_MECHANISM": "scram-sha-512",
        "CONTEXTLOOP_SASL_USERNAME": "ann\n",
        "CONTEXTLOOP_SASL_PASSWORD": " spaced \r\n",
        "CONTEXTLOOP_KAFKA_PROPERTIES": "debug=broker,topic\r\nclient.id='my app'",
    }
    loaded = Settings.load(environ)
    assert loaded.broker_list() == ["a:1", "b:9092", "[::1]:3"]
    assert (loaded.security_protocol, loaded.sasl_mechanism) == ("SASL_SSL", "SCRAM-SHA-512")
    assert (loaded.sasl_username, loaded.sasl_password) == ("ann", " spaced ")
    assert loaded.kafka_properties == {"debug": "broker,topic", "client.id": "my app"}


def test_a_child_process_gets_the_same_settings():
    settings = Settings(tls=True, **SECRETS)
    assert Settings.load(settings.environment()) == settings


def test_repr_shows_no_secret():
    assert "hush" not in repr(Settings(**SECRETS))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"namespace": "team.prod"}, "CONTEXTLOOP_NAMESPACE"),
        ({"namspace": "x"}, "did you mean namespace"),
        ({"tls": "maybe"}, "true or false"),
        ({"tls_ca_file": "/no/such.pem"}, "readable file"),
        ({"tls_key_file": "-----BEGIN\nhush\n-----END"}, "contents of a file"),
        ({"tls_cert_file": __file__}, "CONTEXTLOOP_TLS_KEY_FILE"),
        ({"sasl_mechanism": "GSSAPI"}, "use PLAIN"),
        ({"sasl_mechanism": "PLAIN", "sasl_username": "ann"}, "CONTEXTLOOP_SASL_PASSWORD"),
        ({"sasl_password": "hush"}, "CONTEXTLOOP_SASL_MECHANISM"),
        ({"sasl_mechanism": "OAUTHBEARER"}, "either"),
        ({"registry_url": "registry:8081"}, "starts with http"),
        ({"registry_url": "https://ann:hush@registry"}, "holds credentials"),
        ({"kafka_properties": "hush"}, "name=value"),
        ({"kafka_properties": {"sasl.password": "hush"}}, "only one of the two"),
        ({"kafka_properties": "acks=0"}, "exactly-once"),
        ({"brokers": "ann:hush@kafka:9092"}, "host:port"),
        ({"brokers": "kafka:99999"}, "host:port"),
        ({"brokers": ""}, "host:port"),
    ],
)
def test_a_wrong_setting_says_how_to_mend_it_and_shows_no_secret(given, message):
    with pytest.raises(InvalidSetting, match=message) as raised:
        Settings.load({}, **given).broker_list()
    assert "hush" not in str(raised.value)


def test_an_unknown_client_property_is_named(brokers):
    with pytest.raises(InvalidSetting, match=r"lingr\.ms"):
        clients.producer(Settings(brokers=brokers, kafka_properties={"lingr.ms": "1"}))


def test_extra_properties_that_both_clients_know_reach_aiokafka_too():
    properties = {"client.id": "ours", "fetch.max.bytes": "2000000", "linger.ms": "1"}
    options = consumer_options(Settings(kafka_properties=properties))
    assert (options["client_id"], options["fetch_max_bytes"]) == ("ours", 2_000_000)


def test_the_docs_list_every_setting():
    text = (Path(__file__).parents[2] / "docs" / "security.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"CONTEXTLOOP_\w+", text))
    assert {variable(setting.name) for setting in dataclasses.fields(Settings)} <= listed
