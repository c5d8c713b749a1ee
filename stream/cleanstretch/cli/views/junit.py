"""JUnit XML, as CI systems read it."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple
from xml.etree import ElementTree

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")


class TestCase(NamedTuple):
    group: str
    name: str
    result: Literal["pass", "failure", "error", "skipped"] = "pass"
    message: str = ""
    detail: str = ""
    seconds: float = 0


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def junit_report(suite_name: str, cases: Iterable[TestCase]) -> str:
    suite = ElementTree.Element("testsuite", name=suite_name)
    results = []
    for case in cases:
        results.append(case.result)
        element = ElementTree.SubElement(
            suite, "testcase", classname=_text(case.group), name=_text(case.name), time=f"{case.seconds:.3f}"
        )
        if case.result != "pass":
            ElementTree.SubElement(element, case.result, message=_text(case.message)).text = _text(
                case.detail
            )
        elif case.detail:
            ElementTree.SubElement(element, "system-out").text = _text(case.detail)
    totals = {"tests": len(results), "failures": results.count("failure"), "errors": results.count("error")}
    root = ElementTree.Element("testsuites")
    for element in (root, suite):
        element.attrib.update({name: str(total) for name, total in totals.items()})
    root.append(suite)
    ElementTree.indent(root)
    return str(ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True), "ascii")
