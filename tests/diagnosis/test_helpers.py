"""The one judge of a failed helper, and what the probe tells it."""

import pytest

from ortdoctor.children import child_environment
from ortdoctor.diagnosis.helpers import judge
from ortdoctor.diagnosis.proofs import judge_proof
from ortdoctor.facts.proof import Ending, HelperOutcome, ProofStage
from ortdoctor.findings import Cause
from ortdoctor.proof.prover import Subject, probe_files, prove
from tests.support import toys

PROVIDER = "OtherExecutionProvider"
PLACEMENT = """
from types import SimpleNamespace as Some
def create(self, *_, providers, **more):
    self.taker = PROVIDER if providers[0][1].get("device_type") == "GPU" else "CPUExecutionProvider"
InferenceSession.__init__ = create
InferenceSession.get_provider_graph_assignment_info = lambda self: [
    Some(ep_name=self.taker, get_nodes=lambda: [Some(name="first", op_type="Conv")])
]
"""
NO_FALLBACK = """
def create(*_, **more):
    print("libcudnn.so.9: cannot open shared object file")
    raise RuntimeError("nodes are assigned to the default CPU EP, but fallback to CPU EP has been explicitly disabled")
InferenceSession.__init__ = create
"""


@pytest.fixture
def prove_with(tmp_path):
    def proof(code, **options):
        cases = f"__import__('json').load(open({probe_files()['cases']!r}))['cases']"
        header = f"NAME, PROVIDER, CASES = 'OTHER', {PROVIDER!r}, {cases}\n"
        (tmp_path / "onnxruntime.py").write_text(header + toys.RUNTIME + code)
        (tmp_path / "numpy.py").write_text(toys.NUMPY)
        environment = child_environment() | {"PYTHONPATH": str(tmp_path)}
        return prove(Subject("test", PROVIDER, environment=environment, provider_options=options))

    return proof


def test_a_provider_that_is_listed_first_must_also_run_the_nodes(prove_with):
    assert prove_with(PLACEMENT, device_type="GPU").passed
    [finding] = judge_proof(prove_with(PLACEMENT, device_type="gpu"))
    assert "ran the probe on CPUExecutionProvider" in finding.evidence[0]


def test_the_cause_that_a_provider_printed_is_found_with_fallback_off(prove_with):
    [finding] = judge_proof(prove_with(NO_FALLBACK))
    assert (finding.cause, finding.component) == (Cause.LIBRARY_MISSING, "cudnn")


@pytest.mark.parametrize("ending", [Ending.RAISED, Ending.DIED, Ending.HUNG])
@pytest.mark.parametrize(("stage", "component"), [("import", "runtime"), ("session", "session"), ("run", "run")])
def test_a_failure_has_the_component_of_its_stage_and_quotes_no_name(ending, stage, component):
    said = "something new in /home/jdoe/app"
    finding = judge(HelperOutcome(PROVIDER, ProofStage(stage), ending, error=said, output=said, status=-11))
    quoted = " ".join(finding.evidence)
    assert finding.component == component and "something new" in quoted and "jdoe" not in quoted
