"""µs of CPU for each record in the job of `history`, from topic to topic, beside a bare copy."""

import polars as pl
from support.cluster import Cluster, local_broker
from support.data import shared

from .history import FLAGS
from .timing import peer, race
from .topics import FEW, Track


def tables():
    cards = pl.read_parquet(shared("events/cards.parquet"))
    lines = cards.write_ndjson().encode().splitlines()
    with local_broker() as broker:
        track = Track(Cluster(broker.address), {FEW: lines[:FEW], len(lines): lines})
        costs = race(
            {
                "streamnb": track.ours("confluent", len(lines), *FLAGS, "--model", "auto"),
                "only copying": track.theirs(peer("confluent_loop"), len(lines), "copy"),
            }
        )
    yield [costs | {"times": costs["streamnb"] / costs["only copying"]}]
