"""Raking with weightipy, CSV to CSV. Arguments: the table and the shares of each margin."""

import json
import sys
from pathlib import Path

import pandas as pd
import weightipy

shares = json.loads(Path(sys.argv[2]).read_text())
percents = {name: {level: 100 * share for level, share in margin.items()} for name, margin in shares.items()}
survey = pd.read_csv(sys.argv[1], dtype=dict.fromkeys(shares, "category"))
weighted = weightipy.weight_dataframe(survey, weightipy.scheme_from_dict(percents), weight_column="weight")
weighted.to_csv("weighted.csv", index=False)
