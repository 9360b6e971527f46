"""Learning and scoring on Spark. It needs the `spark` extra, on the driver and the executors."""

from .job import features, run
from .keys import learn_per_key
from .learning import learn
from .scoring import predict
from .sink import ModelSink

__all__ = ["ModelSink", "features", "learn", "learn_per_key", "predict", "run"]
