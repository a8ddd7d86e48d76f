"""A fitted model that stands alone, and what it says of new rows.

    saved = saved_model(answer)                            # plain data, which `--save` writes as JSON
    predictions = predict(saved, "model.json", "new.csv")  # predictions.p is rows × outcomes

`saving.py` makes a `SavedModel`, `saved_model.py` is its file format, `predictor.py` works out its formula at any
rows, and `predictions.py` reads a table as the model knew its columns, and scores the result.
"""
