package annotate

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"jitlens/internal/source"
)

const (
	// declarationReach is how far above its first line of code a method's name is looked for.
	declarationReach = 30
	// longestGap is the most lines without code that are shown in a row. A constructor's lines, for
	// one, are spread over its class.
	longestGap = 30
	// gapContext is how many lines are shown on each side of a longer gap.
	gapContext = 2
)

func (a *annotator) addFiles(l *Listing, t *tally, methods []int32) {
	numbers := map[string][]int32{}
	for key := range t.lines {
		numbers[key.file] = append(numbers[key.file], key.number)
	}
	for _, method := range methods {
		for _, entry := range a.rec.Methods[method].Lines {
			// Of other files, only those with samples are worth showing.
			if at := a.profile.MethodPosition(method, entry.Start); at.File == l.Function.File || numbers[at.File] != nil {
				numbers[at.File] = append(numbers[at.File], at.Line)
			}
		}
	}
	paths := slices.Sorted(maps.Keys(numbers))
	if own := slices.Index(paths, l.Function.File); own > 0 {
		paths = slices.Insert(slices.Delete(paths, own, own+1), 0, l.Function.File)
	}
	for _, path := range paths {
		slices.Sort(numbers[path])
		l.Files = append(l.Files, a.file(l, t, path, slices.Compact(numbers[path])))
	}
}

// file lists the lines with code, whose numbers are in order, and those around them.
func (a *annotator) file(l *Listing, t *tally, path string, numbers []int32) File {
	file := File{Path: path}
	unknown, _ := slices.BinarySearch(numbers, 1)
	text := a.read(l, path, numbers[unknown:])
	if text != nil {
		file.Origin = text.Origin
		numbers = append(numbers[:unknown:unknown], l.surround(path, text, numbers[unknown:])...)
	}
	for _, number := range numbers {
		line := SourceLine{Number: number}
		if c := t.lines[lineKey{path, number}]; c != nil {
			line.Costs = c.Costs
		}
		if text != nil && number > 0 {
			line.Text = text.Lines[number-1]
		}
		if text != nil || line.Total.Count > 0 {
			file.Lines = append(file.Lines, line)
		}
	}
	return file
}

// read returns a file that has all the lines, or else nil, and notes why.
func (a *annotator) read(l *Listing, path string, numbers []int32) *source.File {
	if path == "" || len(numbers) == 0 {
		l.note("The recording has no line numbers for this code.")
		return nil
	}
	text, err := a.sources.Read(path)
	switch last := numbers[len(numbers)-1]; {
	case errors.Is(err, source.ErrNotFound):
		l.note("%s was not found. Name its source root, source jar or src.zip with --source.", path)
	case err != nil:
		l.note("%v.", err)
	case int(last) > len(text.Lines):
		l.note("%s is not the version that ran: it has %d lines, and the code has a line %d. Name the right one with --source.",
			text.Origin, len(text.Lines), last)
	default:
		return text
	}
	return nil
}

// surround adds a method's declaration, its closing brace and the lines in between to numbers.
func (l *Listing) surround(path string, text *source.File, numbers []int32) []int32 {
	next, end := numbers[0], numbers[len(numbers)-1]
	if path == l.Function.File {
		next = l.declaration(text, next)
		end = closingBrace(text, next, end)
	}
	var all []int32
	for _, number := range append(numbers[:len(numbers):len(numbers)], end) {
		for first := next; next <= number; next++ {
			if number-first > longestGap && next == first+gapContext {
				next = number - gapContext
			}
			all = append(all, next)
		}
	}
	return all
}

// declaration returns the line that names the function, or else its first line of code.
func (l *Listing) declaration(text *source.File, first int32) int32 {
	name := l.Function.Member
	if name == "<init>" {
		name = l.Function.Class[strings.LastIndexAny(l.Function.Class, ".$")+1:]
	}
	found := int32(0)
	for number := first; number > max(0, first-declarationReach); number-- {
		line := text.Lines[number-1]
		if strings.Contains(line, name+"(") || strings.Contains(line, name+" (") {
			if found = number; number < first || strings.Contains(line, "{") { // The first line may be a call of a namesake.
				break
			}
		}
		if found != 0 && strings.Contains(line, "}") {
			break
		}
	}
	if found != 0 {
		return found
	}
	isWritten := strings.HasSuffix(text.Origin, ".java") && name != "" && !strings.ContainsAny(l.Function.Member, "<$")
	if isWritten && !strings.Contains(text.Lines[first-1], name) {
		l.note("%s may not be the version that ran: %s is not declared at or just above line %d.", text.Origin, name, first)
	}
	return first
}

// closingBrace returns the line soon after last that closes the block opened on first, or last.
func closingBrace(text *source.File, first, last int32) int32 {
	depth := 0
	for number := first; int(number) <= len(text.Lines) && number <= last+longestGap; number++ {
		line := text.Lines[number-1]
		if depth += strings.Count(line, "{") - strings.Count(line, "}"); depth <= 0 && number >= last {
			return number
		}
	}
	return last
}
