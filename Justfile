# Where `packaging/build-archive` leaves the static programs that are published.
published := absolute_path(env("CARGO_TARGET_DIR", "target/packaging")) / arch() + "-unknown-linux-gnu/dist"

# Lists the recipes
default:
    @just --list --unsorted

# Everything that needs only Rust, git and python3
test:
    cargo test

# Formats, lints, types and the supply chain
lint:
    cargo fmt --check
    cargo clippy --locked --all-targets --test action --test engines --test gvisor --test lfs --test primary-clis -- -D warnings
    cargo deny --locked check bans licenses sources
    ruff format --check .
    ruff check .
    mypy --strict bench
    mypy --strict proof
    mypy --strict e2e/github
    mypy --strict questions --exclude questions/tests
    mypy --strict bundles/python src examples/questions
    git grep -lE '^#!.*sh$' | xargs shellcheck -x
    actionlint .github/workflows/*.yml examples/github/*.yml

# The suites that need other programs: MCP's SDKs, the agent CLIs, gVisor, containerd. Needs root
e2e:
    cargo build --locked
    e2e/action/run
    e2e/oci/run
    e2e/lfs/run
    e2e/mcp/run
    e2e/engines/run
    e2e/primary/run
    e2e/gvisor/run
    e2e/containerd/run
    e2e/roots/run

# The suites that start enclaves, as a user without privileges. Needs root, to become one
test-unprivileged:
    e2e/unprivileged/run

# Ordinary scripts in enclaves on the oldest and newest Python, or: VERSION…. Needs micromamba
test-pythons *versions:
    e2e/pythons/run {{ versions }}

# Real projects in five languages and a browser, under `run` and outside, or: PROJECT…
test-jail *args:
    cargo build --locked
    e2e/jail/run {{ args }}

# The starter questions' order of versions, against each ecosystem's own. Needs npm, Go and Maven
test-questions:
    e2e/questions/run

# Cleaning, against GitHub's own parser, on real and hostile Markdown. Needs npm
test-cleaning:
    e2e/cleaning/run

# A root on a host with musl and BusyBox. Compiles Python, and needs root
test-musl:
    cargo build --locked
    e2e/roots/musl

# Confinement, freezing and the service on a Debian kernel with cgroup v2 and systemd, in QEMU
test-vm *args:
    e2e/vm/run {{ args }}

# Confinement and freezing on aarch64, in QEMU. Needs a cross compiler and micromamba
test-aarch64 *args:
    e2e/vm/run --arch aarch64 {{ args }}

# Confinement and freezing on Linux 6.1, Debian's oldest kernel with Landlock, in QEMU
test-old-kernel *args:
    e2e/vm/run --suite bookworm --only doctor --only confinement --only primary {{ args }}

# A pod and a sweep on a real API server and kubelet. Needs root
test-kubernetes:
    cargo build --locked
    e2e/kubernetes/run

# What `doctor --leaks` measures, against what the threat model promises. Needs an idle machine
test-leaks:
    cargo build --locked
    e2e/leaks/run

# The three agent CLIs, frozen until the 120 s mark
test-freeze:
    cargo build --locked
    e2e/primary/run --ignored

# The built-in engine against llama.cpp with a small model
test-llama:
    cargo build --locked
    e2e/llama/run

# The proof of the bound, and the Rust against its model, or: CASES, or: sample. Needs micromamba
prove *args:
    proof/run {{ args }}

# Each fuzz target for ten minutes, or: SECONDS [TARGET…]
fuzz *args:
    fuzz/run {{ args }}

# The share of the gh-aw workflows in FOLDER that is served in full, and the keys that hold back the rest
measure-workflows folder *options:
    cargo build --locked
    @python3 bench/workflows.py target/debug/pinhole {{ quote(folder) }} {{ options }}

# Rewrites the extract of GitHub's API that the mocks enforce, and checks GraphQL documents. Needs npm
github-api:
    e2e/github/run

# Rewrites examples/bundles and docs/keys.md after a change of policy or of keys
examples:
    WRITE_EXAMPLES=1 cargo test --test review drifted

# The figures of the speed targets alone, in about six minutes. Needs root
bench-speed $PINHOLE_BIN=published:
    @packaging/build-archive >/dev/null
    @echo '| What | Measured | Target |'
    @echo '|---|---|---|'
    @bench/with-peers unshare --net python3 bench/launch.py docs/launch.svg
    @bench/with-peers python3 bench/server.py
    @python3 bench/broker.py
    @python3 bench/first_use.py

# Builds nono and the first release, once, for two rows of the benchmarks
bench-peers:
    bench/build-peers

# All the figures of docs/performance.md. Needs root
bench $PINHOLE_BIN=published: (bench-speed PINHOLE_BIN)
    @python3 bench/staging.py
    @bench/with-peers python3 bench/roots.py
    @python3 bench/patterns.py
    @python3 bench/service.py
    @python3 bench/agent.py
    @bench/with-peers python3 bench/primary.py
    @cargo bench --locked --quiet --bench cleaning
    @e2e/containerd/node python3 bench/containerd.py

# Checks that 10,000 launches leave nothing behind, and that a service outlasts 5,000 calls
soak $PINHOLE_BIN=published:
    @packaging/build-archive >/dev/null
    @python3 bench/soak.py
    @python3 bench/service_soak.py

# Builds the .deb
deb:
    packaging/build-deb

# Builds what is published for this architecture: the static archive, the .deb and their checksums
release:
    packaging/build-release

# Runs the demo and the doctor of that release in a bare Debian root. Needs root and mmdebstrap
check-bare *suite:
    packaging/check-bare "$(packaging/build-release)" {{ suite }}

# The tests that start Pinhole, on the static programs of that release. Needs root
test-release $PINHOLE_BIN=published:
    packaging/build-archive
    cargo test
    e2e/engines/run
    e2e/gvisor/run
    e2e/containerd/run

# Installs from git, from the crate and from the .deb, and runs the demo of each
check-install *args:
    packaging/check-git {{ args }}
    packaging/check-crate {{ args }}
    packaging/check-deb {{ args }}

# Checks that two clean builds of what is published, in different folders, are identical
reproducible *args:
    packaging/check-reproducible {{ args }}
