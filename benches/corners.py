#!/usr/bin/env python3
"""Time bellsolve on kinds of matrix that it was not tuned to, with no flags and with each method that suits them.

    corners.py target/release/bellsolve DIR --rows 1000000 --device gpu
    corners.py target/release/bellsolve DIR --systems grid2d wells --methods cg+amg bicgstab+ilu0
    corners.py target/release/bellsolve DIR --systems pump.mtx dam.npz

Needs numpy and scipy >= 1.12. The matrices are kept in DIR. The columns in ns are for each entry of the matrix: the
set-up, and one iteration. "auto/best" is the set-up and solve with no flags over those of the fastest named method.
Each figure is the best of --repeats processes.
"""

import argparse
import json
import math
import subprocess
from collections.abc import Callable, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from workloads import flux_matrix

PRECONDS = ("none", "jacobi", "chebyshev", "ilu0", "filu0", "amg")
# Seconds for the run with no flags, for building the kernels of a method, and for a start without any.
AUTO_LIMIT, BUILD_ALLOWANCE, START_ALLOWANCE = 300, 3, 0.5


def tridiagonal(rows: int, dimensions: int, stencil: Sequence[float]) -> sp.csr_matrix:
    """A stencil along one edge of a square or cube of about `rows` points."""
    edge = max(3, round(rows ** (1 / dimensions)))
    return sp.diags(stencil, [-1, 0, 1], (edge, edge), format="csr")


def laplacian(rows: int, weights: Sequence[float] = (1, 1, 1)) -> sp.csr_matrix:
    """Diffusion on a grid, with one coefficient for each axis."""
    line = tridiagonal(rows, len(weights), [-1.0, 2.0, -1.0])
    return reduce(partial(sp.kronsum, format="csr"), [weight * line for weight in weights])


def stencil27(rows: int) -> sp.csr_matrix:
    neighbours = reduce(partial(sp.kron, format="csr"), [tridiagonal(rows, 3, [1.0, 1.0, 1.0])] * 3)
    return 27 * sp.identity(neighbours.shape[0]) - neighbours


def power_law(rows: int) -> sp.csr_matrix:
    """The shifted Laplacian of a graph in which the share of nodes with d edges falls as d^-2.5."""
    rng = np.random.default_rng(0)
    i, j = rng.permutation(rows)[(rows * rng.random((2, 4 * rows)) ** 3).astype(int)]
    ones = np.ones(len(i))
    return flux_matrix(rows, [(i, j, ones, ones)], np.full(rows, 0.01))


def dense_row(rows: int) -> sp.csr_matrix:
    """A grid with one more unknown that is tied to all others."""
    grid = laplacian(rows)
    n = grid.shape[0]
    ties = np.full(n, 1 / n)
    border = flux_matrix(n + 1, [(np.arange(n), np.full(n, n), ties, ties)], np.zeros(n + 1))
    return sp.block_diag([grid, [[0.0]]], format="csr") + border


def mixing(size: int) -> np.ndarray:
    return 0.5 ** abs(np.subtract.outer(np.arange(size), np.arange(size)))


def blocks(rows: int, size: int) -> sp.csr_matrix:
    """Species that diffuse together and react in each cell."""
    grid = laplacian(rows // size)
    reaction = size * np.eye(size) - 1
    return sp.kron(grid, mixing(size), "bsr") + sp.kron(sp.identity(grid.shape[0]), 0.1 * reaction, "bsr")


def flow(rows: int, size: int = 4) -> sp.csr_matrix:
    """Species that are carried through a cube, each decaying into the next: nonsymmetric blocks with no pressure."""
    grid = reduce(partial(sp.kronsum, format="csr"), [tridiagonal(rows // size, 3, [-1.5, 2.5, -1.0])] * 3)
    decay = np.eye(size) - np.roll(np.eye(size), 1, 0)
    return sp.kron(grid, mixing(size), "bsr") + sp.kron(sp.identity(grid.shape[0]), 0.1 * decay, "bsr")


def shuffled(rows: int) -> sp.csr_matrix:
    grid = laplacian(rows)
    order = np.random.default_rng(0).permutation(grid.shape[0])
    return grid[order][:, order]


def complex_shift(rows: int) -> sp.csr_matrix:
    """A damped Helmholtz operator, with 20 points to a wavelength."""
    grid = laplacian(rows)
    return grid - (2 * math.pi / 20) ** 2 * (1 - 0.5j) * sp.identity(grid.shape[0])


SYSTEMS: dict[str, Callable[[int], sp.csr_matrix]] = {
    "grid2d": partial(laplacian, weights=(1, 1)),
    "anisotropic2d": partial(laplacian, weights=(1, 1e-3)),
    "anisotropic3d": partial(laplacian, weights=(1e-4, 1e-2, 1)),
    **{make.__name__: make for make in (stencil27, power_law, dense_row)},
    **{f"blocks{size}": partial(blocks, size=size) for size in (2, 4, 6, 8)},
    **{make.__name__: make for make in (flow, shuffled, complex_shift)},
}
NAMES = (*SYSTEMS, "wells")


def inputs(binary: Path, folder: Path, name: str, rows: int) -> list[object]:
    """The arguments that name a system's files, which are written if need be."""
    if name not in NAMES:
        return [name]
    path = folder / f"{name}_{rows}.npz"
    if name == "wells":
        rhs, *wells = (folder / f"wells_{rows}_{part}.npz" for part in ("rhs", "B", "C", "D"))
        files: list[object] = [path, "--rhs", rhs, "--wells", *wells]
        if not rhs.exists():
            words = (binary, "generate", "reservoir", "--size", round((rows / 3) ** (1 / 3)), "-o", *files)
            subprocess.run([str(word) for word in words], check=True)
        return files
    if not path.exists():
        partial_path = path.with_suffix(".partial.npz")
        sp.save_npz(partial_path, SYSTEMS[name](rows).tocsr().sorted_indices(), compressed=False)
        partial_path.rename(path)
    return [path]


def methods(binary: Path, matrix: object) -> list[str]:
    facts = json.loads(subprocess.check_output([binary, "info", str(matrix), "--json"]))["solver"]
    solver = "cg" if facts["symmetric"] and facts["diagonal"] in ("positive", "negative") else "bicgstab"
    more = ["cpr"] * (facts["pressure"] is not None) + ["block-jacobi"] * (facts["block"] > 1)
    robust = ["gmres+ilu0", "gmres+amg"] * (solver != "cg") + ["gmres+ilut"]
    return [f"{solver}+{precond}" for precond in (*PRECONDS, *more)] + robust


def solve(words: Sequence[object], limit: float) -> Any:
    """The report, or one with only a status."""
    try:
        done = subprocess.run([str(word) for word in words], capture_output=True, text=True, timeout=limit, check=False)
    except subprocess.TimeoutExpired:
        return {"status": f"stopped after {limit:.0f} s"}
    return json.loads(done.stdout) if done.stdout else {"status": f"exit {done.returncode}: {done.stderr.strip()}"}


def cost(report: Any) -> float:
    return float(report["seconds"]["setup"] + report["seconds"]["solve"]) if report.get("converged") else math.inf


def fastest(words: Sequence[object], limit: float, repeats: int) -> Any:
    first = solve(words, limit)
    again = [solve(words, limit) for _ in range(repeats - 1 if first.get("converged") else 0)]
    return min([first, *again], key=cost)


def show(label: str, report: Any) -> None:
    cells = report["status"]
    if report.get("converged"):
        setup, solving, iterations = report["seconds"]["setup"], report["seconds"]["solve"], report["iterations"]
        each = 1e9 / report["entries"]
        cells = f"{1e3 * setup:10.1f}{1e3 * solving:10.1f}{iterations:7}{each * setup:10.2f}"
        cells += f"{each * solving / max(iterations, 1):10.3f}"
    print(f"  {label:28}{cells}", flush=True)


def race(args: argparse.Namespace, name: str) -> None:
    files = inputs(args.binary, args.folder, name, args.rows)
    words = [args.binary, "solve", *files, "--device", args.device, "--json"]
    auto = fastest(words, AUTO_LIMIT, args.repeats)
    print(name + (": {rows} rows, {entries} entries, block {block}".format(**auto) if "rows" in auto else ""))
    chosen = [f"{tried['solver']}+{tried['precond']}" for tried in (*auto["given_up"], auto)] if "rows" in auto else []
    show("auto " + ", ".join(chosen), auto)
    overhead = (START_ALLOWANCE if args.device == "cpu" else BUILD_ALLOWANCE) + auto.get("seconds", {}).get("read", 0)
    limit, costs = min(AUTO_LIMIT, overhead + args.patience * cost(auto)), {}
    for method in methods(args.binary, files[0]) if args.methods is None else args.methods:
        solver, precond = method.split("+")
        report = fastest([*words, "--solver", solver, "--precond", precond], limit, args.repeats)
        show(method, report)
        costs[method] = cost(report)
    if min(costs.values(), default=math.inf) < math.inf:
        best = min(costs, key=costs.__getitem__)
        print(f"  auto/best {cost(auto) / costs[best]:.2f} ({best})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--systems", nargs="+", default=NAMES, help=f"matrix files, or any of: {', '.join(NAMES)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--methods", nargs="*", metavar="SOLVER+PRECOND", help="with none, only the run with no flags")
    parser.add_argument("--patience", type=float, default=3, help="a method is stopped at about this many times auto's time")
    args = parser.parse_args()
    args.binary = args.binary.resolve()
    args.folder.mkdir(parents=True, exist_ok=True)
    print(f"{'':30}{'set-up ms':>10}{'solve ms':>10}{'iter.':>7}{'set-up ns':>10}{'iter. ns':>10}")
    for name in args.systems:
        race(args, name)


if __name__ == "__main__":
    main()
