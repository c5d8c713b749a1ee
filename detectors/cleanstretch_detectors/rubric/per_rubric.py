"""Works out once what depends only on the policy."""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from cleanstretch_detectors.rubric import Rubric

T = TypeVar("T")


def per_rubric(compute: Callable[[Rubric], T]) -> Callable[[Rubric], T]:
    """Caches a function's value for as long as the rubric lives. The value must not hold the rubric."""
    values: dict[int, T] = {}  # by identity, since a rubric holds lists and cannot be hashed

    @wraps(compute)
    def cached(rubric: Rubric) -> T:
        key = id(rubric)
        if key not in values:
            values[key] = compute(rubric)
            weakref.finalize(rubric, values.pop, key, None)
        return values[key]

    return cached
