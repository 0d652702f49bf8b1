"""Old form: use `provider_of(spec).packs.libraries(survey).open_to_mixture(install)`."""

from collections.abc import Sequence

from ortdoctor.facts.recipe import Install
from ortdoctor.findings import Finding
from ortdoctor.machine.survey import survey
from ortdoctor.providers import provider_of


def open_to_mixture(install: Install, _: Sequence[str]) -> Finding:
    return provider_of(install.recipe.spec).packs.libraries(survey()).open_to_mixture(install)[0]
