"""Write the Flink SQL job that folds votes into totals. Nothing here contacts anything."""
