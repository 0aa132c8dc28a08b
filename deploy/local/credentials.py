"""Throwaway certificates and passwords for a server that asks for them."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import trustme
from cryptography.hazmat.primitives import serialization

from deploy.local.server import HOST


@dataclass(frozen=True)
class Credentials:
    ca_file: Path
    """The authority that a client must trust."""
    server_file: Path
    """The server's key and certificate, as PEM."""
    password: str
    user: str = "ctm"

    @classmethod
    def create(cls, folder: Path) -> Self:
        authority = trustme.CA()
        issued = authority.issue_cert(HOST, "localhost")
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(  # Java reads no other form.
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        made = cls(folder / "ca.pem", folder / "server.pem", secrets.token_hex(16))
        made.ca_file.write_bytes(authority.cert_pem.bytes())
        made.server_file.touch(0o600)
        made.server_file.write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())
        return made
