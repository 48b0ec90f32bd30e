package disasm

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// Kind says what a line of a listing holds.
type Kind uint8

// The kinds of line.
const (
	// Decoded is an instruction with its text.
	Decoded Kind = iota
	// Unknown has the length of an instruction, but no name.
	Unknown
	Data
)

// Line is an instruction, or up to a word of data.
type Line struct {
	Step
	Kind Kind
	// Text is in the GNU assembler's syntax.
	Text string
	// Destination is the address that a branch or call goes to, or 0 if it is not known.
	Destination uint64
}

// Describer gives lines their text, which takes far longer than [Code.Split]. Most instructions
// come up again and again, so it remembers them. The zero value is ready for use.
type Describer struct {
	// amd64 holds, by their bytes, the texts that do not depend on the address.
	amd64 map[string]string
}

// mostRemembered bounds a Describer's memory.
const mostRemembered = 1 << 16

// Describe returns one of the lines that c was split into.
func (d *Describer) Describe(c Code, lines []Step, i int) Line {
	line := Line{Step: lines[i]}
	b := c.Bytes[line.Offset:line.End()]
	if line.Flow == Invalid {
		line.Kind, line.Text = Data, dataText(b)
		return line
	}
	var ok bool
	switch c.ISA {
	case AMD64:
		line.Text, ok = d.textAMD64(b, c.AddressOf(int64(line.Offset)))
	case ARM64:
		line.Text, ok = c.textARM64(line.Step)
	case ARM:
		line.Text, ok = c.textARM(line.Step)
	case Thumb:
		line.Text, ok = textThumb(b), true
	}
	switch {
	case !ok:
		line.Kind, line.Text = Unknown, dataText(b)
	case line.Direct:
		line.Destination = c.AddressOf(line.Target)
	case line.Flow == Call || line.Flow == Jump:
		line.Destination = c.farDestination(line.Step, lines[:i])
	}
	return line
}

func dataText(b []byte) string {
	switch len(b) {
	case 4:
		return fmt.Sprintf(".long %#08x", binary.LittleEndian.Uint32(b))
	case 2:
		return fmt.Sprintf(".short %#04x", binary.LittleEndian.Uint16(b))
	}
	return ".byte " + strings.ReplaceAll(fmt.Sprintf("% #x", b), " ", ",")
}
