"""API keys, and how much each may use."""

import hashlib
import hmac
import ipaddress
import os
import time
from collections.abc import Callable

from pydantic import Field, SecretStr, field_validator

from manyway.errors import UserError
from manyway.spec.base import Spec, read_yaml
from manyway.spec.serving import Rates, ServeSpec
from manyway.web.refusals import Refusal

KEYS_VARIABLE = "MANYWAY_API_KEYS"
MIN_KEY_LENGTH = 16


class _Key(Rates):
    key: SecretStr

    @field_validator("key")
    @classmethod
    def _check(cls, key: SecretStr) -> SecretStr:
        text = key.get_secret_value()
        if len(text) < MIN_KEY_LENGTH or not all("!" <= character <= "~" for character in text):
            raise ValueError(f"a key needs {MIN_KEY_LENGTH} or more ASCII characters, and no spaces")
        return key


class _KeysFile(Spec):
    keys: tuple[_Key, ...] = Field(min_length=1)


class _Bucket:
    """Holds a minute's allowance, and refills evenly."""

    def __init__(self, unit: str, per_minute: int, gateways: int, clock: Callable[[], float]) -> None:
        self._limit = f"this key's limit of {per_minute} {unit} a minute"
        self.per_minute = per_minute
        self._level = self._size = per_minute / gateways
        self._clock = clock
        self._filled = clock()

    def take(self, amount: int) -> None:
        if amount > self.per_minute:
            raise UserError(f"the request is larger than {self._limit}")
        now, per_second = self._clock(), self._size / 60
        self._level = min(self._size, self._level + (now - self._filled) * per_second)
        self._filled = now
        # A request above one gateway's share passes when the bucket is full, and leaves a debt.
        if (missing := min(amount, self._size) - self._level) > 0:
            raise Refusal(429, f"over {self._limit}", retry_after=missing / per_second)
        self._level -= amount


class Client:
    """One key's allowances."""

    def __init__(self, key: str, rates: Rates, gateways: int, clock: Callable[[], float]) -> None:
        self.owner = _digest(f"owner:{key}").hex()[:32]
        """Names what the key stores, and does not give the key away."""
        self.requests = _Bucket("requests", rates.requests_per_minute, gateways, clock)
        self.characters = _Bucket("characters", rates.characters_per_minute, gateways, clock)


class Access:
    def __init__(self, spec: ServeSpec, host: str, clock: Callable[[], float] = time.monotonic) -> None:
        """Reads the keys. Without any, refuses a `host` that other machines could reach."""
        self._clients = {}
        for key in _read_keys(spec):
            own_rates = key.model_dump(exclude_unset=True, exclude={"key"})
            secret, rates = key.key.get_secret_value(), spec.rates.model_copy(update=own_rates)
            self._clients[_digest(secret)] = Client(secret, rates, spec.gateways, clock)
        if not self.has_keys and not is_loopback(host):
            raise UserError(f"serving on {host} needs API keys: set {KEYS_VARIABLE} or keys_file")

    @property
    def has_keys(self) -> bool:
        return bool(self._clients)

    def admit(self, key: str | None) -> Client | None:
        """Count a request against `key`. With no keys configured, anyone passes, as None."""
        if not self.has_keys:
            return None
        given = _digest(key or "")
        # Digests have one length and all are compared, so the time taken says nothing about any key.
        found = [client for known, client in self._clients.items() if hmac.compare_digest(known, given)]
        if not found:
            raise Refusal(401, "send a valid API key as `Authorization: Bearer KEY`")
        found[0].requests.take(1)
        return found[0]


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="replace")).digest()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read_keys(spec: ServeSpec) -> list[_Key]:
    sources = {}
    if listed := os.environ.get(KEYS_VARIABLE, "").replace(",", " ").split():
        sources[KEYS_VARIABLE] = {"keys": [{"key": key} for key in listed]}
    if spec.keys_file:
        try:
            sources[spec.keys_file] = read_yaml(spec.keys_file)
        except UserError as error:
            if error.__cause__ is None:
                raise
            # The parser's own message quotes the line, and so the key.
            raise UserError(f"{spec.keys_file} is not valid YAML") from None
    keys: list[_Key] = []
    for name, content in sources.items():
        try:
            keys += _KeysFile.parse(content).keys
        except UserError as error:
            problem = "write `keys: [{key: ...}]`" if "unknown key" in str(error) else error
            raise UserError(f"{name}: {problem}") from None
    return keys
