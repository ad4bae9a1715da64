import dataclasses

import pytest

from hybridbayes.io.schema import GATHERING_FIELDS, RECORDS
from hybridbayes.labels.gathering import Gathering

ADVICE = "List them in io/schema.py, raise FORMAT_VERSION and add a step to migrations."


def fields_of(kind):
    return [field.name for field in dataclasses.fields(kind)]


@pytest.mark.parametrize("tag", RECORDS)
def test_the_format_lists_every_field(tag):
    kind, names = RECORDS[tag]
    own = fields_of(kind)
    if tag == "Spec":
        # Its kernels are not saved: `restore_spec` finds them by their constants.
        own = [n for n in own if n not in ("gathering", "kernels")] + list(GATHERING_FIELDS)
    assert sorted(names.split()) == sorted(own), f"{tag}'s fields have changed. {ADVICE}"


def test_the_format_lists_every_field_of_a_gathering():
    assert sorted(GATHERING_FIELDS.values()) == sorted(fields_of(Gathering)), ADVICE
