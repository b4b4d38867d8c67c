#!/usr/bin/env python3
"""Usage: approve-renewals API AUTHORITY IDENTITY

Approves a kubelet's request for a serving certificate if it serves one for the same names now. A node's own word for
its addresses proves nothing, so its first certificate is left to Davit, which asks the cloud.
"""
import base64
import ipaddress
import json
import re
import socket
import ssl
import sys
import urllib.error
import urllib.parse
import urllib.request

REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
APPROVED = {"type": "Approved", "status": "True", "reason": "DavitRenewed", "message": "It has these names already."}
PEM = re.compile(rb"-----BEGIN CERTIFICATE REQUEST-----\n([\w+/=\n]+)-----END CERTIFICATE REQUEST-----\n?")
KUBELET_PORT = 10250
# DER's tags, and the identifiers of a common name and of the alternative names.
CONSTRUCTED, OCTETS, IDENTIFIER, ADDRESS = 0x20, 0x04, 0x06, 0x87
COMMON_NAME, ALTERNATIVE_NAMES = (IDENTIFIER, b"\x55\x04\x03"), (IDENTIFIER, b"\x55\x1d\x11")


def elements(der):
    """Tags and contents. Python has no reader of requests, and in openssl's text one name can hide another."""
    while der:
        start, length = 2, der[1]
        if length > 0x7F:
            start += length - 0x80
            length = int.from_bytes(der[2:start], "big")
        yield der[0], der[start : start + length]
        der = der[start + length :]


def names_in(der):
    """Each common name and alternative name in a certificate or a request."""
    names, named = set(), None
    for tag, content in elements(der):
        if named == COMMON_NAME:
            names.add(("CN", content))
        elif named == ALTERNATIVE_NAMES and tag == OCTETS:
            names.update(name for _, listed in elements(content) for name in elements(listed))
        elif tag == IDENTIFIER:
            named = named or (tag, content)
        elif tag & CONSTRUCTED:
            names |= names_in(content)
    return names


def served_at(address, authority):
    context = ssl.create_default_context(cafile=authority)
    with socket.create_connection((address, KUBELET_PORT), timeout=5) as plain:
        with context.wrap_socket(plain, server_hostname=address) as secured:
            return secured.getpeercert(binary_form=True)


def is_renewal(spec, authority):
    """The signer itself refuses other usages and groups than a kubelet's."""
    # One block and nothing else, so that the signer cannot read another request than this.
    pem = PEM.fullmatch(base64.b64decode(spec["request"]))
    wanted = names_in(base64.b64decode(pem[1])) if pem else set()
    if {name for tag, name in wanted if tag == "CN"} != {spec["username"].encode()}:
        return False
    for address in sorted(name for tag, name in wanted if tag == ADDRESS):
        try:
            return wanted <= names_in(served_at(str(ipaddress.ip_address(address)), authority))
        except OSError as error:
            print(f"{spec['username']} shows no certificate of this cluster: {error}")
    return False


def main(api, authority, identity):
    context = ssl.create_default_context(cafile=authority)
    context.load_cert_chain(identity)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))

    def call(method, path, body=None):
        data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(api + REQUESTS + path, data, headers, method=method)
        with opener.open(request, timeout=30) as reply:
            return json.load(reply)

    for request in call("GET", "?fieldSelector=spec.signerName=kubernetes.io/kubelet-serving")["items"]:
        name = request["metadata"]["name"]
        try:
            if not request["status"].get("conditions") and is_renewal(request["spec"], authority):
                call("PUT", f"/{urllib.parse.quote(name)}/approval", {**request, "status": {"conditions": [APPROVED]}})
                print(f"approved {name} of {request['spec']['username']}")
        except (ValueError, IndexError, RecursionError, urllib.error.HTTPError) as error:
            # It cannot be read, or another machine was first. Neither may hold up the rest.
            print(f"passed over {name}: {error}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"error: cannot approve the kubelets' renewals: {error}")
