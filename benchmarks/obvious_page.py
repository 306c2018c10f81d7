"""The baseline: a naive implementation of the article's page. `streamlit run obvious_page.py -- VEHICLES.parquet`"""

import sys

import altair as alt
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import plotly.express as px
import shap
import streamlit as st
from sklearn.metrics import pairwise_distances

from leafsim.pricing.training.cross_validation import build_baseline_features, fit_baseline


@st.cache_resource
def train_baseline():
    """Return the training rows, their features, the model, its explainer and the holdout similarities."""
    vehicles = pd.read_parquet(sys.argv[1])
    train = vehicles.sample(frac=0.8, random_state=0).reset_index(drop=True)
    model, features = fit_baseline(train), build_baseline_features(train)
    holdout_leaves = model.calc_leaf_indexes(build_baseline_features(vehicles.tail(300)))
    scores = 1 - pairwise_distances(holdout_leaves, model.calc_leaf_indexes(features), metric="hamming")
    return train, features, model, shap.TreeExplainer(model), np.sort(scores)[:, -50:].mean(axis=1)


st.set_page_config(layout="wide")
train, features, model, explainer, holdout_similarities = train_baseline()
subject = features.head(1).copy()
for name, default in {"make": "BMW", "model": "M4", "transmission": "Semi-Auto", "fuel": "Petrol"}.items():
    options = sorted(features[name].unique())
    subject[name] = st.sidebar.selectbox(name, options, options.index(default))
for name, default in {"year": 2016, "mileage": 32_866, "engine_size": 3.0}.items():
    subject[name] = st.sidebar.number_input(name.capitalize(), value=default)

price = model.predict(subject)[0]
st.metric("Price", f"£{price:,.0f} at {subject['mileage'].item():,} miles")
scores = (
    1 - pairwise_distances(model.calc_leaf_indexes(subject), model.calc_leaf_indexes(features), metric="hamming")[0]
)
ranked = train.assign(score=scores).sort_values("score", ascending=False)
st.dataframe(ranked.head(10).style.background_gradient(subset=["year", "mileage", "score"]))
left, middle, right = st.columns(3)
sample = pd.concat([ranked.head(10), ranked.sample(990, random_state=0)])
left.plotly_chart(px.scatter(sample, "score", "price", hover_data=["make", "model"]).add_hline(price))
bars = alt.Chart(pd.DataFrame({"score": holdout_similarities})).mark_bar().encode(alt.X("score", bin=True), y="count()")
middle.altair_chart(bars + alt.Chart(ranked.head(50)[["score"]]).mark_rule().encode(x="mean(score)"))
shap.plots.waterfall(explainer(subject)[0], show=False)
right.pyplot(plt.gcf(), clear_figure=True)
