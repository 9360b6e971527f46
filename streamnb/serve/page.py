"""The dashboard, put together as one page that loads nothing else."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from starlette.responses import HTMLResponse

_STYLES = ("style", "charts")
# In this order they make one module, so each may use the names of the others.
_SCRIPTS = (
    "dom",
    "charts",
    "run",
    "quality",
    "distributions",
    "features",
    "structure",
    "form",
    "main",
)


def _allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _assembled() -> tuple[str, str]:
    def read(name: str) -> str:
        return files("streamnb.serve").joinpath("dashboard", name).read_text("utf-8")

    style = "\n".join(read(f"{name}.css") for name in _STYLES)
    script = "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    html = read("index.html").replace("/*style*/", style).replace("/*script*/", script)
    policy = (
        f"default-src 'none'; script-src {_allowed(script)}; style-src {_allowed(style)}; "
        "connect-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'; "
        "base-uri 'none'"
    )
    return html, policy


def page(status: int = 200) -> HTMLResponse:
    html, policy = _assembled()
    headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"}
    return HTMLResponse(
        html, status, headers | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    )
