#!/usr/bin/env python3
"""Usage: receive-snapshot PORT IDENTITY AUTHORITY TARGET [INTERFACE VIP]

Stands in for the API server until a client with a certificate from AUTHORITY has sent an etcd snapshot.
"""
import contextlib
import hashlib
import http.server
import os
import socket
import ssl
import sys
import tempfile
import threading

port, identity, authority, target, *vip = sys.argv[1:]
received = threading.Event()
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(identity)
context.load_verify_locations(authority)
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
        if self.path != "/snapshot":
            return self.answer(404)
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            return self.answer(411)
        if not self.store(int(length)):
            return self.answer(400)
        try:
            self.answer(200)
        finally:
            received.set()

    def store(self, left):
        digest = hashlib.sha256()
        with tempfile.TemporaryDirectory(dir=os.path.dirname(target)) as folder:
            with open(folder + "/part", "wb") as part:
                while chunk := self.rfile.read(min(left, 1 << 20)):
                    left -= len(chunk)
                    digest.update(chunk)
                    part.write(chunk)
            whole = left == 0 and digest.hexdigest() == self.headers.get("X-Sha256", "").lower()
            if whole:
                os.replace(part.name, target)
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


def announce(interface, address):
    """Gratuitous ARP, since the router still knows the address's last holder."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as link:
        link.bind((interface, 0))
        ip = socket.inet_aton(address)
        request = bytes.fromhex("0001080006040001") + link.getsockname()[4] + ip + bytes(6) + ip
        link.sendto(request, (interface, 0x0806, 0, 0, b"\xff" * 6))


threading.Thread(target=Server(("", int(port)), Handler).serve_forever, daemon=True).start()
while not received.wait(1):
    if vip:
        announce(*vip)
