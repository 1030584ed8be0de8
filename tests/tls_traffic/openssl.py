"""Both ends of a TLS connection, in memory. Python's `ssl` can neither choose a suite of TLS 1.3 nor update
keys, so this calls OpenSSL itself."""

import ctypes
import ctypes.util
import functools
import subprocess
import tempfile
from ctypes import c_char_p, c_int, c_long, c_uint64, c_void_p
from pathlib import Path

VERSIONS = {"TLS 1.0": 0x301, "TLS 1.2": 0x303, "TLS 1.3": 0x304}
NO_TICKET, NO_ENCRYPT_THEN_MAC, CLIENT_RENEGOTIATION = 1 << 14, 1 << 19, 1 << 8
_SET_GROUPS, _SET_MIN_VERSION, _SET_MAX_VERSION = 92, 123, 124

_LIBRARY = ctypes.CDLL(ctypes.util.find_library("ssl"))
_CALLBACK = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
_BUFFER = ctypes.create_string_buffer(1 << 20)
_ARGUMENTS = {"p": c_void_p, "s": c_char_p, "i": c_int, "l": c_long, "u": c_uint64}
# Each function's result, then its arguments.
_SIGNATURES = {
    "TLS_method": "p", "SSL_CTX_new": "pp", "SSL_CTX_ctrl": "lpilp", "SSL_CTX_set_options": "upu",
    "SSL_CTX_set_cipher_list": "ips", "SSL_CTX_set_ciphersuites": "ips", "SSL_CTX_set_verify": "ipip",
    "SSL_CTX_use_certificate_file": "ipsi", "SSL_CTX_use_PrivateKey_file": "ipsi", "SSL_new": "pp",
    "SSL_CTX_load_verify_locations": "ipss", "SSL_CTX_set_keylog_callback": "ipp", "SSL_free": "ip",
    "SSL_CTX_set_block_padding": "ipl", "BIO_s_mem": "p", "BIO_new": "pp", "SSL_set_bio": "ippp",
    "BIO_read": "ippi", "BIO_write": "ipsi", "SSL_set_connect_state": "ip", "SSL_set_accept_state": "ip",
    "SSL_do_handshake": "ip", "SSL_read": "ippi", "SSL_write": "ipsi", "SSL_key_update": "ipi",
    "SSL_renegotiate": "ip", "SSL_get1_session": "pp", "SSL_set_session": "ipp", "SSL_session_reused": "ip",
    "SSL_shutdown": "ip", "SSL_get_current_cipher": "pp", "SSL_CIPHER_standard_name": "sp",
    "ERR_clear_error": "i",
}  # fmt: skip
for _name, (_result, *_arguments) in _SIGNATURES.items():
    _function = getattr(_LIBRARY, _name)
    _function.restype, _function.argtypes = _ARGUMENTS[_result], [_ARGUMENTS[one] for one in _arguments]
lib = _LIBRARY


@functools.cache
def _identity(kind):
    """A certificate with its private key, which lasts as long as the process."""
    folder = tempfile.TemporaryDirectory()
    key = ["rsa:2048"] if kind == "rsa" else ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command = ["openssl", "req", "-x509", "-nodes", "-subj", "/CN=example.com", "-keyout", "-", "-newkey"]
    path = Path(folder.name) / "identity.pem"
    path.write_bytes(subprocess.run([*command, *key], check=True, capture_output=True).stdout)
    return bytes(path), folder


class Library:
    """A client's and a server's settings. `lines` is the client's key log."""

    def __init__(self, version="TLS 1.3", suite=None, *, options=0, retry=False, mutual=False, padding=0):
        self.lines = []
        self.contexts = client, server = [lib.SSL_CTX_new(lib.TLS_method()) for _ in range(2)]
        identity = _identity("ec" if version == "TLS 1.3" or "ECDSA" in (suite or "") else "rsa")[0]
        for context in self.contexts:
            lib.SSL_CTX_set_options(context, options | CLIENT_RENEGOTIATION)
            assert lib.SSL_CTX_ctrl(context, _SET_GROUPS, 0, b"X25519:P-256")
            lib.SSL_CTX_set_block_padding(context, padding)
            for bound in (_SET_MIN_VERSION, _SET_MAX_VERSION):
                assert lib.SSL_CTX_ctrl(context, bound, VERSIONS[version], None)
            if version != "TLS 1.3":
                assert lib.SSL_CTX_set_cipher_list(context, f"{suite or 'DEFAULT'}:@SECLEVEL=0".encode())
            elif suite:
                assert lib.SSL_CTX_set_ciphersuites(context, suite.encode())
            assert lib.SSL_CTX_use_certificate_file(context, identity, 1)
            assert lib.SSL_CTX_use_PrivateKey_file(context, identity, 1)
        if retry:  # the client sends a share of its first group only
            assert lib.SSL_CTX_ctrl(client, _SET_GROUPS, 0, b"P-256:P-384")
            assert lib.SSL_CTX_ctrl(server, _SET_GROUPS, 0, b"P-384")
        if mutual:
            lib.SSL_CTX_load_verify_locations(server, identity, None)
            self.demand_certificate()
        self._callback = _CALLBACK(lambda _, line: self.lines.append(line.decode()))
        lib.SSL_CTX_set_keylog_callback(client, self._callback)

    def demand_certificate(self):
        """Unless `mutual`, the server trusts none, and refuses the client."""
        lib.SSL_CTX_set_verify(self.contexts[1], 3, None)

    @property
    def key_log(self):
        return "".join(f"{line}\n" for line in self.lines)

    def ends(self, resuming=None):
        client, server = (End(context) for context in self.contexts)
        lib.SSL_set_connect_state(client.ssl)
        lib.SSL_set_accept_state(server.ssl)
        if resuming:
            assert lib.SSL_set_session(client.ssl, lib.SSL_get1_session(resuming.ssl))
        return client, server


class End:
    """Each method gives the bytes that this end then sends."""

    def __init__(self, context):
        self.ssl = lib.SSL_new(context)
        self._incoming, self._outgoing = (lib.BIO_new(lib.BIO_s_mem()) for _ in range(2))
        lib.SSL_set_bio(self.ssl, self._incoming, self._outgoing)

    def _sent(self):
        return ctypes.string_at(_BUFFER, max(lib.BIO_read(self._outgoing, _BUFFER, len(_BUFFER)), 0))

    def receive(self, data):
        lib.BIO_write(self._incoming, data, len(data))
        lib.SSL_do_handshake(self.ssl)
        while lib.SSL_read(self.ssl, _BUFFER, len(_BUFFER)) > 0:
            pass
        lib.ERR_clear_error()
        return self._sent()

    def write(self, data):
        assert lib.SSL_write(self.ssl, data, len(data)) == len(data)
        return self._sent()

    def update_keys(self):
        """And asks the other end to do the same."""
        assert lib.SSL_key_update(self.ssl, 1)
        return self.receive(b"")

    def renegotiate(self):
        assert lib.SSL_renegotiate(self.ssl)
        return self.receive(b"")

    def shut_down(self):
        lib.SSL_shutdown(self.ssl)
        return self._sent()

    def free(self):
        lib.SSL_free(self.ssl)

    @property
    def suite(self):
        return lib.SSL_CIPHER_standard_name(lib.SSL_get_current_cipher(self.ssl)).decode()

    @property
    def resumed(self):
        return bool(lib.SSL_session_reused(self.ssl))
