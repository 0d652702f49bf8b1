"""Set-up as one call, for programs."""

from __future__ import annotations

import os
from pathlib import Path

from ortdoctor import words
from ortdoctor.errors import InputError
from ortdoctor.facts.proof import DEFAULT_TIMEOUT
from ortdoctor.findings import Report
from ortdoctor.present.setup import setup_report
from ortdoctor.workflows import setup as workflow
from ortdoctor.workflows.context import Options
from ortdoctor.workflows.plan import SetupPlan

AnyPath = str | os.PathLike[str]


def setup(
    pack: str | None = None,
    *,
    yes: bool = False,
    require_gpu: bool = False,
    isolated: bool = False,
    python: AnyPath | None = None,
    model: AnyPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    index_url: str | None = None,
    catalogue: AnyPath | None = None,
) -> Report:
    """Do what `ortdoctor setup` does. `report.details` has `pack` and `provider`.

    The call itself is consent to download, but not to NVIDIA's licences: where one applies, it raises InputError
    naming them, unless `yes` says that your user has accepted them.
    """

    def consent(plan: SetupPlan) -> bool:
        if plan.licences and not yes and not plan.failures:
            licences = words.listing(f"{licence.name} ({licence.url})" for licence in plan.licences)
            raise InputError(f"The {plan.pack.id} pack needs your user to accept {licences}. Then pass yes=True.")
        return yes or not plan.licences

    options = Options(
        pack=pack,
        python=None if python is None else Path(python),
        isolated=isolated,
        require_gpu=require_gpu,
        model=None if model is None else Path(model),
        timeout=timeout,
        index_url=index_url,
        catalogues=() if catalogue is None else (Path(catalogue),),
    )
    return setup_report(workflow.setup(options, consent))
