"""The two bearer tokens: the agent's, and the approver's."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from hmac import compare_digest
from typing import Literal, Self

from callvet.servers.service.errors import RequestError
from callvet.wording import say

Access = Literal["anyone", "agent", "approver", "either"]


@dataclass(frozen=True, repr=False)
class Tokens:
    agent: bytes
    approver: bytes | None  # None: nobody decides over HTTP
    is_made: bool = False  # whether the agent's was made up, and so must be shown

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        """An empty variable counts as unset. Raises ValueError."""
        agent, approver = _read(environment, "CALLVET_TOKEN"), _read(environment, "CALLVET_APPROVER_TOKEN")
        if agent is None:
            return cls(secrets.token_hex(24).encode(), approver, is_made=True)
        if agent == approver:
            raise ValueError(say("en", "service_same_tokens"))
        return cls(agent, approver)

    def require(self, access: Access, authorization: bytes) -> None:
        """Raises RequestError unless this value of the `Authorization` header gives that access."""
        if access == "anyone":
            return
        scheme, _, token = authorization.partition(b" ")
        token = token.strip() if scheme.lower() == b"bearer" else b""
        if compare_digest(token, self.agent):
            if access == "approver":
                raise RequestError(403, "needs_approver" if self.approver else "no_approver")
        elif self.approver and compare_digest(token, self.approver):
            if access == "agent":
                raise RequestError(403, "needs_token")
        else:
            raise RequestError(401, "unauthorized")


def _read(environment: Mapping[str, str], name: str) -> bytes | None:
    token = environment.get(name, "").strip()  # a secret that came from a file often ends in a line break
    if not re.fullmatch("[!-~]*", token):
        raise ValueError(say("en", "service_unusable_token", name=name))
    return token.encode() or None
