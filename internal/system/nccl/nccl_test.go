package nccl

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gpuspin/gpuspin/internal/system/collective"
	"github.com/gpuspin/gpuspin/test/programs"
)

const libraryVariable = "GPUSPIN_NCCL_LIBRARY"

func loadMock(t *testing.T, backend string, version int) (*Library, error) {
	t.Setenv(libraryVariable, programs.Library(t, "mock.so", fmt.Sprint("-DVERSION=", version), "-Wl,-Bsymbolic", "internal/system/nccl/testdata/mock.c"))
	return Load(backend, "")
}

func TestVersions(t *testing.T) {
	for version, want := range map[int]string{2604: "is RCCL 2.6.4, and collectives need 2.7.3", 2702: "is RCCL 2.7.2", 2703: "RCCL 2.7.3 false", 22809: "RCCL 2.28.9 true"} {
		library, err := loadMock(t, "hip", version)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(library, " ", library.Captures())
		}
		if !strings.Contains(got, want) {
			t.Errorf("%d: %s", version, got)
		}
	}
	t.Setenv(libraryVariable, "/absent/libnccl.so.2")
	if _, err := Load("cuda", ""); err == nil || !strings.Contains(err.Error(), "cannot load NCCL: /absent/libnccl.so.2") {
		t.Error(err)
	}
}

func TestCallsAndErrors(t *testing.T) {
	library, err := loadMock(t, "cuda", 22809)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv(addressVariable, "")
	t.Setenv("MASTER_ADDR", "")
	if _, err := library.ConnectByAddress(1, 2); err == nil || !strings.Contains(err.Error(), "set NCCL_COMM_ID") {
		t.Errorf("with no address: %v", err)
	}
	t.Setenv("MASTER_ADDR", "::1")
	t.Setenv("MASTER_PORT", "29500")
	comm, err := library.ConnectByAddress(1, 2)
	if err != nil || os.Getenv(addressVariable) != "" {
		t.Fatal(err, os.Getenv(addressVariable))
	}
	if got := fmt.Sprint(comm.Health()); got != "ncclCommGetAsyncError: remote error: rank 1 of 2 at [::1]:29501" {
		t.Error(got)
	}
	for _, c := range []struct {
		operation collective.Operation
		kind      collective.Type
		want      string
	}{
		{collective.AllReduce, collective.Int32, "ncclAllReduce: invalid argument: 100>200 count 5 type 2 op 0 comm 7 stream 9"},
		{collective.ReduceScatter, collective.Float16, "ncclReduceScatter: invalid argument: 100>200 count 5 type 6 op 0 comm 7 stream 9"},
		{collective.Broadcast, collective.Float32, "ncclBroadcast: invalid argument: 100>200 count 5 type 7 root 0 comm 7 stream 9"},
		{collective.AllGather, collective.Float64, "ncclAllGather: invalid argument: 100>200 count 5 type 8 comm 7 stream 9"},
		{collective.AllToAll, collective.Int64, "ncclGroupEnd: invalid argument: { send 100+5 to 0 recv 200+5 from 0 send 140+5 to 1 recv 240+5 from 1 }"},
		{collective.SendRecv, collective.Int64, "ncclGroupEnd: invalid argument: { recv 200+5 from 0 }"},
	} {
		request := &collective.Request{Operation: c.operation, Type: c.kind, In: 100, InCount: 5, Out: 200, OutCount: 5, To: collective.Nobody}
		if got := fmt.Sprint(comm.Enqueue(request, 9)); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
	// The numbers are those of nccl.h.
	for reduction, number := range map[collective.Reduction]int{collective.Sum: 0, collective.Prod: 1, collective.Max: 2, collective.Min: 3} {
		request := &collective.Request{Operation: collective.Reduce, Type: collective.BFloat16, Reduction: reduction, In: 100, Out: 200, OutCount: 5}
		want := fmt.Sprintf("ncclReduce: invalid argument: 100>200 count 5 type 9 op %d root 0 comm 7 stream 9", number)
		if got := fmt.Sprint(comm.Enqueue(request, 9)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if err := comm.Close(); err != nil {
		t.Error(err)
	}
}
