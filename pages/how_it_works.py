"""The How it works page: interactive explanations of leaf similarity and Shapley values."""

import streamlit as st

from leafsim.markets.tutorial import TutorialData
from leafsim.presentation import tutorial_charts
from leafsim.presentation.messages import format_vehicle_with_mileage
from leafsim.ui import session, widgets
from leafsim.ui.session_state import get_session_state
from leafsim.vehicles.formatting import format_labelled_value

market = session.open_market()
basis = market.basis
tutorial = get_session_state().cache.get_or_compute(
    "tutorial", market.version, lambda: TutorialData.from_market(market)
)
tree_splits, example_tree = tutorial.tree_splits, tutorial.example_tree

st.title("How it works", anchor=False)
if market.basis.is_guide:
    st.caption("Each car on this page is a group of five or more real adverts, at their average price and mileage.")
st.write(
    "The retail price starts from what the model usually fetches at its age and mileage. To find the comparables, "
    f"LeafSim uses {len(tree_splits)} decision trees. Each tree asks a few yes-or-no questions, and the answers lead "
    "to one of its leaves. The more leaves two cars share, the higher their similarity."
)

st.header("1. Similar cars reach the same leaves", anchor=False)
titles = list(tutorial.neighbours)
neighbour = tutorial.neighbours[
    st.segmented_control("Compare an everyday car with", titles, default=titles[0], required=True)
]
leaf_comparison = neighbour.leaf_comparison
left, right = st.columns(2, gap="medium")
with left:
    for letter, example in (("A", tutorial.subject), ("B", neighbour)):
        description = f"{format_vehicle_with_mileage(example.vehicle, basis)}, {basis.format_money(example.price)}"
        st.markdown(f"**Car {letter}:** {widgets.escape_markdown(description)}")
    tree_index = st.slider("Tree number", 1, len(tree_splits)) - 1
    st.table(
        tutorial_charts.build_split_outcomes_table(leaf_comparison, tree_splits[tree_index]).map(
            widgets.escape_markdown
        ),
        hide_index=True,
        border="horizontal",
        alt="Each car's answers.",
    )
    st.markdown(
        ":blue-badge[Same leaf] Every answer agrees, so this tree adds to the similarity."
        if leaf_comparison.same_leaf[tree_index]
        else ":red-badge[Different leaves] An answer differs, so this tree adds nothing."
    )
with right:
    widgets.render_chart(tutorial_charts.build_leaf_match_chart(leaf_comparison, tree_index), "matches")

st.header("2. SHAP shows what each attribute adds to the price", anchor=False)
st.write(
    "This small tree was trained on this market. Switch on car A's attributes one at a time. Where an attribute is "
    "unknown, the tree follows both branches, in proportion to the cars that took each."
)
with st.container(horizontal=True, gap="medium"):
    known_features = [
        name
        for name in example_tree.feature_names
        if st.toggle(widgets.escape_markdown(format_labelled_value(name, tutorial.subject.vehicle[name], basis.unit)))
    ]
left, right = st.columns(2, gap="medium")
with left:
    widgets.render_chart(tutorial_charts.build_toy_tree_chart(example_tree, known_features, basis), "toy_tree")
with right:
    widgets.render_headline(
        "What an attribute adds depends on the order, so SHAP averages every order",
        help="These averages are SHAP values, also called Shapley values.",
    )
    st.table(
        tutorial_charts.build_shapley_permutations_table(example_tree, basis).map(widgets.escape_markdown),
        hide_index=True,
        border="horizontal",
        alt="What each attribute adds, in each order.",
    )
    widgets.render_caption(
        f"The averages lead from {basis.format_money(example_tree.compute_expected_price([]))}, for an average car, "
        f"to {basis.format_money(example_tree.compute_expected_price(example_tree.feature_names))}, "
        "for car A. The SHAP waterfall under each price does the same for all of a car's attributes."
    )
