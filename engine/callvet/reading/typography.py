"""One shape for each apostrophe, quote and dash, and HTML entities as the characters that they stand for."""

import re

from callvet.reading.lazy_pattern import lazy_pattern

_SHAPES = {
    "'": "`´‘’‚‛′‵‹›ʹʻʼʽʾʿˈ՚׳ꞌ❛❜＇｀",
    '"': "“”„‟″‶«»ʺ״❝❞〝〞〟「」『』｢｣＂",
    "-": "‐‑‒–—―⁃−˗֊־─➖⸺⸻⁻₋︱︲﹘﹣－",
    "·": "•‧∙⋅・･",  # between the parts of a foreign name in Chinese or Japanese
}
_PLAIN = {shape: plain for plain, shapes in _SHAPES.items() for shape in shapes}
_SHAPE = re.compile(f"[{''.join(_SHAPES.values())}]")
# The semicolon is required, or `Print&copy` would hold a ©. Text is often escaped twice: `&amp;amp;`.
_ENTITY = lazy_pattern(r"&(?:amp;)*(#[0-9]{1,7};|#x[0-9a-f]{1,6};|[a-z][a-z0-9]{1,31};)", re.I | re.A)


def unescaped(text: str) -> str:
    """`R&amp;D` as `R&D`."""
    return _ENTITY.sub(_character, text) if "&" in text else text


def _character(entity: re.Match[str]) -> str:
    import html
    from html.entities import html5

    name = entity[1]
    if name[0] == "#":
        return html.unescape(f"&{name}")
    return html5.get(name) or html5.get(name.lower()) or f"&{name}"


def plain_marks(text: str) -> str:
    """Apostrophes, quotes and dashes as a keyboard types them. `'` and `"` stay apart, as feet and inches do."""
    if not text.isascii() or "`" in text:
        text = _SHAPE.sub(lambda shape: _PLAIN[shape[0]], text)
    return text.replace("''", '"')
