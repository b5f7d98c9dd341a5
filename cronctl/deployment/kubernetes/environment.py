"""A container's variables, as the kubelet works them out: `envFrom` in order, then `env` in order."""

import re
from base64 import b64decode

from cronctl.deployment.processes import Startup
from cronctl.formats.kubernetes import Manifests
from cronctl.formats.nodes import Node, UnrenderedTemplate
from cronctl.formats.variables import EnvValue, Variables, derived_value, may_be_secret

REFERENCE = re.compile(r"\$(?:\$|\((?P<name>[^)]*)\))")  # $$, $(NAME)
POD_FIELD = re.compile(r"metadata\.(?P<section>labels|annotations)\['(?P<key>.*)'\]")
# What envsubst, Flux, SOPS or a Vault injector replaces on the way to the process.
PLACEHOLDER = re.compile(r"\$\{\w+.*\}|\$\w+|ENC\[.*\]|vault:.*|<path:.*>")


class ContainerEnvironment:
    def __init__(self, container: Node, pod: Node, workload: Node, manifests: Manifests) -> None:
        self.container = container
        self.pod = pod
        self.workload = workload
        self.manifests = manifests
        self.env = container["env"].items()
        self.env_from = container["envFrom"].items()
        self.indexes: dict[str, list[int]] = {}  # of each name's entries in `env`
        for index, entry in enumerate(self.env):
            self.indexes.setdefault(entry["name"].text, []).append(index)
        self.cache: dict[int, EnvValue | None] = {}

    def variable(self, name: str) -> EnvValue | None:
        try:
            return self._variable(name, len(self.env))
        except RecursionError:
            raise self.container["env"].error("has variables that refer to each other too deeply to follow") from None

    def startup(self) -> Startup:
        command, args = self.container["command"], self.container["args"]
        is_private = any("$(" in node.text for node in (*command.items(), *args.items()))
        place = (args or command or self.container).place
        return Startup(self._words(command), self._words(args), self.variable, None, place, is_private)

    def _words(self, command: Node) -> tuple[str, ...] | None:
        return tuple(self._expand(node, self.variable).value or "" for node in command.items()) or None

    def _variable(self, name: str, before: int) -> EnvValue | None:
        """As the entry of `env` with the index `before` sees it."""
        for index in reversed(self.indexes.get(name, ())):
            if index < before:
                if index not in self.cache:
                    self.cache[index] = self._entry_value(name, index)
                if self.cache[index]:
                    return self.cache[index]
        for source in reversed(self.env_from):
            prefix = source["prefix"].text
            if not name.startswith(prefix):
                continue
            if source["secretRef"]:
                found = self._stored("Secret", source["secretRef"], name.removeprefix(prefix))
            else:
                found = self._stored("ConfigMap", source["configMapRef"], name.removeprefix(prefix))
            if found:
                return found
        return None

    def _entry_value(self, name: str, index: int) -> EnvValue | None:
        entry = self.env[index]
        source = entry["valueFrom"]
        if not source:
            if entry["value"]:
                return self._expand(entry["value"], lambda other: self._variable(other, index))
            return EnvValue("", entry.place)
        if source["configMapKeyRef"]:
            return self._referenced_key(name, "ConfigMap", source["configMapKeyRef"])
        if source["secretKeyRef"]:
            return self._referenced_key(name, "Secret", source["secretKeyRef"])
        field = POD_FIELD.fullmatch(source["fieldRef"]["fieldPath"].text)  # metadata.labels['role']
        if field:
            label = self.pod["metadata"][field["section"]][field["key"]]
            if label:
                return _literal(label)
        return EnvValue("", source.place, "it is taken from the running pod", unknown=True)

    def _referenced_key(self, name: str, kind: str, reference: Node) -> EnvValue | None:
        key = reference["key"].text
        found = self._stored(kind, reference, key)
        if found:
            return found._replace(private=key != name and may_be_secret(key, found.value), guessed=False)
        if reference["optional"].value is True:
            return None
        note = f"{kind} {reference['name'].text} has no key {key}, so the pod cannot start"
        return EnvValue(None, reference.place, note)

    def _expand(self, node: Node, variables: Variables) -> EnvValue:
        """A reference to a variable that is not set stays as it is written."""
        used: list[tuple[str, EnvValue]] = []

        def substitute(match: re.Match[str]) -> str:
            if match["name"] is None:
                return "$"
            found = variables(match["name"])
            if not found or found.value is None:
                return match[0]
            used.append((match["name"], found))
            if found.unknown:
                return match[0]
            return found.value

        written = _literal(node)
        if written.unknown:
            return written
        return derived_value(REFERENCE.sub(substitute, node.text), node.place, used)

    def _stored(self, kind: str, reference: Node, key: str) -> EnvValue | None:
        """A key of a ConfigMap or Secret. None where the object is known to lack it."""
        name = reference["name"].text
        holder = self.manifests.find(kind, name, self.workload)
        if not holder:
            note = f"it may come from {kind} {name}, whose values these files do not hold"
            return EnvValue("", reference.place, note, unknown=True, guessed=True)
        if kind == "Secret" and key in holder["stringData"]:
            return _literal(holder["stringData"][key])
        if key not in holder["data"]:
            return None
        if kind == "Secret":
            return _decoded(holder["data"][key])
        return _literal(holder["data"][key])


def _literal(node: Node) -> EnvValue:
    if "{{" in node.text and node.key not in ("command", "args"):
        raise UnrenderedTemplate(node.place)
    if node and not isinstance(node.value, str):
        raise node.error("must be in quotes: Kubernetes refuses a boolean or a number here")
    if PLACEHOLDER.fullmatch(node.text):
        return EnvValue(node.text, node.place, "it is a placeholder that another tool fills in", unknown=True)
    return EnvValue(node.text, node.place)


def _decoded(node: Node) -> EnvValue:
    written = _literal(node)
    if written.unknown:
        return written
    try:
        content = b64decode("".join(node.text.split()), validate=True)
    except ValueError:
        raise node.error("is not base64. Plain text goes under stringData") from None
    return EnvValue(content.decode(errors="replace"), node.place)
