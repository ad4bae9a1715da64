"""Calls that are made twice, sheets that two people fill in, and tables that are handed back."""

import io

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from .jobs import TRUTH, X, answer, run, start

pytestmark = pytest.mark.usefixtures("no_fits")
OTHER = TRUTH.map({"yes": "no", "no": "yes"})


def fill_in(path, labels, copy, **columns):
    pd.read_csv(path, dtype=str).assign(label=list(labels), **columns).to_csv(copy, index=False)
    return copy


def audited(table=X, truth=TRUTH):
    campaign = start(table, truth[:30].reindex(table.index))
    answer(campaign, campaign.audit(100), truth)
    return campaign


def test_two_people_who_fill_in_one_sheet_give_two_readings(tmp_path):
    campaign = start(classes=["no", "yes"])
    rows = campaign.ask(4, path=tmp_path / "s.csv").index
    sheets = {
        "first": fill_in(tmp_path / "s.csv", TRUTH[rows], tmp_path / "1.csv"),
        "second": fill_in(
            tmp_path / "s.csv", [*TRUTH[rows[:3]], OTHER[rows[3]]], tmp_path / "2.csv"
        ),
    }
    for name in "first", "second", "first", "second":
        campaign.tell(sheets[name], by=name)
    campaign.tell(sheets["first"])
    assert campaign.status().people["count"].to_dict() == {"first": 4, "second": 4}
    assert campaign.labels_.dropna().to_dict() == TRUTH[rows[:3]].to_dict()
    assert list(campaign.recheck(by="third").index) == [rows[3]]


def test_a_note_that_is_added_to_a_told_sheet_is_kept_and_undoes_no_correction(tmp_path):
    campaign, path = start(classes=["no", "yes"]), tmp_path / "s.csv"
    rows = campaign.ask(2, path=path).index
    campaign.tell(fill_in(path, TRUTH[rows], path))
    campaign.tell(OTHER[rows[1:]])
    campaign.tell(fill_in(path, TRUTH[rows], path, note="blurred"))
    assert campaign.answers_.dropna(subset="note").row.tolist() == [rows[0]]
    assert campaign.labels_[rows].tolist() == [TRUTH[rows[0]], OTHER[rows[1]]]


def test_answers_without_a_name_stay_with_the_person_who_was_asked():
    campaign = start()
    batch = campaign.ask(5, by="reader")
    answer(campaign, batch)
    answer(campaign, batch)
    assert campaign.answers_.by.tolist() == ["reader"] * 5
    rows = answer(campaign, batch[:1], OTHER)
    assert campaign.labels_[rows].tolist() == OTHER[rows].tolist()


def test_a_recheck_that_is_told_twice_is_one_reading():
    campaign = audited()
    row = campaign.recheck().index[:1]
    campaign.tell(OTHER[row])
    campaign.tell(OTHER[row])
    assert campaign.labels_[row].isna().all()
    assert campaign.answers_.row.eq(row[0]).sum() == 2


@pytest.mark.parametrize("form", ["lines", "column", "names", "mask"])
def test_erasing_one_persons_answers_erases_no_others(form):
    table, truth = X.reset_index(drop=True), TRUTH.reset_index(drop=True)
    campaign = start(table)
    campaign.tell(truth[:10].to_dict(), by="careful")
    campaign.tell(truth[10:15].to_dict(), by="careful")
    campaign.tell(truth[100:105], by="hasty")
    theirs = campaign.answers_.query("by == 'hasty'")
    mask = pd.Series([False, *[True] * 5], [0, *range(100, 105)])
    forms = {"lines": theirs, "column": theirs.row, "names": pd.Series(range(100, 105))}
    campaign.erase(forms.get(form, mask))
    assert campaign.labels_.dropna().index.tolist() == list(range(15))


@pytest.mark.parametrize("form", ["labels", "no probability", "renamed", "joined"])
def test_no_guess_of_a_laxer_finish_becomes_a_given_label(form):
    table = X.assign(source="web")
    campaign = audited(table)
    before, done = campaign.labels_, campaign.finish(error=0.3)
    plain = pd.read_csv(io.StringIO(done.to_csv(index=False))).set_axis(X.index)
    forms = {
        "labels": done.label,
        "no probability": plain[["label", "source"]],
        "renamed": plain.rename(columns={"source": "origin"}),
        "joined": table.join(plain.rename(columns={"source": "source_y"})),
    }
    campaign.tell(forms[form])
    assert campaign.labels_.equals(before)


def test_an_earlier_finished_table_gives_no_label_after_the_audit_was_erased():
    campaign = audited()
    done = campaign.finish()
    campaign.erase(campaign.labels_.dropna().index[30:])
    campaign.tell(done.label)
    assert campaign.labels_.count() == 30


def test_a_finished_table_that_lost_its_index_is_refused():
    order = np.random.default_rng(0).permutation(len(X))
    campaign = audited(X.set_axis(order), TRUTH.set_axis(order))
    with pytest.raises(ValueError, match="another index"):
        campaign.tell(campaign.finish().reset_index(drop=True))


def test_a_copys_old_label_is_no_answer():
    table = pd.concat([X[:50], X[:50]], ignore_index=True)
    campaign = start(table, TRUTH[:50].reset_index(drop=True).reindex(table.index))
    done = campaign.finish()
    campaign.tell({0: OTHER.iloc[0]})
    campaign.tell(done)
    assert campaign.finish().loc[50].tolist() == [OTHER.iloc[0], 1.0, "copy"]


def test_a_table_with_a_finished_tables_headings_is_not_taken_for_one(tmp_path):
    table = X.assign(label=OTHER, source="web", probability=0.5)
    campaign = start(table)
    batch = campaign.ask(6).assign(answer=TRUTH)
    campaign.tell(batch[:3])
    batch[3:].to_csv(tmp_path / "own.csv")
    campaign.tell(tmp_path / "own.csv")
    assert campaign.labels_.dropna().to_dict() == TRUTH[batch.index].to_dict()


def test_columns_may_differ_only_in_case(tmp_path):
    campaign, path = start(X.assign(X0=X.x1 * 2)), tmp_path / "s.csv"
    rows = campaign.ask(4, path=path).index
    campaign.tell(fill_in(path, TRUTH[rows], path))
    assert campaign.labels_.dropna().to_dict() == TRUTH[rows].to_dict()


@pytest.mark.parametrize("names", [["site", "day"], None])
def test_a_users_own_file_names_rows_by_several_levels(names, tmp_path):
    index = pd.MultiIndex.from_product(
        [["a", "b"], pd.date_range("2024", periods=300)], names=names
    )
    campaign, truth = start(X.set_axis(index)), TRUTH.set_axis(index)
    truth[295:305].rename("label").to_csv(tmp_path / "own.csv")
    campaign.tell(tmp_path / "own.csv")
    assert campaign.labels_.dropna().to_dict() == truth[295:305].to_dict()


def test_the_rest_of_a_batch_without_its_index_labels_no_other_row():
    table, truth = X.set_axis(range(599, -1, -1)), TRUTH.set_axis(range(599, -1, -1))
    campaign = start(table)
    answer(campaign, campaign.ask(10)[:4], truth)
    with pytest.raises(ValueError, match="rows 0 to 5"):
        campaign.tell(pd.Series(truth[campaign.next().index].to_numpy()))


def test_the_loop_ends_if_an_audit_draws_only_rows_that_nobody_could_label():
    campaign = start(y=TRUTH[:579].reindex(X.index))
    campaign.tell(pd.Series("?", X.index[579:599]))
    run(campaign, TRUTH)
    assert campaign.status().advice == "done"


def test_labels_follow_common_rows_into_a_cut_and_renumbered_table(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"age": rng.integers(20, 80, 150), "ward": rng.choice(list("abcdef"), 150)}
    table = pd.DataFrame(columns | {"level": rng.normal(size=150).round(2)})
    truth = TRUTH[:150].reset_index(drop=True)
    start(table, truth, path=tmp_path / "job")
    later = hb.Campaign.load(tmp_path / "job", table[20:].reset_index(drop=True))
    assert later.labels_.tolist() == truth[20:].tolist()


def test_a_new_campaign_takes_only_peoples_labels_from_a_finished_table():
    old, new = audited(), start()
    new.tell(old.finish())
    assert new.labels_.equals(old.labels_)


def test_a_column_of_labels_comes_back_from_its_own_file(tmp_path):
    campaign = start()
    TRUTH[5:9].rename("label").to_csv(tmp_path / "own.csv")
    campaign.tell(tmp_path / "own.csv")
    assert campaign.labels_.dropna().to_dict() == TRUTH[5:9].to_dict()


def test_a_third_reading_that_is_told_twice_leaves_the_dispute():
    campaign = audited()
    rows = campaign.recheck().index
    campaign.tell(TRUTH[rows].mask(rows == rows[0], OTHER))
    third = pd.Series("other", campaign.recheck().index)
    campaign.tell(third)
    campaign.tell(third)
    assert rows[0] in campaign.status().disputed
    campaign.tell(TRUTH[rows[:1]])
    assert campaign.labels_[rows[0]] == TRUTH[rows[0]]


def test_the_first_rows_may_be_told_twice_while_another_batch_is_out():
    campaign, truth = start(X.reset_index(drop=True)), TRUTH.reset_index(drop=True)
    first, _ = campaign.ask(5, by="first"), campaign.ask(5, by="second")
    answer(campaign, first, truth)
    answer(campaign, first, truth)
    assert campaign.answers_.row.tolist() == [0, 1, 2, 3, 4]


def test_the_finished_labels_beside_the_tables_cells_give_no_guess():
    campaign = audited()
    done = campaign.finish()
    campaign.tell(X.assign(label=done.label.fillna(TRUTH).to_numpy()))
    assert done.source.eq("model").any()
    assert campaign.labels_.isna().equals(done.source.eq("model"))
