GOTESTFLAGS ?=
STATICCHECK := go run honnef.co/go/tools/cmd/staticcheck@v0.8.2
APICHECK := go run -C tools/apicheck .

.PHONY: build dist test test-viewers test-collector test-live fuzz lint lint-api api bench fixtures

build:
	CGO_ENABLED=0 go build -trimpath -o bin/chtrace ./cmd/chtrace

TARGETS ?= $(foreach os,linux darwin freebsd windows,$(os)/amd64 $(os)/arm64)
dist:
	tools/dist/build.sh $(TARGETS)

test:
	go test -timeout 45m $(GOTESTFLAGS) ./...
	go test -C tools/apicheck $(GOTESTFLAGS) ./...

test-viewers:
	go test -timeout 45m $(GOTESTFLAGS) -tags viewers -run TestViewer ./...

test-collector:
	go build -C tools/collector -o ../../bin/collector .
	go test -timeout 45m $(GOTESTFLAGS) -count=1 -tags collector -run TestCollector ./internal/app/cli

test-live:
	@test -n "$$CHTRACE_TEST_DSN" || { echo "Set CHTRACE_TEST_DSN to a server, such as clickhouse://127.0.0.1:9000 after docker compose up." >&2; exit 2; }
	go test -timeout 45m $(GOTESTFLAGS) -count=1 -tags live -run TestLive ./...

FUZZTIME ?= 2m
fuzz:
	@git grep -o '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | { status=0; while IFS=': ' read -r file _ target; do \
		echo "== $$target in $${file%/*}"; \
		go test -short -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 2s ./$${file%/*} || status=1; \
	done; exit $$status; }

lint: lint-api
	@files=$$(gofmt -l .) && test -z "$$files" || { echo "Run gofmt -w on:" $$files >&2; exit 1; }
	go vet ./...
	go vet -tags viewers,collector,live ./...
	go vet -C tools/apicheck ./...
	go vet -C tools/collector ./...
	$(STATICCHECK) ./...
	$(STATICCHECK) -tags viewers,collector,live ./...

lint-api:
	$(APICHECK) ../.. ../../api/go.txt

api:
	$(APICHECK) -update ../.. ../../api/go.txt

bench: build
	@test -n "$(DATA)" || { echo "Set DATA to the folder of benchmark inputs: see docs/performance.md." >&2; exit 2; }
	status=0; go run ./bench/speed $(BENCHFLAGS) "$(DATA)" || status=1; \
	test -z "$(CORPUS)" || go run ./bench/symbolize "$(CORPUS)" || status=1; exit $$status

fixtures:
	testdata/workload/generate.sh
