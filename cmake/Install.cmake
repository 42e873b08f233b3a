# The install and package rules.
