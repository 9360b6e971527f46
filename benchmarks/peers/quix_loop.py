"""SERVER INPUT OUTPUT COUNT: Quix Streams with River."""

import sys

from quixstreams import Application
from recipe import Recipe

server, source, target, count = sys.argv[1:]
app = Application(server, consumer_group=target, auto_offset_reset="earliest", loglevel="ERROR")
frame = app.dataframe(app.topic(source)).apply(Recipe().score_and_learn)
frame.to_topic(app.topic(target))
app.run(count=int(count), collect=False)
