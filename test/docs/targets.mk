.PHONY: flags

flags:
	go test -count=1 ./cmd/gpuspin -run TestFlagsPage -update
