"""The restore that docs/guides/operations.md describes."""

import shutil
from pathlib import Path

from support.commands import parsed, run
from support.records import assert_holds, made_up


def test_a_kept_copy_catches_up_and_publishes_again(kafka):
    records, topic, models = made_up(300), kafka.topic(2), kafka.url(kafka.name())
    command = ["run", kafka.url(topic), "--state=state.db", "--keep=2", f"--publish={models}"]
    kafka.produce(topic, records[:100])
    run(*command, "--until-end")
    copy = min(Path().glob("state.db.20*"))
    shutil.copy(copy, "backup")
    kafka.produce(topic, records[100:200])
    run(*command, "--until-end")

    for lost in Path().glob("state.db*"):
        lost.unlink()
    shutil.copy("backup", copy)
    run("rollback", "state.db", "--to", "2100-01-01")
    kafka.produce(topic, records[200:])
    run(*command, "--until-end")
    assert_holds("state.db", records)
    (answer,) = parsed(run("predict", models, "-", "--output=-", stdin='{"x": 97}').stdout)
    assert answer["model_version"] == len(records)
