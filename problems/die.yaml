title: A die that averages 4.8
support:
  x: 1..6
constraints:
  - E[x] = 4.8
