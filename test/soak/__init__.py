"""Random runs under random faults. scripts/soak starts it, and docs/faults.md describes it."""
