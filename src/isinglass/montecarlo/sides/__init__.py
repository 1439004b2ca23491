"""A cold part that hangs by a few weak couplings on a hot one.

Swept together, the hot side would be paid for in every sweep that the cold one needs. So `cut`
finds those couplings, `attempt` samples and checks each side by itself, and `joining` puts the
couplings back as importance weights.
"""
