package generate

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// People report faults by seed, so a seed must give the same program on every machine and in every build.
func TestSeedsKeepTheirPrograms(t *testing.T) {
	hash := sha256.New()
	for seed := range uint64(20) {
		fmt.Fprint(hash, generated(seed, everything))
	}
	if got := fmt.Sprintf("%.8x", hash.Sum(nil)); got != "bdbd6d3b5cfd2a14" {
		t.Errorf("the programs have changed: if that is meant, their checksum is now %s", got)
	}
}
