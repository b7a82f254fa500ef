"""Which kind of study a spec needs."""

from optreward.api.ecology_study import EcologyStudy
from optreward.api.spec import EcologySpec, TabularSpec
from optreward.api.study import Study
from optreward.api.tabular_study import TabularStudy


def study_of(spec: TabularSpec | EcologySpec) -> Study:
    return EcologyStudy(spec) if isinstance(spec, EcologySpec) else TabularStudy(spec)
