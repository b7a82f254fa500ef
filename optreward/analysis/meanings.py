"""What the genes in some logs mean, and which learners had them."""

from collections.abc import Sequence
from pathlib import Path

from optreward.analysis.csv_logs import CsvLog
from optreward.analysis.individuals import inherited_genes
from optreward.analysis.logs import Log
from optreward.ecology import meanings
from optreward.ecology.settings import Ecology
from optreward.runs.records import has_worlds, read_record


def meanings_in(logs: Sequence[Log]) -> dict[str, str]:
    """A run says it in its record. A log in PredPreyGrass's layout has the ecology's channels."""
    known: dict[str, str] = {}
    for log in {log.source: log for log in logs}.values():
        if isinstance(log, CsvLog):
            ecology = Ecology(alarm_calls=True)
            known |= meanings.of_channels(ecology) | meanings.of_genes(ecology, {})
        elif Path(log.source).is_dir():
            for words in read_record(Path(log.source)).get("about", {}).get("words", {}).values():
                known |= words
    genes = dict.fromkeys(gene for log in logs for gene in [*log.genes, *inherited_genes(log)])
    return {gene: known[gene] for gene in genes if known.get(gene)}


def learners_in(logs: Sequence[Log]) -> list[str]:
    """The names of those in the `evolve` runs. A file does not say."""
    folders = [Path(source) for source in dict.fromkeys(log.source for log in logs)]
    records = [read_record(folder) for folder in folders if folder.is_dir()]
    return sorted({record["spec"]["learner"]["name"] for record in records if has_worlds(record)})
