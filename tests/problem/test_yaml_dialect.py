"""Valid YAML 1.2 and JSON are read as a reader of those standards would."""

import json

import jsonschema
import pytest
import yaml

from maxent_cli.problem.loader import load, looks_like_problem
from maxent_cli.problem.schema import json_schema
from maxent_cli.problem.yaml_reader import read_documents


def plain(node):
    if isinstance(node, dict):
        return {key: plain(item) for key, item in node.items()}
    return [*map(plain, node)] if isinstance(node, list) else node.text


@pytest.mark.parametrize(
    ("text", "documents"),
    [
        ("%YAML 1.2\n# note\n---\na: 1\n", [{"a": "1"}]),
        ("# note\n%YAML 1.2\n%TAG ! tag:x,2000:\n---\na: 1\n...\n%YAML 1.2\n\n---\na: 2\n", [{"a": "1"}, {"a": "2"}]),
        ("a: 1\n... # end\na: 2\n...\n", [{"a": "1"}, {"a": "2"}]),
        ("---\na: 1\n---\n---\na: 2\n", [{"a": "1"}, {"a": "2"}]),
        ("a: 1\n\ufeff---\na: 2\n", [{"a": "1"}, {"a": "2"}]),
        ("a: x\u2028y\x85z\n", [{"a": "x\u2028y\x85z"}]),
        ("a:\n\t\n\t# note\n  -\tx\n", [{"a": ["x"]}]),
        ("a: !!seq [!!int 1, !!float '2']\n", [{"a": ["1", "2"]}]),
        ("a: '\\ud83d\\ude00'\n", [{"a": "\\ud83d\\ude00"}]),
    ],
)
def test_yaml(text, documents):
    assert [*map(plain, read_documents(text, "p.yaml"))] == documents


@pytest.mark.parametrize("options", [{}, {"indent": "\t"}, {"ensure_ascii": False}, {"separators": (",", ":")}])
def test_json(options):
    value = {"a": ["😀", "\\ud83d\\ude00", "\x7f\x92\u2029", "/"], "b": {"c": "é"}}
    assert [*map(plain, read_documents(json.dumps(value, **options), "p.json"))] == [value]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_byte_order_marks(tmp_path, encoding):
    (path := tmp_path / "p.yaml").write_bytes("\ufeffsupport: {é: 1..2}\r\n".encode(encoding))
    assert looks_like_problem(path)
    assert list(next(load(path)).document["support"]) == ["é"]


@pytest.mark.parametrize(
    "rest",
    [
        "constraints:\nparams:\nqueries:\nfeatures:\nstatistics:\ncandidates:\ntitle:",
        "constraints: [{margin: 2020, by: [2010], target: observed, within: }]",
        "params: {label: null}",
        "data: [{x: null}]",
    ],
)
def test_the_schema_accepts_what_is_read(tmp_path, rest):
    (path := tmp_path / "p.yaml").write_text(text := "support: {x: [none, null]}\n" + rest)
    assert not next(load(path)).errors
    jsonschema.validate(yaml.safe_load(text), json_schema())
