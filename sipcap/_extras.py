"""What to say when an optional package is missing."""

from sipcap.errors import SipcapError

# As in pyproject.toml. Naming the package itself works however sipcap was installed.
REQUIREMENTS = {
    "scapy": "scapy>=2.8",
    "wireshark": "pyshark>=0.6,<0.7",
    "cluster": "distributed>=2026.11",
}


def missing_extra(feature: str, package: str, extra: str) -> SipcapError:
    return SipcapError(
        f"{feature} needs {package}. Install it where sipcap is installed: "
        f"pip install '{REQUIREMENTS[extra]}'"
    )
