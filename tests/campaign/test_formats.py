"""Files that earlier releases wrote."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.campaign.goal import Goal
from hybridbayes.io.schema import decode, encode

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_format_2_opens_whole_and_is_not_changed(tmp_path):
    """It has an audit with rechecks, a rename, an undone erasure, and then a changed table."""
    expected = json.loads((FIXTURES / "campaign_2.json").read_text())
    path = Path(shutil.copy(FIXTURES / "campaign_2.sqlite", tmp_path))
    campaign = hb.Campaign(pd.DataFrame(**expected["rows"]), path=path)
    finished = campaign.finish()[["label", "source"]].fillna("")
    answers = campaign.answers_.drop(columns="time").fillna("")
    assert finished.to_dict("list") == expected["finished"]
    assert answers.to_dict("list") == expected["answers"]
    assert campaign.pending().index.tolist() == expected["pending"]
    assert campaign._now().record.places.changes == (10, 2, 1, (), ())
    assert campaign._now().next_audit(Goal(0.15)).risk == pytest.approx(0.05 * 0.02)
    assert set(hb.Campaign.read_labels(path)) == {"no", "ill"}
    assert path.read_bytes() == (FIXTURES / "campaign_2.sqlite").read_bytes()


def test_format_1_with_an_untold_second_audit_keeps_the_risk_that_the_first_spent(tmp_path):
    table = pd.DataFrame(json.loads((FIXTURES / "campaign_1.json").read_text())["rows"])
    with zipfile.ZipFile(FIXTURES / "campaign_1.zip") as archive:
        saved = json.loads(archive.read("campaign.json"))
    parts = dict(saved["state"]["value"])
    audit, (told, _) = decode(parts["audit"]), decode(parts["labels"])
    untold = [place for place, row in enumerate(audit["pool"]) if row not in told]
    parts["audit"] = encode(audit | {"earlier": 1, "drawn": pd.Index(untold[:20]).to_numpy()})
    saved["state"]["value"] = list(parts.items())
    with zipfile.ZipFile(tmp_path / "job.zip", "w") as archive:
        archive.writestr("campaign.json", json.dumps(saved))
    campaign = hb.Campaign.load(tmp_path / "job.zip", table)
    assert campaign._now().next_audit(Goal()).risk == pytest.approx(0.05 * 0.02)


def test_format_3_opens_with_its_search_and_its_grown_audit(tmp_path):
    expected = json.loads((FIXTURES / "campaign_3.json").read_text())
    path = shutil.copy(FIXTURES / "campaign_3.sqlite", tmp_path)
    campaign = hb.Campaign(pd.DataFrame(expected["rows"]), path=path)
    assert campaign.status().goal == Goal(find="yes", recall=0.8)
    assert campaign.status().audit_size == expected["audit_size"]
    assert campaign.pending().index.tolist() == expected["pending"]
    with pytest.warns(UserWarning, match="audited rows have no label"):
        assert campaign.finish().source.tolist() == expected["sources"]


def test_a_write_marks_a_file_of_format_2_as_too_new_for_its_release(tmp_path):
    expected = json.loads((FIXTURES / "campaign_2.json").read_text())
    path = shutil.copy(FIXTURES / "campaign_2.sqlite", tmp_path)
    hb.Campaign(pd.DataFrame(**expected["rows"]), path=path).add_class("unsure")
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (3,)
