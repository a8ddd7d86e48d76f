# Entropy pooling: keep the scenarios and move their probabilities just enough to hold your views.
# A view that already holds gets λ = 0. The yearly returns, in percent, are made up.
title: Views on market scenarios
support:
  - {stocks: -28, bonds: 9, credit: -12}
  - {stocks: -15, bonds: -8, credit: -9}
  - {stocks: -9, bonds: 6, credit: -1}
  - {stocks: -3, bonds: 3, credit: 1}
  - {stocks: 2, bonds: -2, credit: 2}
  - {stocks: 6, bonds: 4, credit: 5}
  - {stocks: 9, bonds: 1, credit: 4}
  - {stocks: 12, bonds: 5, credit: 7}
  - {stocks: 15, bonds: -1, credit: 6}
  - {stocks: 19, bonds: 2, credit: 8}
  - {stocks: 24, bonds: -3, credit: 7}
  - {stocks: 31, bonds: 0, credit: 11}
features:
  portfolio: 0.6 * stocks + 0.4 * bonds
constraints:
  - low_growth: E[stocks] = 4
  - volatile: SD[stocks] = 18
  - bonds_beat_credit: E[bonds] >= E[credit]
  - weak_hedge: E[bonds | stocks < 0] <= 2
  - few_defaults: P(credit < -5) <= 0.4
queries:
  mean_return: E[portfolio]
  chance_of_loss: P(portfolio < 0)
  worst_fifth: quantile(portfolio, 0.2)
expect:
  - mean_return = 3.1003 +- 0.0001
  - chance_of_loss = 0.3633 +- 0.0001
  - worst_fifth = -12.2
  - kl = 0.0813 +- 0.0001
