package native

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"
	"sort"
	"strconv"
)

// KernelModule is the Module of every kernel symbol.
const KernelModule = "[kernel]"

// maxKernelFunction keeps the last symbol before a gap from covering the gap.
const maxKernelFunction = 1 << 18

// Kernel names kernel addresses. It is for one goroutine at a time.
type Kernel struct {
	loaded  chan struct{}
	symbols []kernelSymbol // sorted
	names   []byte

	unnamed        *Symbol
	functions      map[int]*Symbol
	ready, foreign bool
	// anchor and anchorAddress come from Expect, and become slide once the symbols are in.
	anchor               string
	anchorAddress, slide uint64
	mayMove              bool
}

type kernelSymbol struct {
	address uint64
	name    uint32
	length  uint16 // 0 for data, which only ends the function before it
	// loadable marks symbols of modules and BPF programs, which move from boot to boot.
	loadable bool
}

// RunningKernel starts to read this machine's kernel symbols in the background, which takes the
// kernel about 50 ms. Where it hides them, every address gets the nameless symbol.
func RunningKernel() *Kernel {
	notes, _ := os.ReadFile("/sys/kernel/notes")
	return NewKernel(buildIDNote(notes), func() (io.ReadCloser, error) { return os.Open("/proc/kallsyms") })
}

// NewKernel starts to read symbols in the format of /proc/kallsyms in the background.
func NewKernel(buildID string, open func() (io.ReadCloser, error)) *Kernel {
	k := &Kernel{
		loaded:    make(chan struct{}),
		unnamed:   &Symbol{Module: KernelModule, BuildID: buildID},
		functions: map[int]*Symbol{},
	}
	go func() {
		defer close(k.loaded)
		if r, err := open(); err == nil {
			defer r.Close()
			k.read(r)
		}
	}()
	return k
}

func (k *Kernel) read(r io.Reader) {
	const hiddenAfter = 2000 // Per-CPU variables come first, and some of them are at 0.
	// Growing to a usual kernel's size would copy five times as much. Unused pages cost nothing.
	k.symbols, k.names = make([]kernelSymbol, 0, 1<<18), make([]byte, 0, 6<<20)
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 1<<16), 1<<16)
	for zeros := 0; zeros < hiddenAfter && len(k.names) < maxTable && lines.Scan(); {
		// address type name [module]
		digits, rest, _ := bytes.Cut(lines.Bytes(), []byte{' '})
		address, err := strconv.ParseUint(string(digits), 16, 64)
		if err != nil || address == 0 || len(rest) < 3 {
			zeros++
			continue
		}
		name, _, loadable := bytes.Cut(rest[2:], []byte{'\t'})
		symbol := kernelSymbol{address: address, name: uint32(len(k.names)), loadable: loadable}
		if kind := rest[0] | 0x20; kind == 't' || kind == 'w' {
			symbol.length = uint16(len(name))
			k.names = append(k.names, name...)
		}
		k.symbols = append(k.symbols, symbol)
	}
	byAddress := func(a, b kernelSymbol) int { return cmp.Compare(a.address, b.address) }
	if !slices.IsSortedFunc(k.symbols, byAddress) {
		slices.SortStableFunc(k.symbols, byAddress)
	}
}

// Expect describes the kernel that a recording was made on, before the first Lookup: its build id,
// and the address that one symbol had, as in perf's mapping "[kernel.kallsyms]_text". Either may
// be empty. Another build is left unnamed, and the same build after a reboot is named rightly.
// Without a build id, the symbol must be where it was.
func (k *Kernel) Expect(buildID, symbol string, address uint64) {
	if buildID != "" && !sameBuildID(buildID, k.unnamed.BuildID) {
		k.foreign, k.unnamed = true, &Symbol{Module: KernelModule, BuildID: buildID}
	}
	if address != 0 {
		k.anchor, k.anchorAddress, k.mayMove = symbol, address, buildID != ""
	}
}

func (k *Kernel) name(s kernelSymbol) []byte { return k.names[s.name:][:s.length] }

// Lookup returns the function that holds pc, or the kernel's nameless symbol.
// The first call waits for the symbols to be read.
func (k *Kernel) Lookup(pc uint64) *Symbol {
	if k.foreign {
		return k.unnamed
	}
	if !k.ready {
		k.settle()
		return k.Lookup(pc)
	}
	pc += k.slide
	i := sort.Search(len(k.symbols), func(i int) bool { return k.symbols[i].address > pc }) - 1
	if i < 0 {
		return k.unnamed
	}
	s := k.symbols[i]
	if s.length == 0 || pc-s.address > maxKernelFunction || s.loadable && k.slide != 0 {
		return k.unnamed
	}
	if k.functions[i] == nil {
		k.functions[i] = &Symbol{readable(string(k.name(s))), KernelModule, k.unnamed.BuildID}
	}
	return k.functions[i]
}

// settle waits for the symbols and finds how far the kernel has moved.
func (k *Kernel) settle() {
	<-k.loaded
	k.ready = true
	if k.anchor == "" {
		return
	}
	i := slices.IndexFunc(k.symbols, func(s kernelSymbol) bool { return string(k.name(s)) == k.anchor })
	if i >= 0 {
		k.slide = k.symbols[i].address - k.anchorAddress
	}
	k.foreign = i < 0 || k.slide != 0 && !k.mayMove
}
