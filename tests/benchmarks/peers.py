"""Ten scikit-learn classifiers, each with and without Yeo-Johnson."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PowerTransformer, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

from .tables import log_loss

SUPERVISED = {
    "logistic": lambda: LogisticRegression(max_iter=1000),
    "logistic CV": lambda: LogisticRegressionCV(cv=3, scoring="neg_log_loss", max_iter=1000),
    "LDA": lambda: LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "naive Bayes": GaussianNB,
    "forest": lambda: RandomForestClassifier(random_state=0),
    "extra trees": lambda: ExtraTreesClassifier(random_state=0),
    "SVC": lambda: SVC(probability=True, random_state=0),
    "Gaussian process": lambda: GaussianProcessClassifier(ConstantKernel() * RBF(3.0)),
}
SEMI_SUPERVISED = {
    "self-training": lambda: SelfTrainingClassifier(LogisticRegression(max_iter=1000)),
    "label spreading": lambda: LabelSpreading(kernel="knn"),
}


def encoder_for(power=False):
    steps = [SimpleImputer(), StandardScaler(), *([PowerTransformer()] if power else [])]
    return make_column_transformer(
        (make_pipeline(*steps), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def peer_losses(split):
    labeled = pd.notna(split.y)
    classes, codes = np.unique(split.truth, return_inverse=True)
    losses = {}
    for suffix, power in [("", False), (", power", True)]:
        encoder = encoder_for(power)
        with warnings.catch_warnings(action="ignore"):
            X, X_test = encoder.fit_transform(split.X), encoder.transform(split.X_test)
            fits = {
                name: make().fit(X[labeled], codes[labeled]) for name, make in SUPERVISED.items()
            }
            for name, make in SEMI_SUPERVISED.items():
                fits[name] = make().fit(X, np.where(labeled, codes, -1))
            for name, peer in fits.items():
                p = np.nan_to_num(peer.predict_proba(X_test), nan=1 / len(classes))
                losses[name + suffix] = log_loss(p, classes, split.y_test)
    return losses
