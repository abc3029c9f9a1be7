"""Code that the questions share.

An enclave gets one file, so `pinhole init` replaces each `from parts.NAME import ...` with the text
of that part. All parts of a script then share one namespace: keep their top-level names distinct,
and import them in that form alone, on one line.
"""
