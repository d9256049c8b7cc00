# A target needs only Go, unless its comment names more. The linter is pinned in .ci/tools and builds itself on first use.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
KVLENS_SHARED ?= ../shared
TRACES ?= $(KVLENS_SHARED)/traces
MEASUREMENTS ?= $(KVLENS_SHARED)/measurements
TOKENIZERS ?= $(KVLENS_SHARED)/tokenizers
FUZZTIME ?= 30s
PYTHON ?= python3
GOLANGCI_LINT = go tool -modfile='$(CURDIR)/.ci/tools/go.mod' golangci-lint
BROWSER_MODULE = internal/e2e/browser

.PHONY: build test race format lint property fuzz dist check-dist check-arm64 bin/bench bench bench-scale bench-peers bench-text accuracy study browser notebook oracle clean

build:
	CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/kvlens/kvlens/cmd.version=$(VERSION)' -o kvlens .

test:
	go test ./...

# The race detector needs a C compiler. These packages use goroutines.
race:
	go test -race -timeout 30m -skip 'TestPublic|TestMeasuredRuns|TestTextConformance' ./internal/e2e ./hashchain ./internal/fileio/outfile ./internal/command/progress ./internal/sweep
	go test -race ./simulate -run TestRunsShareATrace

format:
	$(GOLANGCI_LINT) fmt

lint:
	go build ./...
	go vet -tags oracle,release ./...
	go mod tidy -diff
	$(GOLANGCI_LINT) run ./...
	cd $(BROWSER_MODULE) && go vet ./... && go mod tidy -diff && $(GOLANGCI_LINT) run ./...

# The fast engine against the reference replay, and clusters against their invariants, on 100,000 random traces each.
# SEED selects other traces.
SEED ?= 1
property:
	go test ./simulate -run 'TestEngineMatchesReference|TestRandomCluster|TestSingleReplicaCluster|TestCacheMissesSum' -count=1 -timeout=0 -v -rapid.checks=100000 -rapid.seed=$(SEED)

# Go fuzzes one target at a time. Minimizing each new input would consume the time budget of the slower targets.
fuzz:
	@set -e; for package in $$(go list ./...); do for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
		echo "$$package $$target"; go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzzminimizetime 1x -fuzztime $(FUZZTIME); \
	done; done

dist:
	rm -rf dist
	go run ./internal/tools/dist -version '$(VERSION)'

# The archives, a clone, a module that imports ours, and the arithmetic of other processors. It needs git.
check-dist:
	GOOS=darwin go vet ./...
	GOOS=windows go vet ./...
	go test -tags release -count=1 -timeout=0 -skip TestEmulated ./internal/tools/dist

# The same bytes from arm64 as from amd64. It needs Linux and qemu-aarch64-static, or QEMU.
check-arm64:
	go test -tags release -count=1 -timeout=0 -v -run TestEmulated ./internal/tools/dist

# ONLY is a regular expression for the names of workloads, and ROUNDS the runs of each.
BENCH = bin/bench -only '$(ONLY)' $(if $(ROUNDS),-rounds $(ROUNDS))
bin/bench: build
	CGO_ENABLED=0 go build -o bin/ ./internal/tools/bench ./internal/tools/bench/decode

bench: bin/bench
	$(BENCH) -traces '$(TRACES)'

# The worst-case inputs, and each workload at ten times its size.
bench-scale: bin/bench
	$(BENCH) -suite scale -traces '$(TRACES)'

# The replay against BLIS, which takes about half a minute and 3 GB a round.
bench-peers: bin/bench
	$(BENCH) -suite peers -traces '$(TRACES)'

# Text against Hugging Face's tokenizer. PYTHON needs transformers.
bench-text: bin/bench
	$(BENCH) -suite text -tokenizer '$(TOKENIZERS)/qwen3' -python '$(PYTHON)'

# Rewrites the tables of docs/accuracy.md, and fails if a target is missed.
accuracy:
	go run ./internal/tools/accuracy -runs '$(MEASUREMENTS)' -page docs/accuracy.md

# Rewrites the tables and the chart of the pages in docs/studies.
study: build
	go run ./internal/tools/study -traces '$(TRACES)'

# The HTML pages in a real browser: chromium on the PATH, or CHROMIUM. SHOTS=DIR saves screenshots.
browser:
	go test -C $(BROWSER_MODULE) -count=1 .

# The CSV and Parquet files in pandas, and the example notebook. PYTHON needs pandas, pyarrow, matplotlib and nbconvert.
notebook: build
	PATH='$(CURDIR)':"$$PATH" $(PYTHON) testdata/check_pandas.py
	PATH='$(CURDIR)':"$$PATH" $(PYTHON) -m nbconvert --to notebook --execute --stdout docs/notebook.ipynb > /dev/null

# Random templates, texts and tools against the original libraries. PYTHON needs transformers, jinja2 and openai-harmony.
oracle:
	$(PYTHON) testdata/oracle.py bin/oracle $(SEED) $(wildcard $(TOKENIZERS)/*/)
	KVLENS_ORACLE='$(CURDIR)/bin/oracle' go test -tags oracle -count=1 -run TestOracle ./internal/chat/jinja ./internal/chat

clean:
	rm -rf kvlens bin dist
