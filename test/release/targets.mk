# Holds this tree to the last release, from what testdata stores of it.
.PHONY: test-release store-release
test-release: .cache/bin/apidiff
	go test -tags integration -count=1 $(TESTFLAGS) ./test/release

# After a release: make store-release RELEASE=<its checkout, after make build>
store-release: .cache/bin/apidiff
	test/release/store.sh $(RELEASE)

.cache/bin/apidiff: tools/apidiff/go.mod
	go -C tools/apidiff build -o $(CURDIR)/$@ golang.org/x/exp/cmd/apidiff
