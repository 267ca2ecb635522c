"""The kinds of rule, and the protocol that built-in kinds and plugins share."""

from callvet.kinds.amount import amount
from callvet.kinds.date import date_window
from callvet.kinds.lists import none_of, one_of
from callvet.kinds.protocol import AnyKind
from callvet.kinds.seen import seen

BUILT_IN: dict[str, AnyKind] = {kind.name: kind for kind in (one_of, none_of, date_window, amount, seen)}
# Plugins could take these names before they were built in, so a plugin of that name is used instead.
REPLACEABLE = (seen,)
