from .coordinator import run as run
from .crossing import Crossing as Crossing
from .executors import dask_executor as dask_executor
from .findings import Curves as Curves, curves as curves
from .ready import spin_glass as spin_glass, threshold as threshold
from .records import Failure as Failure, Study as Study, load as load
