package paths

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gpuspin/gpuspin/internal/files/atomicfile"
)

// ForRank expands %r. If the ranks must be kept apart and the name has no %r,
// the rank goes before its extension.
func ForRank(path string, rank, ranks int, apart bool) string {
	number := strconv.Itoa(rank)
	if strings.Contains(path, "%r") || path == "" || ranks == 1 || !apart {
		return strings.ReplaceAll(path, "%r", number)
	}
	if atomicfile.InPlace(path) {
		return path
	}
	extension := filepath.Ext(path)
	return strings.TrimSuffix(path, extension) + ".rank" + number + extension
}
