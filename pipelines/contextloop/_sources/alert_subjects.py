"""What an alert is about, by its labels."""

import re
from collections.abc import Mapping, Sequence

from contextloop._sources.foreign import identifier

# These report on other Kubernetes objects, so the labels that Prometheus gives their metrics name no culprit.
_REPORTER = re.compile(r"kube-state-metrics|kubelet|cadvisor")
_WORKLOADS = ("deployment", "statefulset", "daemonset", "cronjob", "job_name", "horizontalpodautoscaler")
_OBJECTS = (*_WORKLOADS, "pod", "persistentvolumeclaim", "resourcequota", "persistentvolume", "node")
_WITHOUT_NAMESPACE = ("persistentvolume", "node")
# Kubernetes adds to a pod's name a hash and five characters of this alphabet, or else a number.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
_POD_SUFFIX = re.compile(rf"(?:-(?:{_RANDOM}{{6,10}}|\d{{8,10}}))?-{_RANDOM}{{5}}$|-\d{{1,9}}$")


def subjects_of(labels: Mapping[str, str], chosen: Sequence[str] = ()) -> list[str]:
    """The subject, then what it is about. The `chosen` labels decide, if the alert has any of them."""
    subjects = _named(labels, chosen) or _kubernetes(labels)
    if not subjects:
        is_exporter = labels.get("instance") and labels.get("service", "").endswith("exporter")
        subjects = _named(labels, ["instance"] if is_exporter else ["instance", "service"])
    return [identifier(subject) for subject in subjects]


def _named(labels: Mapping[str, str], names: Sequence[str]) -> list[str]:
    return [f"{name}/{labels[name]}" for name in names if labels.get(name)]


def _kubernetes(labels: Mapping[str, str]) -> list[str]:
    """The object that is ill and the service that it runs, unless `instance` or `service` names that."""
    is_reported = any(_REPORTER.search(labels.get(name, "")) for name in ("job", "service"))
    if not is_reported and _named(labels, ("instance", "service")):
        return []
    kinds = [kind for kind in _OBJECTS if labels.get(kind) and "kube-state-metrics" not in labels[kind]]
    if not kinds:
        return []
    kind, name = kinds[0], labels[kinds[0]]
    namespace = None if kind in _WITHOUT_NAMESPACE else labels.get("namespace")
    subject = "/".join(filter(None, (kind.removesuffix("_name"), namespace, name)))
    if kind in ("pod", "job_name"):
        return [subject, f"service/{_POD_SUFFIX.sub('', name)}"]
    return [subject, f"service/{name}"] if kind in _WORKLOADS else [subject]
