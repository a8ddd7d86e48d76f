# After Berger, Della Pietra and Della Pietra (1996), with made-up counts. Before "April", "in" becomes
# "en" 9 times in 10. The model keeps that one fact of the data, and stays uniform everywhere else.
title: Translating "in", given the next word
support:
  word: [dans, en, à, au cours de, pendant]
data:
  weight: times
  table:
    - {following: April, word: en, times: 9}
    - {following: April, word: pendant, times: 1}
    - {following: Paris, word: à, times: 7}
    - {following: Paris, word: dans, times: 3}
    - {following: the, word: dans, times: 14}
    - {following: the, word: au cours de, times: 4}
    - {following: the, word: pendant, times: 2}
given: [following]
constraints:
  - P(word = "en" | following = "April") = observed
queries:
  en_april: P(word = "en" | following = "April")
  dans_april: P(word = "dans" | following = "April")
  en_paris: P(word = "en" | following = "Paris")
expect:
  - en_april = 9/10
  - dans_april = 1/40
  - en_paris = 1/5
  - entropy = 3/4 * log(5) - 1/4 * (0.9 * log(0.9) + 0.1 * log(1/40))
