"""Score `explain` on a file of labelled logs: python scripts/score_logs.py FILE.jsonl

Each line is an object with the `log`, its `cause` ("none" for a harmless or unrelated one), and optionally an `id`,
other defensible causes in `also_ok`, and names that the answer must repeat in `must_mention`.
"""

import argparse
import json
from pathlib import Path

from ortdoctor import explain
from ortdoctor.findings import Severity


def fault(case):
    """What is wrong with the answer to one case, or None."""
    alarms = [finding for finding in explain(case["log"]).findings if finding.severity is not Severity.INFO]
    cause = alarms[0].cause.value if alarms else "none"
    if cause not in (case["cause"], *case.get("also_ok", ())):
        return f"{cause}, not {case['cause']}"
    answer = " ".join([alarms[0].summary, *alarms[0].evidence, alarms[0].remedy]) if alarms else ""
    missing = [name for name in case.get("must_mention", ()) if name not in answer]
    return f"does not mention {', '.join(missing)}" if missing else None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    lines = parser.parse_args().file.read_text(encoding="utf-8-sig").split("\n")
    cases = [{"id": f"line {number}", **json.loads(line)} for number, line in enumerate(lines, 1) if line.strip()]
    wrong = [(case, problem) for case in cases if (problem := fault(case))]
    for case, problem in wrong:
        print(f"{case['id']}: {problem}")
    quiet = sum(case["cause"] == "none" for case in cases)
    false_alarms = sum(case["cause"] == "none" for case, _ in wrong)
    print(f"{len(cases) - len(wrong)} of {len(cases)} right; {false_alarms} false alarms on {quiet} labelled none")


if __name__ == "__main__":
    main()
