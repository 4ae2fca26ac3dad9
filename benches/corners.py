#!/usr/bin/env python3
"""Race the automatic plan against every solver and preconditioner, on several kinds of matrix.

    corners.py target/release/bellsolve DIR --rows 1000000 --device gpu
    corners.py target/release/bellsolve DIR --systems grid2d wells pump.mtx

Needs numpy and scipy >= 1.12. The matrices are kept in DIR. The columns in ns are for each entry of the matrix: the
set-up, and one iteration. "auto/best" is the set-up and solve with no flags over those of the winner of
`bellsolve benchmark --compare`, or 1 if auto wins. Each figure is the best of --repeats runs.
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

# The most seconds that a method is given, and what it gets beyond auto's time.
LONGEST, LEEWAY = 60, 0.01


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
        rhs = Path(name).with_name(Path(name).name.replace(".", "_b.", 1))
        return [name, "--rhs", rhs] if rhs.exists() else [name]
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


def benchmark(*words: object) -> Any:
    """The result, also where nothing converged."""
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def cost(report: Any) -> float:
    return float(report["seconds"]["setup"] + report["seconds"]["solve"]) if report["converged"] else math.inf


def show(prefix: str, report: Any) -> None:
    label = prefix + ", ".join(f"{tried['solver']}+{tried['precond']}" for tried in (*report["given_up"], report))
    cells = report["status"]
    if report["converged"]:
        setup, solving, iterations = report["seconds"]["setup"], report["seconds"]["solve"], report["iterations"]
        each = 1e9 / report["entries"]
        cells = f"{1e3 * setup:10.2f}{1e3 * solving:10.2f}{iterations:7}{each * setup:10.2f}"
        cells += f"{each * solving / max(iterations, 1):10.3f}"
    print(f"  {label:38}{cells}", flush=True)


def race(args: argparse.Namespace, name: str) -> float:
    """Prints auto and the three fastest methods, and returns auto/best."""
    files = inputs(args.binary, args.folder, name, args.rows)
    words = [args.binary, "benchmark", *files, "--device", args.device, "--repeat", args.repeats, "--json"]
    alone = benchmark(*words)["best"]
    # A method that is slower than auto need not finish.
    result = benchmark(*words, "--compare", "--time-limit", min(LONGEST, args.repeats * cost(alone) + LEEWAY))
    auto = min(alone, result["auto"] or alone, key=cost)
    print(name + ": {rows} rows, {entries} entries, block {block}".format(**auto))
    show("auto: ", auto)
    for report in result["methods"][:3]:
        show("", report)
    ratio = cost(auto) / min(cost(auto), cost(result["best"])) if auto["converged"] else math.inf
    print(f"  auto/best {ratio:.2f}")
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--systems", nargs="+", default=NAMES, help=f"files, with b in NAME_b, or any of: {', '.join(NAMES)}")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    args.binary = args.binary.resolve()
    args.folder.mkdir(parents=True, exist_ok=True)
    print(f"{'':40}{'set-up ms':>10}{'solve ms':>10}{'iter.':>7}{'set-up ns':>10}{'iter. ns':>10}")
    ratios = [race(args, name) for name in args.systems]
    print(f"{sum(ratio <= 1.5 for ratio in ratios)} of {len(ratios)} within 1.5 times, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
