"""Valuations as plain data, built from the documented Python API alone so that any release can produce them."""


def serialize_waterfall(waterfall):
    return {"start": waterfall.start, "steps": {step.attribute: step.amount for step in waterfall.steps}}


def serialize_valuation(valuation):
    if valuation.estimate is None:
        return {"estimate": None, "suggestions": list(valuation.suggestions)}
    return {
        "estimate": valuation.estimate,
        "low": valuation.low,
        "high": valuation.high,
        "trade": valuation.trade,
        "confidence": valuation.confidence,
        "on": str(valuation.on),
        "outdated": valuation.outdated,
        "similarity": round(float(valuation.similarity), 6),
        "car": valuation.car,
        "comparables": [
            [comparable.id, comparable.price, comparable.adjusted_price, round(float(comparable.similarity), 6)]
            for comparable in valuation.comparables
        ],
        "drivers": serialize_waterfall(valuation.drivers),
        "adjustments": [serialize_waterfall(valuation.adjustment(other)) for other in valuation.comparables[:2]],
    }
