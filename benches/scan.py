#!/usr/bin/env python3
"""Measures `crashtail scan` beside ripgrep and mtail, checks its counts, and prints Markdown tables."""

import argparse
import itertools
import json
import random
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import measure, peak_mib

ROUNDS = 15
# Generating is slow, so a log is this many megabytes, repeated.
SAMPLE_MB, REPEATS = 10, 10
STYLES = ["mixed", "zap", "klog", "logfmt", "java", "access"]
FRAMINGS = ["cri", "docker", "timestamps", "plain"]

# What an operator would search for by hand. The peers only count these lines.
CRASHES = (
    r"panic: |http: panic serving|fatal error: |Observed a panic|panicked at|Traceback \(most recent"
    r'|Exception in thread|OutOfMemoryError|Unhandled exception|terminate called|FATAL|level=fatal|"fatal"| F[0-9]{4} '
)
ERRORS = r'level=error|"error"|ERROR| E[0-9]{4} '
RIPGREP = ["rg", "--no-config", "--count", "-e", CRASHES, "-e", ERRORS]
MTAIL = f"counter crashes\ncounter errors\n/{CRASHES}/ {{\n  crashes++\n}}\n/{ERRORS}/ {{\n  errors++\n}}\n"
RULE_SHAPES = [
    r"{} lost after \d+ tries",
    "(?i){} is corrupt",
    r"^\[{}\] gave up",
    r"code=\w+ {} halted",
    "{} exploded",
]
RULE_WORDS = ["ledger", "broker", "replica", "quorum", "journal", "keyring", "mirror", "spool", "bucket", "socket"]


@dataclass(frozen=True)
class Log:
    path: Path
    counts: Counter[str]

    @property
    def megabytes(self) -> float:
        return self.path.stat().st_size / 1e6


@dataclass(frozen=True)
class Bench:
    binary: Path
    folder: Path
    seed: int

    def generate(self, style: str, framing: str, megabytes: float = SAMPLE_MB, repeats: int = REPEATS) -> Log:
        """Replaces the log before it."""
        command = [str(Path(__file__).with_name("make-logs")), str(megabytes), str(self.seed), style, framing]
        made = subprocess.run(command, capture_output=True, check=True)
        counts = json.loads(made.stderr)
        expected = Counter(error=counts["errors"] * repeats, recovered=counts["recovered"] * repeats)
        return Log(self.write(itertools.repeat(made.stdout, repeats)), expected)

    def write(self, pieces: Iterable[bytes]) -> Path:
        with (self.folder / "app.log").open("wb") as file:
            file.writelines(pieces)
        return self.folder / "app.log"

    def check(self, log: Log, *flags: str | Path) -> None:
        found: Counter[str] = Counter()
        for line in measure(self.binary, "scan", "--output=json", *flags, log.path).output.splitlines():
            finding = json.loads(line)
            found[finding["type"]] += finding["count"]
        if found != log.counts:
            raise SystemExit(f"crashtail counted {dict(found)}, and the generator {dict(log.counts)}")

    def beside_ripgrep(self, name: str, log: Log, target: float, *flags: str | Path) -> None:
        self.check(log, *flags)
        runs = [(measure(self.binary, "scan", *flags, log.path), measure(*RIPGREP, log.path)) for _ in range(ROUNDS)]
        ours, theirs = (log.megabytes / median(run.cpu for run in side) for side in zip(*runs, strict=True))
        row(name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}", f"{target:g}")

    def throughput(self) -> None:
        table("`scan`", "MB per CPU second", "ripgrep's", "Ratio", "Target")
        for style, framing in itertools.product(STYLES, FRAMINGS):
            target = 3 if (style, framing) == ("mixed", "cri") else 2
            self.beside_ripgrep(f"{style}, {framing}", self.generate(style, framing), target)
        self.beside_ripgrep("every line an error", self.generate("storm", "cri", repeats=4), 0.25)
        self.beside_ripgrep("all stack traces", self.generate("traces", "cri", repeats=4), 0.25)
        rules = [{"match": shape.format(word), "type": "error"} for shape in RULE_SHAPES for word in RULE_WORDS]
        (self.folder / "rules.yaml").write_text(json.dumps({"rules": {"patterns": rules}}))
        log = self.generate("mixed", "cri")
        self.beside_ripgrep("mixed, cri, 50 user rules", log, 0.25, "--config", self.folder / "rules.yaml")

    def scaling(self) -> None:
        table("`scan`, mixed, cri", "Wall ms", "CPU ms", "Peak MiB")
        for name, megabytes, repeats in [("5 KB", 0.005, 1), ("50 MB", SAMPLE_MB, 5), ("500 MB", SAMPLE_MB, 50)]:
            self.cost(name, self.generate("mixed", "cri", megabytes, repeats).path, ROUNDS)

    def hostile(self) -> None:
        def panic(number: int) -> bytes:
            name = "".join(chr(ord("a") + int(digit)) for digit in str(number))
            return f"http: panic serving x: boom\ngoroutine 1 [running]:\nmain.{name}()\n\t/a.go:1 +0x1\n".encode()

        noise, escapes = random.Random(self.seed), b'ERROR \x1b[2J{{ "\\" }}\x1b]0;x\x07 ' * 30 + b"\n"
        logs: dict[str, tuple[int, Callable[[int], bytes]]] = {
            "one line": (1000, lambda _: b"x" * 1_000_000),
            "one trace": (100, lambda n: b"\tat a.B.c(B.java:1)\n" * 50_000 if n else b'Exception in thread "a" a.B\n'),
            "binary noise": (100, lambda _: noise.randbytes(1_000_000)),
            "distinct panics, 100,000 at most": (100_000, panic),
            "quotes, braces and escapes": (100_000, lambda _: escapes),
        }
        table("`scan --output json`, hostile input", "Wall ms", "CPU ms", "Peak MiB")
        for (name, (pieces, piece)), share in itertools.product(logs.items(), [10, 1]):
            path = self.write(map(piece, range(pieces // share)))
            self.cost(f"{name}: {path.stat().st_size / 1e6:,.0f} MB", path, 1, "--output=json")

    def cost(self, name: str, path: Path, rounds: int, *flags: str) -> None:
        command: list[str | Path] = [self.binary, "scan", *flags, path]
        runs = [measure(*command) for _ in range(rounds)]
        wall, cpu = median(run.wall for run in runs), median(run.cpu for run in runs)
        row(name, f"{wall * 1e3:,.1f}", f"{cpu * 1e3:,.1f}", f"{peak_mib(*command):.1f}")

    def mtail(self) -> None:
        (self.folder / "count.mtail").write_text(MTAIL)
        log = self.generate("mixed", "cri", repeats=1)
        mtail: list[str | Path] = ["mtail", "--one_shot", "--logtostderr", "--progs", self.folder / "count.mtail"]
        ours = log.megabytes / median(measure(self.binary, "scan", log.path).cpu for _ in range(ROUNDS))
        theirs = log.megabytes / measure(*mtail, "--logs", log.path).cpu
        table("`scan`", "MB per CPU second", "mtail's", "Ratio")
        row(f"mixed, cri, {SAMPLE_MB} MB", f"{ours:,.0f}", f"{theirs:.1f}", f"{ours / theirs:.0f}")


def table(*headings: str) -> None:
    print()
    row(*headings)
    row("---", *["--:"] * (len(headings) - 1))


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    args = parser.parse_args()
    print(f"Seed {args.seed}. crashtail's counts are checked against the generator's.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.binary.resolve(), Path(folder), args.seed)
        bench.throughput()
        bench.mtail()
        bench.scaling()
        bench.hostile()


if __name__ == "__main__":
    main()
