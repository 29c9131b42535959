"""A private CA and the one certificate that it signs, as the files of a Kubernetes TLS Secret."""

import ipaddress
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

from herdsight.errors import HerdsightError

VALID = timedelta(days=3650)

Key = ec.EllipticCurvePrivateKey


def certify(names: Sequence[str], files: Mapping[str, bytes] | None = None) -> dict[str, bytes]:
    """ca.crt, ca.key, tls.crt and tls.key for host names and IP addresses.

    Of earlier `files`, the CA always stays, so clients go on trusting; the certificate stays if it has these names.
    """
    files = dict(files or {})
    if "ca.key" not in files:
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name.from_rfc4514_string(f"CN=Herdsight CA {secrets.token_hex(4)}")
        files = {"ca.key": _pem(key), "ca.crt": _sign(name, key, name, key, x509.BasicConstraints(True, 0))}
    wanted = x509.SubjectAlternativeName(map(_alternative, dict.fromkeys(names)))
    if "tls.crt" not in files or names_in(files["tls.crt"]) != wanted:
        issuer = x509.load_pem_x509_certificate(files["ca.crt"]).subject
        signer, key = cast(Key, load_pem_private_key(files["ca.key"], None)), ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name.from_rfc4514_string("CN=Herdsight")
        purpose = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        files |= {"tls.key": _pem(key), "tls.crt": _sign(issuer, signer, subject, key, wanted, purpose)}
    return files


def names_in(certificate: bytes) -> x509.SubjectAlternativeName:
    extensions = x509.load_pem_x509_certificate(certificate).extensions
    return extensions.get_extension_for_class(x509.SubjectAlternativeName).value


def first_name(file: Path) -> str:
    """A name that a certificate is good for."""
    try:
        return str(names_in(file.read_bytes())[0].value).replace("*", "any")
    except ValueError, IndexError, x509.ExtensionNotFound:
        raise HerdsightError(f"{file} is not a PEM certificate that names a host") from None


def _sign(issuer: x509.Name, signer: Key, subject: x509.Name, key: Key, *extensions: x509.ExtensionType) -> bytes:
    start = datetime.now(UTC) - timedelta(days=1)  # a client's clock may be behind
    draft = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), start, start + VALID
    )
    for extension in extensions:
        draft = draft.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return draft.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)


def _pem(key: Key) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def _alternative(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
