"""Who may call what: bearer tokens, each with rights, herds and limits."""

import hashlib
import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from herdsight.documents import Section, beside_document, load_document
from herdsight.errors import HerdsightError, Reason
from herdsight.serving.metrics import QUEUE_REFUSALS
from herdsight.settings import DEFAULT_HERD, Name

Right = Literal["stream", "read", "manage", "infer"]

ALL_HERDS = "*"
SHORTEST_TOKEN = 16
HERD_FIELDS = "herd", "to_herd"
READING = "Get", "List", "Watch", "Identify"
RIGHTS: dict[str, Right] = {
    "StreamFrames": "stream",
    "AddReads": "stream",
    "Detect": "infer",
    "Embed": "infer",
    "Classify": "infer",
    "Track": "infer",
    "GetModel": "infer",
}


def right_for(method: str) -> Right:
    """A call that is not known to do less needs the right to manage."""
    return RIGHTS.get(method) or ("read" if method.startswith(READING) else "manage")


class Token(Section):
    token: SecretStr | None = None
    file: Annotated[str, AfterValidator(lambda name, info: str(beside_document(name, info)))] | None = None
    rights: Annotated[tuple[Right, ...], Field(min_length=1)]
    herds: Annotated[tuple[Name, ...], Field(min_length=1)]
    streams: Annotated[int, Field(gt=0)] = 500  # open at once, on one server
    calls_per_second: Annotated[float, Field(gt=0)] = 100.0  # on one server; a second's worth may come at once

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.token is None) == (self.file is None):
            raise ValueError("give either `token` or `file`")
        return self

    def secret(self) -> str:
        text = self.token.get_secret_value() if self.token else Path(self.file or "").read_text("utf-8-sig", "replace")
        return text.strip()


class Tokens(Section):
    tokens: Annotated[dict[Name, Token], Field(min_length=1)]


@dataclass
class Holder:
    """A token and how much of its limits is in use."""

    name: str
    token: Token
    streams: int = 0
    spent: float = 0.0  # recent calls, which drain at the allowed rate
    counted: float = field(default_factory=time.monotonic)

    def count_call(self) -> None:
        now, rate = time.monotonic(), self.token.calls_per_second
        self.spent, self.counted = max(0.0, self.spent - (now - self.counted) * rate), now
        if self.spent + 1 > max(rate, 1):
            raise self._over(f"{rate:g} calls a second")
        self.spent += 1

    def open_stream(self) -> None:
        if self.streams >= self.token.streams:
            raise self._over(f"{self.token.streams} streams at once")
        self.streams += 1

    def _over(self, limit: str) -> HerdsightError:
        QUEUE_REFUSALS.labels("token").inc()
        return HerdsightError(f"the token named {self.name!r} is at its limit of {limit}", Reason.OVERLOADED)


class Access:
    """The tokens of a file. Only their hashes are looked up, so the time of a refusal tells nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._holders: dict[bytes, Holder] = {}
        self.reload()

    def reload(self) -> None:
        """Take the file's present tokens or, if it is faulty, raise and keep the earlier ones."""
        tokens: dict[bytes, tuple[str, Token]] = {}
        for name, token in load_document(self._path, Tokens).tokens.items():
            secret = token.secret()
            if len(secret) < SHORTEST_TOKEN or not (secret.isascii() and secret.isprintable()):
                advice = f"needs {SHORTEST_TOKEN} or more ASCII characters; `openssl rand -hex 24` makes one"
                raise HerdsightError(f"{self._path}: the token named {name!r} {advice}")
            if (twin := tokens.setdefault(_digest(secret), (name, token))[0]) != name:
                raise HerdsightError(f"{self._path}: the tokens named {twin!r} and {name!r} are the same")
        holders = {digest: self._holders.get(digest) or Holder(*named) for digest, named in tokens.items()}
        for digest, holder in holders.items():
            holder.name, holder.token = tokens[digest]
        self._holders = holders

    def admit(self, authorization: str, right: Right | None) -> Holder:
        """The holder of the token in an `authorization` header, if it has the right."""
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer":
            advice = "set HERDSIGHT_TOKEN, or send `authorization: Bearer TOKEN`"
            raise HerdsightError(f"this server needs a token: {advice}", Reason.UNAUTHENTICATED)
        if not (holder := self._holders.get(_digest(secret.strip()))):
            raise HerdsightError("this server does not know that token", Reason.UNAUTHENTICATED)
        if right and right not in holder.token.rights:
            raise HerdsightError(f"the token named {holder.name!r} has no right to {right}", Reason.PERMISSION_DENIED)
        return holder


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


@dataclass
class Visit:
    """One call by one token."""

    holder: Holder
    herds: set[str] = field(default_factory=set)  # those that it has been allowed

    def allows(self, herd: str) -> bool:
        return ALL_HERDS in self.holder.token.herds or herd in self.holder.token.herds

    def require(self, herd: str) -> None:
        if not self.allows(herd):
            which = "every herd" if herd == ALL_HERDS else f"herd {herd!r}"
            raise HerdsightError(f"the token named {self.holder.name!r} is not for {which}", Reason.PERMISSION_DENIED)
        self.herds.add(herd)


VISIT: ContextVar[Visit | None] = ContextVar("visit", default=None)


def require_herd(herd: str) -> None:
    """Refuse the present call unless its token is for this herd. Outside a call with a token, all is allowed."""
    if visit := VISIT.get():
        visit.require(herd or DEFAULT_HERD)
