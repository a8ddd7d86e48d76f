# After Berger, Della Pietra and Della Pietra (1996). The rule is typed in, so the data needs only the contexts,
# which are made up. Wherever the rule is silent, the five translations stay equally likely.
title: Translating "in" when "April" follows, from a rule alone
support:
  word: [dans, en, à, au cours de, pendant]
data: [{following: April}, {following: Paris}, {following: fact}]
given: [following]
constraints:
  - P(word = "en" | following = "April") = 9/10
queries:
  en: P(word = "en" | following = next) for next in levels(following)
  clue: entropy(word) - entropy(word | following)
expect:
  - P(word = "dans" | following = "April") = 1/40
  - P(word = "en" | following = "fact") = 1/5
  - entropy(word | following) = entropy
