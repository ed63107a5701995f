"""One real broker with a listener for each kind of security, and ACLs that deny by default."""

import base64
import dataclasses
import json
import re
import time
from pathlib import Path

import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from cryptography.hazmat.primitives import serialization

from contextloop._local.kafka import LocalKafka
from contextloop._wire import clients
from contextloop._wire.settings import Settings
from tests.support.kafka import PATIENCE, wait_until

ROLES = ("producer", "reader", "agent", "worker", "operator")
SECRET = "s3cr3t"
"""A part of every secret, to look for in output."""

_SECURITY = "org.apache.kafka.common.security"
_RESOURCES = {
    "topic": ResourceType.TOPIC,
    "group": ResourceType.GROUP,
    "transactional id": ResourceType.TRANSACTIONAL_ID,
}


def password(user):
    return f"{SECRET}-{user}"


def unsigned_token(user, seconds=600):
    claims = {"sub": user, "iat": time.time() - 1, "exp": time.time() + seconds}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in ({"alg": "none"}, claims))
    return "".join(part.decode().rstrip("=") + "." for part in parts)


def documented_acls(role):
    """(resource, name, operation) from the table in docs/security.md."""
    text = (Path(__file__).parents[2] / "docs" / "security.md").read_text(encoding="utf-8")
    return [
        (resource, name, operation)
        for resource, names, operations in re.findall(rf"^\| {role} \| (.+) \| (.+) \| (.+) \|$", text, re.M)
        for name in re.findall("`(.+?)`", names)
        for operation in operations.split(", ")
    ]


class SecuredKafka:
    def __init__(self, directory):
        self.directory = directory
        self._authority = trustme.CA()
        self.ca_file = str(directory / "ca.pem")
        self._authority.cert_pem.write_to_path(self.ca_file)
        certificate, key = self._issue("127.0.0.1", serialization.NoEncryption())
        (directory / "broker.pem").write_bytes(key + certificate)
        users = " ".join(f'user_{role}="{password(role)}"' for role in ROLES)
        plain = f"{_SECURITY}.plain.PlainLoginModule required {users};"
        scram = f"{_SECURITY}.scram.ScramLoginModule required;"
        self.kafka = LocalKafka(
            directory,
            listeners={"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"},
            properties={
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                # Whoever does not log in: the broker itself, the tests' set-up, and clients of plain TLS.
                "super.users": "User:ANONYMOUS",
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": directory / "broker.pem",
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": self.ca_file,
                "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/",
                "listener.name.mutual.ssl.client.auth": "required",
                "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
                "listener.name.sasl.plain.sasl.jaas.config": plain,
                "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
                "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
                "listener.name.sasl.oauthbearer.sasl.jaas.config": (
                    f"{_SECURITY}.oauthbearer.OAuthBearerLoginModule required;"
                ),
            },
            format_arguments=[
                f"--add-scram=SCRAM-SHA-{bits}=[name={role},password={password(role)}]"
                for role in ROLES
                for bits in (256, 512)
            ],
        )

    def login(self, settings, method, user, token_url=""):
        """The same namespace, reached as this user by this method."""
        listener = method if method in ("TLS", "MUTUAL") else "SASL"
        found = {"brokers": self.kafka.address(listener), "tls_ca_file": self.ca_file}
        if method == "MUTUAL":
            pair = self._issue(user, serialization.BestAvailableEncryption(password(user).encode()))
            for kind, pem in zip(("cert", "key"), pair, strict=True):
                found[f"tls_{kind}_file"] = str(self.directory / f"{user}-{kind}.pem")
                Path(found[f"tls_{kind}_file"]).write_bytes(pem)
            found["tls_key_password"] = password(user)
        elif method == "OAUTHBEARER":
            found |= {"sasl_mechanism": method, "oauth_token_url": token_url, "oauth_scope": "kafka"}
            found |= {"oauth_client_id": user, "oauth_client_secret": password(user)}
        elif method != "TLS":
            found |= {"sasl_mechanism": method, "sasl_username": user, "sasl_password": password(user)}
        return dataclasses.replace(settings, **found)

    def grant_documented_acls(self, settings):
        """Each role is a user of that name."""
        bindings = [
            AclBinding(
                _RESOURCES[resource],
                settings.name(name.rstrip("*")),
                ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
                f"User:{role}",
                "*",
                AclOperation[operation.upper().replace("CONFIGS", "_CONFIGS")],
                AclPermissionType.ALLOW,
            )
            for role in ROLES
            for resource, name, operation in documented_acls(role)
        ]
        admin = clients.reach(Settings(brokers=self.kafka.brokers), PATIENCE)
        for future in admin.create_acls(bindings).values():
            future.result()
        # The broker's authorizer hears of them a moment after the controller has answered.
        anything = (ResourceType.ANY, None, ResourcePatternType.ANY, None, None, AclOperation.ANY)
        every = AclBindingFilter(*anything, AclPermissionType.ANY)
        wait_until(lambda: set(admin.describe_acls(every).result()) >= set(bindings), "the ACLs")
        # Its first handshake can take a busy Java longer than a worker waits.
        clients.reach(self.login(settings, "PLAIN", "operator"), PATIENCE)

    def _issue(self, name, encryption):
        issued = self._authority.issue_cert(name, common_name=name)
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        return issued.cert_chain_pems[0].bytes(), pkcs8
