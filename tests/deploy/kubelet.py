"""Runs rendered pods as local processes, taking commands, environment, mounts and probes from the manifests.

Each pod gets a loopback address of its own in place of 0.0.0.0, and a Service's name becomes its first
pod's address. Mount paths become directories. Under root, containers run as their `runAsUser`.
"""

import itertools
import os
import random
import re
import socket
import subprocess
import urllib.request
from pathlib import Path

from contextloop._local.process import Child
from tests.support.kafka import wait_until

_PATIENCE = 150


class Kubelet:
    """`image` is the directory that the Dockerfile installs into; `secrets` maps names to their data."""

    def __init__(self, objects, directory, image, secrets, substitutes=None):
        self.directory, self.image, self.secrets = directory, image, secrets
        self.config_maps = {
            each["metadata"]["name"]: each["data"] for each in objects if each["kind"] == "ConfigMap"
        }
        self.substitutes = dict(substitutes or {})
        self.pods = {}
        network, hosts = f"127.{random.randint(1, 254)}.{random.randint(1, 254)}", itertools.count(1)
        for each in objects:
            spec = (
                each["spec"]
                if each["kind"] == "Pod"
                else each.get("spec", {}).get("template", {}).get("spec")
            )
            component = each["metadata"]["labels"].get("app.kubernetes.io/component")
            for number in range(each["spec"].get("replicas", 1)) if spec else ():
                pod = Pod(
                    self, f"{each['metadata']['name']}-{number}", f"{network}.{next(hosts)}", spec, each
                )
                self.pods[f"{component}-{number}"] = pod
                self.substitutes.setdefault(f"{each['metadata']['name']}.agents.svc", pod.address)

    def kill_all(self):
        for pod in self.pods.values():
            if pod.process:
                pod.process.kill()


class Pod:
    def __init__(self, kubelet, name, address, spec, owner):
        self.name, self.address, self.spec = name, address, spec
        (self.container,) = spec["containers"]
        self.process = None
        self._kubelet = kubelet
        self._directory = kubelet.directory / name
        claims = [
            {"name": claim["metadata"]["name"]} for claim in owner["spec"].get("volumeClaimTemplates", [])
        ]
        self._volumes = {volume["name"]: volume for volume in spec["volumes"] + claims}
        self._user = spec["securityContext"]["runAsUser"]

    def start(self):
        """Run the init containers to their end, and start the container."""
        for container in self.spec.get("initContainers", []):
            self._launch(container)
            self.finish()
        self._launch(self.container)

    def finish(self, seconds=_PATIENCE):
        self.process.wait(seconds)
        assert self.process.exit_code == 0, f"{self.name}: {self.process.last_words(30)}"

    def wait_for_probes(self):
        probes = [probe for name, probe in self.container.items() if name.endswith("Probe")]
        assert probes
        for probe in probes:
            wait_until(lambda probe=probe: self._passes(probe), f"a probe of {self.name}", _PATIENCE, 0.25)

    def stop(self):
        """SIGTERM must end it within what the grace period leaves after the pre-stop hook."""
        hook = self.container.get("lifecycle", {}).get("preStop", {}).get("sleep", {}).get("seconds", 0)
        self.process.terminate()
        self.process.wait(self.spec["terminationGracePeriodSeconds"] - hook)
        return self.process.exit_code

    def exec(self, command):
        command, environment = self._prepare(self.container | {"command": ["sh", "-ec", command]})
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout

    def request(self, path, data=None, token=None):
        headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        url = f"http://{self.address}:{self.container['ports'][0]['containerPort']}{path}"
        with urllib.request.urlopen(urllib.request.Request(url, data, headers), timeout=60) as response:
            return response.read().decode()

    def _passes(self, probe):
        assert self.process.exit_code is None, f"{self.name}: {self.process.last_words(30)}"
        (port,) = self.container["ports"]
        assert probe.get("httpGet", probe.get("tcpSocket"))["port"] == port["name"]
        try:
            if "httpGet" in probe:
                self.request(probe["httpGet"]["path"])
            else:
                socket.create_connection((self.address, port["containerPort"]), 1).close()
        except OSError:
            return False
        return True

    def _launch(self, container):
        command, environment = self._prepare(container)
        self.process = Child(command, self._kubelet.directory / f"{self.name}.log", environment)

    def _prepare(self, container):
        mounts = {mount["mountPath"]: self._directory / mount["name"] for mount in container["volumeMounts"]}
        places = {**self._kubelet.substitutes, "0.0.0.0": self.address, "@localhost": f"@{self.address}"}
        places |= {"//localhost": f"//{self.address}", **mounts}
        pattern = re.compile("|".join(map(re.escape, sorted(places, key=len, reverse=True))))

        def localise(text):
            return pattern.sub(lambda found: str(places[found[0]]), text)

        def expand(text):
            assert "$(" not in text.replace("$$", ""), "Kubernetes would expand this"
            return localise(text.replace("$$", "$"))

        for directory in mounts.values():
            self._mount(directory, localise)
        environment = {"PATH": f"{self._kubelet.image}/bin:/usr/bin:/bin"}
        for variable in container["env"]:
            value = expand(variable["value"]) if "value" in variable else self._look_up(variable["valueFrom"])
            if value is not None:
                environment[variable["name"]] = value
        command = [expand(word) for word in container["command"]]
        if os.geteuid() == 0:
            become = ["setpriv", f"--reuid={self._user}", f"--regid={self._user}", "--clear-groups"]
            command = [*become, "env", "--chdir=/", *command]
        return command, environment

    def _look_up(self, source):
        if "fieldRef" in source:
            return {"metadata.name": self.name}[source["fieldRef"]["fieldPath"]]
        reference = source["secretKeyRef"]
        data = self._kubelet.secrets[reference["name"]]
        return data.get(reference["key"]) if reference["optional"] else data[reference["key"]]

    def _mount(self, directory: Path, localise):
        if directory.exists():
            return
        directory.mkdir(parents=True)
        volume = self._volumes[directory.name]
        files = self._kubelet.config_maps[volume["configMap"]["name"]] if "configMap" in volume else {}
        for source in volume.get("projected", {}).get("sources", []):
            data = self._kubelet.secrets[source["secret"]["name"]]
            files = files | {item["path"]: data[item["key"]] for item in source["secret"]["items"]}
        for name, text in files.items():
            (directory / name).write_text(localise(text))
        if not files and os.geteuid() == 0:
            os.chown(directory, self._user, self._user)
