# The steps of .github/workflows/release.yaml. docs/development.md describes them.

VERSION = $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
# Where the image and the chart go, such as ghcr.io/OWNER.
REGISTRY ?= $(error set REGISTRY to the registry and path to publish to)
IMAGE = $(REGISTRY)/fluid-admission
# Linux calls them x86_64 and aarch64, and macOS x86_64 and arm64.
PLATFORM = $(shell uname -s | tr A-Z a-z)-$(shell uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
IMAGE_ARCHITECTURES = amd64 arm64
DIST = target/dist
STAGE = target/stage

WITH_RELEASE_TOOLS = tools="$$(hack/tools.sh release)" && export PATH="$${tools:+$$tools:}$$PATH" &&

.PHONY: lint-release advisories check-tag program archive dist image push github-release

lint-release:
	@$(WITH_RELEASE_TOOLS) actionlint && shellcheck hack/*.sh .ci/run && cargo deny --locked check licenses sources

advisories:
	@$(WITH_RELEASE_TOOLS) cargo deny --locked check advisories

check-tag:
	@test "$$TAG" = "v$(VERSION)" || { echo "the tag is $$TAG, but Cargo.toml needs v$(VERSION)"; exit 1; }
	@grep -qx '## $(VERSION)' CHANGELOG.md || { echo "CHANGELOG.md has no heading for $(VERSION)"; exit 1; }

program:
	mkdir -p $(STAGE)/program
	hack/build.sh $(STAGE)/program/fluid-admission

# The name has no version, so that a link to the latest release keeps working.
archive: program
	mkdir -p $(DIST)
	cp LICENSE $(STAGE)/program
	tar -czf $(DIST)/fluid-admission-$(PLATFORM).tar.gz -C $(STAGE)/program fluid-admission LICENSE

# Adds the other files of a release to the archives.
dist:
	rm -rf $(STAGE)/chart && mkdir -p $(STAGE) $(DIST) && cp -R deploy/chart $(STAGE)/chart
	sed -i 's|^  repository: fluid-admission$$|  repository: $(IMAGE)|' $(STAGE)/chart/values.yaml
	@$(WITH_RELEASE_TOOLS) helm package $(STAGE)/chart --destination $(DIST)
	@$(WITH_RELEASE_TOOLS) hack/render-install.sh $(DIST)/fluid-admission-$(VERSION).tgz > $(DIST)/install.yaml
	grep -qF 'image: "$(IMAGE):$(VERSION)"' $(DIST)/install.yaml
	@$(WITH_RELEASE_TOOLS) SYFT_CHECK_FOR_APP_UPDATE=false syft scan file:Cargo.lock --quiet \
	  --source-name fluid-admission --source-version $(VERSION) --output spdx-json=$(DIST)/fluid-admission.spdx.json
	cd $(DIST) && sha256sum fluid-admission* install.yaml > SHA256SUMS

# Each archive's program takes the place of the Dockerfile's build stage. So nothing is compiled twice, or emulated.
image:
	if buildah manifest inspect localhost/fluid-admission-release > /dev/null 2>&1; then \
	  buildah manifest rm localhost/fluid-admission-release; \
	fi
	set -e; for arch in $(IMAGE_ARCHITECTURES); do \
	  mkdir -p $(STAGE)/$$arch; \
	  tar -xzf $(DIST)/fluid-admission-linux-$$arch.tar.gz -C $(STAGE)/$$arch; \
	  buildah build --pull-never --platform linux/$$arch --build-context build=$(STAGE)/$$arch \
	    --label org.opencontainers.image.version=$(VERSION) --label org.opencontainers.image.revision=$$(git rev-parse HEAD) \
	    --manifest localhost/fluid-admission-release .; \
	done

# Log in with buildah and Helm first.
push:
	buildah manifest push --all localhost/fluid-admission-release docker://$(IMAGE):$(VERSION)
	@$(WITH_RELEASE_TOOLS) helm push $(DIST)/fluid-admission-$(VERSION).tgz oci://$(REGISTRY)/charts

github-release:
	gh release create v$(VERSION) $(DIST)/* --verify-tag --title $(VERSION) --notes "Before you upgrade, read the \
	[changelog]($$(gh repo view --json url --jq .url)/blob/v$(VERSION)/CHANGELOG.md). To install: \
	\`helm upgrade --install fluid-admission oci://$(REGISTRY)/charts/fluid-admission --version $(VERSION) \
	--namespace fluid-admission --create-namespace --atomic\`"
