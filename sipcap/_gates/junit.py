"""Gates as JUnit XML, which CI servers show as tests."""

from xml.etree import ElementTree

from sipcap._gates.gate import Gate
from sipcap._printable import printable


def junit_xml(suite_name: str, gates: list[Gate], warnings: list[str]) -> str:
    """XML cannot hold control characters even as entities, so `printable` spells them out."""
    counts = {
        "tests": str(len(gates) or 1),
        "failures": str(sum(not gate["passed"] for gate in gates)),
        "errors": "0",
    }
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name=suite_name, skipped=str(int(not gates)))
    for gate in gates:
        case = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=printable(gate["name"]))
        reason = printable(gate["reason"])
        if gate["passed"]:
            ElementTree.SubElement(case, "system-out").text = reason
        else:
            ElementTree.SubElement(case, "failure", message=reason).text = reason
    if not gates:
        case = ElementTree.SubElement(suite, "testcase", classname=suite_name, name="gate")
        ElementTree.SubElement(case, "skipped", message="No gate was set, so nothing was checked.")
    if warnings:
        ElementTree.SubElement(suite, "system-err").text = "\n".join(map(printable, warnings))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'
