"""The usual names of folders that hold something other than the repository's own product."""

VENDORED_FOLDERS = {
    *("node_modules", "bower_components", ".yarn", "vendor", "vendored", "_vendor", "Pods"),
    *("third_party", "third-party", "thirdparty", "3rdparty"),
    *("site-packages", ".venv", ".tox"),
}

# A manifest in one of these is often only an example, or input for a test or a generator.
SAMPLE_FOLDERS = {
    *("example", "examples", "_examples", "sample", "samples"),
    *("fixtures", "__fixtures__", "testdata", "test-data", "test_data", "templates"),
}
