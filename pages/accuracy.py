"""The Accuracy page: the selected market's out-of-sample error and interval coverage."""

from leafsim.ui import accuracy, session

market = session.open_market()
if market.basis.is_guide or market.basis.is_synthetic:  # accuracy on generated sales would only measure the generator
    accuracy.render_guide_accuracy()
else:
    accuracy.render_holdout_accuracy(market)
