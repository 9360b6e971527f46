"""The dashboard, put together as one page that loads nothing else."""

from functools import cache
from importlib.resources import files

from starlette.responses import HTMLResponse

from ..drawing.pages import assembled

# In this order they make one module, after the scripts in streamnb/drawing.
_SCRIPTS = ("run", "health", "timeline", "quality", "structure", "form", "history", "keys", "main")


@cache
def _assembled() -> tuple[str, str]:
    folder = files("streamnb.serve") / "dashboard"
    parts = [folder / "dashboard.css", *(folder / f"{name}.js" for name in _SCRIPTS)]
    html, policy = assembled(folder / "index.html", parts)
    return html, f"{policy}; connect-src 'self'; frame-ancestors 'none'"


def page(status: int = 200) -> HTMLResponse:
    html, policy = _assembled()
    headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"}
    return HTMLResponse(
        html, status, headers | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    )
