# Puts the control plane's programs where the tests look for them.
WITH_TOOLS = tools="$$(hack/tools.sh)" && KUBEBUILDER_ASSETS="$$tools" PATH="$${tools:+$$tools:}$$PATH"

# The load tests must meet the API server's real timeout, on as few as two cores.
OPTIMISED = --config profile.dev.package.fluid-admission.opt-level=2

PREVIOUS_RELEASE = 8a739ea

.PHONY: test test-quick test-upgrade test-image previous lint demo bench manifests

test:
	@$(WITH_TOOLS) cargo test --locked
	@$(WITH_TOOLS) cargo test --locked $(OPTIMISED) --test it -- --ignored --test-threads=1 --skip upgrade:: --skip image::

test-quick:
	cargo test --locked --lib -- --skip growth::
	cargo test --locked --test it -- check:: docs::

previous:
	mkdir -p target/previous
	git archive $(PREVIOUS_RELEASE) | tar -x -C target/previous

test-upgrade: previous
	cd target/previous && cargo build --locked --target-dir target
	@$(WITH_TOOLS) PREVIOUS_RELEASE="$$PWD/target/previous" cargo test --locked --test it -- --ignored --test-threads=1 upgrade::

# chroot needs root, so only the test program runs with sudo.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,--config 'target."cfg(unix)".runner="sudo --preserve-env"')

test-image: program
	@$(WITH_TOOLS) IMAGE_PROGRAM="$$PWD/$(STAGE)/program/fluid-admission" cargo test --locked $(AS_ROOT) --test it -- --ignored image::

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings

demo:
	cargo build --locked --bins --example demo
	@$(WITH_TOOLS) cargo run --locked --quiet --example demo

bench: previous
	cd target/previous && cargo build --locked --release --target-dir target
	@$(WITH_TOOLS) cargo bench --locked --bench core --bench server --bench check

manifests:
	cargo build --locked --quiet
	hack/write-rules.sh target/debug/fluid-admission
	@$(WITH_TOOLS) hack/render-install.sh > target/install.yaml
	mv target/install.yaml deploy/install.yaml

include hack/release.mk
