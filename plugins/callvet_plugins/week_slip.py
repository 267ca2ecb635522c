"""`week_slip`: the date that a model gives when it counts today as the first day of "in n weeks"."""

from datetime import datetime, timedelta

from callvet import Call, Check, Fail, Field, OptionError, rule
from callvet_plugins.messages import description

_WEEKS = {6: 1, 13: 2, 20: 3, 27: 4}  # by days ahead


_DESCRIPTION = description(
    (
        "",
        "must not be exactly 6, 13, 20 or 27 days from today, which is often a miscounted week",
        "不得恰好是今天之后的第 6、13、20 或 27 天（这往往是把整周少算了一天）",
    ),
)


@rule("week_slip", types=["string"], describe=_DESCRIPTION)
def week_slip(field: Field) -> Check:
    """Point out a date that is one day short of one to four weeks ahead. Meant for `otherwise: warn`.

    Text that is no ISO date or time is left to the schema and to `date`.
    """
    zone = field.timezone
    if zone is None:
        raise OptionError(
            {
                "en": "it counts days from today, so set settings.timezone, such as Asia/Shanghai",
                "zh": "它从今天起计算天数，请设置 settings.timezone，例如 Asia/Shanghai",
            }
        )

    def check(value: str, call: Call) -> Fail | None:
        try:
            moment = datetime.fromisoformat(value.upper())
            day = (moment.astimezone(zone) if moment.tzinfo else moment).date()
        except (ValueError, OverflowError):
            return None
        today = call.now.astimezone(zone).date()
        ahead = (day - today).days
        if ahead not in _WEEKS:
            return None
        weeks, meant = _WEEKS[ahead], today + timedelta(days=ahead + 1)
        span = "a week" if weeks == 1 else f"{weeks} weeks"
        return Fail(
            {
                "en": f"This is {ahead} days from today, {today}. If you meant in {span}, that is {meant}.",
                "zh": f"这是今天（{today}）的 {ahead} 天后。如果指的是 {weeks} 周后，应为 {meant}。",
            }
        )

    return check
