package copy

import (
	"bytes"
	"encoding/binary"
)

// A pattern is an endless run of bytes that a seed decides. No two of its
// 8-byte words are alike, so data that lands in the wrong place is wrong.
type pattern uint64

const patternWord = 8

func (p pattern) word(index uint64) uint64 {
	x := (uint64(p) + index) * 0x9e3779b97f4a7c15
	return x ^ x>>32
}

// fill writes the pattern from an offset that is a whole number of words.
func (p pattern) fill(data []byte, offset uint64) {
	index := offset / patternWord
	for ; len(data) >= patternWord; data, index = data[patternWord:], index+1 {
		binary.LittleEndian.PutUint64(data, p.word(index))
	}
	var last [patternWord]byte
	binary.LittleEndian.PutUint64(last[:], p.word(index))
	copy(data, last[:])
}

// compare calls wrong for each byte of data that is not as fill would write it.
func (p pattern) compare(data []byte, offset uint64, wrong func(at int, got, want byte)) {
	var block [4096]byte
	for start := 0; start < len(data); start += len(block) {
		got := data[start:min(start+len(block), len(data))]
		want := block[:len(got)]
		p.fill(want, offset+uint64(start))
		if bytes.Equal(got, want) {
			continue
		}
		for i := range got {
			if got[i] != want[i] {
				wrong(start+i, got[i], want[i])
			}
		}
	}
}
