"""The real `ray up` of deploy/on-premises.yaml, on machines made of namespaces: python -m tests.deploy.rehearse DATA.

It needs Linux, root, sshd, rsync, ffmpeg and mediamtx, and an environment with pip, setuptools and the `cluster` and
`test` extras. The nodes install the last commit. The exit status is 1 if a check fails.
"""

import argparse
import json
import math
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import yaml

from tests.deploy.machines import Cameras, Network, await_records, records
from tests.servers import ffmpeg, program, wait_for

ROOT = Path(__file__).parents[2]
FILE = "deploy/on-premises.yaml"
IN_CLONE = "env", "--chdir", "clone"


def equip(network, user):
    """What an administrator would have done: a login, sshd, and (for want of a package index) the dependencies."""
    folder, laptop = network.folder, network.machines[-1]
    for key in folder / "host_key", folder / "key":
        subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (laptop.disk / ".ssh").mkdir()
    shutil.copy(folder / "key", laptop.disk / ".ssh" / "foveate")
    (folder / "passwd").write_text(f"{user}:*:0:0::{network.home}:/bin/bash\n{Path('/etc/passwd').read_text()}")
    environment = f"TMPDIR={network.home} RAY_TMPDIR={network.home} PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=0"
    settings = f"HostKey {folder}/host_key", f"AuthorizedKeysFile {folder}/key.pub", f"SetEnv {environment}"
    (folder / "sshd_config").write_text("\n".join([*settings, "StrictModes no", "PidFile none", ""]))
    for machine in network.machines:
        machine.shell("mount --bind passwd /etc/passwd; mount -t tmpfs none /run; mkdir /run/sshd")
        if machine is not laptop:
            machine.run(sys.executable, "-m", "venv", "--without-pip", network.home / "foveate-env")
            [packages] = machine.disk.glob("foveate-env/lib/*/site-packages")
            (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
            launcher = machine.disk / "foveate-env" / "bin" / "ray"
            launcher.write_text(
                f"#!{network.home}/foveate-env/bin/python\nfrom ray.scripts.scripts import main\nmain()"
            )
            launcher.chmod(0o755)
            machine.run(program("sshd"), "-f", folder / "sshd_config")


def rehearse(network, data, flags):
    """Gives each claim, and whether it holds."""
    *nodes, laptop = network.machines
    head, folder = nodes[0], network.folder
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "clone"], check=True)
    equip(network, yaml.safe_load((folder / "clone" / FILE).read_text())["auth"]["ssh_user"])

    def on_head(*command):
        return laptop.run(*IN_CLONE, "ray", "exec", FILE, shlex.join(map(str, command)), seconds=3600)

    def alive():
        count = "import ray; ray.init('auto'); print('alive:', sum(node['Alive'] for node in ray.nodes()))"
        return f"alive: {len(nodes)}" in on_head("python", "-c", count)

    laptop.run(*IN_CLONE, "ray", "up", "--yes", FILE)
    yield "ray up brought up a head and two workers", wait_for(lambda: time.sleep(10) or alive(), 600)
    ask = "import ray; ray.init('auto')"
    refusal = head.run("RAY_AUTH_TOKEN=mistyped", network.home / "foveate-env/bin/python", "-c", ask, status=1)
    yield "a wrong token is refused", "Authentication" in refusal

    shutil.copy(data / "models" / "yolox_nano.onnx", head.disk)
    model = "--model", network.home / "yolox_nano.onnx", "--classes", "person"
    site = sorted((data / "scenes" / "site").iterdir())
    run = "foveate", "run", *(f"{scene.name}={scene / 'video.mp4'}" for scene in site), *model, *flags
    on_head(*run, "--out", folder / "alone")
    alone = records(folder / "alone")
    before = sum(node.sent_bytes() for node in nodes)
    on_head(*run, "--out", folder / "address", "--address", f"{head.address}:6379")
    sent = sum(node.sent_bytes() for node in nodes) - before
    yield (
        f"--address gives the {len(alone)} records of one machine",
        records(folder / "address") == alone,
    )
    cameras = json.loads((folder / "address" / "summary.json").read_text())["cameras"].values()
    decoded = sum(1.5 * math.prod(camera["size"]) * camera["frames"] for camera in cameras)
    share = f"{sent / 1e6:.0f} MB, {sent / decoded:.1%} of the decoded frames"
    yield f"under 5% crosses between nodes: {share}", sent < 0.05 * decoded
    for node in nodes:
        shutil.rmtree(node.disk / ".cache" / "foveate" / "models")
    on_head("ray", "job", "submit", "--", *run, "--out", folder / "job")
    used = all((node.disk / ".cache" / "foveate" / "models").exists() for node in nodes)
    yield "ray job submit gives them too, on every node", used and records(folder / "job") == alone

    video = ffmpeg("-i", site[0] / "video.mp4", "-t", 10, "-vf", "scale=960:-2", "-g", 10, "-bf", 0, folder / "a.mp4")
    server, names = Cameras(laptop, folder, video), [f"live{number}" for number in range(len(nodes))]
    live = "foveate", "run", *(f"{name}={server.url}" for name in names), *model, "--budget", 5, "--address", "auto"
    command = shlex.join(map(str, [*live, "--out", folder / "live"]))
    laptop.start(*IN_CLONE, "ray", "exec", FILE, command, log=subprocess.DEVNULL)
    await_records(folder / "live", names, 300)
    yield "each node reads a live camera", all(map(server.sessions_of, nodes))
    nodes[-1].cable(plugged=False)  # first, so that it can't say goodbye
    nodes[-1].kill()
    back_s = 1 + await_records(folder / "live", names, 300, since=time.time() + 1)
    yield f"a killed worker's cameras are back within 30 s: {back_s:.0f} s", back_s < 30


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to the runs of files.")
    parser.add_argument("data", type=Path)
    arguments, flags = parser.parse_known_args()
    failed = False
    with Network("head", "worker1", "worker2", "laptop") as network:
        for claim, holds in rehearse(network, arguments.data.resolve(), flags):
            print("ok  " if holds else "FAIL", claim, flush=True)
            failed |= not holds
    sys.exit(failed)
