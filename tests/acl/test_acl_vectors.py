"""The outputs of the real Arm Compute Library: one test for each case and back end."""

import pytest
from support import missing

from acl import cases, registry, tolerance

pytestmark = pytest.mark.acl_vectors
RECORDS = cases.records()


def test_the_cases_are_there_and_every_adapter_has_some():
    if not RECORDS:
        missing(f"no cases.json in {cases.FOLDER}; name its folder in LANEWISE_ACL_VECTORS")
    assert registry.adapters().keys() <= {record["op"] for record in RECORDS}


@pytest.mark.parametrize("record", RECORDS, ids=[record["id"] for record in RECORDS])
def test_case(record, device, ledger):
    adapter = registry.adapters().get(record["op"]) or registry.lacking(record["op"])
    case = cases.Case.on(device, record)
    results = adapter(case, **case.inputs)
    results = results if isinstance(results, dict) else {"out": results}
    assert results.keys() == case.outputs.keys()
    assert {x.device for x in results.values()} == {device}

    got = {name: x.numpy() for name, x in results.items()}
    for array in got.values():
        ledger.note(array)
    want = {name: cases.stored(record, x["key"]) for name, x in record["outputs"].items()}
    if "unmatched_fraction" in record["tolerance"]:
        tolerance.assert_keypoints_match(got, want, record["tolerance"])
        return
    for name, entry in record["outputs"].items():
        assert results[name].quantization == case.outputs[name].quantization
        mask = cases.stored(record, entry["valid_mask_key"]) if "valid_mask_key" in entry else None
        parts = tolerance.defined_parts(got[name], want[name], entry.get("valid_region"), mask)
        tolerance.assert_elements_match(*parts, record["tolerance"])
