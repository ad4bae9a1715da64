"""Sheets and frames that come back, and the labels in them."""

import io

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

import hybridbayes as hb

from .jobs import TRUTH, X, start

pytestmark = pytest.mark.usefixtures("no_fits")
TEXTS = [
    "=1+1",
    "+44 20",
    "@home",
    "café, “très” bon;\nmerci",
    "007",
    "None",
    "1-2",
    "a long note " * 40,
]
TABLE = X[:40].assign(
    text=TEXTS * 5,
    day=pd.date_range("2024-03-01", periods=40),
    urgent=[True, False] * 20,
    note="theirs",
    card=np.arange(40) + 4_000_123_412_341_234_500,
)
CLASSES = ["01", "02", "None", "négatif"]
ANSWERS = pd.Series(CLASSES * 2, X.index[:8])


def handed_out(sheet, **options):
    """A campaign, and its sheet of eight rows with the answers filled in."""
    campaign = hb.Campaign(TABLE, random_state=0, **options)
    campaign.ask(8, by="a", path=sheet)
    read = pd.read_excel if sheet.suffix == ".xlsx" else pd.read_csv
    return campaign, read(sheet, dtype=str, keep_default_na=False).assign(label=ANSWERS.to_numpy())


@pytest.fixture(autouse=True)
def estimator(monkeypatch):
    """The table's odd columns are for the sheets, and not for a model."""
    ignoring = hb.HybridClassifier(columns={"text": "ignore", "card": "ignore"})
    monkeypatch.setattr("hybridbayes.campaign.opening.HybridClassifier", lambda: ignoring)


def respelled(sheet):
    numbers = {n: sheet[n].astype(float).round(2).astype(str).str.replace(".", ",") for n in X}
    days = pd.to_datetime(sheet.day).dt.strftime("%d.%m.%Y")
    return sheet.assign(
        **numbers,
        row=sheet.row.astype(int),
        day=days,
        urgent=["WAHR", "FALSCH"] * 4,
        card="4,00012E+18",
        text=sheet.text.replace({"007": "7", "1-2": "02-Jan"}),
        label=sheet.label.replace({"01": "1", "02": "2"}),
    )


SAVINGS = {
    "plain": lambda s: s.to_csv(index=False).encode(),
    "sorted": lambda s: s[::-1].to_csv(index=False).encode("utf-8-sig"),
    "tabs": lambda s: s.to_csv(index=False, sep="\t").encode("utf-16"),
    "a German Excel": lambda s: respelled(s).to_csv(index=False, sep=";").encode("cp1252"),
    "titles": lambda s: f"Batch 3,,\n\n{s.to_csv(index=False)},,,\n,,,done\n".encode(),
    "spare columns": lambda s: s.iloc[:, ::-1].assign(comment="see me").to_csv().encode(),
    "few columns": lambda s: s[["sheet key", "label"]].to_csv(index=False).encode(),
    "no key": lambda s: s.drop(columns="sheet key").to_csv(index=False).encode(),
    "headings": lambda s: s.rename(columns=lambda n: f" {n.upper()}").to_csv(index=False).encode(),
    "pasted twice": lambda s: (s[:3].to_csv(index=False) + s.to_csv(index=False)).encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_csv_file_gives_the_same_labels_however_it_was_saved(saving, tmp_path):
    campaign, sheet = handed_out(path := tmp_path / "batch.csv", classes=CLASSES)
    path.write_bytes(SAVINGS[saving](sheet))
    campaign.tell(path)
    assert campaign.labels_.dropna().to_dict() == ANSWERS.to_dict()
    assert set(campaign.answers_.by) == {"a"}


def test_a_workbook_has_a_drop_down_and_no_formula_and_comes_back(tmp_path):
    campaign, _ = handed_out(path := tmp_path / "batch.xlsx", classes=CLASSES)
    book = load_workbook(path)
    sheet = book.worksheets[0]
    (rule,) = sheet.data_validations.dataValidation
    assert (rule.formula1, str(rule.sqref)) == ("classes!$A$1:$A$5", "B2:B9")
    assert [cell.value for cell in book["classes"]["A"]] == [*CLASSES, "?"]
    assert [cell.value for cell in sheet["G"][1:]] == TEXTS
    assert all(cell.data_type == "s" and cell.alignment.wrap_text for cell in sheet["G"])
    sheet["B2"], sheet["B3"], sheet["B4"], sheet["C4"] = 1, "none ", "?", "illegible"
    book.save(path)
    campaign.tell(str(path))
    assert campaign.labels_.dropna().to_dict() == {"0000": "01", "0001": "None"}
    assert list(campaign.pending().index) == list(X.index[3:8])
    assert campaign.answers_.note.iloc[-1] == "illegible"


def test_a_csv_file_starts_no_formula(tmp_path):
    _, sheet = handed_out(tmp_path / "batch.csv")
    assert sheet.text[:3].tolist() == ["'=1+1", "'+44 20", "'@home"]
    assert sheet.x0.astype(float).tolist() == pytest.approx(X.x0[:8].tolist())


def test_the_first_classes_keep_their_spelling(tmp_path):
    campaign, sheet = handed_out(path := tmp_path / "batch.csv")
    sheet.to_csv(path, index=False)
    campaign.tell(path)
    assert list(campaign.status().counts) == CLASSES


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.assign(**{"sheet key": s["sheet key"][::-1].values}), "Line 2 .*sorted"),
        (lambda s: s.assign(text=s.text[::-1].values), "column 'text'"),
        (lambda s: s.rename(columns={"label": "class"}), "no column headed 'label'"),
        (lambda s: s.assign(label="", verdict="01"), "'01' under 'verdict'"),
        (lambda s: s.assign(label=["01"] * 7 + ["03"]), "'03' is not one of"),
        (lambda s: pd.concat([s, s[:1].assign(label="02")]), "two labels"),
        (lambda s: pd.concat([s, pd.DataFrame({"label": ["01"]})]), "Line 10 .*no row's name"),
    ],
)
def test_a_spoiled_sheet_names_the_cause_and_changes_nothing(spoil, message, tmp_path):
    campaign, sheet = handed_out(path := tmp_path / "batch.csv", classes=CLASSES)
    spoil(sheet).to_csv(path, index=False)
    with pytest.raises(ValueError, match=message):
        campaign.tell(path)
    assert campaign.answers_.empty


def test_an_old_encoding_makes_no_class_of_garbled_letters(tmp_path):
    campaign, sheet = handed_out(path := tmp_path / "batch.csv")
    sheet[["sheet key"]].assign(label="нет").to_csv(path, index=False, encoding="cp1251")
    with pytest.raises(ValueError, match="old encoding"):
        campaign.tell(path)


def test_a_sheet_that_comes_back_again_is_no_second_reading(tmp_path):
    campaign, sheet = handed_out(path := tmp_path / "batch.csv")
    sheet[:4].to_csv(path, index=False)
    campaign.tell(path)
    campaign.tell({"0000": "02"}, by="a")
    campaign.tell({"0001": "01"}, by="b")
    assert list(campaign.recheck(by="a").index) == ["0001"]
    sheet.to_csv(path, index=False)
    campaign.tell(path)
    assert campaign.labels_[:3].fillna("").tolist() == ["02", "", "None"]
    assert list(campaign.pending().index) == ["0001"]


def test_a_sheet_finds_its_rows_in_a_table_that_changed_meanwhile(tmp_path):
    handed_out(path := tmp_path / "batch.csv", path=tmp_path / "job")[1].to_csv(path, index=False)
    later = TABLE.assign(x0=X.x0.mask(X.index == "0002", 7.0)).drop("0001")[::-1]
    campaign = hb.Campaign(later.reset_index(drop=True), path=tmp_path / "job")
    campaign.tell(path)
    labels = campaign.labels_.set_axis(later.index).dropna()
    assert labels.to_dict() == ANSWERS.drop("0001").to_dict()
    assert hb.Campaign(TABLE, path=tmp_path / "job").labels_.dropna().to_dict() == ANSWERS.to_dict()


def test_no_sheet_replaces_answers_that_were_not_told_or_another_file(tmp_path):
    campaign, sheet = handed_out(path := tmp_path / "batch.csv")
    campaign.next(by="a", path=path)
    for content, message in (sheet, "Tell it first"), (TABLE, "Choose another path"):
        content.to_csv(path, index=False)
        with pytest.raises(ValueError, match=message):
            campaign.ask(3, path=path)
    assert len(campaign.pending()) == 8


def test_a_frame_without_its_index_labels_no_other_row():
    table = TABLE.reset_index(drop=True)[::-1]
    campaign = hb.Campaign(table)
    batch = campaign.ask(6).assign(label=["a", "b"] * 3)
    for lost in batch.reset_index(drop=True), batch.label.reset_index(drop=True):
        with pytest.raises(ValueError, match="index_col=0"):
            campaign.tell(lost)
    campaign.tell(pd.read_csv(io.StringIO(batch.to_csv() + ",,,\n")))
    assert campaign.labels_.dropna().equals(batch.label)


def test_a_class_that_pandas_reads_as_a_gap_does_not_vanish():
    campaign = hb.Campaign(TABLE, classes=CLASSES)
    text = campaign.ask(8).assign(label=ANSWERS).to_csv()
    with pytest.raises(ValueError, match="keep_default_na"):
        campaign.tell(pd.read_csv(io.StringIO(text), index_col=0))
    campaign.tell(pd.read_csv(io.StringIO(text), index_col=0, keep_default_na=False))
    assert campaign.labels_.dropna().to_dict() == ANSWERS.to_dict()


def test_a_batch_comes_back_from_a_spreadsheet():
    campaign = start(y=TRUTH.where(X.index == "0001"))
    batch = campaign.ask(4)
    sheet = batch.assign(verdict=[" YES", "No", None, "no "]).to_csv()
    campaign.tell(pd.read_csv(io.StringIO(sheet), index_col=0))
    assert list(campaign.labels_[batch.index].fillna("")) == ["yes", "No", "", "No"]
    before = campaign.labels_
    for wrong, message in [({"0003": "no", "9999": "no"}, "9999.* not in X"), (["no"], "Series")]:
        with pytest.raises(ValueError, match=message):
            campaign.tell(wrong)
    assert campaign.labels_.equals(before)
    campaign.tell({"0001": "maybe"})
    assert campaign.status().counts == {"No": 2, "maybe": 1, "yes": 1}


def test_numbers_stay_numbers():
    campaign = start(X.reset_index(drop=True))
    campaign.tell(pd.Series([0.0, 1.0, np.nan]))
    campaign.tell(pd.Series(["1", "2"], ["3", "4"]))
    assert campaign.labels_.dropna().to_dict() == {0: 0, 1: 1, 3: 1, 4: 2}
    with pytest.raises(ValueError, match="mixes text and numbers"):
        campaign.tell({5: "yes"})


def knowing(classes):
    return start(X[:40], pd.Series(classes * 2, X.index[: 2 * len(classes)]).reindex(X.index[:40]))


@pytest.mark.parametrize(
    "slip",
    [
        *("bengin", "beningn", "malignent", "benign.", "benign?", "ben", "bénign", "1", "n/a"),
        *("ask again on Monday", "probably benign", "benign/malignant", "benign, small", "??"),
    ],
)
def test_a_slip_is_refused_with_the_way_to_add_a_class(slip):
    campaign = knowing(["benign", "malignant"])
    with pytest.raises(ValueError, match=r"classes= or call campaign.add_class"):
        campaign.tell({"0030": "benign", "0031": slip})
    assert campaign.labels_.count() == 4
    campaign.add_class(slip)
    campaign.tell({"0031": slip})
    assert campaign.labels_["0031"] == slip


@pytest.mark.parametrize(
    "classes",
    [
        ["01", "02", "10"],
        ["get_physical_card", "order_physical_card", "reverted_card_payment?"],
        ["comp.sys.ibm.pc.hardware", "comp.sys.mac.hardware", "comp.windows.x"],
        ["spam", "ham", "not spam"],
        ["typical", "atypical", "None"],
        ["male", "female", "other"],
        ["stage I", "stage II", "stage III", "stage IV"],
        ["agrees", "neutral", "disagrees"],
        ["hypertension", "hypotension", "type 1 diabetes", "type 2 diabetes"],
        ["A+", "A-", "A", "AB", "B"],
        ["card arrival", "balance not updated after bank transfer", "check balance"],
    ],
)
def test_real_classes_may_look_alike(classes):
    campaign = start(X[:40])
    for row, label in zip(X.index, classes, strict=False):
        campaign.tell({row: label})
    assert campaign.labels_.dropna().tolist() == classes


def test_classes_that_differ_in_case_must_be_listed():
    y = pd.Series(["AA", "Aa", "aa"], X.index[:3]).reindex(X.index)
    with pytest.raises(ValueError, match="differ only in letter case"):
        start(y=y)
    for campaign in start(y=y.astype("category")), start(y=y, classes=["AA", "Aa", "aa"]):
        assert campaign.labels_[:3].tolist() == ["AA", "Aa", "aa"]
        with pytest.raises(ValueError, match="could be"):
            campaign.tell({"0005": "aA"})
