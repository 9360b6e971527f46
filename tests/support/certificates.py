"""Throwaway certificates, made with openssl."""

import shutil
import ssl
import subprocess

from .data import unavailable

KEY_PASSWORD = "key-secret-7f3a"


def as_python_3_13(monkeypatch):
    """From that version on, a default context is strict."""
    create = ssl.create_default_context

    def strict(*arguments, **keywords):
        context = create(*arguments, **keywords)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


def make_certificates(folder):
    """Writes NAME.pem and NAME.key for `ca`, `other-ca`, `server`, `client` and `stranger`.

    The server's names 127.0.0.1 only. The client's key is encrypted. `other-ca` signs the stranger.
    """
    if not shutil.which("openssl"):
        unavailable("openssl is not installed")

    def make(name, *options):
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-days", "2"]
        command += ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)

    def signed_by(ca):
        return "-CA", f"{ca}.pem", "-CAkey", f"{ca}.key", "-addext", "basicConstraints=CA:FALSE"

    for name in ("ca", "other-ca"):
        make(name, "-nodes")  # with no key usage, as many private authorities have
    make("server", "-nodes", *signed_by("ca"), "-addext", "subjectAltName=IP:127.0.0.1")
    make("client", "-passout", f"pass:{KEY_PASSWORD}", *signed_by("ca"))
    make("stranger", "-nodes", *signed_by("other-ca"))
    return folder
