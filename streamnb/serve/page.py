"""The dashboard, put together as one page that loads nothing else."""

from functools import cache
from importlib.resources import files

from starlette.responses import HTMLResponse

from ..drawing.pages import assembled

# By route. In this order the scripts make one module, after those in streamnb/drawing.
PAGES = {
    "/": "index.html dashboard.css server.js tables.js run.js health.js timeline.js quality.js "
    "labels.js decisions.js structure.js form.js history.js keys.js main.js",
    "/review": "review.html dashboard.css review.css server.js tables.js history.js review.js",
}


@cache
def _assembled(route: str) -> tuple[str, str]:
    folder = files("streamnb.serve") / "dashboard"
    template, *parts = (folder / name for name in PAGES[route].split())
    html, policy = assembled(template, parts)
    return html, f"{policy}; connect-src 'self'; frame-ancestors 'none'"


def page(route: str, status: int = 200) -> HTMLResponse:
    html, policy = _assembled(route)
    headers = {"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff"}
    return HTMLResponse(
        html, status, headers | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    )
