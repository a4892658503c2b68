"""Hosts in network namespaces of their own. Not every kernel has netem, so a thread routes their
packets, after a delay."""

import collections
import fcntl
import heapq
import itertools
import math
import os
import select
import shutil
import socket
import struct
import subprocess
import threading
import time

import pytest

TUNSETIFF = 0x400454CA
TUN_WITHOUT_HEADERS = 0x1001


def require_namespaces():
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode != 0:
        pytest.skip("this system allows no network namespaces")


def ip(line):
    subprocess.run(["ip", *line.split()], check=True)


class Network:
    def __init__(self, hosts, delay, rate=math.inf):
        self.delay = delay
        # Bytes per second of the first host's link, in each direction.
        self.rate = rate
        self.names = [f"parasol{os.getpid()}-{host}" for host in range(hosts)]
        self.addresses = [f"10.77.0.{host + 1}" for host in range(hosts)]
        # Pairs of addresses between which no packet passes.
        self.cuts = set()
        self.bytes_to = collections.Counter()
        self._devices = {}
        self._stopping = False
        self._router = threading.Thread(target=self._route)

    def __enter__(self):
        for host, (name, address) in enumerate(zip(self.names, self.addresses, strict=True)):
            ip(f"netns add {name}")
            device, link = os.open("/dev/net/tun", os.O_RDWR), f"p{os.getpid()}t{host}"
            fcntl.ioctl(
                device, TUNSETIFF, struct.pack("16sH22x", link.encode(), TUN_WITHOUT_HEADERS)
            )
            self._devices[address] = device
            ip(f"link set {link} netns {name}")
            # A container bridge comes first, as a trap for the choice of an address.
            ip(f"-n {name} link add docker0 index 2000 type veth peer name veth0")
            ip(f"-n {name} address add 172.17.0.1/16 dev docker0")
            ip(f"-n {name} link set {link} name eth0 mtu 9000")
            ip(f"-n {name} address add {address}/24 dev eth0")
            for interface in ("lo", "docker0", "veth0", "eth0"):
                ip(f"-n {name} link set {interface} up")
        self._router.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        self._router.join()
        for name, device in zip(self.names, self._devices.values(), strict=True):
            os.close(device)
            ip(f"netns delete {name}")

    def on(self, host):
        return ["ip", "netns", "exec", self.names[host]]

    def cut(self, host, others):
        self.cuts |= {frozenset((self.addresses[host], self.addresses[other])) for other in others}

    def _route(self):
        queue, numbers, busy_until = [], itertools.count(), collections.Counter()
        while not self._stopping:
            wait = max(0, queue[0][0] - time.monotonic()) if queue else 0.1
            for device in select.select(list(self._devices.values()), [], [], wait)[0]:
                packet = os.read(device, 65536)
                source, target = socket.inet_ntoa(packet[12:16]), socket.inet_ntoa(packet[16:20])
                if target in self._devices and frozenset((source, target)) not in self.cuts:
                    self.bytes_to[target] += len(packet)
                    sent = time.monotonic()
                    if self.addresses[0] in (source, target):
                        way = source == self.addresses[0]
                        busy_until[way] = max(busy_until[way], sent) + len(packet) / self.rate
                        sent = busy_until[way]
                    heapq.heappush(
                        queue, (sent + self.delay, next(numbers), self._devices[target], packet)
                    )
            while queue and queue[0][0] <= time.monotonic():
                os.write(*heapq.heappop(queue)[2:])
