#!/usr/bin/env python3
"""Write operator calls with their right answers, for `replay --check` and the test suite.

Without options it rewrites the suite's fixtures. Another seed, count and size give cases to hunt
for bugs with:

    make_cases.py --out /tmp/cases --seed 7 --count 400 --elements 300000
"""

import argparse
import json
import math
import sys
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from calls import Call, call, close, line
from edge_calls import edge_calls, small_results
from graph_calls import graph_calls, graph_layer_calls
from graph_oracle import graph_answer
from layer_calls import LAYER_FAMILIES
from layer_edges import layer_edges, product_edges
from operators import OPERATORS
from oracle import answer, is_fair
from random_calls import FAMILIES, Draw

FIXTURES = Path(__file__).resolve().parent.parent / "tests" / "fixtures" / "cases"
# A longer result is thinned out by a stepped slice.
LONGEST_RESULT = 4000


def random_case(draw: Draw, family: Callable[[Draw], Call]) -> Call:
    case = family(draw)
    keys = answer(case)
    outputs = keys["expect"].get("outputs")
    if not outputs or not isinstance(outputs[0], dict):
        return case | keys
    if len(outputs) == 1 and (length := math.prod(outputs[0]["shape"])) > LONGEST_RESULT:
        step = (length // LONGEST_RESULT + 2) | 1
        flat = call("reshape", case, [-1])
        case = call("slice.Tensor", flat, 0, (length - 1) % step, None, step)
        keys = answer(case)
    if draw.gradient:
        first = keys["expect"]["outputs"][0]
        weighted = case | {"cotangent": draw.literal(first["dtype"], first["shape"])}
        if draw.wrt:
            weighted["wrt"] = draw.wrt
        weighted |= answer(weighted)
        if is_fair(weighted):
            return weighted
    return case | keys


def write(folder: Path, name: str, cases: Iterable[Call]) -> None:
    with (folder / f"{name}.jsonl").open("w", newline="\n") as file:
        file.writelines(line({"id": f"{name}/{i}"} | case) for i, case in enumerate(cases))


def oracle(case: Call) -> Callable[[Call], Call]:
    return answer if case["op"] in OPERATORS else graph_answer


def verify(files: list[Path]) -> int:
    """Answers the cases in `files` again, and counts those that come out differently."""
    cases = [json.loads(text) for file in files for text in file.read_text().splitlines()]
    differing = [
        case["id"]
        for case in cases
        if not close(oracle(case)(case)["expect"], case["expect"], *case.get("tolerance", (0, 0)))
    ]
    print(f"{len(differing)} of {len(cases)} cases differ", *differing)
    return len(differing)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=FIXTURES, help="the folder to write to")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=700, help="about how many random cases")
    parser.add_argument("--elements", type=int, default=40, help="the most in a random shape")
    parser.add_argument("--verify", type=Path, nargs="+", metavar="FILE", help="check, not write")
    options = parser.parse_args()
    if not 1 <= options.elements <= 10_000_000:
        parser.error("--elements is between 1 and 10,000,000")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    if options.verify:
        sys.exit(verify(options.verify) > 0)
    options.out.mkdir(parents=True, exist_ok=True)
    families = {name: (family, len(FAMILIES)) for name, family in FAMILIES.items()}
    for name, (family, one_in) in (families | LAYER_FAMILIES).items():
        draw, count = Draw(f"{options.seed} {name}", options.elements), options.count // one_in
        write(options.out, name, (random_case(draw, family) for _ in range(count)))
    edges = {"edges": edge_calls(), "layer_edges": layer_edges(), "product_edges": product_edges()}
    for name, cases in edges.items():
        write(options.out, name, (case | answer(case) for case in cases))
    # The usual absolute tolerance would let a zero pass for any of these.
    strict = {"tolerance": [3e-5, 0]}
    write(options.out, "small", (case | answer(case) | strict for case in small_results()))
    for name, calls in {"graph": graph_calls(), "graph_layers": graph_layer_calls()}.items():
        write(options.out, name, (case | graph_answer(case) for case in calls))


if __name__ == "__main__":
    main()
