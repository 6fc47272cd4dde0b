package atomicfile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"
)

var hurried, hurry = context.WithCancel(context.Background())

// Hurry makes Write give up on a pipe that takes nothing for a second. A reader
// may rightly take its time, as a pager does, so only a signal should call it.
func Hurry() { hurry() }

func writeInPlace(path string, fill func(io.Writer) error) error {
	// Opening a pipe waits for its reader.
	file, err := await(func() (*os.File, error) { return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) })
	if err != nil {
		return err
	}
	return cmp.Or(buffered(pipe{file}, fill), file.Close())
}

type pipe struct{ file *os.File }

func (p pipe) Write(data []byte) (int, error) {
	return await(func() (int, error) { return p.file.Write(data) })
}

// await leaves a call behind if it is still blocked a second after Hurry.
func await[T any](call func() (T, error)) (none T, _ error) {
	var (
		value T
		err   error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = call()
	}()
	select {
	case <-done:
	case <-hurried.Done():
	}
	select {
	case <-done:
		return value, err
	case <-time.After(time.Second):
		return none, errors.New("nothing is reading it")
	}
}
