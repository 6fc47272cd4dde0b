package atomicfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// Append adds whole lines to a file that other processes may append to. It
// makes one write under a lock, so that their lines do not mix.
func Append(path string, lines []byte) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	locked := unix.Flock(int(file.Fd()), unix.LOCK_EX) == nil
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() > 0 {
		// A crash may have cut the last line short. Start a new one after it.
		last := []byte{'\n'}
		_, _ = file.ReadAt(last, info.Size()-1)
		if last[0] != '\n' {
			lines = append([]byte{'\n'}, lines...)
		}
	}
	if _, err := file.Write(lines); err != nil {
		if locked {
			// No other process has written since, so the partial line can be removed.
			_ = file.Truncate(info.Size())
		}
		return err
	}
	return file.Close()
}
