package meeting

import "encoding/binary"

type kind uint8

const (
	heartbeat kind = iota // body is the sender's host
	arrive                // body is the payload
	release               // number is the first absent rank, and body the reply
	stop                  // number is the exit code, and body the reason
	goodbye               // the sender's last message
)

// magic starts every message, and changes with the protocol.
const (
	magic      = "gs1"
	headerSize = len(magic) + 6
)

type message struct {
	kind   kind
	topic  Topic
	number int
	body   []byte
}

func (m *message) encode() []byte {
	data := append([]byte(magic), byte(m.kind), byte(m.topic))
	return append(binary.LittleEndian.AppendUint32(data, uint32(m.number)), m.body...)
}

func decode(data []byte) (*message, bool) {
	if len(data) < headerSize || string(data[:len(magic)]) != magic || kind(data[len(magic)]) > goodbye {
		return nil, false
	}
	header := data[len(magic):]
	return &message{kind(header[0]), Topic(header[1]), int(int32(binary.LittleEndian.Uint32(header[2:]))), data[headerSize:]}, true
}

func (m *message) outcome() Outcome {
	if m.number == 0 {
		return Outcome{}
	}
	return Outcome{m.body, m.number}
}
