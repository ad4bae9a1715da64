import dataclasses

import pytest

from hybridbayes.io.schema import RECORDS


@pytest.mark.parametrize("tag", RECORDS)
def test_the_format_lists_every_field(tag):
    kind, names = RECORDS[tag]
    own = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else None
    assert sorted(names.split()) == sorted(own or kind._fields), (
        f"{tag}'s fields have changed. List them in RECORDS, raise FORMAT_VERSION and add a step "
        "to migrations."
    )
