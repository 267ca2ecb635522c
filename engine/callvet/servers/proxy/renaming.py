"""Stateless clients may share a server, and choose the same ids. So each request goes on under an id of its own."""

from typing import Any

from callvet.data.store import new_id
from callvet.servers.proxy.messages import SUBSCRIPTION, Json, meta_of, part, with_part


class Renamed:
    """`request` has the new id, which is also its progress token if it had one."""

    def __init__(self, original: Json) -> None:
        self._id, self._token = original["id"], meta_of(original).get("progressToken")
        self.id = new_id()
        self.request = original | {"id": self.id}
        if self._token is not None:
            self.request = with_part(self.request, "params", "_meta", changes={"progressToken": self.id})

    def restored(self, message: Any) -> Json:
        """A message for the client, with the names that it chose."""
        restored: Json = message
        for path, key, value in (
            ((), "id", self._id),
            (("params",), "progressToken", self._token),
            (("params",), "requestId", self._id),
            (("params", "_meta"), SUBSCRIPTION, self._id),
            (("result", "_meta"), SUBSCRIPTION, self._id),
        ):
            if part(restored, *path).get(key) == self.id:
                restored = with_part(restored, *path, changes={key: value})
        return restored
