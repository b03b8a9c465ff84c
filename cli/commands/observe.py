"""`readerlab observe`."""

from readerlab import api
from readerlab.cli.options import AsCsv, AsJson, OtherProtocol, Scheduler, StudyPath, WorkerCount


def observe(
    study: StudyPath,
    protocol: OtherProtocol = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Run the protocol's model observers, and score them."""
    from readerlab.cli.printing import print_results

    print_results(api.observe(study, protocol=protocol, workers=workers, scheduler=scheduler), as_json, as_csv)
