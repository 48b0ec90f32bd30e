// Package printable keeps users' text, such as a method or thread name, from acting on a terminal
// or a shell.
package printable

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text returns s with control characters, direction marks and invalid bytes escaped as in Go.
func Text(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return (r < ' ' || r > '~') && !strconv.IsGraphic(r) }) {
		return s
	}
	quoted := strconv.QuoteToGraphic(s)
	return strings.NewReplacer(`\\`, `\`, `\"`, `"`).Replace(quoted[1 : len(quoted)-1])
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Word returns s as one word for a POSIX shell.
func Word(s string) string {
	switch {
	case plainWord.MatchString(s):
		return s
	case Text(s) == s:
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	quoted := strconv.QuoteToGraphic(s)
	return "$'" + strings.ReplaceAll(quoted[1:len(quoted)-1], "'", `\'`) + "'"
}

// Path returns a file's path as one shell word that no program takes for a flag.
func Path(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return Word(path)
}
