export KLD_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kld-tools
VERSION ?= $(shell git describe --tags --match 'v*' 2>/dev/null || echo v0.1.0)
FUZZTIME ?= 2m

.PHONY: build demo console test test-short test-long fuzz lint bench bench-aws dist clean

build:
	go build -o bin/ ./cmd/...

demo:
	@scripts/tools.sh demo
	@go run ./demo

console:
	@scripts/tools.sh demo
	@go run ./demo -console

# -count 1, because Go cannot see that the end-to-end tests build and run the programs.
test:
	@scripts/tools.sh test
	go test -timeout 40m -count 1 ./...

# The tests that need neither PostgreSQL nor a binary.
test-short:
	go test -short ./...

# Every scenario with both binaries, ten minutes of soak, 1,000 faults, and generated cases and steps.
# The binary itself refuses some of those, so it takes more than 2,000 of each kind to compare that many.
test-long:
	@scripts/tools.sh test
	@scripts/tools.sh aws
	go test -timeout 30m -count 1 -v -run AWS ./e2e/providers -args -aws
	go test -timeout 40m -count 1 -run TestScenarios ./e2e/plans -args -both
	go test -timeout 120m -count 1 -v ./e2e/faults -args -long -faults 1000
	go test -timeout 180m -count 1 -v ./e2e/differential -args -cases 2200 -bare-cases 2200 -steps 2200

fuzz:
	go test -run '^$$' -fuzz FuzzParseTarget -fuzztime $(FUZZTIME) ./pkg/addr
	go test -run '^$$' -fuzz FuzzRead -fuzztime $(FUZZTIME) ./pkg/statefile
	go test -run '^$$' -fuzz FuzzCounter -fuzztime $(FUZZTIME) ./internal/indent
	go test -run '^$$' -fuzz FuzzPatterns -fuzztime $(FUZZTIME) ./internal/attrs
	go test -run '^$$' -fuzz FuzzParse -fuzztime $(FUZZTIME) ./internal/kl/standin
	go test -run '^$$' -fuzz FuzzSummarise -fuzztime $(FUZZTIME) ./internal/kl/config
	go test -run '^$$' -fuzz FuzzCut -fuzztime $(FUZZTIME) ./internal/kl/config
	go test -run '^$$' -fuzz FuzzCut -fuzztime $(FUZZTIME) ./internal/kl/engine/providerhost/schema

# golangci-lint's cache names files by their full path but is keyed by their content. Were it shared, one checkout
# would get the findings of another, and could not see the comments that waive them.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.lint-cache
lint:
	@scripts/tools.sh lint
	@unformatted=$$(gofmt -l .); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet ./...
	go build ./...
	GOOS=windows go vet ./cmd/kl
	GOOS=darwin go vet ./cmd/...
	PATH="$(KLD_TOOLS)/bin:$$PATH" golangci-lint run ./...
	scripts/apidiff.sh

bench:
	@scripts/tools.sh demo
	go run ./bench $(BENCHFLAGS)

# The real AWS provider against moto. It installs 2 GB.
bench-aws:
	@scripts/tools.sh aws
	go run ./bench -aws $(BENCHFLAGS)

dist:
	scripts/dist.sh $(VERSION)

clean:
	rm -rf bin dist bench-results .lint-cache
