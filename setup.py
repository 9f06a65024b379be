"""Finds the packages and their data files. The metadata is in pyproject.toml."""

from setuptools import find_namespace_packages, setup

# The scripts install under another name, which pyproject.toml's discovery cannot express.
SCRIPTS = "domainshift_experiments"
ROOTS = ("ada", "dann", "domainshift", "feature_model")

setup(
    packages=[*find_namespace_packages(include=[*ROOTS, *(f"{r}.*" for r in ROOTS)]), SCRIPTS],
    package_dir={SCRIPTS: "experiments"},
    package_data={"": ["*"]},
)
