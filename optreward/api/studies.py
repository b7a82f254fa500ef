"""Which kind of study a spec needs."""

from optreward.api.ecology_study import EcologyStudy
from optreward.api.machine_study import MachineStudy
from optreward.api.spec import EcologySpec, MachineSpec, TabularSpec
from optreward.api.structure_study import StructureStudy
from optreward.api.study import Study
from optreward.api.tabular_study import TabularStudy


def study_of(spec: TabularSpec | EcologySpec) -> Study:
    if isinstance(spec, EcologySpec):
        return EcologyStudy(spec)
    if isinstance(spec, MachineSpec):
        return StructureStudy(spec) if spec.search.needs_machines else MachineStudy(spec)
    return TabularStudy(spec)
