# After Phillips, Anderson and Schapire (2006), with made-up data. Spread a species over a region's cells so that
# their climate matches that of the places where it was seen. Then score other places:
#   maxent predict species-range.yaml species-range-elsewhere.csv
title: A species' range, from presences and background
support: species-range-background.csv
data: species-range-presences.csv
features:
  wet: rain / 1000
  warm: temp / 10
regularize: {l1: 0.1}
constraints:
  - E[f] = observed for f in [wet, warm, warm^2]
queries:
  usual_temp: E[temp]
  cells_in_range: exp(entropy)
expect:
  - usual_temp = 14.735 +- 1e-4
  - cells_in_range = 76.979 +- 1e-3
