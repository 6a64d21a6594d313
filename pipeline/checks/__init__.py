"""The gate: checks give findings, and the findings give a verdict."""
