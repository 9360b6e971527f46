"""Puts a template, styles and scripts together as one page that loads nothing else."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

import msgspec

HERE = files("streamnb.drawing")
_STYLES = ("style.css", "charts.css")
# With a page's own they make one module, so each may use the names of the others.
_SCRIPTS = ("dom.js", "charts.js", "distributions.js", "features.js")


def _allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def assembled(template: Traversable, parts: Iterable[Traversable]) -> tuple[str, str]:
    """The page with these .css and .js files after the shared ones, and its content policy."""
    every = [*(HERE / name for name in (*_STYLES, *_SCRIPTS)), *parts]
    style, script = (
        "\n".join(part.read_text("utf-8") for part in every if part.name.endswith(suffix))
        for suffix in (".css", ".js")
    )
    html = template.read_text("utf-8").replace("/*style*/", style).replace("/*script*/", script)
    policy = (
        f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}; "
        "img-src data:; form-action 'none'; base-uri 'none'"
    )
    return html, policy


def standalone(template: Traversable, parts: Iterable[Traversable], data: Any) -> str:
    """A page that needs no server: it carries its policy, and its data as JSON."""
    html, policy = assembled(template, parts)
    text = msgspec.json.encode(data).decode().replace("<", "\\u003c").replace(">", "\\u003e")
    return html.replace("/*policy*/", policy).replace("/*data*/", text)
