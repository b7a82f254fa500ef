"""A user's rules, checked and gathered so that they can be compiled."""

from collections.abc import Mapping
from numbers import Real
from types import FunctionType, SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np

from optreward.compiler import gatherer
from optreward.compiler.declarations import Declarations
from optreward.compiler.methods import Methods
from optreward.compiler.provenance import Provenance
from optreward.core.errors import InputError, nearest
from optreward.ecology.additions import Additions, Gene
from optreward.ecology.rules.interface import METHODS, Rules
from optreward.usercode import fingerprints

MAX_NAMES = 64  # of channels, of events, or of genes
MAX_AGENT_STATE = 1000  # numbers
MAX_GENE_SCALE = 1e6  # the size of a gene's mean, or of either sd


class CompiledRules:
    """Rules that pickle by value, so that workers need none of the user's files."""

    def __init__(self, rules: Rules) -> None:
        kind = type(rules)
        self.name = kind.__name__
        self.title = f"Rules {self.name}"
        declared = Declarations(rules, self.title)
        self.additions = Additions(
            channels=tuple(declared.names("channels", MAX_NAMES)),
            events=tuple(declared.names("events", MAX_NAMES)),
            genes=_genes(declared),
        )
        self.meanings = declared.value("meanings")
        self.state = _padded(declared.state("state", MAX_AGENT_STATE, needed=False))
        fields = declared.state("world_state", needed=False)
        numbers = [(name, fields[name]) for name in fields.names or () if not fields[name].shape]
        arrays = [(name, fields[name]) for name in fields.names or () if fields[name].shape]
        self.logged_state = np.dtype(numbers, align=True)
        """The fields of the world's state that are one number each, which come first."""
        self.world_state = _padded(np.dtype(numbers + arrays, align=True))
        self.defined = [name for name in METHODS if getattr(kind, name) is not getattr(Rules, name)]
        gathered = gatherer.Gathered(rules, METHODS, self.title)
        self.methods = gathered.methods
        self.code = Methods(self.title, self.methods, gathered.files)
        self._check_methods(kind)
        described = [self.methods, self.additions, self.state, self.world_state]
        self.source = fingerprints.of_function(described, gatherer.__name__)
        self.provenance = Provenance(gathered)

    @property
    def first_method(self) -> str:
        """The first that the rules define, at which an error with no other line is placed."""
        return self.defined[0] if self.defined else METHODS[0]

    def _check_methods(self, kind: type[Rules]) -> None:
        if bool(self.additions.channels) != ("sense" in self.defined):
            raise InputError(f"{self.title} needs both `channels` and `sense`, or neither.")
        for name in dir(kind):
            if hasattr(Rules, name) or not isinstance(getattr(kind, name, None), FunctionType):
                continue
            if name not in vars(self.methods):
                guess = nearest(name, METHODS, 0.5)
                hint = f"Did you mean `{guess}`? " if guess else ""
                raise InputError(
                    f"{self.title}: nothing calls its method `{name}`. {hint}"
                    f"The ecology calls {', '.join(METHODS)}."
                )

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (CompiledRules,), cloudpickle.dumps(vars(self))

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(cloudpickle.loads(pickled))


def _padded(state: np.dtype[Any]) -> np.dtype[Any]:
    """At least one byte, since NumPy cannot view bytes as records of none."""
    return state if state.itemsize else np.dtype({"names": [], "formats": [], "itemsize": 1})


def _genes(declared: Declarations) -> dict[str, Gene]:
    genes = declared.value("genes")
    if not isinstance(genes, Mapping):
        return dict.fromkeys(declared.names("genes", MAX_NAMES), Gene())
    Declarations(SimpleNamespace(genes=list(genes)), declared.title).names("genes", MAX_NAMES)
    if not all(map(_is_gene, genes.values())):
        wanted = 'names, or a Gene for each name, as in {"size": Gene(mean=1, sd=0.1)}'
        raise declared.refusal("genes", wanted)
    return {name: Gene._make(map(_as_float, gene)) for name, gene in genes.items()}


def _is_gene(gene: Any) -> bool:
    if not isinstance(gene, Gene):
        return False
    sds = [sd for sd in (gene.sd, gene.mutation_sd) if sd is not None]
    return _is_from(-MAX_GENE_SCALE, gene.mean) and all(_is_from(0, sd) for sd in sds)


def _is_from(least: float, number: Any) -> bool:
    return isinstance(number, Real) and least <= float(number) <= MAX_GENE_SCALE


def _as_float(number: float | None) -> float | None:
    return None if number is None else float(number)
