"""`udf conformance` judges the runner."""

from xml.etree import ElementTree

from programs import UDF, execute


def test_no_case_fails_and_only_optional_ones_are_skipped(socket_path, tmp_path):
    report = tmp_path / "report.xml"
    execute(UDF, "conformance", "--connect", f"unix:{socket_path}", "--junit", report)

    cases = list(ElementTree.parse(report).iter("testcase"))
    reasons = [skip.get("message") for case in cases for skip in case.iter("skipped")]
    assert len(cases) - len(reasons) >= 150
    assert all("does not offer" in reason or "optional script" in reason for reason in reasons)
    assert not any(reason.endswith(("end_of_data", "describe")) for reason in reasons)
