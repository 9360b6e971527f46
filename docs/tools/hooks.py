"""Lets MkDocs build the same pages that are read in the repository."""

import re
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parents[1]


def slug(title: str, separator: str = "-") -> str:
    """A heading's anchor, as GitHub makes it."""
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", separator)


def on_config(config: Any) -> None:
    """Each part of index.md is a section: the pages that it names, then the rest of its folder."""
    parts = [part.partition("\n") for part in (DOCS / "index.md").read_text().split("\n## ")[1:]]
    named = {title: re.findall(r"\]\(([\w/-]+\.md)\)", text) for title, _, text in parts}
    for page in sorted(DOCS.glob("*/*.md")):
        named[page.parent.name.title()].append(page.relative_to(DOCS).as_posix())
    config.nav = ["index.md", *({title: [*dict.fromkeys(named[title])]} for title in named)]
    config.mdx_configs["toc"] = {"slugify": slug}


def on_page_markdown(markdown: str, page: Any, **unused: Any) -> str:
    """The site holds only the manual, so a link to another file becomes that file's path."""

    def kept(link: re.Match[str]) -> str:
        target = (DOCS / page.file.src_uri).parent.joinpath(link[2]).resolve()
        if target.is_relative_to(DOCS) or not target.exists():
            return link[0]
        path = target.relative_to(DOCS.parent).as_posix()
        return f"`{path}`" if link[1].strip("`") == path else f"{link[1]} (`{path}`)"

    return re.sub(r"\[([^\]]+)\]\((\.\./[^)#]*)[^)]*\)", kept, markdown)
