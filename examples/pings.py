"""From a matrix of pings to a score on targets that the model has never heard."""

import rt_sonar

# Simulated records. Put your own here: one ping a row, its label, and which placement of a target it is of.
pings, labels, placements, _, rate_hz = rt_sonar.example_pings()
held_out = placements >= 60

classifier = rt_sonar.Classifier(rate_hz, range=(0.4, 2), sound_speed=343)
classifier.fit(pings[~held_out], labels[~held_out], groups=placements[~held_out])
print(classifier.describe())
print(f"Right on new placements: {classifier.score(pings[held_out], labels[held_out]):.0%}")
