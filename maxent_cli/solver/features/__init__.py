"""Feature matrices F, of n outcomes × k columns. Each kind is stored in its own way, and answers as `Features` says.

sex = Indicators(np.array([0, 1, 1]), count=2)  # a margin: one code an outcome
age = Dense(np.array([[30.0, 40.0, 50.0]]))
both = side_by_side([(sex, np.array([0, 1])), (age, np.array([2]))], size=3)
both.moments(np.array([0.5, 0.25, 0.25]))  # Fᵀp = [0.5, 0.5, 37.5]
"""
