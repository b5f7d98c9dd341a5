"""Compares `cronctl role check` with real Compose on generated deployments: every role and every replica count.

    python benchmarks/compose_agreement.py PATH/TO/docker-compose [COUNT [FIRST_SEED]]

Needs a docker-compose binary, such as conda-forge's, and no daemon. Deployments that Compose itself refuses are
counted apart, and more are generated until COUNT (200) are compared. One that disagrees is kept, and its folder named.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random

from timing import CRONCTL

SERVICES = ("api", "worker", "jobs", "web")
VARIABLES = ("A_ROLE", "B_ROLE", "C_ROLE")
VALUES = ("api", "worker", "all") * 3 + ("Worker", "", "bogus", "on", " api")


class Generator:
    """Writes one deployment. Every service has the same image, so that cronctl reports each."""

    def __init__(self, seed: int, folder: Path) -> None:
        self.random, self.folder = Random(seed), folder
        self.one_of = lambda *choices: self.random.choice(choices)
        self.scale_key = self.one_of("scale: {}", "deploy: {{replicas: {}}}", "deploy: {{replicas: {}}}")

    def chance(self, odds: float) -> bool:
        return self.random.random() < odds

    def write(self, name: str, lines: list[str]) -> None:
        (path := self.folder / name).parent.mkdir(exist_ok=True)
        ending = "\r\n" if self.chance(0.1) else "\n"
        path.write_bytes((self.one_of(*[""] * 12, "\ufeff") + ending.join(lines) + ending).encode())

    def value(self, depth: int = 0) -> str:
        if self.chance(0.55) or depth > 1:
            return self.one_of(*VALUES)
        name = self.one_of(*VARIABLES)
        with_word = f"${{{name}{self.one_of('-', ':-', ':-', '+', ':+')}{self.value(depth + 1)}}}"
        return self.one_of(f"${name}", f"${{{name}}}", with_word, with_word, with_word, f"$${name}", f"{with_word}$")

    def env_line(self, name: str) -> str:
        value = self.value()
        plain = f"{name}={value}"
        return self.one_of(
            *[plain] * 4, name, f'{name}="{value}"', f"{name}='{value}'", f"export {plain}", f"{plain} # why",
            f"{name} = {value}", f"{name}: {value}", f"# {plain}", f'TEXT="one\n{plain}\n"', f'{name}="\\{value}" #',
        )  # fmt: skip

    def env_file(self, path: str, *extra: str) -> None:
        names = self.random.choices(("CRON_ROLE", "CRON_ROLE", *VARIABLES), k=self.random.randint(0, 4))
        self.write(path, [*map(self.env_line, names), *extra])

    def environment(self) -> str:
        names = [name for name, odds in (("CRON_ROLE", 0.75), ("A_ROLE", 0.2), ("PORT", 0.3)) if self.chance(odds)]
        if self.chance(0.4):
            forms = [(f"{name}={self.value()}",) * 5 + (name, f'{name}="api"') for name in names]
            return json.dumps([self.one_of(*form) for form in forms])
        values = [self.one_of(*[json.dumps(self.value())] * 5, "worker", "null", "!reset null", "True") for _ in names]
        pairs = [f"{name}: {value}" for name, value in zip(names, values, strict=True)]
        return f"{{{', '.join(['<<: *env'] * self.chance(0.2) + pairs)}}}"

    def env_files(self) -> str:
        forms = ("a.env", "b.env", "./a.env", "{path: b.env}", "{path: absent.env, required: false}")
        return self.one_of("a.env", "b.env", f"[{', '.join(self.random.sample(forms, 2))}]")

    def service(self, bases: list[str]) -> list[str]:
        replicas = self.one_of(0, 1, 2, 3, '"2"', '"${COUNT:-2}"', "!reset null")
        lines = ["image: shop/api:1"]
        for odds, line in (
            (0.25, "<<: *app"),
            (0.6, f"environment: {self.one_of(*[''] * 6, '!override ')}{self.environment()}"),
            (0.4, f"env_file: {self.one_of(*[''] * 6, '!override ', '!reset ')}{self.env_files()}"),
            (0.15, f"profiles: {self.one_of('[jobs]', '[debug, jobs]', '[debug]', '!reset []', '!override [jobs]')}"),
            (0.3, self.scale_key.format(replicas)),
            (0.35 * bool(bases), f"extends: {self.one_of(*bases or [''])}"),
        ):
            lines += [line] * self.chance(odds)
        if not any(line.startswith("environment") for line in lines) and self.chance(0.3):
            lines.append(f"environment: {self.one_of('!reset {}', '*env', '*env')}")
        return lines

    def compose_file(self, path: str, names: list[str], bases: list[str], includes: list[str]) -> None:
        lines = [f"include: [{', '.join(includes)}]"] * bool(includes)
        own = path.replace("/", "-")  # Compose merges `x-` keys too, and refuses a list over a mapping
        lines += [f"x-env: &env {{CRON_ROLE: {json.dumps(self.value())}}}", f"x-{own}: &app"]
        lines += [f"  environment: {self.environment()}", *[f"  env_file: {self.env_files()}"] * self.chance(0.4)]
        lines.append("services:")
        for index, name in enumerate(names):
            earlier = [self.one_of(base, f"{{service: {base}}}") for base in names[:index]]
            tag = self.one_of(*[""] * 25, " !override", " !reset") if "." in Path(path).stem else ""
            lines += [f"  {name}:{tag}", *(f"    {line}" for line in self.service(earlier + bases))]
        self.write(path, lines)

    def some_services(self) -> list[str]:
        return self.random.sample(SERVICES, self.random.randint(1, 3))

    def deployment(self) -> tuple[list[str], list[str], dict[str, str]]:
        """The files to name, the options that both tools take, and the shell's variables."""
        for name in ("a.env", "b.env", "base/a.env", "base/b.env", "part/a.env", "part/b.env", "other.env"):
            self.env_file(name)
        for name in (".env", "part/.env", "base/.env"):
            if self.chance(0.6):
                self.env_file(name, *["COMPOSE_PROFILES=jobs"] * self.chance(0.15), *["COUNT=4"] * self.chance(0.3))
        self.compose_file("base/common.yaml", ["root", "base"], [], [])
        bases = ["{file: base/common.yaml, service: base}"]
        self.compose_file("part/compose.yaml", ["mail", *["jobs"] * self.chance(0.3)], [], [])
        self.compose_file("part/compose.more.yaml", ["mail"], ["{file: ../base/common.yaml, service: base}"], [])
        forms = ("part/compose.yaml", "{path: [part/compose.yaml, part/compose.more.yaml]}", "part/compose.more.yaml")
        forms += ("{path: part/compose.yaml, env_file: other.env}", "{path: part/compose.yaml, project_directory: .}")
        includes = self.random.sample(forms, self.one_of(0, 0, 0, 1, 1, 2))
        self.compose_file("compose.yaml", self.some_services(), bases + ["mail"] * bool(includes), includes)
        self.compose_file("compose.prod.yaml", self.some_services(), bases, [])
        self.compose_file("base/compose.far.yaml", self.some_services(), [], [])
        if self.chance(0.6):
            self.compose_file("compose.override.yaml", self.some_services() + ["mail"] * self.chance(0.2), bases, [])
        later = self.random.sample(("compose.prod.yaml", "base/compose.far.yaml"), self.random.randint(0, 2))
        options = self.one_of(*[[]] * 6, ["--profile", "jobs"], ["--profile", "*"], ["--env-file", "other.env"])
        shell = {name: self.one_of(*VALUES) for name in ("CRON_ROLE", *VARIABLES) if self.chance(0.15)}
        return ["compose.yaml", *later] * self.chance(0.6), options, shell


def compare(binary: str, seed: int, folder: Path) -> str:
    files, options, shell = Generator(seed, folder).deployment()

    def run(*command: str) -> subprocess.CompletedProcess[str]:
        environment = {"HOME": str(folder), **shell}
        return subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    named = [word for file in files for word in ("-f", file)]
    if (real := run(binary, "-p", "shop", *named, *options, "config", "--format", "json")).returncode:
        return "refused by Compose"
    wanted = {}
    for name, service in (json.loads(real.stdout).get("services") or {}).items():
        role = service.get("environment", {}).get("CRON_ROLE")
        # `config` prints a file that can be read again, in which a $ is doubled.
        wanted[name] = (
            role and role.replace("$$", "$"),
            service.get("scale", service.get("deploy", {}).get("replicas", 1)),
        )
    if not wanted:
        return "left no service"
    ours = run(CRONCTL, "role", "check", *files, *options, "--process", next(iter(wanted)), "--format", "json")
    got = ours.stdout and {one["name"]: (one["role"], one["replicas"]) for one in json.loads(ours.stdout)["processes"]}
    if got == wanted:
        return "agree"
    print(f"seed {seed} in {folder}: {files} {options} {shell}\n  Compose {wanted}\n  cronctl {got or ours.stderr}")
    return "disagree"


def main(binary: str, wanted: int = 200, first: int = 0) -> None:
    outcomes: Counter[str] = Counter()
    for seed in count(first):
        folder = Path(tempfile.mkdtemp(prefix=f"compose-{seed}-"))
        outcomes[outcome := compare(binary, seed, folder)] += 1
        if outcome != "disagree":
            shutil.rmtree(folder)
        if outcomes["agree"] + outcomes["disagree"] == wanted or outcomes.total() == 3 * wanted:
            break
    print(", ".join(f"{number} {outcome}" for outcome, number in outcomes.items()))
    sys.exit(outcomes["agree"] != wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(str(Path(shutil.which(sys.argv[1]) or sys.argv[1]).resolve()), *map(int, sys.argv[2:]))
