"""A server's certificate, which is read again when it is renewed."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509

from herdsight.errors import HerdsightError
from herdsight.serving.metrics import CERTIFICATE_EXPIRY


@dataclass(frozen=True)
class Certificate:
    chain: Path
    key: Path

    def __post_init__(self) -> None:
        self._read()

    def credentials(self) -> grpc.ServerCredentials:
        """Each new connection gets the files as they are then or, while they are faulty, as they last were."""
        last = self._read()

        def renewed() -> Any:
            nonlocal last
            try:
                if (self.key.read_bytes(), self.chain.read_bytes()) == last:
                    return None
                last = self._read()
            except HerdsightError, OSError:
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
