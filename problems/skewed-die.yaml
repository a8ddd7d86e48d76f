# A margin that fixes every probability leaves nothing to choose, so this only measures the entropy.
# exp(entropy) is the number of faces on a fair die that is just as hard to guess.
title: The entropy of a skewed die
support:
  x: 1..6
constraints:
  - margin: x
    target: {1: 0.55, 2: 0.15, 3: 0.10, 4: 0.08, 5: 0.07, 6: 0.05}
queries:
  bits: entropy / log(2)
  fair_faces: exp(entropy)
expect:
  - bits = 1.993271 +- 1e-6
  - fair_faces = 3.981386 +- 1e-6
