"""Users' scripts, run a batch at a time: JavaScript and Painless in one sandbox, and Python folds."""

from streams.steps.scripts.javascript_fold import JavaScriptFold
from streams.steps.scripts.outcome import Failure, Fold, Outcome
from streams.steps.scripts.python_fold import PythonFold

__all__ = ["Failure", "Fold", "JavaScriptFold", "Outcome", "PythonFold"]
