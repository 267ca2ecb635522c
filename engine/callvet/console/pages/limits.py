"""The values in staff files."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import NamedTuple

from starlette.responses import JSONResponse, Response

from callvet.console.changes.edits import Edit, ValueChange, texts_of
from callvet.console.editing import Value, check_value, tidy_value, value_bounds
from callvet.console.visit import Page, Visit
from callvet.data.diagnostics import Diagnostic
from callvet.data.quoting import printable
from callvet.reading.text import narrow
from callvet.wording import Phrase


class Setting(NamedTuple):
    file: str
    value: Value  # as in the file
    text: str  # with the draft's change, if it has one

    @property
    def name(self) -> str:
        """Of its field in the form."""
        return json.dumps([self.file, *self.value.path]).encode().hex()


class ShownSetting(NamedTuple):
    setting: Setting
    title: str
    bounds: tuple[Decimal | None, Decimal | None]
    in_force: str | None
    mistake: Phrase | Diagnostic | None
    unused: Diagnostic | None


def _settings(visit: Visit) -> Iterator[Setting]:
    """Without those that a later layer replaces, since editing them would change nothing."""
    files = visit.console.files
    snapshot = files.scan()
    for file in sorted(files.live.good.values_files):
        edit = visit.console.drafts.edit_of(visit.user, file)
        drafted = {change.path: change.after for change in edit.values}
        replaced = files.replaced_values(file)
        for value in files.values(file, files.base(snapshot, file, edit)):
            if value.path[0] not in replaced:
                text = drafted.get(value.path)
                yield Setting(file, value, value.text if text is None else text)


def show(visit: Visit, mistakes: Mapping[str, Phrase] | None = None) -> Response:
    settings = every = list(_settings(visit))
    for word in narrow(visit.query("q")).casefold().split()[:8]:
        settings = [each for each in settings if word in _searched(visit, each)]
    paged = visit.paged(settings)
    return visit.page(
        "limits.html",
        422 if mistakes else 200,
        paged=paged,
        total=len(every),
        settings=[_shown(visit, each, mistakes or {}) for each in paged.items],
        status=visit.console.engine.live.status,
    )


def _searched(visit: Visit, setting: Setting) -> str:
    path = setting.value.path
    return narrow("\n".join([visit.titles.of_value(path), *path, setting.text])).casefold()


def _shown(visit: Visit, setting: Setting, mistakes: Mapping[str, Phrase]) -> ShownSetting:
    files, (file, value, text) = visit.console.files, setting
    in_force = files.values_in_force(file).get(value.path)
    mistake = mistakes.get(setting.name)
    if not mistake and in_force and in_force.text != text:
        mistake = check_value(value, text, visit.rules.limits)
    return ShownSetting(
        setting,
        visit.titles.of_value(value.path),
        value_bounds(value.path, visit.rules.limits),
        in_force and in_force.text,
        mistake,
        _unused(visit.rules.unused, setting),
    )


def _unused(notes: Sequence[Diagnostic], setting: Setting) -> Diagnostic | None:
    name = json.dumps(setting.value.path[0], ensure_ascii=False)
    own = (each for each in notes if each.file == printable(setting.file))
    return next((each for each in own if name in each.message or each.line == setting.value.line), None)


def _typed(visit: Visit) -> Iterator[tuple[Setting, str, str]]:
    """Each value whose box was changed, with the text that the page showed and the text that was typed."""
    for setting in _settings(visit):
        name = setting.name
        if name in visit.form and visit.field(name) != visit.field(f"was-{name}"):
            yield setting, visit.field(f"was-{name}"), tidy_value(setting.value, visit.field(name))


def _mistakes(visit: Visit) -> dict[str, Phrase]:
    found = (
        (each.name, check_value(each.value, text, visit.rules.limits)) for each, _, text in _typed(visit)
    )
    return {name: mistake for name, mistake in found if mistake}


def check(visit: Visit) -> Response:
    return JSONResponse({name: visit.words(mistake) for name, mistake in _mistakes(visit).items()})


def save(visit: Visit) -> Response:
    if mistakes := _mistakes(visit):
        return show(visit, mistakes)
    changes: dict[str, list[ValueChange]] = defaultdict(list)
    for setting, shown, text in _typed(visit):
        changes[setting.file].append(ValueChange(setting.value.path, shown, text))
    files = visit.console.files

    def with_changes(file: str, edit: Edit) -> Edit:
        return edit.with_values(
            changes[file], texts_of(files.values(file, files.base(files.scan(), file, edit)))
        )

    visit.console.drafts.change(visit.user, {file: partial(with_changes, file) for file in changes})
    return visit.redirect(visit.url_with(), visit.say("ui_limits_saved" if changes else "ui_limits_same"))


PAGES = [
    Page("GET", "/limits", "viewer", show),
    Page("POST", "/limits", "editor", save),
    Page("POST", "/limits/check", "editor", check),
]
