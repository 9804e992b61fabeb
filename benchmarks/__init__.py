"""Commands that measure skstump beside its peers. See README.md in this folder."""
