"""The default method: additive models, corrected by experts that follow a change of habits."""
