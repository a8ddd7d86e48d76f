# Gull and Skilling's puzzle: a third of kangaroos have blue eyes and a third are left-handed.
# How many are both? Anything from 0 to 1/3 fits, as --bounds shows, but only 1/9 invents no link.
title: Blue-eyed, left-handed kangaroos
support:
  blue_eyed: [true, false]
  left_handed: [true, false]
constraints:
  - P(blue_eyed) = 1/3
  - P(left_handed) = 1/3
queries:
  both: P(blue_eyed and left_handed)
expect:
  - both = 1/9
  - P(left_handed | blue_eyed) = P(left_handed)
