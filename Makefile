# Each target first fetches what it needs into the per-user cache; see scripts/setup.
# Set LIBTORCH to build against a libtorch of your own, such as $(scripts/setup cuda).

CARGO := scripts/with-toolchain cargo
PYTHON = "$$(scripts/setup python)/bin/python"

.PHONY: run build test lint benchmark openapi graphs models

run: build
	"$${CARGO_TARGET_DIR:-target}/release/esci" serve $(ARGS)

build:
	$(CARGO) build --release --locked

test:
	$(PYTHON) -m pytest --quiet models -m "not hub"
	scripts/with-services $(CARGO) test --release --locked $(ARGS)
	scripts/if-reader-is-served $(CARGO) test --release --locked --test esci deep:: -- --ignored
	scripts/if-reader-is-served $(PYTHON) -m pytest --quiet models -m hub
	scripts/with-telemetry $(PYTHON) -m pytest --quiet tests/telemetry
	scripts/with-browser $(PYTHON) -m pytest --quiet tests/page

lint:
	$(CARGO) fmt --check
	$(CARGO) clippy --release --locked --all-targets -- -D warnings
	$(PYTHON) -m ruff format --config models/pyproject.toml --check .
	$(PYTHON) -m ruff check --config models/pyproject.toml --config 'src = ["models"]' .
	$(PYTHON) -m mypy --config-file models/pyproject.toml --exclude tests models scripts benches
	scripts/lint-web

benchmark: build
	PYTHONPATH=benches "$$(scripts/setup peers)/bin/python" -m benchmark $(ARGS)

openapi:
	$(CARGO) run --release --locked --quiet -- openapi > openapi/openapi.json

graphs:
	$(PYTHON) models/export.py

# Trains models over the built-in ones, from a folder of data. Read models/default/README.md first.
models: build
	PYTHONPATH=models $(PYTHON) -m causes "$(DATA)" --esci "$${CARGO_TARGET_DIR:-target}/release/esci"
	PYTHONPATH=models $(PYTHON) -m askers "$(DATA)" --esci "$${CARGO_TARGET_DIR:-target}/release/esci"
	PYTHONPATH=models $(PYTHON) -m support "$(DATA)" --esci "$${CARGO_TARGET_DIR:-target}/release/esci"
