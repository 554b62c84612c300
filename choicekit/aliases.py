"""The names that annotations share. What users bring may be of any type; nothing else is."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray

Label: TypeAlias = Any
"""What a user calls a column, an alternative or a person: text, a number or a date."""

Frame: TypeAlias = Any
"""A user's table, from pandas, Polars, Arrow or Dask."""

Json: TypeAlias = Any
"""What a user's file holds, before it has been checked."""
