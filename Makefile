# make demo     see it work            make test     run the suite
# make dev      keep servers running   make install  install the extension and the relay
# make bench    compare with peers     make faults   the long fault run
# make package  build Debian packages and archives

PG_CONFIG ?= pg_config
PREFIX ?= /usr/local
CARGO_TARGET_DIR ?= $(CURDIR)/target
export PG_CONFIG CARGO_TARGET_DIR

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PG_MAJOR = $(shell $(PG_CONFIG) --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
RELEASE := $(CARGO_TARGET_DIR)/release
EXTENSION = $(CARGO_TARGET_DIR)/extension/$(PG_MAJOR)

# The install script is these files, in this order.
SQL := sql/preflight.sql $(sort $(wildcard sql/tables/*.sql)) $(sort $(wildcard sql/private/*.sql)) \
	sql/views/entries.sql $(filter-out %/entries.sql,$(sort $(wildcard sql/views/*.sql))) \
	$(sort $(wildcard sql/application/*.sql sql/worker/*.sql sql/operator/*.sql)) \
	sql/plans.sql sql/backup.sql sql/roles.sql

.PHONY: all extension relay install install-extension install-relay tools demo dev test test-all lint bench faults package

all: extension relay

extension:
	@tests/setup build
	PGRX_PG_CONFIG_PATH="$$(command -v $(PG_CONFIG))" \
		cargo build --release --locked -p outbox_ext --no-default-features --features pg$(PG_MAJOR)
	@rm -rf "$(EXTENSION)" && mkdir -p "$(EXTENSION)/lib" "$(EXTENSION)/share"
	@cp "$(RELEASE)/liboutbox.so" "$(EXTENSION)/lib/outbox.so"
	@cat $(SQL) > "$(EXTENSION)/share/outbox--$(VERSION).sql"
	@sed 's/@VERSION@/$(VERSION)/' outbox_ext/outbox.control > "$(EXTENSION)/share/outbox.control"
	@find sql/upgrade -name 'outbox--*.sql' -exec cp {} "$(EXTENSION)/share" \;

relay:
	@tests/setup build
	cargo build --release --locked -p outbox-relay

install: install-extension install-relay

install-extension: extension
	install -D -m 755 -t "$(DESTDIR)$$($(PG_CONFIG) --pkglibdir)" "$(EXTENSION)"/lib/*
	install -D -m 644 -t "$(DESTDIR)$$($(PG_CONFIG) --sharedir)/extension" "$(EXTENSION)"/share/*

install-relay: relay
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" "$(RELEASE)/outbox-relay"

# Built together, so that they share one build of their dependencies.
TOOLS := --release --locked -p outbox-relay -p outbox-tests

tools: extension
	@tests/setup servers
	cargo build $(TOOLS)

demo: tools
	@"$(RELEASE)/demo"

dev: tools
	@"$(RELEASE)/demo" --stay

# make test ONLY=order runs the tests with that in their name. Tests mostly wait, so several share a core.
test: tools
	@tests/setup suite
	cargo test $(TOOLS) -- --test-threads=4 $(ONLY)

# make bench ARGS=--quick, or ARGS='--only drain,latency'
bench: tools
	@"$(RELEASE)/bench" $(ARGS)
