# make demo     see it work            make test     run the suite
# make dev      keep servers running   make install  install the extension and the relay
# make bench    compare with peers     make faults   the long fault run
# make package  build Debian packages and archives
# make before-release  everything that CI leaves out

PG_CONFIG ?= pg_config
PREFIX ?= /usr/local

# What only tests or shows the product is built unoptimised, in a folder of its own. Optimising would take longer than
# the tests do. Cargo.toml names the few crates that are optimised all the same.
ifneq ($(filter demo dev test test-more test-all lint,$(MAKECMDGOALS)),)
CARGO_TARGET_DIR ?= $(CURDIR)/target/quick
export CARGO_PROFILE_RELEASE_OPT_LEVEL = 0
export CARGO_PROFILE_RELEASE_INCREMENTAL = true
endif
CARGO_TARGET_DIR ?= $(CURDIR)/target

# What the tests and the fault run run on: native or sql.
ENGINE ?= native
export PG_CONFIG CARGO_TARGET_DIR
export OUTBOX_ENGINE = $(ENGINE)

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PG_MAJOR = $(shell $(PG_CONFIG) --version | sed 's/[^0-9]*\([0-9]*\).*/\1/')
RELEASE := $(CARGO_TARGET_DIR)/release
EXTENSION = $(CARGO_TARGET_DIR)/extension/$(PG_MAJOR)

# The suite upgrades from every release, and compares the interface with the last.
RELEASES := 0.1.0 0.2.0
COMMIT_0.1.0 := 120a6bb
COMMIT_0.2.0 := 42807b8
RELEASED := $(CARGO_TARGET_DIR)/released
LAST_RELEASE := $(lastword $(RELEASES))

.PHONY: all extension relay install install-built tools released released-packages clients more-clients
.PHONY: demo dev test test-more test-all lint bench faults package try-systemd try-upgrade before-release

all: extension relay

extension:
	@tests/setup build
	PGRX_PG_CONFIG_PATH="$$(command -v $(PG_CONFIG))" \
		cargo build --release --locked -p outbox_ext --no-default-features --features pg$(PG_MAJOR)
	@rm -rf "$(EXTENSION)" && mkdir -p "$(EXTENSION)/lib" "$(EXTENSION)/share"
	@cp "$(RELEASE)/liboutbox.so" "$(EXTENSION)/lib/outbox-$(VERSION).so"
	@sed 's/@VERSION@/$(VERSION)/' outbox_ext/outbox.control > "$(EXTENSION)/share/outbox.control"
	@cargo run -q --release --locked -p outbox-schema -- "$(EXTENSION)/share"

# Built together, so that they share one build of their dependencies.
TOOLS = --release --locked $(FEATURES)
FEATURES ?= --features full

relay:
	@tests/setup build
	cargo build $(TOOLS) --bin outbox-relay

install: all
	@$(MAKE) --no-print-directory install-built

# Needs no cargo, so it suits sudo.
install-built:
	install -D -m 755 -t "$(DESTDIR)$$($(PG_CONFIG) --pkglibdir)" "$(EXTENSION)"/lib/*
	install -D -m 644 -t "$(DESTDIR)$$($(PG_CONFIG) --sharedir)/extension" "$(EXTENSION)"/share/*
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" "$(RELEASE)/outbox-relay"

package: all
	relay/deploy/package $(VERSION) $(PG_MAJOR) "$(EXTENSION)" "$(RELEASE)/outbox-relay" "$(CARGO_TARGET_DIR)/package"

# These two need root.
TRIAL = tests/systemd/run "$(RELEASED)/$(1)/package" "$(CARGO_TARGET_DIR)/package"
ENTRIES ?= 10000000

try-systemd: released-packages package
	$(call TRIAL,$(LAST_RELEASE)) unit

try-upgrade: released-packages package
	$(call TRIAL,0.1.0) large-upgrade native $(ENTRIES)
	$(call TRIAL,0.2.0) large-upgrade native $(ENTRIES)
	$(call TRIAL,0.2.0) large-upgrade sql $(ENTRIES)

released-packages: released
	set -e; for version in $(RELEASES); do cd "$(RELEASED)/$$version"; \
		source/relay/deploy/package $$version $(PG_MAJOR) "$$PWD/extension/$(PG_MAJOR)" "$$PWD/outbox-relay" "$$PWD/package"; done

tools: extension
	@tests/setup servers
	cargo build $(TOOLS)

released: $(foreach version,$(RELEASES),$(addprefix $(RELEASED)/$(version)/,source outbox-relay extension/$(PG_MAJOR)))

$(RELEASED)/%/source:
	@git cat-file -e $(COMMIT_$*) || { echo "The suite needs the history; run git fetch --unshallow." >&2; exit 1; }
	mkdir -p "$@" && git archive $(COMMIT_$*) | tar -x -C "$@"

$(RELEASED)/%/outbox-relay: | $(RELEASED)/%/source
	$(MAKE) -C "$(@D)/source" relay
	mv "$(RELEASE)/outbox-relay" "$@"

# All versions share their dependencies' build, and cargo cannot tell their libraries apart.
$(RELEASED)/%/extension/$(PG_MAJOR): | $(RELEASED)/%/source
	rm -f "$(RELEASE)/deps/liboutbox.so"
	$(MAKE) -C "$(RELEASED)/$*/source" extension EXTENSION="$@"
	rm "$(RELEASE)/deps/liboutbox.so"

# It needs neither the extension nor the relay's optional features, which take minutes to build.
demo dev:
	@echo "[1/4] Installing what is missing of the compilers, PostgreSQL and Kafka"
	@tests/setup demo
	@echo "[2/4] Building the relay, which takes a few minutes the first time"
	@cargo build --quiet --release --locked --bin outbox-relay --bin demo
	@"$(RELEASE)/demo" $(if $(filter dev,$@),--stay)

MAVEN := mvn -B -q -f tests/clients/java/pom.xml

JAVA_CLIENTS := tests/clients/java/target/built

clients: $(JAVA_CLIENTS)
	@tests/setup suite

$(JAVA_CLIENTS): tests/clients/java/pom.xml $(wildcard tests/clients/java/src/*/java/*/*)
	@tests/setup servers
	$(MAVEN) test-compile dependency:copy-dependencies
	@touch $@

more-clients: clients
	@tests/setup more
	go build -C tests/clients/go -buildvcs=false -o "$(CARGO_TARGET_DIR)/go-client"

# The server at the other end of pg_upgrade: the oldest, since a target must be patched as recently as its source.
OTHER_PG_CONFIG = $(shell tests/setup postgres $(if $(filter 14,$(PG_MAJOR)),18,14))

# The servers from conda-forge lack these tools, and cannot be copied without our files.
SKIPPED = $(if $(filter $(shell tests/setup cache)/%,$(PG_CONFIG)),--skip pg_repack --skip pg_partman --skip stock_server)

# These name their engines themselves, or are about the extension alone.
SKIPPED += $(if $(filter sql,$(ENGINE)),--skip engines:: --skip upgrade:: --skip native_)

# make test ONLY=order runs the tests with that in their name.
test: tools clients
	@tests/run $(SKIPPED) $(ONLY)

# The tests that need Node, Go or micromamba.
test-more: tools more-clients
	@$(MAKE) --no-print-directory extension PG_CONFIG="$(OTHER_PG_CONFIG)"
	@OTHER_PG_CONFIG="$(OTHER_PG_CONFIG)" tests/run --ignored $(SKIPPED) $(ONLY)

test-all:
	set -e; for major in 14 15 16 17 18; do for engine in native sql; do \
		$(MAKE) test test-more ENGINE=$$engine PG_CONFIG="$$(tests/setup postgres $$major)"; done; done

# Needs root.
before-release:
	$(MAKE) test-all
	$(MAKE) package try-systemd try-upgrade
	.ci/try-packages "$(CARGO_TARGET_DIR)/package"
	.ci/try-image "$(RELEASE)/outbox-relay"
	.ci/try-source

lint: PYTHON = $(shell tests/setup cache)/python/bin
lint: HELM = $(shell tests/setup cache)/helm/bin/helm
lint: clients
	@tests/setup linters
	cargo fmt --all --check
	PGRX_PG_CONFIG_PATH="$$(command -v $(PG_CONFIG))" cargo clippy --release --locked -p outbox_ext --all-targets \
		--no-default-features --features pg$(PG_MAJOR) -- -D warnings
	cargo clippy $(TOOLS) --all-targets -- -D warnings
	shellcheck .ci/* relay/deploy/package relay/deploy/postinst relay/deploy/prerm \
		relay/deploy/keep-libraries tests/run tests/setup tests/systemd/* tests/harness/janitor.sh
	$(PYTHON)/ruff check --no-cache tests
	$(PYTHON)/mypy --strict --cache-dir "$(CARGO_TARGET_DIR)/mypy" tests/clients/python tests/clients/sqlalchemy/shop.py
	cd tests/clients/django && PGDATABASE=unused $(PYTHON)/mypy --cache-dir "$(CARGO_TARGET_DIR)/mypy" .
	$(PYTHON)/openapi-spec-validator relay/operator/src/admin/openapi.json
	tests/node_modules/.bin/eslint -c tests/eslint.config.js relay/console tests/suite/browser tests/clients/node \
		tests/clients/drizzle
	tests/node_modules/.bin/tsc -p tests
	go vet -C tests/clients/go && test -z "$$(gofmt -l tests/clients/go)"
	$(MAVEN) org.apache.maven.plugins:maven-pmd-plugin:3.28.0:check -Dpmd.printFailingErrors
	$(PYTHON)/check-jsonschema --builtin-schema vendor.compose-spec relay/deploy/compose.yaml
	$(HELM) lint --strict relay/deploy/chart --set podMonitor.enabled=true,alerts.enabled=true
	$(HELM) template shop relay/deploy/chart > "$(CARGO_TARGET_DIR)/chart.yaml"
	$(PYTHON)/kubernetes-validate --strict "$(CARGO_TARGET_DIR)/chart.yaml"
	promtool check rules relay/deploy/alerts.yml

# These two make their own load, and the benchmark holds two of the peers, so they are optimised as fully as the relay.
faults bench: TOOLS += --config profile.release.package.outbox-tests.opt-level=3

faults: tools
	@tests/setup suite && tests/setup registry && tests/setup collector
	@$(if $(findstring --sink,$(ARGS)),tests/setup brokers && tests/setup nats)
	@"$(RELEASE)/faults" $(ARGS)

# make bench ARGS=--quick, or ARGS='--only drain,latency'
bench: released tools
	@tests/setup brokers && tests/setup collector
	@"$(RELEASE)/bench" $(ARGS)
