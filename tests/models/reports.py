"""The model workflows, with each result as the report that `--json` prints."""

from ortdoctor.present import models as present
from ortdoctor.workflows import model_check, model_repair, model_run


def _presented(workflow, as_report):
    return lambda *arguments, **options: as_report(workflow(*arguments, **options))


check_model = _presented(model_check.check_model, present.model_check_report)
repair_model = _presented(model_repair.repair_model, present.model_repair_report)
run_model = _presented(model_run.run_model, present.model_run_report)
run_on_pack = _presented(model_run.run_on_pack, present.model_run_report)
