#!/usr/bin/env python3
"""Time bellsolve's CPU back end with no flags against the best of four PETSc set-ups, on the same cores.

    micromamba create -y -p ENV -c conda-forge 'petsc=*=real*' petsc4py scipy
    workloads.py all DIR --scale 0.5
    ENV/bin/python petsc.py target/release/bellsolve DIR --cores 2

A figure is the set-up and solve in seconds, the best of three. PETSc repeats in one process, on one rank for each core.
bellsolve starts afresh each time. With --mpirun, a build with the feature `mpi` also runs on ranks of one thread.
"""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

import scipy.io
from workloads import WORKLOADS

REPEATS = 3
BLOCKS = {"blackoil": 3, "elasticity": 3}
BOOMER = "-pc_type hypre -pc_hypre_boomeramg_coarsen_type HMIS -pc_hypre_boomeramg_interp_type ext+i -pc_hypre_boomeramg_P_max 4"
SETUPS = {
    "ilu0": "-pc_type bjacobi -ksp_max_it 3000",
    "boomeramg-aggressive": BOOMER + " -pc_hypre_boomeramg_agg_nl 1",
    "boomeramg": BOOMER,
    "gamg": "-pc_type gamg -pc_gamg_threshold 0.02",
}


def on_each_rank(folder: Path, name: str, setup: str) -> None:
    """Prints PETSc's time, or Infinity if the true residual fails."""
    from petsc4py import PETSc

    path, block, world = folder / f"{name}.mtx", BLOCKS.get(name, 1), PETSc.COMM_WORLD
    whole, rhs = scipy.io.mmread(path).tocsr().sorted_indices(), scipy.io.mmread(folder / f"{name}_b.mtx").ravel()
    first, end = (len(rhs) // block * rank // world.size * block for rank in (world.rank, world.rank + 1))
    rows = whole[first:end]
    matrix = PETSc.Mat().createAIJ(((end - first, len(rhs)),) * 2, bsize=block, csr=(rows.indptr, rows.indices, rows.data))
    matrix = matrix.convert("baij") if setup == "ilu0" and block > 1 else matrix
    x, b = matrix.createVecs()
    b.array[:] = rhs[first:end]
    method = "cg" if scipy.io.mminfo(path)[-1] == "symmetric" else "bcgs"
    PETSc.Options().insertString(f"-ksp_type {method} -ksp_norm_type unpreconditioned -ksp_rtol 1e-8 -ksp_max_it 200")
    PETSc.Options().insertString(SETUPS[setup])
    best = math.inf
    for _ in range(REPEATS):
        solver = PETSc.KSP().create()
        solver.setOperators(matrix)
        solver.setFromOptions()
        world.barrier()
        began = time.perf_counter()
        solver.solve(b, x)
        seconds = time.perf_counter() - began
        if not (b - matrix * x).norm() < 2e-8 * b.norm():
            break
        best = min(best, seconds)
    PETSc.Sys.Print(json.dumps(best))


def petsc(folder: Path, name: str, cores: int) -> tuple[float, str]:
    best = (math.inf, "none")
    launcher = f"{Path(sys.executable).with_name('mpiexec')} --allow-run-as-root --oversubscribe --mca btl self,sm -n {cores}"
    for setup in SETUPS:
        # A set-up that is far behind the best so far is stopped.
        limit = ["--timeout", str(round(min(20 + 2 * REPEATS * best[0], 3600)))]
        words = [*launcher.split(), *limit, sys.executable, __file__, "--rank", str(folder), name, setup]
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=False)
        best = min(best, (json.loads(done.stdout) if done.returncode == 0 else math.inf, setup))
    return best


def ours(command: list[object], folder: Path, name: str, threads: int) -> float:
    words = [*command, "solve", folder / f"{name}.mtx", "--rhs", folder / f"{name}_b.mtx", "--device", "cpu", "--json"]
    runs = [subprocess.check_output([str(word) for word in (*words, "--threads", threads)]) for _ in range(REPEATS)]
    return float(min(seconds["setup"] + seconds["solve"] for seconds in (json.loads(run)["seconds"] for run in runs)))


def main() -> None:
    if sys.argv[1:2] == ["--rank"]:
        return on_each_rank(Path(sys.argv[2]), *sys.argv[3:])
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--mpirun", type=shlex.split, help="the launcher of the MPI that the binary was built with")
    args = parser.parse_args()
    ratios, binary = [], args.binary.resolve()
    for name in WORKLOADS:
        (peer, setup), own = petsc(args.folder, name, args.cores), ours([binary], args.folder, name, args.cores)
        ratios.append(peer / own)
        line = f"{name:13} PETSc {peer:.3f} ({setup}), bellsolve {own:.3f}: {ratios[-1]:.2f} times as fast"
        if args.mpirun:
            one, all_ = (ours([*args.mpirun, "-n", ranks, binary], args.folder, name, 1) for ranks in (1, args.cores))
            line += f"; 1 rank {one:.3f}, {args.cores} ranks {all_:.3f}"
        print(line, flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
