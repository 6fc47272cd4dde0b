# Needs python3 and mypy. PyTorch is a mock.
.PHONY: test-kineto
test-kineto: build
	go test -tags integration -count=1 $(TESTFLAGS) ./test/kineto
