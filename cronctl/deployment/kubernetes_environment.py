"""A container's variables, as the kubelet works them out: `envFrom` in order, then `env` in order."""

import re
from base64 import b64decode

from cronctl.deployment.interpolation import combine, may_be_secret
from cronctl.deployment.kubernetes_objects import Objects
from cronctl.deployment.nodes import Node, unrendered
from cronctl.deployment.processes import Setting
from cronctl.deployment.start_command import after_command

REFERENCE = re.compile(r"\$(?:\$|\(([^)]*)\))")
POD_FIELD = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")
# What envsubst, Flux, SOPS or a Vault injector replaces on the way to the process.
PLACEHOLDER = re.compile(r"\$\{\w+.*\}|\$\w+|ENC\[.*\]|vault:.*|<path:.*>")


class Environment:
    def __init__(self, container: Node, pod: Node, workload: Node, objects: Objects) -> None:
        self.container, self.pod, self.workload, self.objects = container, pod, workload, objects
        self.entries = container["env"].items()
        self.sources = container["envFrom"].items()
        self.words = [*container["command"].items(), *container["args"].items()]
        self.positions: dict[str, list[int]] = {}
        for index, entry in enumerate(self.entries):
            self.positions.setdefault(entry["name"].text, []).append(index)
        self.known: dict[int, Setting | None] = {}

    def at_start(self, name: str) -> Setting | None:
        """The variable as the application receives it, after the container's own command."""
        try:
            given = self.variable(name, len(self.entries))
            if not (naming := [node for node in self.words if name in node.text]):
                return given
            words = [self.expand(node, len(self.entries)) for node in self.words]
        except RecursionError:
            raise self.container["env"].wrong("has variables that refer to each other too deeply to follow") from None
        command = Setting("", naming[-1].place, private=any(word.private for word in words))
        return after_command([word.value or "" for word in words], command, name, given)

    def variable(self, name: str, before: int) -> Setting | None:
        for index in reversed(self.positions.get(name, ())):
            if index < before:
                if index not in self.known:
                    self.known[index] = self.entry(name, index)
                if found := self.known[index]:
                    return found
        for source in reversed(self.sources):
            prefix = source["prefix"].text
            kind, reference = (
                ("Secret", source["secretRef"]) if source["secretRef"] else ("ConfigMap", source["configMapRef"])
            )
            if name.startswith(prefix) and (found := self.stored(kind, reference, name.removeprefix(prefix))):
                return found
        return None

    def entry(self, name: str, index: int) -> Setting | None:
        entry = self.entries[index]
        if not (source := entry["valueFrom"]):
            return self.expand(entry["value"], index) if entry["value"] else Setting("", entry.place)
        for kind, field in (("ConfigMap", "configMapKeyRef"), ("Secret", "secretKeyRef")):
            if reference := source[field]:
                key = reference["key"].text
                if found := self.stored(kind, reference, key):
                    return found._replace(private=key != name and may_be_secret(key, found.value), guessed=False)
                if reference["optional"].value is True:
                    return None
                note = f"{kind} {reference['name'].text} has no key {key}, so the pod cannot start"
                return Setting(None, reference.place, note)
        field_path = POD_FIELD.fullmatch(source["fieldRef"]["fieldPath"].text)
        if field_path and (label := self.pod["metadata"][field_path[1]][field_path[2]]):
            return _literal(label)
        return Setting("", source.place, "it is taken from the running pod", unknown=True)

    def expand(self, node: Node, before: int) -> Setting:
        used: list[tuple[str, Setting]] = []

        def substitute(match: re.Match[str]) -> str:
            if match[1] is None:
                return "$"
            if not (found := self.variable(match[1], before)) or found.value is None:
                return match[0]
            used.append((match[1], found))
            return match[0] if found.unknown else found.value

        written = _literal(node)
        return written if written.unknown else combine(REFERENCE.sub(substitute, node.text), node.place, used)

    def stored(self, kind: str, reference: Node, key: str) -> Setting | None:
        """None where the object is known to lack the key."""
        name = reference["name"].text
        if holder := self.objects.find(kind, name, self.workload):
            if key in (plain := holder["stringData" if kind == "Secret" else "data"]):
                return _literal(plain[key])
            return _decoded(holder["data"][key]) if key in holder["data"] else None
        note = f"it may come from {kind} {name}, whose values these files do not hold"
        return Setting("", reference.place, note, unknown=True, guessed=True)


def _literal(node: Node) -> Setting:
    if "{{" in node.text and node.key not in ("command", "args"):
        raise unrendered(node.file, node.line)
    if node and not isinstance(node.value, str):
        raise node.wrong("must be in quotes: Kubernetes refuses a boolean or a number here")
    if PLACEHOLDER.fullmatch(node.text):
        return Setting(node.text, node.place, "it is a placeholder that another tool fills in", unknown=True)
    return Setting(node.text, node.place)


def _decoded(node: Node) -> Setting:
    if (written := _literal(node)).unknown:
        return written
    try:
        return Setting(b64decode("".join(node.text.split()), validate=True).decode(errors="replace"), node.place)
    except ValueError:
        raise node.wrong("is not base64. Plain text goes under stringData") from None
