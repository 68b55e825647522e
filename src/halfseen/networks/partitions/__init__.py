"""The search for communities. It knows nothing of estimators or reports, so anything may use it."""
