#!/usr/bin/env python3
"""Stands in for the API server until a client with a certificate from the authority has sent each of the files.

A file such as /var/lib/davit/snapshot.db is PUT to /snapshot.
"""
import argparse
import contextlib
import hashlib
import http.server
import os
import socket
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--hold", nargs=2, metavar=("INTERFACE", "VIP"))
parser.add_argument("port", type=int)
parser.add_argument("identity")
parser.add_argument("authority")
parser.add_argument("files", nargs="+", type=Path)
given = parser.parse_args()
targets = {f"/{file.stem}": file for file in given.files}
received = threading.Event()
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(given.identity)
context.load_verify_locations(given.authority)
context.verify_mode = ssl.CERT_OPTIONAL


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status):
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_GET(self):
        self.answer(200 if self.path == "/readyz" else 503)

    def do_PUT(self):
        if not self.connection.getpeercert():
            return self.answer(403)
        if self.path not in targets:
            return self.answer(404)
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            return self.answer(411)
        if not self.store(targets[self.path], int(length)):
            return self.answer(400)
        try:
            self.answer(200)
        finally:
            note_progress()

    def store(self, target, left):
        digest = hashlib.sha256()
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            with open(folder + "/part", "wb") as part:
                while chunk := self.rfile.read(min(left, 1 << 20)):
                    left -= len(chunk)
                    digest.update(chunk)
                    part.write(chunk)
                part.flush()
                os.fsync(part.fileno())
            whole = left == 0 and digest.hexdigest() == self.headers.get("X-Sha256", "").lower()
            if whole:
                os.replace(part.name, target)
                # The sender takes the answer as a promise, and may never send it again.
                subprocess.run(["sync", target.parent], check=True)
            return whole

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        # HTTPServer's own would first ask DNS for this host's name.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)

    def finish_request(self, request, address):
        # The handshake happens here, in the request's thread, so that a silent client holds up no other.
        request.settimeout(60)
        with contextlib.suppress(OSError), context.wrap_socket(request, server_side=True) as secured:
            Handler(secured, address, self)


def note_progress():
    if all(file.exists() for file in given.files):
        received.set()


def change_address(verb, interface, address):
    subprocess.run(["ip", "address", verb, f"{address}/32", "dev", interface], capture_output=True)


def hold(interface, address):
    """Done again and again: a restart of the network drops the address, and the router knows its last holder."""
    change_address("replace", interface, address)
    with contextlib.suppress(OSError), socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as link:
        link.bind((interface, 0))
        ip = socket.inet_aton(address)
        request = bytes.fromhex("0001080006040001") + link.getsockname()[4] + ip + bytes(6) + ip
        link.sendto(request, (interface, 0x0806, 0, 0, b"\xff" * 6))


note_progress()
if not received.is_set():
    threading.Thread(target=Server(("", given.port), Handler).serve_forever, daemon=True).start()
    while not received.is_set():
        if given.hold:
            hold(*given.hold)
        received.wait(1)
    if given.hold:
        change_address("delete", *given.hold)
