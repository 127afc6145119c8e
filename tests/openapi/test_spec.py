import codecs
import json

import pytest

import callgym
from callgym.openapi import flatten, read_spec
from tests.apis.inferred.service.specs import CLINIC, TEXT, operation, spec, thing


def pets(reference):
    return json.dumps(spec({"GET /pets/{id}": operation({"$ref": reference})}))


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_a_file_saved_on_windows_reads_as_the_clean_one(tmp_path, suffix):
    clean = read_spec(CLINIC).document
    text = CLINIC.read_text() if suffix == ".yaml" else json.dumps(clean, indent=1)
    (path := tmp_path / f"clinic{suffix}").write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    assert read_spec(path).document == clean


def test_references_to_files_beside_the_spec_are_followed(tmp_path):
    (tmp_path / "my schemas").mkdir()
    (tmp_path / "api.json").write_text(pets("./my%20schemas/Pet.yaml"))
    (tmp_path / "my schemas/Pet.yaml").write_text(
        "properties: {id: {$ref: 'parts.json#/Id'}, mother: {$ref: Pet.yaml}}"
    )
    (tmp_path / "my schemas/parts.json").write_text(json.dumps({"Id": {"$ref": "#/Text"}, "Text": TEXT}))
    parsed = read_spec(tmp_path / "api.json")
    pet = flatten(parsed, parsed.endpoints["GET /pets/{id}"].response(200))
    assert pet["x-name"] == flatten(parsed, pet["properties"]["mother"])["x-name"] == "Pet"
    assert flatten(parsed, pet["properties"]["id"])["type"] == "string"


@pytest.mark.parametrize("reference", ["../outside.json", "link.json", "missing.json", "http://127.0.0.1:1/pet.json"])
def test_nothing_outside_the_specs_folder_is_read(tmp_path, reference):
    (folder := tmp_path / "api").mkdir()
    (tmp_path / "outside.json").write_text(json.dumps(thing(id=TEXT)))
    (folder / "link.json").symlink_to(tmp_path / "outside.json")
    (folder / "api.json").write_text(pets(reference))
    with pytest.raises(callgym.CallgymError, match="nothing else is read or fetched"):
        callgym.from_openapi(folder / "api.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('swagger: "2.0"\npaths: {}', "it has no operations"),
        ("openapi: 3.0.0\npaths: {}", "no operations"),
        ("openapi: 3.0.0\npaths: [a]", "not laid out as OpenAPI asks"),
        ("openapi: 3.0.0\npaths: {a: [", "line "),
        (pets("#/components/schemas/Pet"), "points at nothing"),
    ],
)
def test_a_file_that_cannot_be_a_service_is_refused_with_the_cause(cli, tmp_path, text, cause):
    (path := tmp_path / "api.yaml").write_text(text)
    printed = cli("list", path)
    assert printed.code == 2 and cause in printed.err and "api.yaml" in printed.err
