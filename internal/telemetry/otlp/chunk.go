package otlp

import (
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// chunkBytes is under the smallest common limit on a request, nginx's 1 MiB.
	chunkBytes = 1_000_000
	// groupBytes allows for the resource that heads a group.
	groupBytes = 1024
)

// buffers saves the collector from clearing and freeing a megabyte for each request.
var buffers = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// A group is the encoded spans of one resource.
type group struct {
	resource *Resource
	data     []byte
	spans    uint64
}

// A chunk is what one request holds.
type chunk []group

func (c chunk) size() (bytes int, spans uint64) {
	for _, g := range c {
		bytes += groupBytes + len(g.data)
		spans += g.spans
	}
	return bytes, spans
}

// release follows the last use of a whole chunk.
func (c chunk) release() {
	if data := c[0].data; cap(data) == chunkBytes {
		buffers.Put((*[chunkBytes]byte)(data[:chunkBytes]))
	}
}

// cut splits a chunk of protobuf spans after at most limit bytes, but never
// before its first span.
func (c chunk) cut(limit int) (head, tail chunk) {
	for i, g := range c {
		limit -= groupBytes
		if len(g.data) <= limit {
			head, limit = append(head, g), limit-len(g.data)
			continue
		}
		taken := group{resource: g.resource}
		for len(taken.data) < len(g.data) {
			_, _, n := protowire.ConsumeField(g.data[len(taken.data):])
			if len(taken.data)+n > limit && (i > 0 || taken.spans > 0) {
				break
			}
			taken.data, taken.spans = g.data[:len(taken.data)+n], taken.spans+1
		}
		if taken.spans > 0 {
			head = append(head, taken)
		}
		if taken.spans < g.spans {
			tail = append(tail, group{g.resource, g.data[len(taken.data):], g.spans - taken.spans})
		}
		return head, append(tail, c[i+1:]...)
	}
	return head, nil
}

// A chunker is a Writer that sorts spans by resource into chunks, and passes
// each full one to emit.
type chunker struct {
	encode func([]byte, *Span) []byte
	emit   func(chunk) error

	open    chunk
	bytes   int
	groups  map[*Resource]int
	last    int
	encoded []byte
}

func (c *chunker) Write(resource *Resource, span *Span) error {
	c.encoded = c.encode(c.encoded[:0], span)
	if c.bytes+groupBytes+len(c.encoded) > chunkBytes {
		if err := c.flush(); err != nil {
			return err
		}
	}
	g := c.groupOf(resource)
	g.data, g.spans = append(g.data, c.encoded...), g.spans+1
	c.bytes += len(c.encoded)
	return nil
}

func (c *chunker) groupOf(resource *Resource) *group {
	if len(c.open) == 0 {
		// Most chunks have one group, which then never has to grow.
		c.open = chunk{{resource: resource, data: buffers.Get().(*[chunkBytes]byte)[:0]}}
		c.groups, c.last, c.bytes = map[*Resource]int{resource: 0}, 0, groupBytes
	}
	if c.open[c.last].resource != resource {
		index, known := c.groups[resource]
		if !known {
			index = len(c.open)
			c.groups[resource] = index
			c.open = append(c.open, group{resource: resource})
			c.bytes += groupBytes
		}
		c.last = index
	}
	return &c.open[c.last]
}

func (c *chunker) flush() error {
	full := c.open
	c.open, c.bytes = nil, 0
	if len(full) == 0 {
		return nil
	}
	return c.emit(full)
}
