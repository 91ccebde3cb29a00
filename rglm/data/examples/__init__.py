"""Published data sets to try rglm on."""
