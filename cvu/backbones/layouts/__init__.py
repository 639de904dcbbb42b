"""For each library, what its checkpoints hold, what they lack, and how a base fills the gaps. No weights are read."""
