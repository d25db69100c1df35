"""JUnit XML: a suite for each model and a test case for each of its targets."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from graphcheck.report.wording import problem_text, suppression_text
from graphcheck.results.gate import GateResult, ModelResult
from graphcheck.results.inspection import Inspection
from graphcheck.results.problems import Problem
from graphcheck.text import printable


def render(result: GateResult) -> str:
    root = Element("testsuites", name="graphcheck")
    for model in result.models:
        suite = SubElement(root, "testsuite", name=printable(model.path))
        _add_cases(suite, model, result.fail_on)
        _count(suite)
    _count(root)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_cases(suite: Element, model: ModelResult, fail_on: str) -> None:
    def case(name: str) -> Element:
        return SubElement(suite, "testcase", classname=printable(model.path), name=printable(name))

    if model.error:
        message = printable(model.error.message)
        error = SubElement(case("read the model"), "error", message=message, type=model.error.kind)
        error.text = printable(str(model.error))
    if model.inspection is None:
        return
    texts = {id(problem): _text(problem, model.inspection) for problem in model.problems}
    groups = {
        verdict.title: [p for p in model.problems if verdict.name in p.versions]
        for verdict in model.inspection.targets
    }
    if regressions := [problem for problem in model.problems if not problem.versions]:
        groups["baseline"] = regressions
    for name, problems in groups.items():
        element = case(name)
        failing = [problem for problem in problems if problem.fails(fail_on)]
        others = [problem for problem in problems if not problem.fails(fail_on)]
        if failing:
            first = failing[0].finding
            more = f" (and {len(failing) - 1} more)" if len(failing) > 1 else ""
            message = printable(first.message) + more
            failure = SubElement(element, "failure", message=message, type=first.rule)
            failure.text = "\n\n".join(texts[id(problem)] for problem in failing)
        if others:
            SubElement(element, "system-out").text = "\n\n".join(texts[id(p)] for p in others)


def _text(problem: Problem, inspection: Inspection) -> str:
    heading = f"{problem.finding.severity} {problem.finding.rule}"
    if problem.suppressed_by:
        heading += f" ({suppression_text(problem)})"
    return "\n".join(map(printable, [heading, *problem_text(problem, inspection)]))


def _count(element: Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))
