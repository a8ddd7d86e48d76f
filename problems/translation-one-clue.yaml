# After Berger, Della Pietra and Della Pietra (1996). A translator picks "dans" or "en" 3 times in 10.
# Words that the clue does not tell apart get equal shares.
title: Translating "in" into French, with one clue
support:
  word: [dans, en, à, au cours de, pendant]
constraints:
  - P(word in ["dans", "en"]) = 3/10
queries:
  dans: P(word = "dans")
  pendant: P(word = "pendant")
expect:
  - dans = 3/20
  - pendant = 7/30
