package mpi

/*
#include <stdlib.h>
#include "shim.h"
*/
import "C"

import (
	"fmt"
	"math"
	"slices"
	"unsafe"
)

// A transfer is a message on its way. Its data is C's, since MPI uses it
// between calls.
type transfer struct {
	request C.gs_mpi_handle
	data    unsafe.Pointer
	bytes   C.int
	from    C.int
}

func (t *transfer) finished() (bool, error) {
	var done C.int
	request := t.request
	err := check(C.gs_mpi_test(&request, &done))
	t.request = request
	return done != 0 || err != nil, err
}

// Send posts a message, and does not wait even if the receiver is hung. Send
// and Receive are for one goroutine at a time.
func (w *World) Send(to int, message []byte) error {
	if len(message) > math.MaxInt32 {
		return fmt.Errorf("a message of %d bytes is too large for MPI", len(message))
	}
	var request C.gs_mpi_handle
	data := C.CBytes(message)
	if err := check(C.gs_mpi_post(data, C.int(len(message)), C.int(to), &request)); err != nil {
		C.free(data)
		return err
	}
	w.sending = append(w.sending, &transfer{request: request, data: data})
	return nil
}

// Receive returns the messages that have fully arrived, by calling deliver. One
// rank's messages keep their order.
func (w *World) Receive(deliver func(from int, message []byte)) error {
	if err := w.reapSent(); err != nil {
		return err
	}
	if err := w.fetchWaiting(); err != nil {
		return err
	}
	var behind []C.int
	for i := 0; i < len(w.arrived); i++ {
		t := w.arrived[i]
		if slices.Contains(behind, t.from) {
			continue
		}
		done, err := t.finished()
		if !done {
			behind = append(behind, t.from)
			continue
		}
		w.arrived = slices.Delete(w.arrived, i, i+1)
		i--
		if err != nil {
			return err
		}
		deliver(int(t.from), C.GoBytes(t.data, t.bytes))
		C.free(t.data)
	}
	return nil
}

func (w *World) fetchWaiting() error {
	// A probe that finds nothing may still have moved a message to where the next one finds it.
	for misses := 0; misses < 2; {
		var from, bytes C.int
		if err := check(C.gs_mpi_probe(&from, &bytes)); err != nil {
			return err
		}
		if from < 0 {
			misses++
			continue
		}
		var request C.gs_mpi_handle
		data := C.malloc(C.size_t(bytes))
		if err := check(C.gs_mpi_fetch(data, bytes, from, &request)); err != nil {
			C.free(data)
			return err
		}
		w.arrived, misses = append(w.arrived, &transfer{request, data, bytes, from}), 0
	}
	return nil
}

func (w *World) reapSent() (failure error) {
	w.sending = slices.DeleteFunc(w.sending, func(t *transfer) bool {
		done, err := t.finished()
		if err != nil {
			failure = err
		} else if done {
			C.free(t.data)
		}
		return done
	})
	return failure
}
