package webreport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"jitlens/analysis"
	"jitlens/internal/annotate"
	"jitlens/internal/source"
)

// Listings are added, hottest first, until they fill their compressed budget.
const (
	listingsBudget = 1 << 20
	// enoughInstructions ends one method's machine code, at the end of a compilation.
	enoughInstructions = 300
)

// listing and row are those of page/types.d.ts.
type listing struct {
	id       int32
	Notes    []string `json:"notes"`
	Source   []row    `json:"source"`
	Bytecode []row    `json:"bytecode"`
	Assembly []row    `json:"assembly"`
}

type row struct {
	Heading bool   `json:"heading,omitempty"`
	At      string `json:"at,omitempty"`
	Text    string `json:"text"`
	Note    string `json:"note,omitempty"`
	Line    int32  `json:"line,omitempty"`
	Self    int64  `json:"self,omitempty"`
	Total   int64  `json:"total,omitempty"`
}

// listable returns the functions that have a number in ids and may have a listing, worthiest first.
func listable(p *analysis.Profile, ids map[string]int32) []*analysis.Function {
	// A method also earns its place by what it calls, though far less.
	entries := p.Functions()
	worth := func(e analysis.Entry[*analysis.Function]) int64 { return 20*e.Self.Count + e.Total.Count }
	slices.SortStableFunc(entries, func(a, b analysis.Entry[*analysis.Function]) int { return cmp.Compare(worth(b), worth(a)) })
	var functions []*analysis.Function
	for _, entry := range entries {
		if _, shown := ids[entry.Key.SystemName]; shown && entry.Key.Kind <= analysis.KindDispatch {
			functions = append(functions, entry.Key)
		}
	}
	return functions
}

// How many functions a stage of packListings may be ahead of the next. That much work is wasted at the end.
const (
	readAhead = 16
	listAhead = 4
)

// packListings returns compressed JSON: an object of listings, keyed by the numbers in ids. Reading
// sources, listing and compressing each take a like time, and run side by side.
func packListings(p *analysis.Profile, sources *source.Library, ids map[string]int32) ([]byte, error) {
	functions := listable(p, ids)
	var stages sync.WaitGroup
	defer stages.Wait()
	full := make(chan struct{})
	defer close(full)

	read, listings := make(chan struct{}, readAhead), make(chan listing, listAhead)
	stages.Go(func() {
		defer close(read)
		for _, function := range functions {
			_, _ = sources.Read(function.File) // The listing asks again, and notes a failure.
			if !send(read, struct{}{}, full) {
				return
			}
		}
	})
	stages.Go(func() {
		defer close(listings)
		for l := range annotate.Each(p, functions, sources, annotate.Options{Bytecode: true, Assembly: true, Brief: true}) {
			<-read
			if !send(listings, listing{ids[l.Function.SystemName], append([]string{}, l.Notes...), sourceRows(l), bytecodeRows(l), assemblyRows(l)}, full) {
				return
			}
		}
	})

	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	encoder, separator := json.NewEncoder(compressor), ""
	fmt.Fprint(compressor, "{")
	for l := range listings {
		fmt.Fprintf(compressor, `%s"%d":`, separator, l.id)
		separator = ","
		if err := encoder.Encode(l); err != nil {
			return nil, err
		}
		if packed.Len() >= listingsBudget {
			break
		}
	}
	fmt.Fprint(compressor, "}")
	err := compressor.Close()
	return packed.Bytes(), err
}

// send reports whether it sent a value before stop was closed.
func send[T any](to chan<- T, value T, stop <-chan struct{}) bool {
	select {
	case to <- value:
		return true
	case <-stop:
		return false
	}
}

func heading(text string) row { return row{Heading: true, Text: text} }

func numberOrUnknown(n int32, known bool) string {
	if !known {
		return "?"
	}
	return strconv.Itoa(int(n))
}

func sourceRows(l *annotate.Listing) []row {
	rows := []row{}
	for _, file := range l.Files {
		rows = append(rows, heading(cmp.Or(file.Path, "no source file")))
		rows = slices.Grow(rows, len(file.Lines))
		for _, line := range file.Lines {
			rows = append(rows, row{
				At: numberOrUnknown(line.Number, line.Number > 0), Text: line.Text, Line: line.Number, Self: line.Self.Count, Total: line.Total.Count,
			})
		}
	}
	return rows
}

func bytecodeRows(l *annotate.Listing) []row {
	rows := []row{}
	for i, version := range l.Bytecode {
		if len(l.Bytecode) > 1 {
			rows = append(rows, heading(fmt.Sprintf("version %d", i+1)))
		}
		rows = slices.Grow(rows, len(version.Instructions))
		for _, in := range version.Instructions {
			rows = append(rows, row{
				At: numberOrUnknown(int32(in.BCI), in.BCI >= 0), Text: in.Mnemonic, Note: in.Operands, Line: in.Line, Self: in.Self.Count, Total: in.Total.Count,
			})
		}
	}
	return rows
}

func assemblyRows(l *annotate.Listing) []row {
	rows, instructions := []row{}, 0
	for _, c := range l.Compilations {
		if c.Regions == nil {
			continue
		}
		if instructions >= enoughInstructions {
			return append(rows, heading("jitlens annotate --asm lists the rest"))
		}
		rows = append(rows, heading(c.Function.Name+"\n"+c.Title()))
		for i, region := range c.Regions() {
			instructions += len(region.Instructions)
			rows = slices.Grow(rows, len(region.Instructions)+1)
			if i > 0 {
				rows = append(rows, row{At: "⋯"})
			}
			for j := range region.Instructions {
				rows = append(rows, instructionRow(&region.Instructions[j], l.Function))
			}
		}
	}
	return rows
}

func instructionRow(in *annotate.Instruction, listed *analysis.Function) row {
	r := row{At: strconv.FormatInt(int64(in.Offset), 16), Text: strings.Repeat("│ ", in.LoopDepth) + in.Text, Note: in.Callee, Self: in.Self.Count, Total: in.Total.Count}
	for i, at := range in.Chain {
		if at.Function == listed {
			r.Line = at.Line
			break
		}
		if i == 0 && r.Note == "" {
			r.Note = at.Function.Member
		}
	}
	if in.Recorded != nil {
		r.Note += " (inferred)"
	}
	return r
}
