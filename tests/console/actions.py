"""What people do in the console, as the forms that a browser would post, and what a service then decides."""

import json
import re
from html import unescape

from tests.support import eventually, write


def transfer(site, payee, amount=100):
    call = {"payee": payee, "amount": amount, "currency": "CNY"}
    return site.service.check("transfer", call, context={"user_id": "u1", "is_manager": True}).status


def fields_in(response):
    return {
        name: unescape(value) for name, value in re.findall(r'name="([^"]+)" value="([^"]*)"', response.text)
    }


def row_of(person, name, entry):
    return fields_in(person.get(f"/lists/{name}", params={"entry": entry}))["before"]


def add(person, name, **cells):
    return person.submit(f"/lists/{name}", **{f"cell:{key}": text for key, text in cells.items()})


def change(person, name, entry, /, before=None, **cells):
    before = before or row_of(person, name, entry)
    typed = {f"cell:{key}": text for key, text in (json.loads(before) | cells).items()}
    return person.submit(f"/lists/{name}", before=before, **typed)


def remove(person, name, entry):
    return person.submit(f"/lists/{name}", before=row_of(person, name, entry), action="remove")


def limit_field(*path):
    return json.dumps(["values.yaml", *path]).encode().hex()


def set_limit(person, text, *path):
    name = limit_field(*path)
    shown = fields_in(person.get("/limits"))[f"was-{name}"]
    return person.submit("/limits", **{name: text, f"was-{name}": shown})


def finished(person, path="/review"):
    """The page, once it shows no progress."""
    pages = []
    eventually(lambda: pages.append(person.get(path)) or "data-refresh" not in pages[-1].text)
    return pages[-1]


def post_from(person, page, action, **fields):
    address = re.search(rf'action="(/\w+/\d+/{action})"', page.text)[1]
    own = {name: value for name, value in fields_in(page).items() if name in ("key", "version", "file")}
    return person.submit(address, **own | fields)


def publish(person, path="/review", **fields):
    return post_from(person, finished(person, path), "publish", **{"reason": "as agreed", **fields})


def in_force(site):
    """Wait until both engines have read the files as they are."""
    for live in site.service.live, site.console.engine.live:
        eventually(lambda live=live: live.snapshot == live.loader.scan())


def edit_directly(site, files):
    before = len(site.console.history.ids())
    write(site.folder, files)
    eventually(lambda: len(site.console.history.ids()) > before)
    in_force(site)


def paste(person, name, text, **choices):
    page = person.submit(f"/lists/{name}/import", pasted=text)
    return person.submit(page.url.path, action="import", **choices)
