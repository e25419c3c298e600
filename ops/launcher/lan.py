"""TLS certificates for a local network, for whose addresses no public authority issues any."""

import subprocess
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from backend.core.configuration import CA_CERTIFICATE_FILE
from ops.launcher.progress import SetupError

PRIVATE_NETWORKS = [IPv4Network(cidr) for cidr in ("192.168.0.0/16", "10.0.0.0/8", "172.16.0.0/12", "127.0.0.0/8")]
PEM = serialization.Encoding.PEM


def choose_private_address(requested_address: str) -> IPv4Address:
    """Return `requested_address`, or if that is empty, this machine's most likely address on a Wi-Fi network."""
    candidates = requested_address
    if not candidates:
        candidates = subprocess.run(["hostname", "-I"], capture_output=True, text=True, check=False).stdout
    try:
        addresses = [IPv4Address(text) for text in candidates.split() if ":" not in text]
        return next(address for network in PRIVATE_NETWORKS for address in addresses if address in network)
    except StopIteration, ValueError:
        raise SetupError(
            f"--lan: expected this machine's address on a private network, got {candidates.strip()!r}"
        ) from None


def issue_certificate(address: IPv4Address, home: Path) -> tuple[Path, Path]:
    """Return the paths of a new certificate and its key, signed by the authority that phones install once."""
    authority, signing_key = _load_or_create_authority(home)
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _build_certificate(f"Spadework at {address}", key, authority.subject, days=365)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(address)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()), critical=False)
    )
    return _save_key_pair(home / "lan.crt", certificate.sign(signing_key, hashes.SHA256()), key)


def _load_or_create_authority(home: Path) -> tuple[x509.Certificate, ec.EllipticCurvePrivateKey]:
    path = home / CA_CERTIFICATE_FILE
    if not path.exists():
        _create_authority(path)
    key = serialization.load_pem_private_key(path.with_suffix(".key").read_bytes(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    return x509.load_pem_x509_certificate(path.read_bytes()), key


def _create_authority(path: Path) -> None:
    """Create a certificate authority for private addresses only, so that a stolen key cannot forge a public site."""
    name = "Spadework on a local network"
    key = ec.generate_private_key(ec.SECP256R1())
    permitted_names = [*map(x509.IPAddress, PRIVATE_NETWORKS), x509.DNSName("invalid")]
    key_usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    builder = (
        _build_certificate(name, key, _build_name(name), days=3650)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.NameConstraints(permitted_names, None), critical=True)
        .add_extension(key_usage, critical=True)
    )
    _save_key_pair(path, builder.sign(key, hashes.SHA256()), key)


def _build_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _build_certificate(
    name: str, key: ec.EllipticCurvePrivateKey, issuer: x509.Name, days: int
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - timedelta(days=2)  # phones' clocks are often wrong
    builder = x509.CertificateBuilder(issuer, _build_name(name), key.public_key(), x509.random_serial_number())
    builder = builder.not_valid_before(start).not_valid_after(start + timedelta(days))
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _save_key_pair(path: Path, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> tuple[Path, Path]:
    path.with_suffix(".key").write_bytes(
        key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    path.write_bytes(certificate.public_bytes(PEM))
    return path, path.with_suffix(".key")
