"""Measure speed and memory, each figure beside its baseline: `python tools/benchmark.py`.

It needs the dev extra, about 4 GB in the temporary folder and an idle Linux machine. Each command
is a fresh process with compiled bytecode, timed after one run that warms the caches. With
`--against COMMIT`, that commit's graphcheck takes its turn too, in the parts that have a goal.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

import graphcheck
from graphcheck.ir.build import const_node, make_node, shape_attr, small_tensor, type_attr
from graphcheck.schema import GraphDef, dtypes

FIXTURES = Path(__file__).parent.parent / "fixtures"
GRAPHCHECK = (sys.executable, "-m", "graphcheck")
FLOAT = type_attr(dtypes.FLOAT32)
MIB = 2**20

Command = tuple[object, ...]

LOAD_IN_TENSORFLOW = """
import sys, tensorflow as tf
data = open(sys.argv[1], "rb").read()
if sys.argv[1].endswith(".meta"):
    graph_def = tf.compat.v1.MetaGraphDef.FromString(data).graph_def
else:
    graph_def = tf.compat.v1.GraphDef.FromString(data)
with tf.Graph().as_default():
    tf.import_graph_def(graph_def, name="")
"""
MAKE_CHECKPOINT = """
import sys, tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
width = int(sys.argv[2])
x = tf.placeholder(tf.float32, [None, width], "x")
for layer in range(8):
    x = tf.tanh(tf.matmul(x, tf.get_variable(f"kernel{layer}", [width, width])))
tf.identity(x, "out")
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    tf.train.Saver().save(session, sys.argv[1])
"""
MAKE_GROUPED = """
import sys, keras
model = keras.Sequential([keras.Input((32, 32, 3)), keras.layers.Conv2D(128, 1)])
for _ in range(12):
    model.add(keras.layers.Conv2D(128, 3, groups=32, padding="same", activation="relu"))
    model.add(keras.layers.Conv2D(128, 1))
model.export(sys.argv[1])
"""
RUN_FROM = """
import sys
sys.path.insert(0, sys.argv.pop(1))
from graphcheck.cli.main import main
main()
"""
earlier: dict[str, Command] = {}  # by commit, what stands for GRAPHCHECK


class Cost(NamedTuple):
    seconds: float
    mib: float  # the peak of the process and its children together

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.mib:.0f} MiB"


def run_once(command: Command) -> Cost:
    statuses = (0, 1) if {"inspect", "gate"} & {*command} else (0,)  # 1 is for findings
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = psutil.Popen(list(map(str, command)), stdout=quiet, stderr=quiet)
    family, together, ticks = [process], 0, 0
    while True:
        done, status, usage = os.wait4(process.pid, os.WNOHANG)
        if done:
            break
        with suppress(psutil.Error):
            if ticks % 100 == 99:
                family = [process, *process.children(recursive=True)]
            if ticks % 5 == 0:
                together = max(together, sum(member.memory_info().rss for member in family))
        ticks += 1
        time.sleep(0.002)
    seconds = time.perf_counter() - start
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"failed: {command}")
    return Cost(seconds, max(together, usage.ru_maxrss * 1024) / MIB)


def measure(*commands: Command, runs: int) -> list[Cost]:
    """The commands take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[run_once(command) for command in commands] for _ in range(runs + 1)][1:]
    return [
        Cost(statistics.median(c.seconds for c in costs), max(c.mib for c in costs))
        for costs in zip(*rounds, strict=True)
    ]


def inspect(path: Path, target: str = "all") -> Command:
    return (*GRAPHCHECK, "inspect", path, "-t", target)


def row(what: str, cost: Cost, baseline_is: str, baseline: Cost) -> str:
    ratios = f"{cost.seconds / baseline.seconds:.3g} | {cost.mib / baseline.mib:.2f}"
    return f"| {what} | {cost} | {baseline_is} | {baseline} | {ratios} |"


def beside_earlier(what: str, command: Command, runs: int) -> Iterator[str]:
    for commit, program in earlier.items():
        now, then = measure(command, (*program, *command[len(GRAPHCHECK) :]), runs=runs)
        yield row(what, now, f"graphcheck at {commit}", then)


def sweep(folder: Path, model: Path) -> Iterator[str]:
    targets = ("all", "local")
    load = (sys.executable, "-c", LOAD_IN_TENSORFLOW, model)
    commands = {f"`inspect -t {target}`": inspect(model, target) for target in targets}
    for commit, program in earlier.items():
        commands[f"`inspect -t all` at {commit}"] = (*program, "inspect", model, "-t", "all")
    baseline, *costs = measure(load, *commands.values(), runs=21)
    for what, cost in zip(commands, costs, strict=True):
        yield row(what, cost, "import TensorFlow, load it", baseline)


def write_layers(path: Path, count: int, elements: int, *, distinct: bool = False) -> Path:
    """Concatenated GraphDefs merge, so the file is never in memory whole."""
    with open(path, "wb") as file:
        first = make_node("sum0", "Placeholder", dtype=FLOAT, shape=shape_attr([elements]))
        file.write(GraphDef(node=[first], versions={"producer": 134}).SerializeToString())
        for n in range(1, count + 1):
            content = (n if distinct else 0).to_bytes(4, "little") * elements
            weights = const_node(f"weights{n}", small_tensor([], dtypes.FLOAT32, [elements]))
            weights.attr["value"].tensor.tensor_content = content
            total = make_node(f"sum{n}", "AddV2", [f"sum{n - 1}", weights.name], T=FLOAT)
            file.write(GraphDef(node=[weights, total]).SerializeToString())
    return path


def weights(folder: Path, model: Path) -> Iterator[str]:
    files = [write_layers(folder / f"{size}.pb", 500, size) for size in (500_000, 2)]
    heavy, light = measure(*map(inspect, files), runs=9)
    yield row("`inspect`, 1 GB of weights", heavy, "the same with tiny weights", light)


def nodes(folder: Path, model: Path) -> Iterator[str]:
    chains = [write_layers(folder / f"{n}.pb", n // 2, 2) for n in (500_000, 50_000)]
    long, short = measure(*map(inspect, chains), runs=1)
    yield row("`inspect`, a chain of 500,000 nodes", long, "50,000 nodes", short)
    yield from beside_earlier("`inspect`, a chain of 500,000 nodes", inspect(chains[0]), runs=3)
    varied = inspect(write_layers(folder / "varied.pb", 250_000, 2, distinct=True))
    yield from beside_earlier("the same with no two constants alike", varied, runs=3)


def rewrites(folder: Path, model: Path) -> Iterator[str]:
    chains = [write_layers(folder / f"{n}.pb", n // 2, 2) for n in (100_000, 10_000)]
    options = ("-t", "1.4", "--no-verify", "--force", "-o", folder / "out.pb")
    long, short = measure(*((*GRAPHCHECK, "reexport", path, *options) for path in chains), runs=1)
    yield row("`reexport -t 1.4`, 100,000 nodes, half rewritten", long, "10,000 nodes", short)
    heavy = (*GRAPHCHECK, "reexport", write_layers(folder / "heavy.pb", 50, 1_000_000), *options)
    yield from beside_earlier("`reexport`, unverified, a frozen graph of 200 MB", heavy, runs=1)


def outputs(folder: Path, model: Path) -> Iterator[str]:
    commands = []
    for count in (50_000, 5_000):
        first = make_node("x", "Placeholder", dtype=FLOAT, shape=shape_attr([2]))
        ends = [make_node(f"out{n}", "AddV2", ["x", "x"], T=FLOAT) for n in range(count)]
        path = folder / f"{count}.pb"
        path.write_bytes(GraphDef(node=[first, *ends]).SerializeToString())
        options = ("-t", "1.4", "--no-verify", "--force", "-o", folder / "out.pb")
        commands.append((*GRAPHCHECK, "reexport", path, *options))
    many, few = measure(*commands, runs=1)
    yield row("`reexport -t 1.4`, 50,000 outputs", many, "5,000 outputs", few)


def saved_model(folder: Path, model: Path) -> Iterator[str]:
    run_once((sys.executable, "-c", MAKE_GROUPED, folder / "grouped"))
    export = (*GRAPHCHECK, "reexport", folder / "grouped", "-t", "2.4", "--force", "-o")
    whole = (*export, folder / "out", "--to", "saved-model")
    cost, frozen = measure(whole, (*export, folder / "out.pb"), runs=1)
    what = "`reexport --to saved-model -t 2.4`, verified, 1 MB with grouped convolutions"
    yield row(what, cost, "the frozen form", frozen)
    yield from beside_earlier(what, whole, runs=1)


def gate(folder: Path, model: Path) -> Iterator[str]:
    source = GraphDef.FromString((FIXTURES / "keras3" / "frozen.pb").read_bytes())
    for n in range(1000):
        source.node[-1].name = f"output{n}"  # no two files are the same
        (folder / f"{n}.pb").write_bytes(source.SerializeToString())
    load = (sys.executable, "-c", LOAD_IN_TENSORFLOW, folder / "0.pb")
    cost, one = measure((*GRAPHCHECK, "gate", folder, "-t", "all"), load, runs=3)
    five = one._replace(seconds=5 * one.seconds)
    yield row("`gate -t all`, 1,000 models", cost, "load five in TensorFlow", five)


def export(folder: Path, model: Path) -> Iterator[str]:
    for size, width in (("2 MB", 256), ("500 MB", 3953)):
        prefix, output = folder / f"model{width}", folder / "out.pb"
        run_once((sys.executable, "-c", MAKE_CHECKPOINT, prefix, width))
        options = ("--outputs", "out", "--force", "-o", output)
        freeze = (
            *(sys.executable, "-m", "tensorflow.python.tools.freeze_graph", "--input_binary"),
            *(f"--input_meta_graph={prefix}.meta", f"--input_checkpoint={prefix}"),
            *("--output_node_names=out", f"--output_graph={output}"),
        )
        cost, baseline = measure((*GRAPHCHECK, "reexport", prefix, *options), freeze, runs=3)
        yield row(f"`reexport`, verified, {size} of weights", cost, "`freeze_graph`", baseline)


PARTS = {
    part.__name__: part
    for part in (sweep, weights, nodes, rewrites, outputs, saved_model, gate, export)
}


def check_out(commit: str, folder: str) -> None:
    archive = subprocess.check_output(["git", "archive", commit, "graphcheck"], cwd=FIXTURES.parent)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    compileall.compile_dir(folder, quiet=1)
    earlier[commit] = (sys.executable, "-c", RUN_FROM, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS)
    default = FIXTURES / "detector" / "model.ckpt.meta"
    parser.add_argument("--model", type=Path, default=default, help="the .pb or .meta to sweep")
    parser.add_argument("--against", metavar="COMMIT", help="an earlier graphcheck to compare with")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(Path(graphcheck.__file__).parent, quiet=1)
    print(
        "| command | cost | baseline | its cost | time ratio | memory ratio |\n" + "|---" * 6 + "|"
    )
    for name in arguments.only or PARTS:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as source:
            if arguments.against:
                check_out(arguments.against, source)
            for line in PARTS[name](Path(folder), arguments.model):
                print(line, flush=True)


if __name__ == "__main__":
    main()
