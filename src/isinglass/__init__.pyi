from . import (
    meanfield as meanfield,
    mixing as mixing,
    models as models,
    plots as plots,
    study as study,
    sync as sync,
)
from .chains import Chains as Chains
from .core.errors import InputError as InputError, NotConverged as NotConverged
from .core.model import Ising as Ising
from .core.results import (
    Check as Check,
    LogPartition as LogPartition,
    LogProbability as LogProbability,
    Marginals as Marginals,
    Minimum as Minimum,
    Observables as Observables,
    Samples as Samples,
)
from .formats import read as read, write as write
from .formats.comparisons import (
    read_comparisons as read_comparisons,
    write_comparisons as write_comparisons,
)
from .inference.check import check as check
from .inference.minimize import minimize as minimize
from .inference.observables import observables as observables
from .inference.probability import log_probability as log_probability
from .inference.verbs import (
    log_partition as log_partition,
    marginals as marginals,
    sample as sample,
)
from .interop.dimod import from_dimod as from_dimod, to_dimod as to_dimod
from .interop.networkx import from_networkx as from_networkx
from .interop.sampler import IsinglassSampler as IsinglassSampler
from .meanfield import (
    AMP as AMP,
    TAP as TAP,
    BeliefPropagation as BeliefPropagation,
    Localization as Localization,
)
from .montecarlo.annealing import Annealing as Annealing
from .montecarlo.glauber import GlauberAnnealing as GlauberAnnealing
from .montecarlo.population import Population as Population
from .montecarlo.tempering import Tempering as Tempering
from .sync import (
    Comparisons as Comparisons,
    Multiscale as Multiscale,
    Synchronization as Synchronization,
    synchronize as synchronize,
)

__version__: str
