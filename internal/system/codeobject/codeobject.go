// Package codeobject makes variants of an AMD kernel without a compiler, which
// would take longer than the program that loads them.
//
// The machine code stays as it is. A runtime finds a kernel by the file's symbol
// tables and metadata note, so the copy gets new ones at its end, outside the
// segments that are loaded.
package codeobject

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Template is a code object with one kernel, which takes one struct.
type Template struct {
	Image    []byte
	Kernel   string
	ArgBytes int
	// Variable is a global that each variant has its own value of.
	Variable string
}

// Variant is what differs in a copy.
type Variant struct {
	Kernel string
	// ArgBytes is at most the template's. With 0 the kernel takes no argument.
	ArgBytes int
	Value    []byte
}

// descriptorSuffix makes a kernel's name into that of its descriptor.
const descriptorSuffix = ".kd"

var little = binary.LittleEndian

// An editor changes a copy of a file, which it reads in its first state.
type editor struct {
	file   *elf.File
	header elf.Header64
	image  []byte
}

// Make returns the variant's code object.
func (t Template) Make(v Variant) ([]byte, error) {
	file, err := elf.NewFile(bytes.NewReader(t.Image))
	if err != nil {
		return nil, fmt.Errorf("the code object of %s: %w", t.Kernel, err)
	}
	e := &editor{file: file, image: slices.Clone(t.Image)}
	const kernargSizeOffset = 8 // in the descriptor
	_, err = binary.Decode(t.Image, little, &e.header)
	err = errors.Join(err,
		e.write(t.Variable, 0, v.Value),
		e.write(t.Kernel+descriptorSuffix, kernargSizeOffset, little.AppendUint32(nil, uint32(v.ArgBytes))),
		e.rename(map[string]string{t.Kernel: v.Kernel, t.Kernel + descriptorSuffix: v.Kernel + descriptorSuffix}),
		e.editMetadata(t.metadataEdits(v)))
	if err != nil {
		return nil, fmt.Errorf("the code object of %s: %w", t.Kernel, err)
	}
	return e.image, nil
}

// write changes the bytes of a symbol, from offset.
func (e *editor) write(name string, offset int, value []byte) error {
	symbols, _ := e.file.DynamicSymbols() // none is reported below
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })
	if i < 0 || uint64(offset+len(value)) > symbols[i].Size {
		return fmt.Errorf("there is no %s of %d bytes", name, offset+len(value))
	}
	section := e.file.Sections[symbols[i].Section]
	copy(e.image[section.Offset+symbols[i].Value-section.Addr+uint64(offset):], value)
	return nil
}

// rename changes both symbol tables, since runtimes differ in which they read.
func (e *editor) rename(names map[string]string) error {
	for index, table := range e.file.Sections {
		if table.Type != elf.SHT_DYNSYM && table.Type != elf.SHT_SYMTAB {
			continue
		}
		entries, entriesErr := table.Data()
		text, textErr := e.file.Sections[table.Link].Data()
		if err := errors.Join(entriesErr, textErr); err != nil {
			return err
		}
		// An entry starts with the offset of its name.
		for entry := range slices.Chunk(entries, elf.Sym64Size) {
			old, _, _ := bytes.Cut(text[little.Uint32(entry):], []byte{0})
			if name, ok := names[string(old)]; ok {
				little.PutUint32(entry, uint32(len(text)))
				text = append(append(text, name...), 0)
			}
		}
		e.replaceSection(index, entries)
		e.replaceSection(int(table.Link), text)
	}
	return nil
}

// An edit replaces the one place in the metadata that holds from.
type edit struct{ from, to string }

// The metadata is MessagePack, whose maps and arrays count entries and not bytes.
// So a value can be replaced by one of another length.
func (t Template) metadataEdits(v Variant) []edit {
	text := func(s string) string {
		if len(s) < 32 {
			return string([]byte{0xa0 | byte(len(s))}) + s
		}
		return string(binary.BigEndian.AppendUint16([]byte{0xda}, uint16(len(s)))) + s
	}
	number := func(n int) string { return string(binary.BigEndian.AppendUint16([]byte{0xcd}, uint16(n))) }
	args := func(size int) string {
		if size == 0 {
			return text(".args") + "\x90"
		}
		return text(".args") + "\x91\x83" + text(".offset") + "\x00" + text(".size") + number(size) + text(".value_kind") + text("by_value")
	}
	return []edit{
		{args(t.ArgBytes), args(v.ArgBytes)},
		{text(".kernarg_segment_size") + number(t.ArgBytes), text(".kernarg_segment_size") + number(v.ArgBytes)},
		{text(".name") + text(t.Kernel), text(".name") + text(v.Kernel)},
		{text(".symbol") + text(t.Kernel+descriptorSuffix), text(".symbol") + text(v.Kernel+descriptorSuffix)},
	}
}

func (e *editor) editMetadata(edits []edit) error {
	section := slices.IndexFunc(e.file.Sections, func(s *elf.Section) bool { return s.Type == elf.SHT_NOTE })
	segment := slices.IndexFunc(e.file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_NOTE })
	if section < 0 || segment < 0 {
		return errors.New("there is no metadata")
	}
	note, err := e.file.Sections[section].Data()
	if err != nil {
		return err
	}
	// The note has three words, of which the second is the metadata's size, and then "AMDGPU" in 8 bytes.
	const sizeOffset, headerBytes = 4, 20
	metadata := note[headerBytes:][:little.Uint32(note[sizeOffset:])]
	for _, change := range edits {
		if bytes.Count(metadata, []byte(change.from)) != 1 {
			return fmt.Errorf("the metadata does not hold %q once", change.from)
		}
		metadata = bytes.Replace(metadata, []byte(change.from), []byte(change.to), 1)
	}
	little.PutUint32(note[sizeOffset:], uint32(len(metadata)))
	note = padded(slices.Concat(note[:headerBytes], metadata), 4)

	const offsetField, fileSizeField = 8, 32 // of Elf64_Phdr
	at := e.replaceSection(section, note)
	entry := e.image[e.header.Phoff+uint64(segment)*uint64(e.header.Phentsize):]
	little.PutUint64(entry[offsetField:], at)
	little.PutUint64(entry[fileSizeField:], uint64(len(note)))
	return nil
}

// replaceSection appends the section's new content, and returns its offset.
func (e *editor) replaceSection(index int, content []byte) uint64 {
	e.image = padded(e.image, 8)
	at := uint64(len(e.image))
	e.image = append(e.image, content...)
	const offsetField, sizeField = 24, 32 // of Elf64_Shdr
	entry := e.image[e.header.Shoff+uint64(index)*uint64(e.header.Shentsize):]
	little.PutUint64(entry[offsetField:], at)
	little.PutUint64(entry[sizeField:], uint64(len(content)))
	return at
}

func padded(b []byte, multiple int) []byte {
	return append(b, make([]byte, (multiple-len(b)%multiple)%multiple)...)
}
