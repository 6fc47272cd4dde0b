package model

import (
	"errors"
	"fmt"

	"github.com/gpuspin/gpuspin/internal/stress/program"
)

// Content is what a buffer holds: 32-bit words that rise from First by Step.
// Every operation covers a whole buffer, so nothing else can arise.
type Content struct {
	First, Step uint32
	// Words is 0 for no content.
	Words int
}

// Word returns the word at an index.
func (c Content) Word(i int) uint32 { return c.First + uint32(i)*c.Step }

// Checksum is what a host function makes of the content, and a kernel of its arguments.
func (c Content) Checksum() (sum uint32) {
	for i := range c.Words {
		sum = sum*31 + c.Word(i)
	}
	return sum
}

// Ends is what a kernel makes of the content. One thread reads it, so it takes only two words.
func (c Content) Ends() uint32 {
	if c.Words == 0 {
		return 0
	}
	return c.First*31 + c.Word(c.Words-1)
}

// Pattern is the content that a step's tag gives a new host buffer, or a kernel's arguments.
func Pattern(tag uint32, bytes int) Content { return Content{tag * 0x9e3779b1, 1, bytes / 4} }

type buffer struct {
	*Buffer
	// written is the end of its last write, and read those of the reads since.
	written position
	read    clock
}

func (t *thread) playMemory(c *call) error {
	first, second := c.objects[0], c.objects[1]
	switch c.Code {
	case program.Copy:
		switch {
		case first == second || first.buffer.OnHost && second.buffer.OnHost:
			return errors.New("a copy is between two buffers, of which at least one is on the device")
		case first.buffer.Bytes != second.buffer.Bytes:
			return fmt.Errorf("%s and %s differ in size", first.name, second.name)
		}
		return t.submit(action{kind: CopyRun, step: c.id, reads: second, writes: first}, c.objects[2], c.id)
	case program.Memset:
		if first.buffer.OnHost {
			return fmt.Errorf("%s is not on the device", first.name)
		}
		return t.submit(action{kind: MemsetRun, step: c.id, writes: first}, second, c.id)
	case program.Callback:
		if c.reads != nil && !c.reads.buffer.OnHost {
			return fmt.Errorf("%s is not on the host", c.reads.name)
		}
		return t.submit(action{kind: HostRun, step: c.id, reads: c.reads}, first, c.id)
	case program.Check:
		if !first.buffer.OnHost {
			return fmt.Errorf("%s is not on the host", first.name)
		}
		c.Buffer = first.index
		end, err := t.run(action{kind: HostRun, step: c.id, reads: first}, c.id, None, t.at)
		if err == nil {
			t.at = end
		}
		return err
	}
	return t.newBuffer(c)
}

func (t *thread) newBuffer(c *call) error {
	const alignment = 256
	if c.Number%4 != 0 {
		return errors.New("its size must be a multiple of 4")
	}
	b, used := &Buffer{Bytes: c.Number, Line: c.Line}, &t.plan.DeviceBytes
	if c.Code == program.HostBuffer {
		b.OnHost, b.Content, used = true, Pattern(c.Tag, b.Bytes), &t.plan.HostBytes
	}
	b.Offset = *used
	*used += (b.Bytes + alignment - 1) / alignment * alignment
	c.objects[0].buffer, t.plan.Buffers[c.objects[0].index] = &buffer{Buffer: b}, b
	return nil
}

// access plays an action's use of buffers, and returns what it reads. A use
// that could race with a write is illegal, since its outcome would be unknown.
func access(a action, step *Step, end point) (read Content, err error) {
	const cure = "put a sync or an event between them"
	if from := a.reads; from != nil {
		read = from.buffer.Content
		switch {
		case read.Words == 0:
			return read, fmt.Errorf("line %d reads %s before anything is written to it", step.Line, from.name)
		case !end.clock.covers(from.buffer.written):
			return read, fmt.Errorf("line %d may read %s while it is being written: %s", step.Line, from.name, cure)
		}
	}
	if to := a.writes; to != nil {
		if !end.clock.covers(to.buffer.written) || !end.clock.coversAll(to.buffer.read) {
			return read, fmt.Errorf("line %d may write %s while it is in use: %s", step.Line, to.name, cure)
		}
		to.buffer.written, to.buffer.read, to.buffer.Content = end.position, nil, read
		if a.kind == MemsetRun {
			to.buffer.Content = Content{uint32(step.Number) * 0x01010101, 0, to.buffer.Bytes / 4}
		}
	}
	if a.reads != nil {
		a.reads.buffer.read.add(end.position)
	}
	return read, nil
}
