"""Twenty labels on the breast cancer table: three couplings beside logistic regression."""

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hybridbayes as hb

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
y = y.map({0: "malignant", 1: "benign"})
X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
shown, _ = train_test_split(X.index, train_size=20, stratify=y, random_state=0)
partial = y.where(y.index.isin(shown))

fits = {
    name: hb.HybridClassifier(coupling=coupling, random_state=0).fit(X, partial)
    for name, coupling in {"generative": 1, "discriminative": 0, "learned": "learn"}.items()
}
peer = make_pipeline(StandardScaler(), LogisticRegression())
fits["logistic regression"] = peer.fit(X.loc[shown], y.loc[shown])

scores = pd.DataFrame(
    {
        name: {
            "log loss": log_loss(y_test, fit.predict_proba(X_test)),
            "accuracy": fit.score(X_test, y_test),
        }
        for name, fit in fits.items()
    }
).T
print(f"\n20 labels, {len(X) - 20} unlabeled rows, {len(X_test)} test rows\n\n{scores.round(3)}")

learned = fits["learned"]
rho = learned.idata_["posterior"]["rho"]
lower, upper = rho.quantile([0.055, 0.945]).values
print(f"\nPosterior of rho: mean {rho.mean():.2f}, 89% interval {lower:.2f} to {upper:.2f}\n")
print(learned.diagnose())

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
left.bar_label(left.barh(scores.index, scores["log loss"]), fmt="%.3f", padding=3)
left.set(xlabel="test log loss (lower is better)", title="Breast cancer, 20 labels")
left.margins(x=0.2)
left.invert_yaxis()
hb.plot_coupling(learned, ax=right).set_title("How far the labels trust the feature model")
figure.savefig("quickstart.png", dpi=110)
print("\nSaved quickstart.png")
