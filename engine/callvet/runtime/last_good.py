"""What was last in force, and which losses a person has accepted, as the state store keeps them."""

import base64
import hashlib
import json
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from callvet.data.store import Store, StoreError, Write, new_id

ACCEPTED_SECONDS = 30 * 24 * 3600
_ATTEMPTS = 5  # the workers of one service all save at the same moment


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class LastGood:
    """The files that made up one revision, by their names in a snapshot."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    values_files: Collection[str] = ()  # those that held only `values`
    imports: Collection[str] = ()
    guards: Mapping[str, Mapping[str, list[str]]] = field(default_factory=dict)  # see losses.guards
    replacements: Mapping[str, list[str]] = field(default_factory=dict)  # see Loader.replacements

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {name: digest(content) for name, content in self.files.items()}


class Archive:
    """One folder's last good files in a store: an index, and a record for each content. Methods raise StoreError.

    `folder` tells this folder from others that share the store.
    """

    def __init__(self, folder: str) -> None:
        self._index = f"last-good:{digest(folder.encode(errors='backslashreplace'))[:32]}"

    def read(self, store: Store, known: Collection[bytes]) -> LastGood | None:
        """None if nothing whole is kept. Contents that are `known` already are not fetched."""
        (text,) = store.read(keys=[self._index]).records
        if text is None:
            return None
        try:
            index = json.loads(text)
            contents = {digest(content): content for content in known}
            wanted = [self._key(each) for each in {*index["files"].values()} - contents.keys()]
            for record in filter(None, store.read(keys=wanted).records if wanted else ()):
                content = zlib.decompress(base64.b64decode(record))
                contents[digest(content)] = content
            files = {name: contents[each] for name, each in index["files"].items()}
            return LastGood(
                files, index["values_files"], index["imports"], index["guards"], index["replacements"]
            )
        except (ValueError, LookupError, TypeError, AttributeError, zlib.error):
            return None

    def save(self, store: Store, good: LastGood) -> None:
        """Replace what is kept, in one commit, so that no content is left without an index."""
        index = {"files": good.hashes, "values_files": sorted(good.values_files), "guards": good.guards}
        text = json.dumps(
            index | {"imports": sorted(good.imports), "replacements": good.replacements}, sort_keys=True
        )
        contents = {good.hashes[name]: content for name, content in good.files.items()}
        for _ in range(_ATTEMPTS):
            (before,) = store.read(keys=[self._index]).records
            if before == text:
                return
            changed = sorted(_hashes_in(before) ^ contents.keys())
            records = store.read(keys=[self._key(each) for each in changed]).records if changed else []
            writes = [Write(self._index, before, text, None)]
            for each, record in zip(changed, records, strict=True):
                packed = _packed(contents[each]) if each in contents else None
                writes.append(Write(self._key(each), record, packed, None))
            if store.commit(new_id(), (), writes).applied:
                return
        raise StoreError("other processes kept changing the last good rules")

    def _key(self, content_hash: str) -> str:
        return f"{self._index}:{content_hash}"


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()


def _hashes_in(index: str | None) -> set[str]:
    try:
        return set(json.loads(index or "")["files"].values())
    except (ValueError, LookupError, TypeError, AttributeError):
        return set()


def acceptance_key(files: Mapping[str, bytes]) -> str:
    """The key of the record which says that these files were accepted. It ignores their folder's path."""
    return "accepted:" + digest(json.dumps(sorted((n, digest(c)) for n, c in files.items())).encode())


def accepted_among(store: Store, keys: Collection[str]) -> set[str]:
    records = store.read(keys=list(keys)).records if keys else []
    return {key for key, record in zip(keys, records, strict=True) if record is not None}


def set_accepted(store: Store, keys: Collection[str], accepted: bool) -> None:
    before, after = (None, "yes") if accepted else ("yes", None)
    present = accepted_among(store, keys)
    for key in keys:
        if (key in present) != accepted:  # if the commit is not applied, another process has just done it
            store.commit(new_id(), (), [Write(key, before, after, ACCEPTED_SECONDS)])
