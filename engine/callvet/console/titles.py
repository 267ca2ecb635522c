"""What staff call a list, a file, a column or a value, and where they edit it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from callvet.checking.ruleset import RuleSet
from callvet.console.editing import NOTE, limits_on
from callvet.console.rendering import sentence, url
from callvet.data.quoting import printable
from callvet.loading.list_settings import OWN_COLUMNS
from callvet.wording import in_language


def list_title(rules: RuleSet, name: str, language: str) -> str:
    about = rules.staff_lists.get(name)
    return in_language(about.titles, language) if about and about.titles else name


def value_title(rules: RuleSet, path: Sequence[str], language: str) -> str:
    for length, limit in limits_on(path, rules.limits):
        if limit.titles:
            return " · ".join([in_language(limit.titles, language), *path[length:]])
    return " · ".join([path[0].replace("_", " ").capitalize(), *path[1:]])


class Titles(NamedTuple):
    """In one reader's language."""

    rules: RuleSet
    values_files: Collection[str]
    language: str

    def of_list(self, name: str) -> str:
        return list_title(self.rules, name, self.language)

    def of_file(self, file: str) -> str:
        if name := self.list_in(file):
            return self.of_list(name)
        return sentence(self.language, "ui_nav_limits") if list(self.values_files) == [file] else file

    def of_column(self, name: str, header: str) -> str:
        """The file's own header, where it has one."""
        if header:
            return header
        if name in OWN_COLUMNS:
            return sentence(self.language, f"ui_column_{name}")
        return sentence(self.language, "ui_column_note") if name.startswith(NOTE) else name

    def of_value(self, path: Sequence[str]) -> str:
        return value_title(self.rules, path, self.language)

    def list_in(self, file: str) -> str | None:
        """The name of the list in force that this file holds."""
        return next((name for name, about in self.rules.staff_lists.items() if about.file == file), None)

    def address_of(self, file: str) -> str | None:
        """Of the page where the file is edited."""
        if name := self.list_in(file):
            return url("lists", name)
        return "/limits" if file in self.values_files else None

    def use_of(self, name: str) -> str:
        """The key of the sentence that says what the rules do with a list."""
        about = self.rules.staff_lists[name]
        if any(each.file == printable(about.file) for each in self.rules.unused):
            return "ui_use_none"
        if about.allows == about.blocks:
            return "ui_use_other"
        return "ui_use_allows" if about.allows else "ui_use_blocks"
