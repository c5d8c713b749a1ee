"""A self-signed certificate for loopback, which is also its own authority."""

import ssl
import subprocess

from tests.stack.parts.provision import program
from tests.stack.parts.server import HOST


class Certificate:
    def __init__(self, folder):
        self.file = folder / "certificate.pem"
        self.key_file = folder / "key.pem"
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=localhost"]
        names = ["-addext", f"subjectAltName=DNS:localhost,IP:{HOST}"]
        files = ["-out", self.file, "-keyout", self.key_file]
        subprocess.run([program("openssl"), *request, *names, *files], check=True, capture_output=True)

    def client_context(self):
        return ssl.create_default_context(cafile=self.file)
