package setting

import (
	"regexp"
	"strings"
)

// otherFlags are the fields whose flag is not their name in lower case with hyphens.
var otherFlags = map[Field]string{
	"SpinCycles": "--spin",
	"SizeBytes":  "--size",
	// collective has the flags of nccl-tests.
	"Type":                        "--datatype",
	"Reduction":                   "--op",
	"Algorithm":                   "--kernel_num",
	"GraphLaunches":               "--cudagraph",
	"CollectiveConfig.SizeBytes":  "--maxbytes",
	"CollectiveConfig.Iterations": "--iters",
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// Flag is the flag that sets a field. A field in nanoseconds has a flag with no unit.
func Flag(field Field) string {
	if flag, ok := otherFlags[field]; ok {
		return flag
	}
	return "--" + strings.ToLower(wordStart.ReplaceAllString(strings.TrimSuffix(string(field), "Ns"), "$1-$2"))
}

// ForCommandLine is the message of err with flags in place of fields.
func ForCommandLine(err error) string { return Reword(err, Flag) }
