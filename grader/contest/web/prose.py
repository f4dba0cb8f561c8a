"""Markdown as HTML, with its `$` formulas as MathML. It may hold no HTML of its own, no image and no style."""

import functools
import re
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup
from math_core import LatexError, LatexToMathML
from mdit_py_plugins.dollarmath import dollarmath_plugin

_MAX_FORMULA = 4000
_converter = LatexToMathML(annotation=True, allow_unreliable_rendering=True, id_prefix="formula-")


def _formula(latex: str, options: dict[str, Any]) -> str:
    """One that cannot be converted is shown as it was written."""
    try:
        if len(latex) <= _MAX_FORMULA:
            mathml = _converter.convert_with_local_state(latex, displaystyle=options["display_mode"])
            # The content security policy refuses inline styles, so the style sheet looks for these instead.
            return re.sub(r'(<\w+[^<>]*) style="', r'\1 data-style="', mathml)
    except LatexError:
        pass
    return Markup("<code>{}</code>").format(latex)


_markdown = MarkdownIt("js-default", {"html": False}).disable("image")  # An image would be loaded from elsewhere.
_markdown.use(dollarmath_plugin, allow_labels=False, allow_digits=False, double_inline=True, renderer=_formula)


@functools.lru_cache(maxsize=1024)
def prose(source: str) -> Markup:
    """A heading that opens the text is dropped, since the page has its own. No other may outrank the page's."""
    tokens = _markdown.parse(source)
    tokens = tokens[3:] if tokens and tokens[0].tag == "h1" else tokens
    for token in tokens:
        token.attrs.pop("style", None)  # A table's alignment, which the content security policy would refuse.
        if token.type.startswith("heading_"):
            token.tag = f"h{min(6, max(3, int(token.tag[1]) + 1))}"
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))
