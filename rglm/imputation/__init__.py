"""Multiple imputation by chained equations, on rglm's own fits."""
