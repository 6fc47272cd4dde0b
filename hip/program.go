package hip

// #include <stdlib.h>
// #include "device.h"
// #include "program.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpuspin/gpuspin/internal/stress/interpreter"
	"github.com/gpuspin/gpuspin/internal/stress/model"
	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// Interpreter runs stress programs on the device. It is for gpuspin's own use,
// through workload.Stress.
func (d *Device) Interpreter() interpreter.Device {
	loadingPrograms.Lock()
	defer loadingPrograms.Unlock()
	if d.runtime.table.fill.name == nil {
		d.runtime.row.fillPrograms(d.runtime.table, d.runtime.library)
	}
	return programDevice{d}
}

var loadingPrograms sync.Mutex

type programDevice struct{ *Device }

// programPartitions is how many shares a program's streams can choose from.
const programPartitions = 2

func (d programDevice) Features() program.Features {
	features := program.AllFeatures
	for code, needing := range map[C.gs_step_code]program.Features{
		C.GS_DO_STREAM_PRIORITY:    program.Streams,
		C.GS_DO_CALLBACK:           program.HostFunctions,
		C.GS_DO_KERNEL_NODE:        program.Graphs,
		C.GS_DO_UPDATE:             program.GraphUpdate,
		C.GS_DO_ENABLE:             program.GraphNodeToggle,
		C.GS_DO_IF_NODE:            program.GraphConditional,
		C.GS_DO_LAUNCH_COOPERATIVE: program.Cooperative,
	} {
		if !C.gs_program_supports(d.runtime.table, code) {
			features &^= needing
		}
	}
	if d.CheckPartitions(programPartitions) != nil {
		features &^= program.Partitions
	}
	if !d.runtime.row.IsGPU() {
		features &^= program.NeedGPU
	}
	return features
}

// A programRun is a plan in C memory.
type programRun struct {
	device    *Device
	plan      *model.Plan
	timeSteps bool
	c         *C.gs_program
	threads   []C.gs_program_thread
	records   []C.gs_program_record
	// The program's buffers are parts of these two.
	hostMemory, deviceMemory unsafe.Pointer
	// signed is how many records Progress has seen.
	signed int
	// releases undo the set-up, last first.
	releases []func() error
}

func (d programDevice) Start(plan *model.Plan, timeSteps bool) (interpreter.Run, error) {
	r := &programRun{device: d.Device, plan: plan, timeSteps: timeSteps}
	if err := r.setUp(); err != nil {
		return nil, errors.Join(err, r.release())
	}
	C.gs_guard_crashes(true)
	r.releases = append(r.releases, func() error { C.gs_guard_crashes(false); return nil })
	if err := d.check(C.gs_program_start(r.c)); err != nil {
		return nil, errors.Join(err, r.release())
	}
	return r, nil
}

var errNoProgramMemory = errors.New("out of host memory for the stress program")

// inC returns zeroed values in C memory, which lasts until the run is closed. There is one to spare, so that the first exists.
func inC[T any](r *programRun, n int) ([]T, error) {
	var zero T
	memory := C.calloc(C.size_t(n+1), C.size_t(unsafe.Sizeof(zero)))
	if memory == nil {
		return nil, errNoProgramMemory
	}
	r.releases = append(r.releases, func() error { C.free(memory); return nil })
	values := unsafe.Slice((*T)(memory), n+1)
	clear(values) // Otherwise the timed steps would pay for each page's first touch.
	return values[:n], nil
}

func (r *programRun) allocate(onHost bool, bytes int) (unsafe.Pointer, error) {
	var memory unsafe.Pointer
	if bytes == 0 {
		return nil, nil
	}
	if err := r.device.check(C.gs_program_alloc(r.device.c, C.bool(onHost), C.size_t(bytes), &memory)); err != nil {
		return nil, err
	}
	r.releases = append(r.releases, func() error { return r.device.check(C.gs_buffer_free(r.device.c, C.bool(onHost), memory)) })
	return memory, nil
}

func (r *programRun) setUp() error {
	// The ledger has room for a runtime that runs everything twice.
	const spare = 1024
	capacity, hostCapacity := 2*r.plan.Count(model.KernelRun)+spare, 2*r.plan.Count(model.HostRun)+spare
	records, err := r.allocate(true, capacity*C.sizeof_gs_program_record)
	if err != nil {
		return err
	}
	r.records = unsafe.Slice((*C.gs_program_record)(records), capacity)
	clear(r.records)
	counters, err := r.allocate(false, (1+r.plan.Loops)*C.sizeof_gs_u32)
	if err != nil {
		return err
	}
	hostRecords, err := inC[C.gs_host_record](r, hostCapacity)
	if err != nil {
		return err
	}
	programs, err := inC[C.gs_program](r, 1)
	if err != nil {
		return err
	}
	r.c = &programs[0]
	*r.c = C.gs_program{
		device: r.device.c, records: &r.records[0], capacity: C.gs_u32(capacity), counters: (*C.gs_u32)(counters), counter_count: C.size_t(1 + r.plan.Loops),
		host_records: &hostRecords[0], host_capacity: C.size_t(hostCapacity),
	}
	r.hostMemory, err = r.allocate(true, r.plan.HostBytes)
	if err != nil {
		return err
	}
	r.deviceMemory, err = r.allocate(false, r.plan.DeviceBytes)
	if err != nil {
		return err
	}
	return r.encode()
}

func (r *programRun) release() (first error) {
	for ; len(r.releases) > 0; r.releases = r.releases[:len(r.releases)-1] {
		first = cmp.Or(first, r.releases[len(r.releases)-1]())
	}
	return first
}

func (r *programRun) Wait(most time.Duration) bool {
	return bool(C.gs_program_wait(r.c, C.int64_t(most))) || C.gs_crash() != 0
}

func (r *programRun) Stop() { atomic.StoreUint64((*uint64)(&r.c.stop), 1) }

func (r *programRun) Progress() uint64 {
	for r.signed < len(r.records) && r.started(r.signed) != 0 {
		r.signed++
	}
	progress := uint64(r.signed)
	for i := range r.threads {
		progress += shared(&r.threads[i].probe.returns) + shared(&r.threads[i].next)
	}
	return progress
}

func (r *programRun) Signed() int { return r.signed }

func (r *programRun) Pausing() bool {
	for i, thread := range r.plan.Threads {
		next := shared(&r.threads[i].next)
		if next < uint64(len(thread.Steps)) && shared(&r.threads[i].id) != 0 && slices.Contains([]program.Code{program.Pause, program.Resume}, thread.Steps[next].Code) {
			return true
		}
	}
	return false
}

func (r *programRun) Calls() (text string, lines []int) {
	const most = 4
	var calls []string
	for i := range r.threads {
		if probeCall(&r.threads[i].probe) != "" {
			call, at := r.describeCall(i)
			calls, lines = append(calls, call), append(lines, at...)
		}
	}
	if len(calls) > most {
		calls, lines = append(calls[:most], fmt.Sprintf("and %d more threads", len(calls)-most)), lines[:min(len(lines), most)]
	}
	return strings.Join(calls, "; "), lines
}

func (r *programRun) describeCall(index int) (text string, lines []int) {
	thread, steps := &r.threads[index], r.plan.Threads[index].Steps
	where := "after the last line"
	if next := shared(&thread.next); next < uint64(len(steps)) {
		where, lines = fmt.Sprintf("at line %d (%.80s)", steps[next].Line, steps[next].Op), []int{steps[next].Line}
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s on thread %s", probeCall(&thread.probe), where, r.plan.Threads[index].Name)), lines
}

func (r *programRun) Err() (lines []int, _ error) {
	if signal := C.gs_crash(); signal != 0 {
		crash := &interpreter.CrashError{Signal: unix.SignalName(syscall.Signal(signal)), Where: "on a thread of its own"}
		for i := range r.threads {
			if shared(&r.threads[i].id) == uint64(C.gs_crashed_thread()) {
				call, at := r.describeCall(i)
				crash.Where, lines = "in "+call, at
			}
		}
		return lines, crash
	}
	var thread C.size_t
	if err := r.device.runtime.check(C.gs_program_failure(r.c, &thread)); err != nil {
		call, lines := r.describeCall(int(thread))
		return lines, fmt.Errorf("%w %s", err, call)
	}
	return nil, nil
}

func (r *programRun) Ledger() *model.Ledger {
	ledger := &model.Ledger{Host: unsafe.Slice((*byte)(r.hostMemory), r.plan.HostBytes)}
	axes := func(a [3]C.gs_u32) [3]int { return [3]int{int(a[0]), int(a[1]), int(a[2])} }
	for ticket := range r.records {
		if k := &r.records[ticket]; k.started != 0 {
			ledger.Kernels = append(ledger.Kernels, model.KernelRecord{
				ID: uint32(k.id), Tag: uint32(k.tag), Shape: program.Shape{Grid: axes(k.grid), Block: axes(k.block), SharedBytes: int(k.shared_bytes)},
				Checksum: uint32(k.checksum), Read: uint32(k.read), Ticket: ticket, Started: int(k.started), Start: uint64(k.start), End: uint64(k.end),
			})
		}
	}
	for _, h := range unsafe.Slice(r.c.host_records, r.c.host_count) {
		ledger.HostRuns = append(ledger.HostRuns, model.HostRecord{Tag: uint32(h.tag), Checksum: uint32(h.checksum), Whole: int(h.whole), Newest: int(h.newest)})
	}
	return ledger
}

func (r *programRun) Times() *interpreter.Times {
	times := &interpreter.Times{Start: int64(r.c.start), End: int64(r.c.end)}
	for i := range r.threads {
		thread := interpreter.Thread{ID: int(r.threads[i].id)}
		if bounds := r.threads[i].bounds; bounds != nil {
			thread.Bounds = slices.Clone(unsafe.Slice((*int64)(bounds), r.threads[i].count+1))
		}
		times.Threads = append(times.Threads, thread)
	}
	return times
}

func (r *programRun) Close() error {
	if err := r.device.check(C.gs_program_release(r.c)); err != nil {
		return err
	}
	return r.release()
}
