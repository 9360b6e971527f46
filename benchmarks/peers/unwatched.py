"""The command line, with the watching of its input taken out."""

from functools import partial

from streamnb.cli import running
from streamnb.cli.main import main

running.Hooks = partial(running.Hooks, watching=False)
main()
