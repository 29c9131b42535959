"""Certificates: a server's, read again when they are renewed, and self-made ones."""

import ipaddress
import secrets
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

from herdsight.errors import HerdsightError
from herdsight.serving.metrics import CERTIFICATE_EXPIRY

VALID_DAYS = 3650


@dataclass(frozen=True)
class Certificate:
    chain: Path
    key: Path

    def credentials(self) -> grpc.ServerCredentials:
        """Each new connection gets the files as they are then or, while they are faulty, as they last were."""
        last = self._read()

        def renewed() -> Any:
            nonlocal last
            try:
                if (self.key.read_bytes(), self.chain.read_bytes()) == last:
                    return None
                last = self._read()
            except (HerdsightError, OSError):
                return None
            return grpc.ssl_server_certificate_configuration([last])

        return grpc.dynamic_ssl_server_credentials(grpc.ssl_server_certificate_configuration([last]), renewed)

    def _read(self) -> tuple[bytes, bytes]:
        key, chain = self.key.read_bytes(), self.chain.read_bytes()
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.chain, self.key, password="")
        except ssl.SSLError:
            raise HerdsightError(f"{self.chain} and {self.key} are not a PEM certificate and its plain key") from None
        CERTIFICATE_EXPIRY.set(x509.load_pem_x509_certificate(chain).not_valid_after_utc.timestamp())
        return key, chain


def self_made(names: Sequence[str]) -> dict[str, bytes]:
    """A certificate for host names or IP addresses, with its key and its own CA. The CA's key is thrown away."""
    authority_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    issuer, now = x509.Name.from_rfc4514_string(f"CN=Herdsight CA {secrets.token_hex(4)}"), datetime.now(UTC)

    def sign(subject: x509.Name, owner: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        period = now - timedelta(days=1), now + timedelta(days=VALID_DAYS)
        draft = x509.CertificateBuilder(issuer, subject, owner.public_key(), x509.random_serial_number(), *period)
        for extension in extensions:
            draft = draft.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return draft.sign(authority_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    return {
        "ca.crt": sign(issuer, authority_key, x509.BasicConstraints(ca=True, path_length=0)),
        "tls.crt": sign(
            x509.Name.from_rfc4514_string("CN=Herdsight"),
            key,
            x509.SubjectAlternativeName(map(_alternative, names)),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
        ),
        "tls.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }


def _alternative(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
