"""Users' scripts, run a batch at a time: JavaScript and Painless in one sandbox, and Python folds."""

from streams.steps.scripts.javascript_fold import JavaScriptFold
from streams.steps.scripts.outcome import Failure, Fold, Outcome
from streams.steps.scripts.python_fold import PythonFold
from streams.steps.scripts.runners import EventRunner, MetricRunner, RowRunner
from streams.steps.scripts.settings import BucketScript, BucketSelector, EventCondition, EventScript, ScriptedMetric

__all__ = [
    "BucketScript",
    "BucketSelector",
    "EventCondition",
    "EventRunner",
    "EventScript",
    "Failure",
    "Fold",
    "JavaScriptFold",
    "MetricRunner",
    "Outcome",
    "PythonFold",
    "RowRunner",
    "ScriptedMetric",
]
