"""Machines for a real cluster: each has its own network, processes, host name and home, and none has a route out."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from foveate.store.folder import read_lines
from tests.servers import Listener, MediaServer, program, publish, wait_for

SUBNET = "192.0.2"


class Machine:
    def __init__(self, network, name, number):
        self.name, self.address, self._network = name, f"{SUBNET}.{number}", network
        self.disk = network.folder / name
        """Its home, as the test sees it. The machines all call their own `network.home`."""
        self.disk.mkdir()
        # Without this file, Ray asks cloud metadata addresses where it runs.
        (self.disk / "ray_bootstrap_config.yaml").write_text("{}")
        spaces = "--net", "--pid", "--mount", "--uts"
        init = "bash", "-c", "cat; exit"  # It reaps orphans, and ends with this process, however that ends.
        self._holder = subprocess.Popen(
            ["unshare", *spaces, "--mount-proc", "--kill-child", *init], stdin=subprocess.PIPE
        )
        [self._init] = wait_for(psutil.Process(self._holder.pid).children)
        wait_for(self._init.children)
        self.enter = ["nsenter", "--target", str(self._init.pid), *spaces, "env", "-i", "--chdir", str(network.folder)]
        self.enter += [f"{key}={value}" for key, value in network.environment.items()]
        self.shell(f"mount --bind {self.disk} {network.home}; mount --bind hosts /etc/hosts; hostname {name}")
        self.shell("ip link set lo up")

    def plug_into(self, switch):
        self._switch = switch
        switch.shell(f"ip link add {self.name} master hub up type veth peer name eth0 netns /proc/self/fd/3", self)
        self.shell(f"ip address add {self.address}/24 dev eth0; ip link set eth0 up")

    def cable(self, plugged):
        self._switch.shell(f"ip link set {self.name} {'master hub' if plugged else 'nomaster'}")

    def shell(self, script, other=None):
        """File descriptor 3 is the network namespace of `other`."""
        given = ["bash", "-c", f'exec "$@" 3< /proc/{other._init.pid}/ns/net', "-"] if other else []
        subprocess.run([*given, *self.enter, "bash", "-ec", script], check=True)

    def run(self, *command, status=0, seconds=900):
        """What the command printed."""
        with tempfile.TemporaryFile("w+") as log:  # A daemon would hold a pipe open.
            code = self.start(*command, log=log).wait(seconds)
            log.seek(0)
            printed = log.read()
        assert code == status, f"{command} on {self.name} gave status {code}:\n{printed}"
        return printed

    def start(self, *command, log=None):
        return subprocess.Popen([*self.enter, *map(str, command)], stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def sent_bytes(self):
        return json.loads(self.run("ip", "-json", "-statistics", "link", "show", "eth0"))[0]["stats64"]["tx"]["bytes"]

    def kill(self):
        """Every process on it ends at once, as in a power cut."""
        self._holder.kill()
        self._holder.wait()
        self._holder.stdin.close()


class Network(ExitStack):
    """Machines on one switch, from the address .10 up. The interpreter's own programs are on their PATH."""

    def __init__(self, *names):
        super().__init__()
        self._names = names

    def __enter__(self):
        for name in "unshare", "nsenter", "ip":
            program(name)
        if subprocess.run(["unshare", "--net", "--pid", "--mount", "--fork", "true"], capture_output=True).returncode:
            pytest.skip("making network namespaces needs root")
        self.folder = Path(tempfile.mkdtemp(prefix="fv"))  # short, for Ray's sockets
        self.callback(shutil.rmtree, self.folder, ignore_errors=True)
        self.home = self.folder / "h"
        self.home.mkdir()
        hosts = [f"{SUBNET}.{number} {name}\n" for number, name in enumerate(self._names, 10)]
        (self.folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *hosts]))
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            **dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), self.home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
        }
        try:
            switch = self._add("switch", 1)
            switch.shell("ip link add hub up type bridge")
            self.machines = [self._add(name, number) for number, name in enumerate(self._names, 10)]
            for machine in self.machines:
                machine.plug_into(switch)
        except BaseException:
            self.close()
            raise
        return self

    def _add(self, name, number):
        machine = Machine(self, name, number)
        self.callback(machine.kill)
        return machine


class Cameras:
    """An RTSP server on a machine, with a video looping at `url`."""

    def __init__(self, machine, folder, video):
        self._server = server = MediaServer(folder)
        server.command = [*machine.enter, f"MTX_RTSPADDRESS=:{server.ports['rtsp']}", *server.command]
        server.start()
        machine.start(*publish(video, server.url("camera")).command)
        server.wait_until_published("camera")
        self.url = server.url("camera").replace("127.0.0.1", machine.address)

    def sessions_of(self, machine):
        return self._server.log.read_text().count(f"created by {machine.address}:")


def records(folder):
    return list(read_lines(folder / "frames.jsonl"))


def await_records(folder, cameras, seconds, since=None):
    """Wait until each camera has a record, and some camera a look, of frames from after `since`. Gives the wait."""
    since = since or time.time()

    def all_there():
        time.sleep(0.3)
        new = [record for record in records(folder) if Listener.decoded_at(record) > since]
        return {record["camera"] for record in new} >= set(cameras) and any(record["looks"] for record in new)

    wait_for(all_there, seconds)
    return time.time() - since
