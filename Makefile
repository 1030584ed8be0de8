PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
ENGINE := --manifest-path sipcap/engine/Cargo.toml
GENERATOR := --manifest-path scripts/bench/generator/Cargo.toml
FUZZ := --manifest-path sipcap/engine/fuzz/Cargo.toml
ENGINE_SOURCES := $(shell find sipcap/engine/src -name '*.rs') sipcap/engine/Cargo.toml sipcap/engine/Cargo.lock

.PHONY: demo test test-all lint bytecode bench score fuzz notebook wheel clean

demo: bytecode
	$(BIN)/sipcap analyze sample_pcaps/proxy_steps.pcap.xz

test: bytecode $(VENV)/.with-dev
	cargo test --locked $(ENGINE)
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not slow"

test-all: bytecode $(VENV)/.with-dev
	cargo test --locked $(ENGINE)
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	for crate in "$(ENGINE)" "$(GENERATOR)" "$(FUZZ)"; do \
		cargo fmt --check $$crate && \
		PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --all-targets --all-features $$crate -- -D warnings \
		|| exit 1; \
	done

# An installed package has its bytecode; a checkout may not.
bytecode: $(VENV)/.built
	@$(BIN)/python -m compileall -q -x engine/ sipcap

bench: bytecode $(VENV)/.with-dev
	$(BIN)/python scripts/bench/run.py $(ARGS)

score: $(VENV)/.built
	PYTHONPATH=tests $(BIN)/python -m simulator.score $(ARGS)

# Needs a nightly toolchain and `cargo install cargo-fuzz`.
fuzz:
	cd sipcap/engine && cargo +nightly fuzz run --sanitizer none $(or $(TARGET),capture) -- -max_total_time=600 $(ARGS)

notebook: $(VENV)/.built $(VENV)/.with-notebook
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/jupyter lab notebooks

wheel: $(VENV)/.built
	$(BIN)/pip wheel --no-deps --wheel-dir dist .

clean:
	rm -rf $(VENV) dist sipcap/engine/target sipcap/_engine*.so

$(BIN)/pip:
	@command -v cargo >/dev/null || { echo "sipcap needs Rust 1.90 or later: see https://rustup.rs"; exit 1; }
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sipcap needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.built: pyproject.toml $(ENGINE_SOURCES) | $(BIN)/pip
	@echo "Building sipcap. The first time takes a few minutes."
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.with-%: pyproject.toml | $(VENV)/.built
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@
