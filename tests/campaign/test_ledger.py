"""The file, the people who share it, and changes of mind."""

import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.campaign.goal import Goal

from .jobs import TRUTH, X, answer, read, start

pytestmark = pytest.mark.usefixtures("no_fits")
FIXTURES = Path(__file__).parents[1] / "fixtures"
TELLER = """
import sys, numpy as np, pandas as pd, hybridbayes as hb
path, name, first, step = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
campaign = hb.Campaign(pd.DataFrame({"x": np.arange(4000) * 0.37}), path=path)
print("ready", flush=True)
input()
for row in range(first, first + int(sys.argv[5]), step):
    campaign.tell({r: "ab"[r % 2] for r in range(row, row + step)}, by=name)
    print(row + step, flush=True)
"""


def tellers(path, *jobs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", TELLER, str(path)]
    started = [subprocess.Popen([*command, *map(str, job)], **pipes) for job in jobs]
    assert [each.stdout.readline() for each in started] == ["ready\n"] * len(jobs)
    for each in started:
        print(file=each.stdin, flush=True)
    return started


@pytest.mark.slow
def test_four_processes_that_tell_at_once_lose_nothing(tmp_path):
    for each in tellers(tmp_path / "job", *[(f"p{j}", 100 * j, 1, 60) for j in range(4)]):
        each.communicate()
        assert each.returncode == 0
    expected = {row: "ab"[row % 2] for j in range(4) for row in range(100 * j, 100 * j + 60)}
    assert hb.Campaign.read_labels(tmp_path / "job").to_dict() == expected


@pytest.mark.slow
def test_a_killed_process_loses_nothing_that_it_acknowledged(tmp_path):
    (teller,) = tellers(tmp_path / "job", ("p", 0, 10, 4000))
    for _ in range(25):
        teller.stdout.readline()
    teller.kill()
    acknowledged = max([250, *map(int, teller.communicate()[0].split())])
    labels = hb.Campaign.read_labels(tmp_path / "job")
    assert acknowledged < 4000
    assert len(labels) in (acknowledged, acknowledged + 10)


def test_a_write_that_fails_changes_nothing(tmp_path, monkeypatch):
    campaign = start(path=tmp_path / "job")

    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with monkeypatch.context() as patch:
        patch.setattr("hybridbayes.campaign.ledger.database.Database.last", lambda s: None)
        patch.setattr("hybridbayes.campaign.ledger.database.Database.add", fail)
        with pytest.raises(OSError, match="disk is full"):
            campaign.tell(TRUTH[:3])
    assert campaign.labels_.count() == 0


def test_each_sees_the_others_answers_and_gets_other_rows(tmp_path):
    one, other = start(path=tmp_path / "job"), start(path=tmp_path / "job")
    hers, his = one.next(by="a"), other.next(by="b")
    assert hers.index.intersection(his.index).empty
    assert other.next(by="A ").equals(hers)
    answer(one, hers[:4])
    assert other.labels_.count() == 4
    assert other.status().people.loc["a", ["count", "pending"]].tolist() == [4, 6]
    assert len(other.pending()) == 16


def test_running_the_first_cell_again_undoes_nothing(tmp_path):
    y = TRUTH[:10].reindex(X.index)
    campaign = start(y=y, path=tmp_path / "job", classes=["no", "yes"])
    campaign.tell({"0000": "yes", "0020": "no"})
    campaign.erase("0001")
    campaign.rename({"no": "nay"})
    content = (tmp_path / "job").read_bytes()
    again = start(y=y, path=tmp_path / "job", classes=["no", "yes"])
    assert again.labels_.equals(campaign.labels_)
    assert (tmp_path / "job").read_bytes() == content


def test_saving_merges_unless_it_is_told_to_overwrite(tmp_path):
    hb.Campaign(X, error=0.2).save(path := tmp_path / "job")
    one, other = hb.Campaign.load(path, X), hb.Campaign.load(path, X[::-1])
    one.tell(TRUTH[:10])
    other.tell(TRUTH[20:30])
    assert hb.Campaign.read_labels(path).empty
    for campaign in one, other, hb.Campaign(X), one:
        campaign.save(path)
    assert hb.Campaign.read_labels(path).to_dict() == one.labels_.dropna().to_dict()
    assert one.labels_.count() == len(one.answers_) == 20
    assert len(hb.Campaign.load(path, X).audit()) < 50
    start(y=TRUTH[:2].reindex(X.index)).save(path, overwrite=True)
    assert len(hb.Campaign.read_labels(path)) == 2


def test_copies_that_never_met_merge_across_tables(tmp_path):
    start(y=TRUTH[:5].reindex(X.index)).save(tmp_path / "job")
    later = X[::-1].reset_index(drop=True)
    start(later, pd.Series(["yes"]).reindex(later.index)).save(tmp_path / "job")
    expected = {599 - j: label for j, label in enumerate(TRUTH[:5])} | {0: "yes"}
    assert hb.Campaign.read_labels(tmp_path / "job").to_dict() == expected


def test_a_file_that_was_deleted_or_rolled_back_gets_everything_again(tmp_path):
    campaign = start(path=(path := tmp_path / "job"))
    earlier = path.read_bytes()
    for j, spoil in enumerate([path.unlink, lambda: path.write_bytes(earlier)]):
        campaign.tell(TRUTH[2 * j : 2 * j + 1])
        spoil()
        campaign.tell(TRUTH[2 * j + 1 : 2 * j + 2])
        assert len(hb.Campaign.read_labels(path)) == 2 * j + 2


@pytest.mark.parametrize("kind", ["text", "database", "archive", "cut short"])
def test_a_file_that_is_something_else_is_refused_and_kept(kind, tmp_path):
    path = tmp_path / "file"
    if kind == "database":
        connection = sqlite3.connect(path)
        connection.execute("CREATE TABLE events (a)")
        connection.close()
    elif kind == "archive":
        X.to_csv(path, compression="zip")
    elif kind == "text":
        X.to_csv(path)
    else:
        start().save(path)
        path.write_bytes(path.read_bytes()[:9000])
    content = path.read_bytes()
    for call in start().save, hb.Campaign.read_labels, lambda p: start(path=p):
        with pytest.raises(ValueError, match="not a saved campaign"):
            call(path)
    with pytest.raises(ValueError, match="not a saved campaign"):
        start().save(path, overwrite=True)
    assert path.read_bytes() == content


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    start().save(tmp_path / "job")
    connection = sqlite3.connect(tmp_path / "job")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    with pytest.raises(ValueError, match="Upgrade"):
        hb.Campaign.load(tmp_path / "job", X)


def test_the_file_holds_no_cell(tmp_path):
    table = X.assign(ward=["planted north", "planted south"] * 300)
    campaign = start(table, TRUTH[:20].reindex(X.index), path=tmp_path / "job")
    answer(campaign, campaign.audit())
    content = (tmp_path / "job").read_bytes()
    assert b"planted" not in content
    assert not any(x.tobytes() in content or str(x)[:12].encode() in content for x in X.x0.values)


def test_a_campaign_can_be_pickled():
    campaign = start(y=TRUTH[:4].reindex(X.index))
    assert pickle.loads(pickle.dumps(campaign)).labels_.equals(campaign.labels_)


def test_readings_that_differ_go_to_a_third_person_and_stop_at_three():
    campaign = start()
    for name, labels in {"a": ["no", "no", "no"], "b": ["yes", "yes", "no"]}.items():
        campaign.tell(pd.Series(labels, X.index[:3]), by=name)
    campaign.tell({"0009": "no"}, by="c")
    assert campaign.labels_[:3].isna().tolist() == [True, True, False]
    assert campaign.status().advice == "recheck"
    assert campaign.recheck(by="a").empty
    assert set(campaign.recheck(by="c").index) == {"0000", "0001"}
    campaign.tell({"0000": "yes", "0001": "other"})
    status = campaign.status()
    assert campaign.labels_["0000"] == "yes"
    assert list(status.disputed) == ["0001"]
    assert status.people.agreement.tolist() == pytest.approx([1 / 3, 2 / 3, 1 / 2])
    assert campaign.recheck().empty
    assert "disputed" in str(status)


def test_a_team_finishes_with_slips_and_nobody_shares_a_new_row(tmp_path):
    team = {name: start(path=tmp_path / "job") for name in "abc"}
    rng, first_readers = np.random.default_rng(0), []
    while team["a"].status().advice != "done":
        batches = {name: campaign.next(25, by=name).index for name, campaign in team.items()}
        assert pd.Index(np.concatenate(list(batches.values()))).is_unique
        for name, rows in batches.items():
            team[name].tell(read(TRUTH, rows, 0.1, rng), by=name)
            first_readers += [name] * len(rows)
    answers = team["b"].answers_
    assert answers.by.tolist() == first_readers
    assert answers.groupby("row").size().max() == 3
    assert set(team["c"].finish().source) == {"given", "model"}


def test_rows_that_nobody_can_label_end_the_loop():
    campaign = start(X[:15])
    while len(batch := campaign.next()):
        campaign.tell(TRUTH[batch.index].mask(batch.index == "0003"))
    assert list(campaign.status().cannot_say) == ["0003"]
    assert campaign.finish().source.value_counts().to_dict() == {"given": 14, "todo": 1}


def test_renaming_merges_and_is_undone():
    campaign = start(y=pd.Series(["cat", "dog", "hound"], X.index[:3]).reindex(X.index))
    campaign.tell({"0001": "hound"}, by="a")
    for _ in range(2):
        campaign.rename({"hound": "dog"})
    campaign.tell({"0005": "Hound"})
    assert campaign.status().counts == {"cat": 1, "dog": 3}
    for _ in range(2):
        campaign.undo()
    assert campaign.status().counts == {"cat": 1, "hound": 1}
    campaign.rename({"cat": "hound", "hound": "cat"})
    assert campaign.labels_[["0000", "0002"]].tolist() == ["hound", "cat"]
    with pytest.raises(ValueError, match="not one of the classes"):
        campaign.rename({"bird": "cat"})


def test_undo_takes_back_ones_own_change_and_makes_its_rows_pending(tmp_path):
    one, other = start(path=tmp_path / "job"), start(path=tmp_path / "job")
    with pytest.raises(ValueError, match="nothing to undo"):
        one.undo()
    rows = answer(one, one.ask(5))
    other.tell(TRUTH[-3:])
    one.undo()
    assert other.pending().index.equals(rows)
    assert other.labels_.count() == 3


def test_answers_say_who_when_and_why():
    campaign, before = start(), pd.Timestamp.now("UTC")
    for _ in range(2):
        campaign.tell(X[:2].assign(label=["no", "?"], note=[None, "blurred"]), by="a")
    answers = campaign.answers_
    assert list(answers) == ["row", "label", "by", "time", "note"]
    expected = [["0000", "no", "a", ""], ["0001", "", "a", "blurred"]]
    assert answers.drop(columns="time").fillna("").to_numpy().tolist() == expected
    assert answers.time.between(before, pd.Timestamp.now("UTC")).all()


@pytest.mark.parametrize("attached", [True, False])
def test_format_1_is_converted_by_the_first_write_and_kept(attached, tmp_path):
    expected = json.loads((FIXTURES / "campaign_1.json").read_text())
    table, path = pd.DataFrame(expected["rows"]), tmp_path / "job.zip"
    content = Path(shutil.copy(FIXTURES / "campaign_1.zip", path)).read_bytes()
    campaign = hb.Campaign(table, path=path) if attached else hb.Campaign.load(path, table)
    done, p = campaign.finish(error=0.1), campaign.estimator_.predict_proba(table)
    assert campaign.status().counts == hb.Campaign.read_labels(path).value_counts().to_dict()
    assert (path.read_bytes(), len(list(tmp_path.iterdir()))) == (content, 1)

    row = done.source.eq("model").idxmax()
    campaign.tell(done.label[[row]].to_dict())
    if not attached:
        campaign.save(path)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["job.zip", "job.zip.format1"]
    assert (tmp_path / "job.zip.format1").read_bytes() == content
    again = hb.Campaign(table[::-1], path=path)
    assert again.finish(error=0.1).drop(row).sort_index().equals(done.drop(row))
    np.testing.assert_array_equal(again.estimator_.predict_proba(table), p)
    assert again._now().next_audit(Goal(0.1)).risk == pytest.approx(0.05 * 0.02)
