"""Run an R peer where it is installed, and set phosflow's costs beside it."""

import shutil
import subprocess

from harness import PHOSFLOW, one_core, show, time_command, time_study


def run_r(packages, script, folder):
    """The whole command's cost and the CPU seconds that the script prints for its analysis; None without R.

    The script runs on one core, in `folder`, with the packages attached.
    """
    attach = "".join(f"suppressMessages(library({package}));" for package in packages)
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", attach], capture_output=True).returncode:
        show(f"R with {', '.join(packages)}", "not installed")
        return None
    (folder / "peer.R").write_text(f"{attach}\nsetwd(commandArgs(TRUE)[1])\n{script}")
    with one_core():
        cost, output = time_command("Rscript", folder / "peer.R", folder)
    return cost, float(output.split()[-1])


def show_costs(peer_name, peer, kernel, study):
    """Time the study into a new warehouse, and into one that already holds its inputs."""
    folder = study.parent
    with one_core():
        command = time_study(study, folder / "one.duckdb")
        time_command(PHOSFLOW, "run", study, "--direct", "--only", "screen", "--warehouse", folder / "stored.duckdb")
        again = time_study(study, folder / "stored.duckdb")
    show("phosflow analysis, one core", kernel)
    show("phosflow command, one core: read, validate, analyse, store", command)
    show("phosflow command, one core, inputs already in the warehouse", again)
    show("phosflow command, all cores", usual := time_study(study, folder / "all.duckdb"))
    if peer:
        whole, analysis = peer
        show(f"{peer_name} analysis, one core", f"{analysis:.1f} s CPU")
        show(f"{peer_name} command, one core: read, analyse, write", whole)
        show("speed-up of the analysis", f"{analysis / kernel.cpu:.1f} times")
        show("speed-up of the command, per core", f"{whole.cpu / command.cpu:.1f} times")
        show("speed-up of the command, by the clock", f"{whole.wall / usual.wall:.1f} times")
        show("speed-up of the command, inputs already in the warehouse", f"{whole.cpu / again.cpu:.1f} times")
