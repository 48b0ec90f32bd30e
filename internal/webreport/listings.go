package webreport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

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

// packListings returns compressed JSON: an object of listings, keyed by the numbers in ids.
func packListings(p *analysis.Profile, sources *source.Library, ids map[string]int32) ([]byte, error) {
	// A method also earns its place by what it calls, though far less.
	entries := slices.Clone(p.Functions())
	worth := func(e analysis.Entry[*analysis.Function]) int64 { return 20*e.Self.Count + e.Total.Count }
	slices.SortStableFunc(entries, func(a, b analysis.Entry[*analysis.Function]) int { return cmp.Compare(worth(b), worth(a)) })
	var functions []*analysis.Function
	for _, entry := range entries {
		if _, shown := ids[entry.Key.SystemName]; shown && entry.Key.Kind <= analysis.KindDispatch {
			functions = append(functions, entry.Key)
		}
	}

	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	fmt.Fprint(compressor, "{")
	separator := ""
	for l := range annotate.Each(p, functions, sources, annotate.Options{Bytecode: true, Assembly: true, Brief: enoughInstructions}) {
		fmt.Fprintf(compressor, `%s"%d":`, separator, ids[l.Function.SystemName])
		separator = ","
		if err := json.NewEncoder(compressor).Encode(listing{append([]string{}, l.Notes...), sourceRows(l), bytecodeRows(l), assemblyRows(l)}); err != nil {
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
		for _, in := range version.Instructions {
			rows = append(rows, row{
				At: numberOrUnknown(int32(in.BCI), in.BCI >= 0), Text: in.Mnemonic, Note: in.Operands, Line: in.Line, Self: in.Self.Count, Total: in.Total.Count,
			})
		}
	}
	return rows
}

func assemblyRows(l *annotate.Listing) []row {
	rows := []row{}
	for _, c := range l.Compilations {
		if len(c.Regions) == 0 {
			return append(rows, heading("jitlens annotate --asm lists the rest"))
		}
		rows = append(rows, heading(c.Function.Name+"\n"+c.Title()))
		for i, region := range c.Regions {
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
	r := row{At: fmt.Sprintf("%x", in.Offset), Text: strings.Repeat("│ ", in.LoopDepth) + in.Text, Note: in.Callee, Self: in.Self.Count, Total: in.Total.Count}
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
