VERSION ?= 0.3.0
KUBE_VERSION ?= 1.34.3
export VERSION KUBE_VERSION

# As in a release, so that tests, the linter and releases share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(GOFLAGS)) -trimpath

.PHONY: build test unit race e2e compat compat-baseline lint bench generate dist krew-manifest krew-install

build:
	go build -o bin/kubectl-owners ./cmd/kubectl-owners

test: unit e2e

# `make lint` runs go vet. Here it would read every dependency once more.
unit:
	go test -vet=off ./...

# The race detector needs cgo, and so a build cache of its own. The tests of huge inputs take it minutes, so only `unit` runs them.
race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -vet=off -race -skip 'TestOutputIsLinearInTheGraph|TestFindingsOfOneCauseAreAFewRows|TestRefusals' ./...

# Most of these tests wait for a control plane, so more run at once than there are cores.
e2e:
	hack/kube-binaries.sh
	go test -C test -vet=off -count=1 -parallel=4 -timeout=18m ./...

# Compares the tree with each release under compat/. compat/README.md says what is held.
compat:
	hack/apidiff.sh
	go test -vet=off ./cmd/kubectl-owners/internal/cli ./cmd/kubectl-owners/internal/apply -run TestCompat

# Records the tree as release $(VERSION).
compat-baseline:
	hack/apidiff.sh compat/v$(VERSION)
	go test -vet=off ./cmd/kubectl-owners/internal/cli -run TestCompatSurface -record v$(VERSION)

lint:
	go vet ./...
	go vet -C test ./...
	lint=$$(hack/tool.sh golangci-lint) && for module in . test; do (cd $$module && GOGC=400 $$lint run) || exit; done
	$$(hack/tool.sh actionlint)

# Needs a quiet machine and 10 to 20 minutes. docs/performance.md explains the figures.
bench:
	go test -C test -run '^$$' -bench . -benchtime 1x -timeout 1h ./bench
	go test -run '^$$' -bench . -benchtime 3x -p 1 ./...

# Rewrites the generated files. Tests fail when one is out of date.
generate:
	go test ./diagnose -run TestRulesPage -update
	go test ./cmd/kubectl-owners -update
	go test -C test ./e2e -run 'TestBuiltin(Kinds|Roles)' -update

# Archives for every platform, and their krew manifest, in dist/.
dist:
	hack/dist.sh dist

krew-manifest: dist
	{ cat hack/krew-header.txt; grep -v '^#' dist/krew/owners.yaml; } > krew-manifest.yaml

krew-install:
	hack/krew-install.sh
