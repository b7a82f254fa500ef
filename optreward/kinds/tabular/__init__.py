"""Table learners in enumerated domains, paid by terms or by reward machines."""

from optreward.domains import Domain
from optreward.domains.fitness import Fitness
from optreward.domains.lifetime import Lifetime
from optreward.kinds.forms.resolver import resolve_any_form
from optreward.kinds.interface import Kind
from optreward.kinds.tabular import catalogue
from optreward.kinds.tabular.resolver import resolve
from optreward.learners.catalogue import learners
from optreward.learners.q_learning.settings import QLearning

KIND = Kind(
    sections={"domain": Domain, "lifetime": Lifetime, "learner": QLearning, "fitness": Fitness},
    claims=lambda draft: catalogue.find(draft) is not None,
    resolve=lambda draft: resolve_any_form(draft, resolve),
    domains=lambda: list(catalogue.built_in()),
    presets=catalogue.presets,
    learners={
        ", in a tabular domain": {n: own for n, own in learners().items() if not own.approximates}
    },
)
