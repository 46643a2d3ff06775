# See docs/check.md. The files of a commit are checked together, so they must go to one process.
# An empty file in a commit isn't a render that failed, so input-empty is off.
- id: fluid-admission
  name: Check Fluid manifests
  description: Builds fluid-admission with `cargo install --locked`, then checks the manifests of the commit.
  entry: hack/pre-commit.sh check --quiet --rule=input-empty=off
  language: script
  files: (?i)\.(ya?ml|json)$
  require_serial: true

- id: fluid-admission-system
  name: Check Fluid manifests
  description: Checks the manifests of the commit with the fluid-admission on your PATH.
  entry: fluid-admission check --quiet --rule=input-empty=off
  language: system
  files: (?i)\.(ya?ml|json)$
  require_serial: true
