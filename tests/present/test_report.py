import html
import re

import hybridbayes as hb

from ..helpers import blobs, quick_fit


def test_a_report_is_one_file_in_which_text_stays_text(tmp_path):
    odd = "<script>alert(1)</script> $x$"
    X, y, _ = blobs(n_labeled=60, classes=("é & <b>", odd))
    X = X.rename(columns={"x0": odd})
    clf = quick_fit(X, y, coupling=0, draws=300)
    shown = clf.report(X, tmp_path / "report.html")._repr_html_()
    page = (tmp_path / "report.html").read_text("utf-8")
    assert shown in page
    assert not re.search(r"<script|<b>|href=|src=\"(?!data:)|url\(", page)
    assert page.count("<img") == 2
    assert html.escape(odd) in page
    assert "Do not trust this fit yet" in page  # its chains are short
    assert "60 labeled and 60 unlabeled rows" in page
    for figure in *clf.evaluate().loc["accuracy"], *clf.prevalence(X).iloc[0]:
        assert f"{figure:.3f}" in page
    clf.save(tmp_path / "fit.nc")
    assert "include_data=True" in hb.load(tmp_path / "fit.nc").report(X).html
